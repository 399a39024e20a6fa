#include "transport/support.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace textmetrics::transport {
namespace {

// Lists the points with mass, and replaces `weights` and `count` by theirs.
const int* keep_positive(const double*& weights, int& count, Scratch& scratch) {
  int* const kept = scratch.take<int>(count);
  double* const positive = scratch.take<double>(count);
  int size = 0;
  for (int k = 0; k < count; ++k) {
    kept[size] = k;
    positive[size] = weights[k];
    size += weights[k] > 0;
  }
  weights = positive;
  count = size;
  return kept;
}

void spread(double* values, const int* places, int count) {
  for (int k = count - 1; k >= 0; --k) values[places[k]] = values[k];
}

// The minimum of the finite costs[k * stride] - potentials[k], over the points with mass or all.
double transform(const double* costs, size_t stride, const double* potentials,
                 const double* weights, int count, double reg, bool all) {
  const auto term = [&](int k) {
    const double value = costs[k * stride] - potentials[k];
    return (all || weights[k] > 0) && std::isfinite(value) ? value : kInfinity;
  };
  double least = kInfinity;
  for (int k = 0; k < count; ++k) least = std::min(least, term(k));
  if (least == kInfinity) return std::numeric_limits<double>::quiet_NaN();
  if (reg == 0) return least;
  double sum = 0;
  for (int k = 0; k < count; ++k) {
    if (weights[k] > 0) sum += weights[k] * std::exp((least - term(k)) / reg);
  }
  return least - reg * std::log(sum);
}

Range range_of_allowed(const double* costs, size_t cells) {
  Range range = TM_DISPATCH(range_of)(costs, cells);
  if (range.finite) return range;
  range = {kInfinity, -kInfinity, false};
  for (const double* cost = costs; cost < costs + cells; ++cost) {
    if (*cost == kInfinity) continue;
    range.low = std::isnan(*cost) ? -kInfinity : std::min(range.low, *cost);
    range.high = std::max(range.high, *cost);
  }
  return range.low == kInfinity ? Range{0, 0, false} : range;
}

}  // namespace

Support::Support(const Problem& whole, Scratch& scratch) : problem(whole), whole_(whole) {
  if (std::count(whole.a, whole.a + whole.m, 0.0) + std::count(whole.b, whole.b + whole.n, 0.0)) {
    cut(scratch);
  }
  problem.range = range_of_allowed(problem.costs, static_cast<size_t>(problem.m) * problem.n);
}

void Support::cut(Scratch& scratch) {
  rows_ = keep_positive(problem.a, problem.m, scratch);
  columns_ = keep_positive(problem.b, problem.n, scratch);
  const size_t cells = static_cast<size_t>(problem.m) * problem.n;
  double* out = scratch.take<double>(cells);
  problem.costs = out;
  // Columns are often lost only at the ends, as special tokens and padding are.
  const bool one_run = columns_[problem.n - 1] - columns_[0] == problem.n - 1;
  for (int i = 0; i < problem.m; ++i, out += problem.n) {
    const double* const row = whole_.row(rows_[i]);
    if (one_run) {
      std::copy_n(row + columns_[0], problem.n, out);
    } else {
      for (int j = 0; j < problem.n; ++j) out[j] = row[columns_[j]];
    }
  }
}

void Support::extend_potentials(Solution& solution, const Extension& how) const {
  if (!rows_) return;
  const auto& [m, n, costs, a, b, range] = whole_;
  double *const u = solution.u, *const v = solution.v;
  const double reg = how.sinkhorn ? how.sinkhorn->reg : 0;
  const auto own = [&](double least, int side) {
    if (how.sinkhorn) return least / (1 + how.sinkhorn->slack[side]);
    return how.partial ? std::min(least - solution.price, 0.0) : least;
  };
  spread(u, rows_, problem.m);
  spread(v, columns_, problem.n);
  for (int i = 0; i < m; ++i) {
    if (a[i] == 0) u[i] = own(transform(whole_.row(i), 1, v, b, n, reg, false), 0);
  }
  for (int j = 0; j < n; ++j) {
    if (b[j] == 0) v[j] = own(transform(costs + j, n, u, a, m, reg, how.everywhere), 1);
  }
}

void Support::extend_plan(double* plan) const {
  if (!rows_ || !plan) return;
  for (int i = problem.m - 1; i >= 0; --i) {
    for (int j = problem.n - 1; j >= 0; --j) {
      const double mass = std::exchange(plan[static_cast<size_t>(i) * problem.n + j], 0.0);
      plan[static_cast<size_t>(rows_[i]) * whole_.n + columns_[j]] = mass;
    }
  }
}

}  // namespace textmetrics::transport
