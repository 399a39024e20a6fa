// One problem of a batch: read, checked and solved.
#pragma once

#include <ostream>

#include "transport/batch.h"
#include "transport/unmatched.h"

namespace textmetrics::transport {

// Names a problem in a message.
struct Place {
  const Batch& batch;
  size_t k;

  friend std::ostream& operator<<(std::ostream& out, const Place& place) {
    out << "problem " << place.k;
    if (place.batch.pairs) {
      out << " (x[" << place.batch.left(place.k) << "], y[" << place.batch.right(place.k) << "])";
    }
    return out << ": ";
  }
};

// The problem has the size that it was given in, with the weights that the solver saw.
struct Solved {
  Problem problem;
  Totals totals;  // Of the weights as given.
  Solution solution;
  bool empty = false;
};

// Which potentials the points without mass get; see Extension.
enum class Massless { kNone, kMarginal, kFeasible };

// `solution` says where to write. The problem's arrays are taken from `scratch`.
Solved solve_one(Place place, const Settings& settings, Solution solution, Massless massless,
                 Scratch& scratch);

Matrix widened(const Matrix& matrix, Scratch& scratch);
void compute_costs(const Batch& batch, size_t k, double* costs, Scratch& scratch);

}  // namespace textmetrics::transport
