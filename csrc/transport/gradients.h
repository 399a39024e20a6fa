// The derivatives of one solved problem. None goes through the iterations.
#pragma once

#include "transport/solved.h"

namespace textmetrics::transport {

// The gradient of a loss by a problem's results. `plan` may be null.
struct Pull {
  double cost, objective;
  const double* plan;
};

// Replaces the plan by the gradient by the costs, and writes those by the weights as given.
TM_DECLARE_PER_ISA(void pull_back(const Solved& solved, const Settings& settings, const Pull& pull,
                                  double* by_a, double* by_b, Scratch& scratch);)

// From the gradient by the distances to those by x and y, of their type; 0 at a distance's kink.
TM_DECLARE_PER_ISA(void pull_back_distances(const Matrix& x, const Matrix& y, Distance distance,
                                            const double* costs, const double* by_costs, void* by_x,
                                            void* by_y, Scratch& scratch);)

}  // namespace textmetrics::transport
