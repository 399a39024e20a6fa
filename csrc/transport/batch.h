// Many transport problems in one call: checks, scheduling and results.
#pragma once

#include <optional>
#include <vector>

#include "transport/problem.h"

namespace textmetrics::transport {

// Problems come from `costs`, or else from the vectors `x` and `y`. Weights are one-column
// matrices that go with the costs or the vectors; an absent list means uniform weights.
struct Batch {
  using Items = std::optional<std::vector<Matrix>>;

  Items costs, x, y, a, b;
  Distance distance = Distance::kEuclidean;
  // Problem k moves x[pairs[2k]] to y[pairs[2k + 1]]; without pairs, x[k] to y[k].
  const int64_t* pairs = nullptr;
  size_t count = 0;
  bool allow_empty = false;  // Whether a side may be without mass, which then costs 0.

  size_t left(size_t k) const { return pairs ? pairs[2 * k] : k; }
  size_t right(size_t k) const { return pairs ? pairs[2 * k + 1] : k; }
  int64_t rows(size_t k) const { return costs ? (*costs)[k].rows : (*x)[left(k)].rows; }
  int64_t columns(size_t k) const { return costs ? (*costs)[k].columns : (*y)[right(k)].rows; }

  // Refuses wrong counts, indices, shapes and sizes. Values are checked while solving.
  void check() const;
};

struct Settings {
  std::optional<SinkhornSettings> sinkhorn;  // Otherwise exact.
  // If given, one per problem: a problem shown to cost more is not solved, and its cost is
  // infinite.
  const double* cutoffs = nullptr;
  int threads = 1;
  const double* masses = nullptr;  // If given, one per problem: exact transport moves only that.

  bool as_given() const { return masses || (sinkhorn && sinkhorn->unbalanced); }
};

// One value per problem, then the problems' arrays end to end. Null ones are not wanted, except
// that u and v go together. `plans` arrives zeroed.
struct Results {
  double *cost, *objective;  // In partial transport, the price stands for the objective.
  int64_t* iterations;
  bool *converged, *empty;
  double *u = nullptr, *v = nullptr, *plans = nullptr;
};

// The gradient of some loss by the results. `plans` may be null.
struct Upstream {
  const double *cost, *objective, *plans;
};

// Its gradient by the inputs, problem after problem. All arrive zeroed. There is either `costs`, or
// `x` and `y` for vectors of one width, which are floats if `single` and otherwise doubles.
struct Gradients {
  double *a, *b, *masses, *costs;
  char *x, *y;
  bool single;
};

// All need a batch that has passed its check.
void solve(const Batch& batch, const Settings& settings, const Results& results);
// Solves again, so that no plan has to be kept between the passes.
void differentiate(const Batch& batch, const Settings& settings, const Upstream& upstream,
                   const Gradients& gradients);
void write_costs(const Batch& batch, int threads, double* costs);

}  // namespace textmetrics::transport
