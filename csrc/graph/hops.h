#pragma once

#include <vector>

#include "graph/store.h"

namespace textmetrics::graph {

// One matrix of distances to fill. An id may be kMissing.
struct HopProblem {
  Span<int32_t> left, right;
  int32_t* out;  // [left, right]
};

// Writes the edges on each pair's shortest path, or kMissing if it has none within `max_hops`.
void hops(const Adjacency& graph, const std::vector<HopProblem>& problems, int max_hops,
          int threads);

// The nodes at most `max_hops` edges from any of `starts`, nearest first.
std::vector<int32_t> reach(const Adjacency& graph, Span<int32_t> starts, int max_hops);

}  // namespace textmetrics::graph
