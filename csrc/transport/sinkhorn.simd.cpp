// Sinkhorn's iteration in scaling form.
//
// The plan is a[i] u[i] K[i][j] b[j] v[j], with K = exp((f[i] + g[j] - cost) / reg). When v drifts
// far from 1 it is folded into g and K is built again, so any reg is stable and an iteration never
// takes an exponential. Steps are over-relaxed. A small reg starts from the exact solver's
// potentials, and a problem that is still slow is finished by Newton's method.
#include "common/parallel.h"
#include "transport/problem.h"
#include "transport/relaxation.h"
// clang-format off
#include "common/simd_begin.h"
#include "common/lanes.h"
#include "transport/reduce.h"
#include "transport/laplacian.h"
// clang-format on

namespace textmetrics::transport::TM_ISA {
namespace {

constexpr int kStep = kLanes<double>, kGroup = 4;

// exp(x) for kLeastExponent <= x <= 0, to about one unit in the last place.
inline Vec<double> exponential(Vec<double> x) {
  constexpr double kRounder = 0x1.8p52, kLog2E = 1.4426950408889634;
  constexpr double kLn2High = 0x1.62e42feep-1, kLn2Low = 0x1.a39ef35793c76p-33;
  const auto shifted = x * kLog2E + kRounder, power = shifted - kRounder;
  const auto r = x - power * kLn2High - power * kLn2Low, r2 = r * r, r4 = r2 * r2;
  // Taylor's series to the twelfth power, in short independent chains.
  const auto low = (1.0 + r) + r2 * (1.0 / 2 + r * (1.0 / 6));
  const auto middle = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040));
  const auto high = (1.0 / 40320 + r * (1.0 / 362880)) +
                    r2 * (1.0 / 3628800 + r * (1.0 / 39916800) + r2 * (1.0 / 479001600));
  const auto series = low + r4 * (middle + r4 * high);
  return Vec<double>(Vec<uint64_t>(series) + (Vec<uint64_t>(shifted) << 52));
}

// How far to overshoot a marginal that stands at `ratio` times its target. Near 1 this is
// over-relaxation by 1 + theta; further out it is damped, so that the dual objective rises for
// every theta below 1.
template <class V>
inline V overshoot(V ratio, double theta) {
  return 1.0 + theta * (1.0 - ratio) / max(ratio, 1.0 - V{});
}

class Sinkhorn {
 public:
  Sinkhorn(const Problem& problem, Solution& solution, Scratch& scratch)
      : problem_(problem),
        solution_(solution),
        scratch_(scratch),
        rows_(round_up(problem.m, kGroup)),
        stride_(round_up(problem.n, kStep)),
        kernel_(scratch.take<double>(static_cast<size_t>(rows_) * stride_)),
        a_(padded(problem.a, problem.m, rows_, scratch)),
        b_(padded(problem.b, problem.n, stride_, scratch)),
        u_(scratch.take<double>(rows_)),
        v_(scratch.take<double>(stride_)),
        weighted_v_(scratch.take<double>(stride_)),
        sums_(scratch.take<double>(stride_)) {}

  void solve(const SinkhornSettings& settings) {
    const auto [reg, tol, max_iter] = settings;
    if (problem_.range.high - problem_.range.low > kSharp * reg) {
      Solution exact{solution_.u, solution_.v, nullptr};
      solve_exact(problem_, exact, scratch_);
    } else {
      reduce_costs(problem_, solution_.u, solution_.v);
    }
    const int64_t patience = problem_.n <= kMaxNewtonColumns ? 50 + problem_.n / 2 : max_iter;
    solution_.converged = iterate(reg, tol, min(patience, max_iter)) || newton(reg, tol, max_iter);
    if (!solution_.converged && solution_.iterations < max_iter) {
      absorb(reg);
      solution_.converged = iterate(reg, tol, max_iter - solution_.iterations);
    }
    write(reg);
  }

 private:
  static double* padded(const double* values, int count, int size, Scratch& scratch) {
    double* const copy = scratch.take<double>(size);
    std::fill(std::copy_n(values, count, copy), copy + size, 0.0);
    return copy;
  }

