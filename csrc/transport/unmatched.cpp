#include "transport/unmatched.h"

#include <algorithm>

#include "transport/support.h"

namespace textmetrics::transport {
namespace {

// The weights and one more, as shares of `total`.
const double* shares(const double* weights, int count, double last, double total,
                     Scratch& scratch) {
  double* const out = scratch.take<double>(count + 1);
  for (int k = 0; k <= count; ++k) {
    const double share = (k < count ? weights[k] : last) / total;
    out[k] = share < kMassUnit ? 0 : share;
  }
  return out;
}

// With no slack on either side, the plan is a multiple of the balanced one.
void solve_rigid(Problem problem, Totals totals, SinkhornSettings settings, Solution& solution,
                 Scratch& scratch) {
  problem.a = shares(problem.a, problem.m, 0, totals.a, scratch);
  problem.b = shares(problem.b, problem.n, 0, totals.b, scratch);
  settings.unbalanced = false;
  TM_DISPATCH(solve_sinkhorn)(problem, settings, solution, scratch);
  solution.cost *= totals.a;
  for (int i = 0; i < problem.m; ++i) solution.u[i] -= settings.reg * std::log(totals.b);
  for (size_t at = 0; solution.plan && at < size_t(problem.m) * problem.n; ++at) {
    solution.plan[at] *= totals.a;
  }
}

void solve_reachable(const Problem& problem, const SinkhornSettings& settings, Solution& solution,
                     Scratch& scratch) {
  const auto [m, n, costs, given_a, given_b, range] = problem;
  double *const a = scratch.take<double>(m + n), *const b = a + m;
  std::fill_n(a, m + n, 0.0);
  for (int i = 0; i < m; ++i) {
    for (int j = 0; j < n; ++j) {
      if (problem.row(i)[j] < kInfinity) a[i] = given_a[i], b[j] = given_b[j];
    }
  }
  solution.converged = true;
  if (std::count(a, b, 0.0) < m) {
    const Support support({m, n, costs, a, b, range}, scratch);
    TM_DISPATCH(solve_sinkhorn)(support.problem, settings, solution, scratch);
    support.extend_potentials(solution, {&settings});
    support.extend_plan(solution.plan);
  }
  for (int k = 0; k < m + n; ++k) {
    if (a[k] > 0) continue;
    (k < m ? solution.u[k] : solution.v[k - m]) = kInfinity;
    if (settings.slack[k >= m] == 0) solution.cost = kInfinity;
  }
}

}  // namespace

// One more row and column take what stays behind (Chapel et al., 2020). Mass in their corner would
// let more than `mass` move; its cost outweighs whatever that could gain.
void solve_partial(const Problem& problem, Totals totals, double mass, Solution& solution,
                   Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  const int m = problem.m, n = problem.n;
  const size_t stride = n + 1, cells = (m + 1) * stride;
  const double low = problem.range.low, high = std::min(problem.range.high, kMaxCost);
  const double stay = low, corner = high > low ? high : low + (low == 0 ? 1 : std::abs(low));
  double *const costs = scratch.take<double>(cells), *const flows = scratch.take<double>(cells);
  for (int i = 0; i < m; ++i) *std::copy_n(problem.row(i), n, costs + i * stride) = stay;
  *std::fill_n(costs + m * stride, n, stay) = corner;
  std::fill_n(flows, cells, 0.0);

  const double total = totals.a + (totals.b - mass);
  const Support support({m + 1,
                         n + 1,
                         costs,
                         shares(problem.a, m, totals.b - mass, total, scratch),
                         shares(problem.b, n, totals.a - mass, total, scratch),
                         {}},
                        scratch);
  Solution whole{scratch.take<double>(m + 1), scratch.take<double>(n + 1), flows};
  TM_DISPATCH(solve_exact)(support.problem, whole, scratch);
  support.extend_potentials(whole, {nullptr, false, true});
  support.extend_plan(flows);

  solution.iterations = whole.iterations, solution.converged = whole.converged;
  solution.price = (stay - whole.u[m]) + (stay - whole.v[n]);
  for (int i = 0; i < m; ++i) solution.u[i] = std::fmin(whole.u[i] + whole.v[n] - stay, 0.0);
  for (int j = 0; j < n; ++j) solution.v[j] = std::fmin(whole.v[j] + whole.u[m] - stay, 0.0);
  for (int i = 0; i < m && mass > 0; ++i) {
    for (int j = 0; j < n; ++j) {
      const double flow = flows[i * stride + j];
      if (flow == 0) continue;
      solution.cost += flow * total * problem.row(i)[j];
      if (solution.plan) solution.plan[size_t(i) * n + j] = flow * total;
    }
  }
}

void solve_unbalanced(const Problem& problem, Totals totals, const SinkhornSettings& settings,
                      Solution& solution, Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  const double reg = settings.reg, *const slack = settings.slack;
  if (slack[0] + slack[1] == 0) {
    solve_rigid(problem, totals, settings, solution, scratch);
  } else if (problem.range.finite) {
    TM_DISPATCH(solve_sinkhorn)(problem, settings, solution, scratch);
  } else {
    solve_reachable(problem, settings, solution, scratch);
  }
  // The dual objective, whose error is the square of the plan's.
  solution.objective = reg * totals.a * totals.b;
  for (int i = 0; i < problem.m; ++i) {
    const double moved = std::exp(std::fmin(-solution.u[i] * slack[0] / reg, kMostExponent));
    solution.objective += problem.a[i] * (dual_share(solution.u[i], reg, slack[0]) - reg * moved);
  }
  for (int j = 0; j < problem.n; ++j) {
    solution.objective += problem.b[j] * dual_share(solution.v[j], reg, slack[1]);
  }
}

}  // namespace textmetrics::transport
