#include "graph/csr.h"

#include <algorithm>

#include "common/error.h"

namespace textmetrics::graph {
namespace {

void check_indptr(const int64_t* indptr, size_t nodes, size_t edges) {
  if (indptr[0] != 0 || static_cast<size_t>(indptr[nodes]) != edges) {
    refuse("indptr runs from ", indptr[0], " to ", indptr[nodes],
           "; it must run from 0 to len(indices) = ", edges);
  }
  for (size_t i = 0; i < nodes; ++i) {
    if (indptr[i + 1] < indptr[i]) refuse("row ", i, ": indptr falls; it must never decrease");
  }
}

}  // namespace

void check_csr(const int64_t* indptr, const int64_t* indices, size_t nodes, size_t edges) {
  check_indptr(indptr, nodes, edges);
  for (size_t e = 0; e < edges; ++e) {
    if (static_cast<size_t>(indices[e]) < nodes) continue;
    const auto row = std::upper_bound(indptr, indptr + nodes, static_cast<int64_t>(e)) - indptr - 1;
    refuse("row ", row, ": it attends to node ", indices[e], ", but h has ", nodes,
           " nodes; indices count from 0 across the whole batch");
  }
}

Blocks::Blocks(const int64_t* indptr, const int64_t* indices, size_t nodes, size_t edges) {
  check_indptr(indptr, nodes, edges);
  // Unsigned, so that a negative index is too high as well.
  const auto* columns = reinterpret_cast<const uint64_t*>(indices);
  // Of the nodes that rows refer to: the lowest from row i on, and the highest in row i.
  std::vector<uint64_t> lowest(nodes + 1, nodes), highest(nodes);
  for (size_t i = nodes; i-- > 0;) {
    uint64_t low = nodes, high = 0;
    for (int64_t e = indptr[i]; e < indptr[i + 1]; ++e) {
      low = std::min(low, columns[e]);
      high = std::max(high, columns[e]);
    }
    if (high >= nodes) check_csr(indptr, indices, nodes, edges);
    lowest[i] = std::min(low, lowest[i + 1]);
    highest[i] = high;
  }
  uint64_t high = 0;
  for (size_t end = 1; end <= nodes; ++end) {
    high = std::max(high, highest[end - 1]);
    const bool gap = high < end && lowest[end] >= end;
    if (end < nodes && end - bounds.back() < (gap ? kNodes : kMaxNodes)) continue;
    bounds.push_back(end);
    closed &= gap;
  }
}

}  // namespace textmetrics::graph
