// Transport that may leave mass where it is. Weights count as they are given.
#pragma once

#include "transport/problem.h"

namespace textmetrics::transport {

// The sum of each side's weights.
struct Totals {
  double a, b;
};

// Moves just `mass`, which neither side may lack. The potentials are at most 0, and with the price
// they satisfy u[i] + v[j] + price <= cost.
void solve_partial(const Problem& problem, Totals totals, double mass, Solution& solution,
                   Scratch& scratch);

// A point whose cells are all forbidden keeps its mass, and has an infinite potential.
void solve_unbalanced(const Problem& problem, Totals totals, const SinkhornSettings& settings,
                      Solution& solution, Scratch& scratch);

}  // namespace textmetrics::transport
