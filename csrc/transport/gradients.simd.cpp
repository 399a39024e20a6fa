#include "transport/gradients.h"

#include <numeric>

#include "common/parallel.h"
// clang-format off
#include "common/simd_begin.h"
#include "common/lanes.h"
#include "transport/reduce.h"
#include "transport/laplacian.h"
// clang-format on

namespace textmetrics::transport::TM_ISA {
namespace {

// The rows or the columns of a problem.
struct Side {
  int size;
  size_t step;  // from one point's cells to the next's
  const double *weights, *potentials;
  double total, slack;
  double* gradient;
  double *sums = nullptr, *fit = nullptr;
  int *heavy = nullptr, count = 0;  // The points that move a share of the mass that counts.
};

// Sinkhorn's plan moves with its input, but keeps meeting the conditions on its marginals.
// Differentiating those gives one linear system, for the fit[i] + fit[j] that comes nearest to the
// pull on the cells, weighted by the plan.
class Implicit {
 public:
  Implicit(const Solved& solved, double reg, const Pull& pull, Scratch& scratch)
      : costs_(solved.problem.costs),
        plan_(solved.solution.plan),
        reg_(reg),
        pull_(pull),
        scratch_(scratch) {}

  double pull_on(size_t cell) const {
    return pull_.cost * costs_[cell] + (pull_.plan ? pull_.plan[cell] : 0);
  }

  // Sets both sides' fits, and their gradients.
  void solve(Side& rows, Side& columns) {
    for (Side* side : {&rows, &columns}) {
      side->sums = scratch_.take<double>(side->size);
      side->fit = scratch_.take<double>(side->size);
      side->heavy = scratch_.take<int>(side->size);
      std::fill_n(side->sums, side->size, 0.0);
      std::fill_n(side->fit, side->size, 0.0);
    }
    for (int i = 0; i < rows.size; ++i) {
      const double* const row = plan_ + i * rows.step;
      rows.sums[i] = std::accumulate(row, row + columns.size, 0.0);
      for (int j = 0; j < columns.size; ++j) columns.sums[j] += row[j];
    }
    const double least = 1e-14 * std::accumulate(rows.sums, rows.sums + rows.size, 1e-100);
    for (Side* side : {&rows, &columns}) {
      for (int k = 0; k < side->size; ++k) {
        if (side->sums[k] > least) side->heavy[side->count++] = k;
      }
    }
    rows.count < columns.count ? fit_heavy(columns, rows) : fit_heavy(rows, columns);
    finish(rows, columns), finish(columns, rows);
  }

 private:
  // Eliminates the longer side, which leaves a Laplacian on the shorter.
  void fit_heavy(const Side& longer, const Side& shorter) {
    const Scratch::Frame frame(scratch_);
    const int n = shorter.count;
    Laplacian system(n, scratch_);
    double *const line = scratch_.take<double>(n), *const values = scratch_.take<double>(n);
    const double yield = 1 / (1 + longer.slack);
    const auto cell = [&](int i, int k) {
      return i * longer.step + shorter.heavy[k] * shorter.step;
    };
    system.clear();
    std::fill_n(values, n, 0.0);
    for (const int* at = longer.heavy; at < longer.heavy + longer.count; ++at) {
      if ((at - longer.heavy) % 64 == 63) check_interrupt();
      const int i = *at;
      double mean = 0;
      for (int k = 0; k < n; ++k) {
        const double mass = plan_[cell(i, k)], pulled = mass > 0 ? mass * pull_on(cell(i, k)) : 0;
        line[k] = mass / longer.sums[i], values[k] += pulled, mean += pulled;
      }
      for (int k = 0; k < n; ++k) values[k] -= line[k] * mean * yield;
      longer.fit[i] = mean;
      system.add_clique(line, longer.sums[i] * yield);
    }
    // The ridge fixes the free constant of each group of points that exchange mass.
    const double ground = shorter.slack + longer.slack * yield + 1e-12;
    for (int k = 0; k < n; ++k) line[k] = shorter.sums[shorter.heavy[k]] * ground;
    system.solve(line, values);
    for (int k = 0; k < n; ++k) shorter.fit[shorter.heavy[k]] = values[k];
    for (const int* i = longer.heavy; i < longer.heavy + longer.count; ++i) {
      for (int k = 0; k < n; ++k) longer.fit[*i] -= plan_[cell(*i, k)] * values[k];
      longer.fit[*i] *= yield / longer.sums[*i];
    }
  }

