// Sinkhorn's plan in scaling form. Include it after reduce.h.
//
// The plan is a[i] u[i] K[i][j] b[j] v[j], with K = exp((f[i] + g[j] - cost) / reg). When v drifts
// far from 1 it is folded into g and K is built again, so any reg is stable and an iteration never
// takes the exponential of a cell.
#pragma once

namespace textmetrics::transport::TM_ISA {

constexpr int kStep = kLanes<double>, kGroup = 4;

// exp(x) for |x| < 700, to about one unit in the last place.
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

// The dual objective, and how far rounding may have moved it.
struct Dual {
  double value, rounding;
};

class Kernel {
 public:
  Kernel(const Problem& problem, Solution& solution, Scratch& scratch)
      : problem_(problem),
        solution_(solution),
        rows_(round_up(problem.m, max(kGroup, kStep))),
        stride_(round_up(problem.n, kStep)),
        kernel_(scratch.take<double>(static_cast<size_t>(rows_) * stride_)),
        a_(padded(problem.a, problem.m, rows_, scratch)),
        b_(padded(problem.b, problem.n, stride_, scratch)),
        u_(scratch.take<double>(rows_)),
        v_(scratch.take<double>(stride_)),
        weighted_v_(scratch.take<double>(stride_)),
        sums_(scratch.take<double>(stride_)) {}

 protected:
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

  // The products of kGroup rows from `i` with the weighted v.
  [[gnu::always_inline]] void total_rows(int i, double (&totals)[kGroup]) const {
    const int stride = stride_;
    const double* const kernel = row(i);
    Vec<double> dots[kGroup] = {};
    for (int j = 0; j < stride; j += kStep) {
      const auto column = load(weighted_v_ + j);
      for (int r = 0; r < kGroup; ++r) dots[r] += load(kernel + r * stride + j) * column;
    }
    sum_four(dots, totals);
  }

  // Has scale(begin, end) update u for each run of rows, and sums the columns while those rows are
  // still in the nearest cache.
  template <class Scale>
  [[gnu::always_inline]] void sweep(Scale scale) {
    const int stride = stride_;
    double* const __restrict sums = sums_;
    std::fill_n(sums, stride, 0.0);
    // Short rows go in longer runs, so that their divisions overlap.
    constexpr int kLeast = kGroup > kStep ? kGroup : kStep;
    const int run = max(kLeast, 2048 / stride / kLeast * kLeast);
    // Sweeps go down and up in turn, so that each starts on the rows that are still in cache.
    const int runs = (rows_ + run - 1) / run;
    for (int k = 0; k < runs; ++k) {
      const int begin = (solution_.iterations % 2 ? k : runs - 1 - k) * run;
      const int end = min(begin + run, rows_);
      scale(begin, end);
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
  }

  // Writes the plan and its cost, and uses up K.
  void write_plan() {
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
        if (j + kStep <= n) sum += mass * min(load(costs + j), splat(kMaxCost));
      }
      solution_.cost += sum_of(sum);
      for (int j = n - n % kStep; j < n; ++j) solution_.cost += plan[j] * min(costs[j], kMaxCost);
      if (solution_.plan) std::copy_n(plan, n, solution_.plan + static_cast<size_t>(i) * n);
    }
  }

  const Problem& problem_;
  Solution& solution_;       // Its u and v hold f and g.
  const int rows_, stride_;  // With padding.
  double* const kernel_;
  const double *const a_, *const b_;
  double *const u_, *const v_, *const weighted_v_, *const sums_;
};

}  // namespace textmetrics::transport::TM_ISA
