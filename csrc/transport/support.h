// Solvers see only the points that have mass. This cuts a problem down to them, and puts the
// others back into the solution.
#pragma once

#include "transport/problem.h"

namespace textmetrics::transport {

// How a point without mass gets the potential that a vanishing mass would have: by a minimum over
// the other side, softened in Sinkhorn's case. It is NaN if none of those costs is finite.
struct Extension {
  const SinkhornSettings* sinkhorn = nullptr;
  bool partial = false;
  // Whether exact potentials must also be feasible where two points without mass meet.
  bool everywhere = false;
};

class Support {
 public:
  // `whole` may hold weights of zero, and any value in their cells. Its range is not read.
  Support(const Problem& whole, Scratch& scratch);

  // A cost that is NaN or -inf shows as a `range.low` of -inf.
  Problem problem;

  // Both work in place, in arrays of the whole size.
  void extend_potentials(Solution& solution, const Extension& how) const;
  void extend_plan(double* plan) const;

 private:
  void cut(Scratch& scratch);

  const Problem whole_;
  const int *rows_ = nullptr, *columns_ = nullptr;  // Null if every point has mass.
};

}  // namespace textmetrics::transport
