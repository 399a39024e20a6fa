#pragma once

#include "graph/store.h"

namespace textmetrics::graph {

// Node n's vector is row rows[n] of the matrix. It has none if that is kMissing or all zeros.
struct NodeVectors {
  const float* matrix;
  size_t count, dim;
  Span<int32_t> rows;
};

struct NeighborOptions {
  int hops, count;
  bool repeats;  // List a node once per walk that reaches it.
};

// For each start and each k from 1 to `hops`: of the other nodes at the end of a walk of k edges,
// the `count` with the highest cosine to the start, ties going to the term that sorts first.
// `out` is [starts, hops, count], padded with kMissing.
void best_neighbors(const Adjacency& graph, const Terms& terms, const NodeVectors& vectors,
                    Span<int32_t> starts, NeighborOptions options, int threads, int32_t* out);

}  // namespace textmetrics::graph