  // A light point's shares come from the potentials, which also serves one without mass.
  void finish(const Side& own, const Side& other) const {
    for (int i = 0, next = 0; i < own.size; ++i) {
      if (next < own.count && own.heavy[next] == i) {
        own.gradient[i] = own.fit[i] * (1 + own.slack) * own.sums[i] / own.weights[i];
        ++next;
        continue;
      }
      double least = kInfinity, sum = 0, pulled = 0;
      for (const int* j = other.heavy; j < other.heavy + other.count; ++j) {
        const size_t cell = i * own.step + *j * other.step;
        if (!std::isfinite(costs_[cell])) continue;
        const double net = costs_[cell] - other.potentials[*j];
        if (net < least) {
          const double shrink = std::exp((net - least) / reg_);
          least = net, sum *= shrink, pulled *= shrink;
        }
        const double share = other.weights[*j] * std::exp((least - net) / reg_);
        sum += share, pulled += share * (pull_on(cell) - other.fit[*j]);
      }
      if (!(sum > 0)) continue;
      own.gradient[i] = pulled / sum * std::exp(-own.potentials[i] * own.slack / reg_);
      own.fit[i] = pulled / sum / (1 + own.slack);
    }
  }

  const double *const costs_, *const plan_;
  const double reg_;
  const Pull pull_;
  Scratch& scratch_;
};

// The sum over `count` points of weights[k] * (x - others[k]), in blocks that stay in registers.
template <class T>
void sum_gaps(const T* x, const T* const* others, const T* weights, int count, int64_t width,
              T* out) {
  constexpr int kBlock = 4, kStep = kLanes<T>;
  int64_t at = 0;
  for (; at + kBlock * kStep <= width; at += kBlock * kStep) {
    Vec<T> own[kBlock], sums[kBlock] = {};
    for (int v = 0; v < kBlock; ++v) own[v] = load(x + at + v * kStep);
    for (int k = 0; k < count; ++k) {
      for (int v = 0; v < kBlock; ++v) {
        sums[v] += weights[k] * (own[v] - load(others[k] + at + v * kStep));
      }
    }
    for (int v = 0; v < kBlock; ++v) store(out + at + v * kStep, sums[v]);
  }
  for (int k = 0; k < count; ++k) {
    for (int64_t rest = at; rest < width; ++rest) {
      out[rest] += weights[k] * (x[rest] - others[k][rest]);
    }
  }
}

template <class T>
double product(const T* x, const T* y, int64_t width) {
  Vec<double> sums{};
  int64_t k = 0;
  for (; k + kLanes<double> <= width; k += kLanes<double>) {
    sums += load_doubles(x + k) * load_doubles(y + k);
  }
  double sum = sum_of(sums);
  for (; k < width; ++k) sum += double(x[k]) * y[k];
  return sum;
}

// 1 - cosine is half the squared distance of unit vectors, so all three distances pull along gaps.
template <class T>
void pull_vectors(const Matrix (&sets)[2], Distance distance, const double* costs,
                  const double* by_costs, void* const (&outs)[2], Scratch& scratch) {
  const int64_t width = sets[0].columns;
  const bool cosine = distance == Distance::kCosine;
  const T* points[2];
  double* scales[2] = {};
  for (int side = 0; side < 2; ++side) {
    const T* const given = points[side] = static_cast<const T*>(sets[side].data);
    if (!cosine) continue;
    T* const units = scratch.take<T>(sets[side].rows * width);
    points[side] = units, scales[side] = scratch.take<double>(sets[side].rows);
    for (int64_t i = 0, at = 0; i < sets[side].rows; ++i) {
      const double square = product(given + at, given + at, width);
      const double scale = scales[side][i] = square > 0 ? 1 / std::sqrt(square) : 0;
      for (const int64_t end = at + width; at < end; ++at) units[at] = T(given[at] * scale);
    }
  }
  for (int side = 0; side < 2; ++side) {
    const int64_t partners = sets[!side].rows;
    const T** const others = scratch.take<const T*>(partners);
    T* const weights = scratch.take<T>(partners);
    for (int64_t i = 0; i < sets[side].rows; ++i) {
      if (partners * width > 1 << 16) check_interrupt();
      int count = 0;
      for (int64_t j = 0; j < partners; ++j) {
        const int64_t cell = side ? j * sets[1].rows + i : i * partners + j;
        // Smaller pulls would make subnormal floats, which are slow.
        if (std::abs(by_costs[cell]) < (sizeof(T) == 4 ? 1e-30 : 1e-300) || costs[cell] == 0)
          continue;
        const double slope = distance == Distance::kEuclidean ? 1 / costs[cell] : cosine ? 1 : 2;
        others[count] = points[!side] + j * width, weights[count++] = T(by_costs[cell] * slope);
      }
      if (count == 0) continue;
      const T* const own = points[side] + i * width;
      T* const out = static_cast<T*>(outs[side]) + i * width;
      sum_gaps(own, others, weights, count, width, out);
      if (!cosine) continue;
      const double along = product(own, out, width);
      for (int64_t k = 0; k < width; ++k) out[k] = T((out[k] - along * own[k]) * scales[side][i]);
    }
  }
}

}  // namespace

void pull_back(const Solved& solved, const Settings& settings, const Pull& pull, double* by_a,
               double* by_b, Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  const auto& [problem, totals, solution, empty] = solved;
  const SinkhornSettings sinkhorn = settings.sinkhorn.value_or(SinkhornSettings{1, 0, 0});
  const double reg = sinkhorn.reg;
  const int m = problem.m, n = problem.n;
  Side sides[] = {{m, size_t(n), problem.a, solution.u, totals.a, sinkhorn.slack[0], by_a},
                  {n, 1, problem.b, solution.v, totals.b, sinkhorn.slack[1], by_b}};
  Implicit implicit(solved, reg, pull, scratch);
  const bool moves = settings.sinkhorn && (pull.cost != 0 || pull.plan);
  if (moves) implicit.solve(sides[0], sides[1]);
  // The gradients of a minimum are the plan and the potentials themselves.
  const double minimum = settings.sinkhorn ? pull.objective : pull.cost;
  for (int i = 0; i < m; ++i) {
    for (int j = 0; j < n; ++j) {
      const size_t cell = size_t(i) * n + j;
      if (solution.plan[cell] == 0) continue;
      const double miss = moves ? sides[0].fit[i] + sides[1].fit[j] - implicit.pull_on(cell) : 0;
      solution.plan[cell] *= pull.cost + (settings.sinkhorn ? minimum : 0) + miss / reg;
    }
  }
  for (const Side& side : sides) {
    const double other_total = sides[&side == sides].total;
    double mean = 0;
    for (int k = 0; k < side.size; ++k) {
      const double f = side.potentials[k];
      double slope = dual_share(f, reg, side.slack);
      if (sinkhorn.unbalanced) slope += reg * (other_total - std::exp(-f * side.slack / reg));
      side.gradient[k] += minimum * slope;
      if (side.weights[k] > 0) mean += side.weights[k] * side.gradient[k];
    }
    for (int k = 0; k < side.size; ++k) {
      double& gradient = side.gradient[k];
      if (!settings.as_given()) gradient = (gradient - mean) / side.total;
      if (side.weights[k] == 0 && !(std::abs(gradient) < 1e30)) gradient = 0;
    }
  }
}

void pull_back_distances(const Matrix& x, const Matrix& y, Distance distance, const double* costs,
                         const double* by_costs, void* by_x, void* by_y, Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  (x.single ? pull_vectors<float> : pull_vectors<double>)({x, y}, distance, costs, by_costs,
                                                          {by_x, by_y}, scratch);
}

}  // namespace textmetrics::transport::TM_ISA

#include "common/simd_end.h"
