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
};

// One value per problem, then the problems' arrays end to end. Null ones are not wanted, except
// that u and v go together. `plans` arrives zeroed.
struct Results {
  double *cost, *objective;
  int64_t* iterations;
  bool* converged;
  double *u = nullptr, *v = nullptr, *plans = nullptr;
};

// Both need a batch that has passed its check.
void solve(const Batch& batch, const Settings& settings, const Results& results);
void write_costs(const Batch& batch, int threads, double* costs);

}  // namespace textmetrics::transport
