#include "transport/solved.h"

#include <algorithm>

#include "common/error.h"
#include "transport/support.h"

namespace textmetrics::transport {
namespace {

// Weights that count as given must sum to within this factor of 1.
constexpr double kHeaviest = 1e30;

const double* doubles(const Matrix& matrix, Scratch& scratch) {
  return static_cast<const double*>(widened(matrix, scratch).data);
}

// A large problem is bound by arithmetic, and would push the present one out of the cache.
Lookahead::Span span_if_small(const Matrix& matrix) {
  const char* const begin = static_cast<const char*>(matrix.data);
  const int64_t bytes = matrix.rows * matrix.columns * (matrix.single ? 4 : 8);
  return {begin, begin + (matrix.rows < 64 && bytes < 128 * 1024 ? bytes : 0)};
}

// Null weights stand for a matrix of vectors, whose columns all count.
void require_numbers(Place place, const char* name, const Matrix& matrix, const double* a,
                     const double* b, Scratch& scratch) {
  const double* const values = doubles(matrix, scratch);
  for (int64_t at = 0; at < matrix.rows * matrix.columns; ++at) {
    const int64_t i = at / matrix.columns, j = at % matrix.columns;
    if (std::isfinite(values[at]) || a[i] == 0) continue;
    if (b && (b[j] == 0 || values[at] == kInfinity)) continue;
    refuse(place, name, " has ", std::isnan(values[at]) ? "NaN" : "an infinite value", " at [", i,
           ", ", j, "]; give finite numbers", b ? ", or +inf to forbid a cell" : "",
           ", and a weight of 0 to padding");
  }
}

[[noreturn]] void refuse_costs(Place place, const Problem& whole, Scratch& scratch) {
  const auto& [batch, k] = place;
  if (batch.costs) {
    require_numbers(place, "costs", (*batch.costs)[k], whole.a, whole.b, scratch);
  } else {
    require_numbers(place, "x", (*batch.x)[batch.left(k)], whole.a, nullptr, scratch);
    require_numbers(place, "y", (*batch.y)[batch.right(k)], whole.b, nullptr, scratch);
  }
  refuse(place, "a cost is beyond ±", kMaxCost, "; scale the input down");
}

// One side's weights, scaled to sum to 1 unless they count as given. Those under kMassUnit of the
// sum are zeroed.
const double* read_weights(Place place, int side, const Settings& settings, double& total,
                           Scratch& scratch) {
  const auto& [batch, k] = place;
  const Batch::Items& weights = side ? batch.b : batch.a;
  const char* const name = side ? "b" : "a";
  const int count = static_cast<int>(side ? batch.columns(k) : batch.rows(k));
  double* const out = scratch.take<double>(count);
  total = count > 0;
  if (!weights) return std::fill_n(out, count, 1.0 / count), out;
  const double* const given = doubles((*weights)[side ? batch.right(k) : batch.left(k)], scratch);
  double largest = 0;
  for (int i = 0; i < count; ++i) {
    if (!(given[i] >= 0 && given[i] <= std::numeric_limits<double>::max())) {
      refuse(place, "weight ", i, " of ", name, " is ",
             std::isnan(given[i]) ? "NaN"
             : given[i] < 0       ? "negative"
                                  : "infinite",
             "; give finite weights of 0 or more");
    }
    largest = std::max(largest, given[i]);
  }
  if (largest == 0 && !batch.allow_empty) {
    refuse(place, name, " has no mass; give at least one weight above 0, or allow_empty=True");
  }
  // A power of two keeps the sum in range and rounds nothing. The sum is compensated, so that the
  // same weights in another order get the same shares.
  const double scale = largest > 1e200 ? 0x1p-600 : largest < 1e-200 ? 0x1p600 : 1;
  double sum = 0, lost = 0;
  for (int i = 0; i < count; ++i) {
    const double weight = out[i] = given[i] * scale, next = sum + weight, added = next - sum;
    lost += (sum - (next - added)) + (weight - added);
    sum = next;
  }
  sum += lost;
  total = sum / scale;
  const bool as_given = settings.as_given();
  if (as_given && total > 0 && !(total < kHeaviest && total > 1 / kHeaviest)) {
    refuse(place, name, " sums to ", total, "; scale the weights to between 1e-30 and 1e30");
  }
  for (int i = 0; i < count; ++i) {
    const double share = out[i] / sum;
    out[i] = !(share >= kMassUnit) ? 0 : as_given ? given[i] : share;
  }
  return out;
}

// How far the sum of weights may be off by their rounding alone.
double rounding(Place place) {
  const auto& [batch, k] = place;
  const bool single = (batch.a && (*batch.a)[batch.left(k)].single) ||
                      (batch.b && (*batch.b)[batch.right(k)].single);
  return single ? 1e-6 : 1e-12;
}

double checked_mass(Place place, double mass, Totals totals) {
  const double most = std::min(totals.a, totals.b);
  if (!(mass >= 0 && mass <= most * (1 + rounding(place)))) {
    refuse(place, "it is infeasible to move mass=", mass, ": a sums to ", totals.a, " and b to ",
           totals.b, "; give a mass from 0 to the smaller sum");
  }
  return std::min(mass, most);
}

void check_unbalanced(Place place, const SinkhornSettings& settings, Totals totals, double low) {
  const auto [first, second] = settings.slack;
  if (first + second == 0 && std::abs(totals.a - totals.b) > rounding(place) * totals.a) {
    refuse(place, "it is infeasible: a sums to ", totals.a, " and b to ", totals.b,
           ", and an infinite reg_m lets neither give; lower reg_m");
  }
  if (-low > 50 * settings.reg * (1 + 1 / first + 1 / second)) {
    refuse(place, "a cost of ", low, " would draw a boundless mass; raise the costs or reg_m");
  }
}

// Potentials are free up to a constant; this gives each side half of the value.
void centre(const Problem& problem, Solution& solution) {
  double shift = 0;
  for (int i = 0; i < problem.m; ++i) shift += problem.a[i] * solution.u[i] / 2;
  for (int j = 0; j < problem.n; ++j) shift -= problem.b[j] * solution.v[j] / 2;
  for (int i = 0; i < problem.m; ++i) solution.u[i] -= shift;
  for (int j = 0; j < problem.n; ++j) solution.v[j] += shift;
}

}  // namespace

Matrix widened(const Matrix& matrix, Scratch& scratch) {
  if (!matrix.single) return matrix;
  const size_t size = matrix.rows * matrix.columns;
  double* const copy = scratch.take<double>(size);
  std::copy_n(static_cast<const float*>(matrix.data), size, copy);
  return {copy, matrix.rows, matrix.columns, false};
}

void compute_costs(const Batch& batch, size_t k, double* costs, Scratch& scratch) {
  Matrix x = (*batch.x)[batch.left(k)], y = (*batch.y)[batch.right(k)];
  if (x.single != y.single) x = widened(x, scratch), y = widened(y, scratch);
  Lookahead ahead;
  if (k + 1 < batch.count) {
    ahead = {{span_if_small((*batch.x)[batch.left(k + 1)]),
              span_if_small((*batch.y)[batch.right(k + 1)])}};
  }
  TM_DISPATCH(fill_costs)(x, y, batch.distance, costs, ahead, scratch);
}

Solved solve_one(Place place, const Settings& settings, Solution out, Massless massless,
                 Scratch& scratch) {
  const auto& [batch, k] = place;
  const int m = static_cast<int>(batch.rows(k)), n = static_cast<int>(batch.columns(k));
  Solved solved{{m, n, nullptr, nullptr, nullptr, {}}, {}, out};
  auto& [whole, totals, solution, empty] = solved;
  whole.a = read_weights(place, 0, settings, totals.a, scratch);
  whole.b = read_weights(place, 1, settings, totals.b, scratch);
  if (totals.a == 0 || totals.b == 0) {
    std::fill_n(solution.u, m, 0.0), std::fill_n(solution.v, n, 0.0);
    empty = solution.converged = true;
    return solved;
  }
  if (batch.costs) {
    whole.costs = doubles((*batch.costs)[k], scratch);
  } else {
    double* const costs = scratch.take<double>(static_cast<size_t>(m) * n);
    compute_costs(batch, k, costs, scratch);
    whole.costs = costs;
  }
  const Support support(whole, scratch);
  const Problem& problem = support.problem;
  const auto [low, high, finite] = problem.range;
  const SinkhornSettings* const sinkhorn = settings.sinkhorn ? &*settings.sinkhorn : nullptr;
  if (low < -kMaxCost || (!finite && !batch.costs) || (high > kMaxCost && (sinkhorn || !finite))) {
    refuse_costs(place, whole, scratch);
  }
  if (settings.cutoffs && TM_DISPATCH(relaxed_cost)(problem, scratch) > settings.cutoffs[k]) {
    solution.cost = kInfinity;
    return solved;
  }

  if (settings.masses) {
    const double mass = checked_mass(place, settings.masses[k], totals);
    solve_partial(problem, totals, mass, solution, scratch);
  } else if (!sinkhorn) {
    TM_DISPATCH(solve_exact)(problem, solution, scratch);
  } else if (sinkhorn->unbalanced) {
    check_unbalanced(place, *sinkhorn, totals, low);
    solve_unbalanced(problem, totals, *sinkhorn, solution, scratch);
  } else {
    TM_DISPATCH(solve_sinkhorn)(problem, *sinkhorn, solution, scratch);
  }
  if (!finite && solution.cost == kInfinity) {
    refuse(place, "it is infeasible: no plan avoids the cells that cost inf; allow more cells, or ",
           "let mass stay behind by a lower ", sinkhorn ? "reg_m" : "mass");
  }
  if (!sinkhorn && !solution.converged) {
    refuse(place, "costs from ", low, " to ", high,
           " are too far apart to certify a plan in float64; clip the extreme ones");
  }
  if (massless != Massless::kNone) {
    if (!settings.as_given()) centre(problem, solution);
    const bool everywhere = massless == Massless::kFeasible && !sinkhorn;
    support.extend_potentials(solution, {sinkhorn, settings.masses != nullptr, everywhere});
  }
  support.extend_plan(solution.plan);
  return solved;
}

}  // namespace textmetrics::transport
