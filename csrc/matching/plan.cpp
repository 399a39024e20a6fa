#include "matching/plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_set>

#include "common/error.h"
#include "transport/problem.h"

namespace textmetrics::matching {
namespace {

using namespace transport;

// Training has few longer texts, so the head is told of none.
constexpr double kLongest = 256;

// A token's gap is its sense's distance from the nearest, and kOtherId more if the other text lacks
// it. The plain penalty is the square of the weighted mean gap, in which the reference has the
// share kRecall, times the reference's length to the power kGrowth. These were chosen on WMT15,
// WMT16, WMT22 and REALSumm.
constexpr float kOtherId = 0.1f, kRecall = 0.75f, kGrowth = 0.7f;

// Twice one minus the cosines between `size` numbers of each token, from number `first` on.
void fill_distances(const Text& x, const Text& y, size_t first, size_t size, size_t width,
                    double* out, Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  const auto part = [&](const Text& text) {
    float* const packed = scratch.take<float>(text.size * size);
    for (int i = 0; i < text.size; ++i) {
      std::copy_n(text.vectors + i * width + first, size, packed + i * size);
    }
    return Matrix{packed, text.size, int64_t(size), true};
  };
  TM_DISPATCH(fill_costs)(part(x), part(y), Distance::kSquaredEuclidean, out, {}, scratch);
}

double place(int token, int size) { return (token + 0.5) / size; }

// One side's view of the costs and the flows, whose last row and column stand for staying behind.
struct Side {
  const Text &own, &other;
  const double *costs, *flows;
  size_t own_step, other_step;
  int first, other_first;  // among the pair's tokens
  double total;            // the weight that a flow of 1 stands for
};

void read_side(const Side& side, Plan& plan) {
  const int m = side.own.size, n = side.other.size;
  const std::unordered_set<int32_t> others(side.other.ids, side.other.ids + n);
  std::unordered_set<int64_t> bigrams;
  // Each token's main partner, or -2; the ends of the two texts are partners too.
  std::vector<int> partners(m + 2, -2);
  partners.front() = -1, partners.back() = n;
  int latest = -1;
  for (int i = 0; i < m; ++i) {
    float* const fact = &plan.facts[size_t(side.first + i) * kFacts];
    const int32_t id = side.own.ids[i];
    const double mass = side.own.masses[i];
    double least = 9, most = 0;
    int nearest = 0, main = 0;
    for (int j = 0; j < n; ++j) {
      const size_t cell = i * side.own_step + j * side.other_step;
      if (side.costs[cell] < least) least = side.costs[cell], nearest = j;
      const double moved = side.flows[cell] * side.total;
      if (moved < 1e-6 * mass) continue;
      plan.links.push_back(
          {side.first + i, side.other_first + j, float(moved / mass), float(moved)});
      fact[kMoved] += moved / mass;
      fact[kMovedToSameId] += (side.other.ids[j] == id) * moved / mass;
      if (moved > most) most = moved, main = j;
    }
    if (fact[kMoved] < 1) {
      plan.links.push_back({side.first + i, side.other_first + nearest, 1 - fact[kMoved], 0});
    }
    if (most > 0.25 * mass) {
      fact[kJump] = std::log1p(std::min<double>(std::abs(main - latest - 1), kLongest)) / 2;
      fact[kShift] = 3 * std::abs(place(i, m) - place(main, n));
      latest = partners[i + 1] = main;
    }
    fact[kIsCandidate] = side.first == 0;
    fact[kIdOccurs] = others.count(id);
    fact[kOwnLength] = std::log(std::min<double>(m, kLongest)) - 3;
    fact[kOtherLength] = std::log(std::min<double>(n, kLongest)) - 3;
    fact[kLengthRatio] = std::clamp(std::log(double(m) / n), -4.0, 4.0);
    fact[kPlace] = place(i, m);
    fact[kRepeats] = i > 0 && !bigrams.insert(int64_t{side.own.ids[i - 1]} << 32 | id).second;
    fact[kIsLast] = i == m - 1;
    fact[kBestCosine] = 2 * (1 - least);
    fact[kMass] = std::log(mass);
  }
  for (int i = 0; i < m; ++i) {
    float* const fact = &plan.facts[size_t(side.first + i) * kFacts];
    const int own = partners[i + 1];
    fact[kFollowsLeft] = own >= 0 && partners[i] == own - 1;
    fact[kPrecedesRight] = own >= 0 && partners[i + 2] == own + 1;
  }
}

void read_senses(const Text& x, const Text& y, const double* distances, Plan& plan) {
  const int m = x.size, n = y.size;
  std::vector<float>& gaps = plan.wording;
  gaps.assign(m + n, 2.0f);
  for (int i = 0; i < m; ++i) {
    for (int j = 0; j < n; ++j) {
      const float gap = distances[size_t(i) * n + j] / 2;
      gaps[i] = std::min(gaps[i], gap), gaps[m + j] = std::min(gaps[m + j], gap);
    }
  }
  const float own = (1 - kRecall) / std::accumulate(x.masses, x.masses + m, 0.0f);
  const float theirs = kRecall / std::accumulate(y.masses, y.masses + n, 0.0f);
  for (int t = 0; t < m + n; ++t) {
    float* const fact = &plan.facts[size_t(t) * kFacts];
    fact[kBestSense] = 2 * (1 - gaps[t]);
    gaps[t] += kOtherId * (1 - fact[kIdOccurs]);
    gaps[t] *= t < m ? own * x.masses[t] : theirs * y.masses[t - m];
  }
  const float rate = std::accumulate(gaps.begin(), gaps.end(), 0.0) * std::pow(n, kGrowth);
  for (float& gap : gaps) gap *= rate;
}

}  // namespace

Plan plan_of(const Text& x, const Text& y, size_t directions, size_t width, Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  const int m = x.size, n = y.size;
  const size_t stride = n + 1, cells = (m + 1) * stride;
  double *const costs = scratch.take<double>(cells), *const flows = scratch.take<double>(cells);
  fill_distances(x, y, 0, directions, width, flows, scratch);
  std::fill_n(costs, cells, kStay);
  costs[cells - 1] = 0;
  for (int i = 0; i < m; ++i) {
    for (int j = 0; j < n; ++j) {
      costs[i * stride + j] =
          flows[size_t(i) * n + j] / 2 + kDrift * std::abs(place(i, m) - place(j, n));
    }
  }
  std::fill_n(flows, cells, 0.0);

  double *const a = scratch.take<double>(m + 1), *const b = scratch.take<double>(n + 1);
  std::copy_n(x.masses, m, a), std::copy_n(y.masses, n, b);
  b[n] = std::accumulate(a, a + m, 0.0), a[m] = std::accumulate(b, b + n, 0.0);
  const double total = a[m] + b[n];
  for (int i = 0; i <= m; ++i) a[i] /= total;
  for (int j = 0; j <= n; ++j) b[j] /= total;
  const Problem problem{m + 1, n + 1, costs, a, b, TM_DISPATCH(range_of)(costs, cells)};
  if (!problem.range.finite) refuse("the token vectors are not finite; give dtype=float32");
  Solution solution{scratch.take<double>(m + 1), scratch.take<double>(n + 1), flows};
  TM_DISPATCH(solve_exact)(problem, solution, scratch);

  Plan plan{{}, std::vector<float>(size_t(m + n) * kFacts), {}, {}};
  read_side({x, y, costs, flows, stride, 1, 0, m, total}, plan);
  read_side({y, x, costs, flows, 1, stride, m, 0, total}, plan);
  fill_distances(x, y, width - directions, directions, width, costs, scratch);
  read_senses(x, y, costs, plan);
  // More weight on one side also adds to what may stay behind on the other.
  for (int i = 0; i < m; ++i) plan.prices.push_back(solution.u[i] + solution.v[n]);
  for (int j = 0; j < n; ++j) plan.prices.push_back(solution.v[j] + solution.u[m]);
  return plan;
}

}  // namespace textmetrics::matching
