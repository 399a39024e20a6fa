// The vector loops under hop attention and neighbour ranking. A row holds `heads` runs of `dim`
// numbers, and each head is treated on its own.
#pragma once

#include <cstddef>

#include "common/isa.h"

namespace textmetrics::graph {

struct RowShape {
  size_t heads, dim;

  size_t size() const { return heads * dim; }
};

// Asks for `count` numbers to be brought into the cache.
template <class T>
void prefetch(const T* values, size_t count) {
  for (size_t at = 0; at < count; at += 64 / sizeof(T)) __builtin_prefetch(values + at, 0, 2);
}

// out[k, head] = x[head] . rows[k][head]
template <class T>
using DotRows = void (*)(const T* x, const T* const* rows, size_t count, RowShape shape, T* out);

// out[head] = sum over k of factors[k, head] * rows[k][head]
template <class T>
using MixRows = void (*)(const T* factors, const T* const* rows, size_t count, RowShape shape,
                         T* out);

template <class T>
struct RowKernels {
  DotRows<T> dots;
  MixRows<T> mix;
  void (*exp)(T* values, size_t count);  // In place; no value is above 0.
};

TM_DECLARE_PER_ISA(RowKernels<float> float_rows(); RowKernels<double> double_rows();)

}  // namespace textmetrics::graph