  double* row(int i) const { return kernel_ + static_cast<size_t>(i) * stride_; }

  // Builds K from g, with the f that makes each row peak at 1. Padding has no weight.
  void build(double reg) {
    const int n = problem_.n;
    const double* const g = solution_.v;
    const double sharpness = 1 / reg;
    for (int i = 0; i < problem_.m; ++i) {
      const double* const costs = problem_.row(i);
      const double f = solution_.u[i] = row_minimum(costs, g, n);
      double* const out = row(i);
      store(out + stride_ - kStep, Vec<double>{});
      for (int j = 0; j < n; ++j) out[j] = (f - (costs[j] - g[j])) * sharpness;
    }
    std::fill(row(problem_.m), row(rows_), 0.0);
    for (double *at = kernel_, *end = row(rows_); at < end; at += kStep) {
      store(at, exponential(max(load(at), splat(kLeastExponent))));
    }
    std::fill_n(u_, rows_, 1.0);
    std::fill_n(v_, stride_, 1.0);
    std::copy_n(b_, stride_, weighted_v_);
  }

  void absorb(double reg) {
    for (int j = 0; j < problem_.n; ++j) solution_.v[j] += reg * std::log(v_[j]);
  }

  // Updates u, and sums the columns while the rows are still in the nearest cache. Returns the
  // squared error of the row marginal.
  double scale_rows(double theta) {
    using Four = Vec < double, TM_VECTOR_BYTES<32 ? 16 : 32>;
    constexpr int kWidth = sizeof(Four) / sizeof(double);
    const int stride = stride_;
    double* const __restrict sums = sums_;
    const double* const __restrict weighted_v = weighted_v_;
    std::fill_n(sums, stride, 0.0);
    Four error{};
    // Short rows go in longer runs, so that their divisions overlap.
    const int run = max(kGroup, 2048 / stride / kGroup * kGroup);
    // Sweeps go down and up in turn, so that each starts on the rows that are still in cache.
    const int runs = (rows_ + run - 1) / run;
    for (int k = 0; k < runs; ++k) {
      const int begin = (solution_.iterations % 2 ? k : runs - 1 - k) * run;
      const int end = min(begin + run, rows_);
      for (int i = begin; i < end; i += kGroup) {
        const double* const kernel = row(i);
        Vec<double> dots[kGroup] = {};
        for (int j = 0; j < stride; j += kStep) {
          const auto column = load(weighted_v + j);
          for (int r = 0; r < kGroup; ++r) dots[r] += load(kernel + r * stride + j) * column;
        }
        double totals[kGroup];
        sum_four(dots, totals);
        for (int r = 0; r < kGroup; r += kWidth) {
          const auto total = load<double, sizeof(Four)>(totals + r);
          const auto factor = overshoot(load<double, sizeof(Four)>(u_ + i + r) * total, theta);
          const auto miss = load<double, sizeof(Four)>(a_ + i + r) * (factor - 1.0);
          store(u_ + i + r, factor / total);
          error += miss * miss;
        }
      }
      for (int i = begin; i < end; i += kGroup) {
        const double* const kernel = row(i);
        Vec<double> weights[kGroup];
        for (int r = 0; r < kGroup; ++r) weights[r] = splat(a_[i + r] * u_[i + r]);
        for (int j = 0; j < stride; j += kStep) {
          auto sum = load(sums + j);
          for (int r = 0; r < kGroup; ++r) sum += load(kernel + r * stride + j) * weights[r];
          store(sums + j, sum);
        }
      }
    }
    return sum_of(error);
  }

  double squared_column_error() const {
    Vec<double> error{};
    for (int j = 0; j < stride_; j += kStep) {
      const auto miss = load(weighted_v_ + j) * load(sums_ + j) - load(b_ + j);
      error += miss * miss;
    }
    return sum_of(error);
  }

