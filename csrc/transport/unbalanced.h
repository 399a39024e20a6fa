// The scalings under a KL penalty on each marginal (Chizat et al., 2018). Include it after
// kernel.h.
//
// A point of potential f should have its weight times exp(-f / reg_m). Raising every f and lowering
// every g alike leaves the plan as it is, and plain iterations crawl in that direction; so the best
// such shift is solved for after each (Séjourné et al., 2022), and kept apart from f and g.
#pragma once

namespace textmetrics::transport::TM_ISA {

// log(x) for normal x > 0, to about one unit in the last place.
inline Vec<double> logarithm(Vec<double> x) {
  using Bits = Vec<uint64_t>;
  constexpr uint64_t kOne = 0x3ff0000000000000, kRootOfHalf = 0x3fe6a09e667f3bcd;
  const Bits moved = Bits(x) + (kOne - kRootOfHalf);
  const auto power = Vec<double>((moved >> 52) | 0x4330000000000000) - (0x1p52 + 1023);
  const auto rest = Vec<double>((moved & 0xfffffffffffff) + kRootOfHalf);
  const auto s = (rest - 1.0) / (rest + 1.0), z = s * s, z2 = z * z, z4 = z2 * z2;
  const auto low = (2.0 + z * (2.0 / 3)) + z2 * (2.0 / 5 + z * (2.0 / 7));
  const auto high = (2.0 / 9 + z * (2.0 / 11)) + z2 * (2.0 / 13 + z * (2.0 / 15));
  return power * 0.6931471805599453 + s * (low + z4 * (high + z4 * (2.0 / 17 + z * (2.0 / 19))));
}

class Unbalanced : public Kernel {
 public:
  Unbalanced(const Problem& problem, const SinkhornSettings& settings, Solution& solution,
             Scratch& scratch)
      : Kernel(problem, solution, scratch),
        sides_{{settings.slack[0] / settings.reg, a_, rows_, scratch},
               {settings.slack[1] / settings.reg, b_, stride_, scratch}},
        shift_(-problem.range.low * sides_[0].give / (sides_[0].give + sides_[1].give)) {}

 protected:
  void build(double reg) {
    Kernel::build(reg);
    reg_ = reg;
    std::copy_n(solution_.u, problem_.m, sides_[0].potentials);
    std::copy_n(solution_.v, problem_.n, sides_[1].potentials);
    std::fill_n(sides_[0].logs, rows_, 0.0);
    std::fill_n(sides_[1].logs, stride_, 0.0);
  }

  // A column whose g is further than this from 0 has next to no mass.
  double reach() const { return 40 / sides_[1].give; }

  void absorb(double reg) {
    for (int j = 0; j < problem_.n; ++j) solution_.v[j] += reg * sides_[1].logs[j];
  }

  double scale_rows(double theta) {
    Vec<double> error{}, wanted{};
    sweep([&](int begin, int end) {
      for (int i = begin; i < end; i += kGroup) {
        double totals[kGroup];
        total_rows(i, totals);
        std::copy_n(totals, kGroup, u_ + i);
      }
      for (int i = begin; i < end; i += kStep) {
        const auto total = load(u_ + i), u = scale(0, i, total, theta), goal = target(0, i);
        const auto miss = load(a_ + i) * u * total - goal;
        store(u_ + i, u);
        error += miss * miss, wanted += goal;
      }
    });
    moved_ = sum_of(wanted);
    return sum_of(error);
  }

  double squared_column_error() const {
    Vec<double> error{};
    for (int j = 0; j < stride_; j += kStep) {
      const auto miss = load(weighted_v_ + j) * load(sums_ + j) - target(1, j);
      error += miss * miss;
    }
    return sum_of(error);
  }

  bool scale_columns(double theta) {
    Vec<double> low = splat(1.0), high = low, wanted{};
    for (int j = 0; j < stride_; j += kStep) {
      const auto v = scale(1, j, load(sums_ + j), theta);
      store(weighted_v_ + j, v * load(b_ + j));
      low = min(low, v), high = max(high, v), wanted += target(1, j);
    }
    shift_ += std::log(moved_ / sum_of(wanted)) / (sides_[0].give + sides_[1].give);
    return min_of(low) > 1 / kDrift && max_of(high) < kDrift;
  }

  // A light plan is held to the same relative error as one of mass 1.
  double allowed(double tol) const {
    return tol * max(1e-100, min(moved_, max(1.0, 1e-7 * moved_)));
  }

  double link_weight(int i, double row_sum) const {
    return row_sum > 1e-150 ? a_[i] / row_sum / (1 + slack(0)) : 0;
  }

  std::pair<double, double> column_target(int j) const {
    const double goal = target(1, j - j % kStep)[j % kStep];
    return {goal, slack(1) * goal + weighted_v_[j] * sums_[j] * slack(0) / (1 + slack(0))};
  }

  Dual dual(double reg) const {
    Dual dual{-reg * moved_, reg * moved_};
    for (int side = 0; side < 2; ++side) {
      for (int k = 0; k < (side ? problem_.n : problem_.m); ++k) {
        const double term =
            sides_[side].weights[k] * dual_share(potential(side, k), reg, slack(side));
        dual.value += term, dual.rounding += std::abs(term);
      }
    }
    return {dual.value, dual.rounding * 1e-14};
  }

  void write_potentials(double) {
    for (int i = 0; i < problem_.m; ++i) solution_.u[i] = potential(0, i);
    for (int j = 0; j < problem_.n; ++j) solution_.v[j] = potential(1, j);
  }

 private:
  struct Side {
    Side(double give, const double* weights, int size, Scratch& scratch)
        : give(give),
          weights(weights),
          potentials(padded(weights, 0, size, scratch)),
          logs(scratch.take<double>(size)) {}

    double give;  // 1 / reg_m
    const double* weights;
    double *potentials, *logs;  // Those in K, and the logarithms of the scalings.
  };

  static Vec<double> bounded_exp(Vec<double> x) {
    return exponential(min(max(x, splat(kLeastExponent)), splat(kMostExponent)));
  }

  double slack(int side) const { return reg_ * sides_[side].give; }
  double shift(int side) const { return side ? -shift_ : shift_; }

  double potential(int side, int k) const {
    return sides_[side].potentials[k] + reg_ * sides_[side].logs[k] + shift(side);
  }

  Vec<double> target(int side, int k) const {
    const auto& [give, weights, potentials, logs] = sides_[side];
    const auto f = load(potentials + k) + reg_ * load(logs + k) + shift(side);
    return load(weights + k) * bounded_exp(-give * f);
  }

  // The new scalings of some points, from their sums without them. The overshoot is damped so that
  // the dual objective always rises.
  Vec<double> scale(int side, int k, Vec<double> sum, double theta) {
    const auto& [give, weights, potentials, logs] = sides_[side];
    const auto pull = give * (load(potentials + k) + shift(side)) + logarithm(sum + 1e-300);
    const auto best = pull * (-1 / (1 + slack(side))), step = best - load(logs + k);
    const auto past = theta * step / (1.0 + max(step, -step) * max(1.0, slack(side)));
    const auto log = load(weights + k) > 0 ? best + past : splat(0.0);
    store(logs + k, log);
    return bounded_exp(log);
  }

  const Side sides_[2];
  double shift_, reg_ = 0, moved_ = 0;
};

}  // namespace textmetrics::transport::TM_ISA
