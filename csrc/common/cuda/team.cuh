// The threads of a block, working on one thing together.
//
// Every thread must reach each collective, and all get the same bits from it, so they may branch on
// the result. Sums have a fixed order for a given block size.
#pragma once

#include <cmath>
#include <cstring>

#include "common/constants.h"
#include "common/cuda/launch.cuh"

// Everything is inlined, so that objects live in registers and shared memory is addressed as such.
#define TM_DEVICE __device__ __forceinline__

namespace textmetrics::cuda {

constexpr unsigned kAllLanes = 0xffffffffu;

#ifdef __CUDACC__
TM_DEVICE char* shared_memory() {
  extern __shared__ __align__(16) char block_memory[];
  return block_memory;
}
#endif

// Hands out the next `count` values of some memory. Take the widest types first.
template <class T>
__host__ __device__ __forceinline__ T* take(char*& memory, int64_t count) {
  T* const values = reinterpret_cast<T*>(memory);
  memory += count * sizeof(T);
  return values;
}

template <class T>
TM_DEVICE T lesser(T one, T other) {
  return other < one ? other : one;
}

template <class T>
TM_DEVICE T greater(T one, T other) {
  return other > one ? other : one;
}

struct Add {
  template <class T>
  TM_DEVICE T operator()(T one, T other) const {
    return one + other;
  }
};

struct Min {
  template <class T>
  TM_DEVICE T operator()(T one, T other) const {
    return lesser(one, other);
  }
};

struct Max {
  template <class T>
  TM_DEVICE T operator()(T one, T other) const {
    return greater(one, other);
  }
};

// A sum that carries its own rounding error, so its value does not depend on the order of terms.
struct Compensated {
  double sum, lost;

  TM_DEVICE Compensated operator+(Compensated other) const {
    const double next = sum + other.sum, added = next - sum;
    return {next, (lost + other.lost) + ((sum - (next - added)) + (other.sum - added))};
  }

  TM_DEVICE double value() const { return sum + lost; }
};

// An unsigned value, and a label that settles ties.
template <class Value>
struct Ranked {
  Value value;
  uint32_t label;

  static TM_DEVICE Ranked last() { return {~Value{0}, ~0u}; }

  TM_DEVICE bool operator<(Ranked other) const {
    return value < other.value || (value == other.value && label < other.label);
  }
};

TM_DEVICE int lane() { return threadIdx.x % kWarp; }

template <class T>
TM_DEVICE T from_lane(T value, int source) {
  return __shfl_sync(kAllLanes, value, source);
}

TM_DEVICE Compensated from_lane(Compensated value, int source) {
  return {from_lane(value.sum, source), from_lane(value.lost, source)};
}

template <class T, class Op>
TM_DEVICE T warp_reduce(T value, Op op) {
  for (int step = kWarp / 2; step > 0; step /= 2)
    value = op(value, from_lane(value, lane() ^ step));
  // A product fused into the first addition would leave the lanes a rounding apart.
  return from_lane(value, 0);
}

template <class Value>
TM_DEVICE Ranked<Value> warp_least(Ranked<Value> own) {
  Value least = 0;
  for (int shift = 8 * sizeof(Value) - 32; shift >= 0; shift -= 32) {
    const bool leading = own.value >> shift >> 16 >> 16 == least >> shift >> 16 >> 16;
    const unsigned word = leading ? static_cast<unsigned>(own.value >> shift) : ~0u;
    least |= static_cast<Value>(__reduce_min_sync(kAllLanes, word)) << shift;
  }
  return {least, __reduce_min_sync(kAllLanes, own.value == least ? own.label : ~0u)};
}

// Each collective is also a barrier: what was written before it can be read after it.
class Team {
  static constexpr int kSlot = 16, kBoard = kSlot * kMaxThreads / kWarp;

 public:
  // Of shared memory, at its start.
  static constexpr int kBytes = 2 * kBoard;

