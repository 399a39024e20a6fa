// The structure of a square CSR matrix.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace textmetrics::graph {

// Refuses a matrix that is not [nodes, nodes] with `edges` entries.
void check_csr(const int64_t* indptr, const int64_t* indices, size_t nodes, size_t edges);

// Runs of nodes, which are the units of work. They follow from the matrix alone.
struct Blocks {
  // This many nodes, with their gradients, fit the second-level cache at GRADE's sizes.
  static constexpr size_t kNodes = 32;
  static constexpr size_t kMaxNodes = 256;

  // Also checks the matrix.
  Blocks(const int64_t* indptr, const int64_t* indices, size_t nodes, size_t edges);

  size_t count() const { return bounds.size() - 1; }

  std::vector<size_t> bounds{0};
  bool closed = true;  // No edge leaves its block, as in a batch of small graphs.
};

}  // namespace textmetrics::graph
