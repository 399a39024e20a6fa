// Sinkhorn's iteration, with over-relaxed steps. A small reg starts from the exact solver's
// potentials, or from those of larger ones, and a problem that is still slow is finished by
// Newton's method.
#include <utility>

#include "common/parallel.h"
#include "transport/problem.h"
#include "transport/relaxation.h"
// clang-format off
#include "common/simd_begin.h"
#include "common/lanes.h"
#include "transport/reduce.h"
#include "transport/laplacian.h"
#include "transport/kernel.h"
#include "transport/balanced.h"
#include "transport/unbalanced.h"
// clang-format on

namespace textmetrics::transport::TM_ISA {
namespace {

template <class S>
class Sinkhorn : S {
  using S::absorb, S::allowed, S::build, S::scale_columns, S::scale_rows, S::squared_column_error;
  using S::problem_, S::rows_, S::solution_, S::stride_, S::sums_, S::u_, S::weighted_v_;

 public:
  Sinkhorn(const Problem& problem, const SinkhornSettings& settings, Solution& solution,
           Scratch& scratch)
      : S(problem, settings, solution, scratch), scratch_(scratch) {}

  void solve(double reg, double tol, int64_t max_iter) {
    if (!start(reg, max_iter)) return;
    const int64_t patience = problem_.n <= kMaxNewtonColumns ? 50 + problem_.n / 2 : max_iter;
    solution_.converged = iterate(reg, tol, min(patience, max_iter - solution_.iterations)) ||
                          newton(reg, tol, max_iter);
    if (!solution_.converged && solution_.iterations < max_iter) {
      absorb(reg);
      solution_.converged = iterate(reg, tol, max_iter - solution_.iterations);
    }
    S::write_plan();
    S::write_potentials(reg);
  }

 private:
  // Finds a first g; returns whether there is a plan.
  bool start(double reg, int64_t max_iter) {
    const double span = problem_.range.high - problem_.range.low;
    if constexpr (std::is_same_v<S, Balanced>) {
      if (span > kSharp * reg || !problem_.range.finite) {
        Solution exact{solution_.u, solution_.v, nullptr};
        solve_exact(problem_, exact, scratch_);
        if (std::isinf(exact.cost)) return solution_.cost = exact.cost, false;
        if (span > kSharp * reg) return true;
      }
      reduce_costs(problem_, solution_.u, solution_.v);
    } else {
      reduce_costs(problem_, solution_.u, solution_.v);
      constexpr int kEach = 20;
      double coarse = min(min(span, S::reach()) / kSharp, 1e6 * reg);
      for (; coarse > 2 * reg && solution_.iterations + kEach < max_iter / 2; coarse /= 4) {
        iterate(coarse, 1e-3, kEach);
        absorb(coarse);
      }
    }
    return true;
  }

  // Ends on a plain row step, so the rows are exact and all the error is in the columns.
  bool iterate(double reg, double tol, int64_t budget) {
    const int64_t per_poll = 1 + (int64_t{1} << 22) / (int64_t{rows_ + 16} * (stride_ + 16));
    build(reg);
    Relaxation relaxation;
    bool plain = true;
    for (int64_t done = 1, poll = per_poll;; ++done) {
      plain |= done == budget;
      const double row_error = scale_rows(plain ? 0 : relaxation.theta);
      const double error = std::sqrt(row_error + squared_column_error());
      ++solution_.iterations;
      const bool met = error <= allowed(tol), exact_rows = plain || relaxation.theta == 0;
      if ((exact_rows && met) || done == budget) return met;
      relaxation.observe(error);
      plain = met;
      if (!scale_columns(plain ? 0 : relaxation.theta)) {
        absorb(reg);
        build(reg);
        plain = true;
      }
      if (done == poll) {
        check_interrupt();
        poll += per_poll;
      }
    }
  }

  struct Point {
    double error;
    Dual dual;
  };

  // One plain iteration from g alone.
  Point evaluate(double reg) {
    check_interrupt();
    build(reg);
    scale_rows(0);
    ++solution_.iterations;
    return {std::sqrt(squared_column_error()), S::dual(reg)};
  }

  // The damped Newton step on g, in units of reg. The Hessian links two columns by the rows that
  // they share.
  void find_step(double damping, double* step) {
    const Scratch::Frame frame(scratch_);
    const int n = problem_.n;
    Laplacian hessian(n, scratch_);
    double* const line = scratch_.take<double>(n);
    hessian.clear();
    for (int i = 0; i < problem_.m; ++i) {
      if (i % 64 == 63) check_interrupt();
      double sum = 0;
      for (int j = 0; j < n; ++j) sum += line[j] = u_[i] * S::row(i)[j] * weighted_v_[j];
      hessian.add_clique(line, S::link_weight(i, sum));
    }
    for (int j = 0; j < n; ++j) {
      const auto [target, curvature] = S::column_target(j);
      line[j] = damping * target + curvature;
      step[j] = target - weighted_v_[j] * sums_[j];
    }
    hessian.solve(line, step);
  }

  // Levenberg-Marquardt steps, with a plain iteration before each. They cross in a few strides the
  // plateaus where groups of points hardly exchange mass.
  bool newton(double reg, double tol, int64_t max_iter) {
    const Scratch::Frame frame(scratch_);
    const int n = problem_.n;
    double* const g = solution_.v;
    double* const before = scratch_.take<double>(n);
    double* const step = scratch_.take<double>(n);
    double damping = 1e-3;
    for (int round = 0; round < kMaxNewtonSteps && solution_.iterations + 3 <= max_iter; ++round) {
      scale_columns(0);
      absorb(reg);
      const Point old = evaluate(reg);
      if (old.error <= allowed(max(tol, 1e-16))) return old.error <= allowed(tol);
      find_step(damping, step);
      std::copy_n(g, n, before);
      for (int j = 0; j < n; ++j) g[j] += std::clamp(reg * step[j], -kMaxCost, kMaxCost);
      const Point next = evaluate(reg);
      if (next.error <= allowed(tol)) return true;
      const double gain = next.dual.value - old.dual.value;
      if (gain > old.dual.rounding || (gain > -old.dual.rounding && next.error < old.error)) {
        damping = max(damping / 4, 1e-15);
      } else {
        damping *= 8;
        std::copy_n(before, n, g);
        evaluate(reg);
        if (damping > 1e6) break;
      }
    }
    return false;
  }

  Scratch& scratch_;
};

}  // namespace

void solve_sinkhorn(const Problem& problem, const SinkhornSettings& settings, Solution& solution,
                    Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  const auto solve = [&](auto solver) {
    solver.solve(settings.reg, settings.tol, settings.max_iter);
  };
  if (settings.unbalanced) return solve(Sinkhorn<Unbalanced>(problem, settings, solution, scratch));
  solve(Sinkhorn<Balanced>(problem, settings, solution, scratch));
}

}  // namespace textmetrics::transport::TM_ISA

#include "common/simd_end.h"