  TM_DEVICE int rank() const { return threadIdx.x; }
  TM_DEVICE int size() const { return blockDim.x; }
  TM_DEVICE int warp() const { return threadIdx.x / kWarp; }
  TM_DEVICE int warps() const { return blockDim.x / kWarp; }
  TM_DEVICE bool leads() const { return threadIdx.x == 0; }
  TM_DEVICE char* free_memory() const { return shared_memory() + kBytes; }

  TM_DEVICE void sync() const { __syncthreads(); }
  TM_DEVICE bool any(bool own) const { return __syncthreads_or(own) != 0; }

  template <class T>
  TM_DEVICE T sum(T own) {
    return across_warps(warp_reduce(own, Add()), Add());
  }

  TM_DEVICE double min(double own) { return across_warps(warp_reduce(own, Min()), Min()); }
  TM_DEVICE double max(double own) { return across_warps(warp_reduce(own, Max()), Max()); }

  template <class Value>
  TM_DEVICE Ranked<Value> least(Ranked<Value> own) {
    return across_warps(warp_least(own), Min());
  }

  // The leader's value.
  TM_DEVICE unsigned broadcast(unsigned own) {
    return across_warps(__reduce_min_sync(kAllLanes, leads() ? own : ~0u), Min());
  }

  // Calls visit(k) for each k below `count`. The same k always goes to the same thread.
  template <class Visit>
  TM_DEVICE void each(int count, Visit visit) const {
#pragma unroll 1
    for (int k = rank(); k < count; k += size()) visit(k);
  }

  // Calls visit(i, j) for each cell; neighbouring threads get neighbouring cells.
  template <class Visit>
  TM_DEVICE void each_cell(int rows, int columns, Visit visit) const {
    const int down = size() / columns, across = size() % columns;
    for (int i = rank() / columns, j = rank() % columns; i < rows; i += down) {
      visit(i, j);
      j += across;
      if (j >= columns) j -= columns, ++i;
    }
  }

  // For each row i, one thread calls finish(i, total) with the terms of its cells combined by `op`.
  // A long row goes to a warp, which reads it in whole cache lines. This is not a barrier.
  template <class Op, class Term, class Finish>
  TM_DEVICE void each_row(int rows, int columns, Op op, Term term, Finish finish) const {
    constexpr int kLong = 160;
    const int lanes = columns > kLong ? kWarp : 1, first = columns > kLong ? lane() : 0;
    for (int i = rank() / lanes; i < rows; i += size() / lanes) {
      double total = term(i, first);
#pragma unroll 4
      for (int j = first + lanes; j < columns; j += lanes) total = op(total, term(i, j));
      if (lanes > 1) total = warp_reduce(total, op);
      if (first == 0) finish(i, total);
    }
  }

  // Likewise for each column, which always goes to the thread that `each` gives it to.
  template <class Op, class Term, class Finish>
  TM_DEVICE void each_column(int rows, int columns, Op op, Term term, Finish finish) const {
    each(columns, [&](int j) {
      double total = term(0, j);
#pragma unroll 4
      for (int i = 1; i < rows; ++i) total = op(total, term(i, j));
      finish(j, total);
    });
  }

 private:
  // Two boards take turns: by the time that one is written again, the barrier of the other has seen
  // all its readers through.
  template <class T, class Op>
  TM_DEVICE T across_warps(T value, Op op) {
    static_assert(sizeof(T) <= kSlot);
    if (size() == kWarp) {
      __syncwarp();
      return value;
    }
    turn_ ^= kBoard;
    T* const board = reinterpret_cast<T*>(shared_memory() + turn_);
    if (lane() == 0) board[warp()] = value;
    sync();
    value = board[0];
#pragma unroll 1
    for (int k = 1; k < warps(); ++k) value = op(value, board[k]);
    return value;
  }

  int turn_ = 0;
};

}  // namespace textmetrics::cuda
