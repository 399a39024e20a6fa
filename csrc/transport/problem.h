// One transport problem, and the kernels that work on one.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "common/constants.h"
#include "common/isa.h"
#include "common/scratch.h"
#include "transport/limits.h"

namespace textmetrics::transport {

// Of the finite costs. Any other is +inf, and forbids its cell.
struct Range {
  double low, high;
  bool finite;
};

// Row-major costs and positive weights. Unless a solver says otherwise, those of a side sum to 1
// and none is below kMassUnit.
struct Problem {
  int m, n;
  const double *costs, *a, *b;
  Range range;

  const double* row(int i) const { return costs + static_cast<size_t>(i) * n; }
};

// Where a solver writes. `plan` is null or m × n zeros.
struct Solution {
  double *u, *v, *plan;
  double cost = 0, objective = 0;  // The cost is infinite if no plan avoids the forbidden cells.
  double price = 0;                // In partial transport, the cost of one more unit of mass.
  int64_t iterations = 0;
  // For the simplex: the potentials prove that the plan is optimal.
  bool converged = false;
};

struct SinkhornSettings {
  double reg, tol;
  int64_t max_iter;
  // In unbalanced transport, reg / reg_m for each side; 0 holds that side to its weights.
  bool unbalanced = false;
  double slack[2] = {0, 0};
};

// What a point of potential `f` adds to the dual objective, for each unit of its weight.
inline double dual_share(double f, double reg, double slack) {
  return slack == 0 ? f : -std::expm1(std::fmin(-f * slack / reg, kMostExponent)) * reg / slack;
}

// A row-major array in the caller's memory.
struct Matrix {
  const void* data;
  int64_t rows, columns;
  bool single;  // float rather than double
};

// Memory that the next problem will read.
struct Lookahead {
  struct Span {
    const char *at = nullptr, *end = nullptr;
  } spans[2];
};

// Where a value is not finite, only `finite` is of use.
TM_DECLARE_PER_ISA(Range range_of(const double* values, size_t count);)

// Writes x.rows × y.rows distances. x and y have one type and one width. A vector that is not
// finite gives distances that are not.
TM_DECLARE_PER_ISA(void fill_costs(const Matrix& x, const Matrix& y, Distance distance,
                                   double* costs, Lookahead ahead, Scratch& scratch);)

// A lower bound on the exact cost, from one pass over the rows and one over the columns.
TM_DECLARE_PER_ISA(double relaxed_cost(const Problem& problem, Scratch& scratch);)

TM_DECLARE_PER_ISA(void solve_exact(const Problem& problem, Solution& solution, Scratch& scratch);)

// If it is unbalanced, the weights are any, and each point needs a cell that is not forbidden.
TM_DECLARE_PER_ISA(void solve_sinkhorn(const Problem& problem, const SinkhornSettings& settings,
                                       Solution& solution, Scratch& scratch);)

}  // namespace textmetrics::transport
