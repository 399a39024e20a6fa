// The linear system of a Newton step on Sinkhorn's dual. Include it after reduce.h.
#pragma once

namespace textmetrics::transport::TM_ISA {

// diag(ground) plus the Laplacian of a weighted graph on n nodes.
class Laplacian {
 public:
  Laplacian(int n, Scratch& scratch)
      : n_(n), links_(scratch.take<double>(n * n)), pivots_(scratch.take<double>(n)) {}

  void clear() { std::fill_n(links_, n_ * n_, 0.0); }

  // Links each two nodes j and k by weight * shares[j] * shares[k].
  void add_clique(const double* shares, double weight) {
    for (int j = 0; j < n_; ++j) {
      if (shares[j] > kNegligible) add_row(j, shares, weight * shares[j]);
    }
  }

  // Replaces `values` by the solution, and uses up the links and `ground`, which must be positive.
  // Eliminating a node only adds to the links and the ground of the others, so nothing cancels,
  // however weakly the graph hangs together.
  void solve(double* ground, double* values) {
    for (int j = 0; j < n_; ++j) {
      if (j % 64 == 63) check_interrupt();
      const double* const links = links_ + j * n_;
      pivots_[j] = ground[j];
      for (int k = j + 1; k < n_; ++k) pivots_[j] += links[k];
      for (int k = j + 1; k < n_; ++k) {
        const double share = links[k] / pivots_[j];
        values[k] += share * values[j];
        ground[k] += share * ground[j];
        if (share > kNegligible) add_row(k, links, share);
      }
    }
    for (int j = n_ - 1; j >= 0; --j) {
      const double pull = dot(links_ + j * n_ + j + 1, values + j + 1, n_ - j - 1);
      values[j] = (values[j] + pull) / pivots_[j];
    }
  }

 private:
  static constexpr double kNegligible = 1e-20;

  // Only the links above the diagonal are kept.
  void add_row(int j, const double* __restrict values, double scale) {
    double* const __restrict links = links_ + j * n_;
    for (int k = j + 1; k < n_; ++k) links[k] += scale * values[k];
  }

  const int n_;
  double* const links_;
  double* const pivots_;
};

}  // namespace textmetrics::transport::TM_ISA