  // Updates v; returns whether it is still near enough to 1.
  bool scale_columns(double theta) {
    auto low = splat(1.0), high = low;
    for (int j = 0; j < stride_; j += kStep) {
      const auto sum = load(sums_ + j), weight = load(b_ + j);
      const auto v = weight > 0 ? overshoot(load(v_ + j) * sum, theta) / sum : splat(1.0);
      store(v_ + j, v);
      store(weighted_v_ + j, v * weight);
      low = min(low, v);
      high = max(high, v);
    }
    return min_of(low) > 1 / kDrift && max_of(high) < kDrift;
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
      const bool exact_rows = plain || relaxation.theta == 0;
      if ((exact_rows && error <= tol) || done == budget) return error <= tol;
      relaxation.observe(error);
      plain = error <= tol;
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
    double error, dual, rounding;
  };

  // One plain iteration from g alone.
  Point evaluate(double reg) {
    check_interrupt();
    build(reg);
    scale_rows(0);
    ++solution_.iterations;
    Point point{std::sqrt(squared_column_error()), 0, reg};
    for (int i = 0; i < problem_.m; ++i) {
      point.dual += a_[i] * (solution_.u[i] + reg * std::log(u_[i]));
      point.rounding += a_[i] * std::abs(solution_.u[i]);
    }
    for (int j = 0; j < problem_.n; ++j) {
      point.dual += b_[j] * solution_.v[j];
      point.rounding += b_[j] * std::abs(solution_.v[j]);
    }
    point.rounding *= 1e-14;
    return point;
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
      for (int j = 0; j < n; ++j) line[j] = u_[i] * row(i)[j] * weighted_v_[j];
      hessian.add_clique(line, a_[i]);
    }
    for (int j = 0; j < n; ++j) {
      line[j] = damping * b_[j];
      step[j] = b_[j] - weighted_v_[j] * sums_[j];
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
      if (old.error <= max(tol, 1e-16)) return old.error <= tol;
      find_step(damping, step);
      std::copy_n(g, n, before);
      for (int j = 0; j < n; ++j) g[j] += std::clamp(reg * step[j], -kMaxCost, kMaxCost);
      const Point next = evaluate(reg);
      if (next.error <= tol) return true;
      const double gain = next.dual - old.dual;
      if (gain > old.rounding || (gain > -old.rounding && next.error < old.error)) {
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

  void write(double reg) {
    const int n = problem_.n;
    for (int i = 0; i < problem_.m; ++i) {
      const double weight = a_[i] * u_[i];
      const double* const costs = problem_.row(i);
      double* const plan = row(i);
      Vec<double> sum{};
      for (int j = 0; j < stride_; j += kStep) {
        const auto kernel = load(plan + j);
        const auto mass =
            kernel > kAboveFloor ? kernel * load(weighted_v_ + j) * weight : splat(0.0);
        store(plan + j, mass);
        if (j + kStep <= n) sum += mass * load(costs + j);
      }
      solution_.cost += sum_of(sum);
      for (int j = n - n % kStep; j < n; ++j) solution_.cost += plan[j] * costs[j];
      if (solution_.plan) std::copy_n(plan, n, solution_.plan + static_cast<size_t>(i) * n);
      solution_.u[i] += reg * std::log(u_[i]);
    }
    absorb(reg);
    // cost + reg * log(plan / (a * b)) = f + g in every cell.
    solution_.objective = dot(a_, solution_.u, problem_.m);
    for (int j = 0; j < n; ++j) solution_.objective += weighted_v_[j] * sums_[j] * solution_.v[j];
  }

  const Problem& problem_;
  Solution& solution_;  // Its u and v hold f and g.
  Scratch& scratch_;
  const int rows_, stride_;  // With padding.
  double* const kernel_;
  const double *const a_, *const b_;
  double *const u_, *const v_, *const weighted_v_, *const sums_;
};

}  // namespace

void solve_sinkhorn(const Problem& problem, const SinkhornSettings& settings, Solution& solution,
                    Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  Sinkhorn(problem, solution, scratch).solve(settings);
}

}  // namespace textmetrics::transport::TM_ISA

#include "common/simd_end.h"
