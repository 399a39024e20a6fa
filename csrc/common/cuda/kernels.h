// What the GPU can be asked to do. Every pointer is to device memory that the caller owns.
//
// A call queues its kernels on the stream and returns; it allocates nothing and waits for nothing.
// It throws std::runtime_error if a launch is refused.
#pragma once

#include <cstdint>

#include "common/constants.h"

namespace textmetrics::cuda {

struct Stream {
  int device;
  void* handle;
};

// Throws unless the driver and the device can run these kernels.
void probe(int device);

// Spans of weighted tokens into one vector and one mass each.
struct Aggregation {
  enum Scale { kSum, kMean, kUnit };

  int64_t count, width;
  const float* vectors;    // [any, width]
  const int64_t* rows;     // [tokens], into `vectors`
  const double* weights;   // [tokens]
  const bool* opens_text;  // [tokens + 1]
  const int64_t* spans;    // [count, 2]
  int scale, reach;
  double neighbors;
  float* out;      // [count, width]
  double* masses;  // [count]
};

void ngram_aggregate(const Aggregation& work, Stream stream);

// A float64 matrix for each pair of sets of vectors.
struct Costs {
  static constexpr int kTile = 32;
  // The last four say where the pair starts in x, in y, in `out` and among all pairs' tiles.
  struct Pair {
    int64_t rows, columns, width, x, y, out, tile;
  };

  int64_t count, tiles;
  const Pair* pairs;
  const void *x, *y;
  bool single;  // float rather than double
  int distance;
  double* out;
};

void pair_costs(const Costs& work, Stream stream);

// The weighted means of each matrix's row maxima and column maxima.
struct Matching {
  struct Pair {
    int64_t rows, columns, products, a, b;
  };

  int64_t count;
  const Pair* pairs;
  const double *products, *a, *b;
  double* out;  // [count, 2]
};

void ngram_match(const Matching& work, Stream stream);

// The most points, of both sides together, that the exact solver takes. At this size its tree still
// fits the 99 KB of shared memory that every GPU since compute capability 8.0 has.
constexpr int kMaxExactPoints = 1536;

// The largest measures among the problems of one launch.
struct Extent {
  int64_t points, columns;
  int64_t cells;  // rows × (columns + 1)
};

// Transport problems of one size class.
struct Transport {
  // A kernel declines what only the CPU can solve, or refuse with a reason.
  enum Status : uint8_t { kDeclined, kConverged, kStopped, kNeedsExactStart };
  // `index` is the problem's place among the results, and the last six say where its arrays start.
  struct Problem {
    int64_t index, rows, columns, costs, a, b, u, v, plan;
  };

  int64_t count;
  const Problem* problems;
  Extent extent;
  const void* costs;
  bool single;
  const double *a, *b;  // Null for uniform weights.

  int blocks, threads;
  unsigned* taken;  // Arrives as 0; counts the problems that blocks have begun.
  char* scratch;    // For each block, the bytes that the solver's `_scratch` function names.

  uint8_t* status;
  int64_t* iterations;
  double *cost, *objective, *u, *v;
  double* plans;  // Null, or zeros.
};

struct Exact {
  Transport batch;
  const double* cutoffs;  // Null, or by index: a problem shown to cost more is stopped.
};

int64_t emd_scratch(const Extent& extent, int device);
void emd(const Exact& work, Stream stream);

struct Entropic {
  Transport batch;
  double reg, tol;
  int64_t max_iter;
  bool warm;  // `v` arrives with the exact potentials.
};

int64_t sinkhorn_scratch(const Extent& extent, int device);
void sinkhorn(const Entropic& work, Stream stream);

// As in graph/hop_attention.h. The untyped arrays hold floats if `single`, and otherwise doubles.
struct Attention {
  int64_t nodes, edges, heads, dim;
  bool single;
  const void *h, *att_self, *att_neighbor, *weights;
  const int64_t *indptr, *indices;
  void* scores;     // [nodes, 2, heads]
  void* attention;  // [edges, heads]
};

struct AttentionForward {
  Attention in;
  void* z;
  int* malformed;  // Null if the CSR matrix has been checked; otherwise set to 0 or 1.
};

struct AttentionBackward {
  Attention in;
  const void* grad_z;
  int64_t grad_z_stride;  // Between nodes; 0 if they share one row.
  void *grad_h, *grad_att_self, *grad_att_neighbor, *grad_weights;
  char* scratch;
};

void hop_attention_forward(const AttentionForward& work, Stream stream);
int64_t hop_attention_scratch(int64_t nodes, int64_t edges, int64_t heads, int64_t dim);
void hop_attention_backward(const AttentionBackward& work, Stream stream);

}  // namespace textmetrics::cuda
