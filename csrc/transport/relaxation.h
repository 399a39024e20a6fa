// How far Sinkhorn's steps overshoot, on the CPU and on the GPU.
#pragma once

#include <cmath>

namespace textmetrics::transport {

// Picks theta from the rate at which the error falls, by Young's formula for over-relaxation.
class Relaxation {
 public:
  double theta = 0.3;

#ifdef __CUDACC__
  __device__
#endif
      void observe(double error) {
    const int period = static_cast<int>(2.5 / (1 - theta));
    if (age_ == 0) start_ = error;
    if (age_++ < period) return;
    const double rate = std::pow(error / start_, 1.0 / period), omega = 1 + theta;
    if (rate > theta && rate < 1) {
      const double plain_rate = (rate + theta) * (rate + theta) / (rate * omega * omega);
      const double best = 2 / (1 + std::sqrt(std::fmax(0.0, 1 - plain_rate))) - 1;
      theta = std::fmin(std::fmin(best, 1 - (1 - theta) * 0.4), 0.98);
    }
    age_ = 0;
  }

 private:
  int age_ = 0;
  double start_ = 0;
};

}  // namespace textmetrics::transport
