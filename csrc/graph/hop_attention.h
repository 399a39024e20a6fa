// z_i = sum_j softmax_j(w_ij * LeakyReLU_0.2(att_self . h_i + att_neighbor . h_j)) h_j, per head.
//
// Only scalars are kept per edge. Every sum has a fixed order, so no result depends on `threads`.
#pragma once

#include <cstdint>

#include "common/constants.h"
#include "graph/rows.h"

namespace textmetrics::graph {

template <class T>
struct HopAttention {
  size_t nodes, edges;
  RowShape shape;
  const T* h;              // [nodes, heads, dim]
  const T* att_self;       // [heads, dim]
  const T* att_neighbor;   // [heads, dim]
  const int64_t* indptr;   // [nodes + 1]
  const int64_t* indices;  // [edges]
  const T* weights;        // [edges]
};

// Each has the shape of its input.
template <class T>
struct HopGradients {
  T* h;
  T* att_self;
  T* att_neighbor;
  T* weights;
};

// [nodes, heads, dim], packed; or with a stride of 0, one row for all nodes, as a sum hands back.
template <class T>
struct Strided {
  const T* data;
  size_t stride;
};

// Also writes what the backward pass needs: `scores` [nodes, 2, heads], the two dot products of
// each node, and `attention` [edges, heads], the softmax. Refuses a malformed CSR matrix.
template <class T>
void hop_attention_forward(const HopAttention<T>& in, int threads, T* z, T* scores, T* attention);

template <class T>
void hop_attention_backward(const HopAttention<T>& in, const T* scores, const T* attention,
                            Strided<T> grad_z, int threads, const HopGradients<T>& grad);

}  // namespace textmetrics::graph
