// Solvers see only the points that have mass. This cuts a problem down to them, and puts the
// others back into the solution.
#pragma once

#include "transport/problem.h"

namespace textmetrics::transport {

class Support {
 public:
  // `whole` may hold weights of zero.
  Support(const Problem& whole, Scratch& scratch);

  Problem problem;

  // A point without mass gets the potential that a vanishing mass would have: a minimum over the
  // other side, softened by `reg` unless that is 0. Both work in place, in arrays of the whole
  // size.
  void extend_potentials(Solution& solution, double reg) const;
  void extend_plan(double* plan) const;

 private:
  const Problem& whole_;
  const int *rows_ = nullptr, *columns_ = nullptr;  // Null if every point has mass.
};

}  // namespace textmetrics::transport
