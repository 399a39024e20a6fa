// The scalings that meet both sides' weights. Include it after kernel.h.
#pragma once

namespace textmetrics::transport::TM_ISA {

// How far to overshoot a marginal that stands at `ratio` times its target. Near 1 this is
// over-relaxation by 1 + theta; further out it is damped, so that the dual objective rises for
// every theta below 1.
template <class V>
inline V overshoot(V ratio, double theta) {
  return 1.0 + theta * (1.0 - ratio) / max(ratio, 1.0 - V{});
}

class Balanced : public Kernel {
 public:
  Balanced(const Problem& problem, const SinkhornSettings&, Solution& solution, Scratch& scratch)
      : Kernel(problem, solution, scratch) {}

 protected:
  void absorb(double reg) {
    for (int j = 0; j < problem_.n; ++j) solution_.v[j] += reg * std::log(v_[j]);
  }

  // Updates u; returns the squared error of the row marginal.
  double scale_rows(double theta) {
    using Four = Vec<double, (TM_VECTOR_BYTES < 32 ? 16 : 32)>;
    constexpr int kWidth = sizeof(Four) / sizeof(double);
    Four error{};
    sweep([&](int begin, int end) {
      for (int i = begin; i < end; i += kGroup) {
        double totals[kGroup];
        total_rows(i, totals);
        for (int r = 0; r < kGroup; r += kWidth) {
          const auto total = load<double, sizeof(Four)>(totals + r);
          const auto factor = overshoot(load<double, sizeof(Four)>(u_ + i + r) * total, theta);
          const auto miss = load<double, sizeof(Four)>(a_ + i + r) * (factor - 1.0);
          store(u_ + i + r, factor / total);
          error += miss * miss;
        }
      }
    });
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

  double allowed(double tol) const { return tol; }

  // These three hold after a plain row step on a fresh K. The first two are for Newton's method:
  // the weight of the links that a row makes among its shares, and the sum that a column should
  // have, with its curvature beside those links.
  double link_weight(int i, double) const { return a_[i]; }
  std::pair<double, double> column_target(int j) const { return {b_[j], 0}; }

  Dual dual(double reg) const {
    Dual dual{0, reg};
    for (int i = 0; i < problem_.m; ++i) {
      dual.value += a_[i] * (solution_.u[i] + reg * std::log(u_[i]));
      dual.rounding += a_[i] * std::abs(solution_.u[i]);
    }
    for (int j = 0; j < problem_.n; ++j) {
      dual.value += b_[j] * solution_.v[j];
      dual.rounding += b_[j] * std::abs(solution_.v[j]);
    }
    return {dual.value, dual.rounding * 1e-14};
  }

  void write_potentials(double reg) {
    for (int i = 0; i < problem_.m; ++i) solution_.u[i] += reg * std::log(u_[i]);
    absorb(reg);
    // cost + reg * log(plan / (a * b)) = f + g in every cell.
    solution_.objective = dot(a_, solution_.u, problem_.m);
    for (int j = 0; j < problem_.n; ++j) {
      solution_.objective += weighted_v_[j] * sums_[j] * solution_.v[j];
    }
  }
};

}  // namespace textmetrics::transport::TM_ISA
