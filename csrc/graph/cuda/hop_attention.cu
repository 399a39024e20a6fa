// Hop attention, as in graph/hop_attention.h. Only scalars are kept per edge.
//
// No real number is added atomically, so every sum has a fixed order and results repeat bit for
// bit. The backward pass needs the edges by column: it collects them in whatever order the threads
// arrive, and sorts each column before summing over it.
#include "common/cuda/team.cuh"

namespace textmetrics::cuda {
namespace {

constexpr int kThreads = 128, kWarps = kThreads / kWarp;
// The gradients of the attention vectors are summed over runs of this many nodes, then over runs.
constexpr int64_t kRun = 32;

using Count = unsigned long long;  // What the atomics take.

template <class T>
struct Inputs {
  explicit Inputs(const Attention& in)
      : nodes(in.nodes),
        edges(in.edges),
        heads(in.heads),
        dim(in.dim),
        h(static_cast<const T*>(in.h)),
        att_self(static_cast<const T*>(in.att_self)),
        att_neighbor(static_cast<const T*>(in.att_neighbor)),
        weights(static_cast<const T*>(in.weights)),
        indptr(in.indptr),
        indices(in.indices),
        scores(static_cast<T*>(in.scores)),
        attention(static_cast<T*>(in.attention)) {}

  int64_t nodes, edges, heads, dim;
  const T *h, *att_self, *att_neighbor, *weights;
  const int64_t *indptr, *indices;
  T *scores, *attention;

  TM_DEVICE const T* features(int64_t node, int64_t head) const {
    return h + (node * heads + head) * dim;
  }

  // att_self . h_i + att_neighbor . h_j
  TM_DEVICE T score(int64_t i, int64_t edge, int64_t head) const {
    return scores[2 * i * heads + head] + scores[(2 * indices[edge] + 1) * heads + head];
  }
};

// Calls visit(k) for each k below `count`, with a whole warp for each.
template <class Visit>
TM_DEVICE void warp_for_each(int64_t count, Visit visit) {
  const int64_t first = int64_t{blockIdx.x} * kWarps + threadIdx.x / kWarp;
  for (int64_t k = first; k < count; k += int64_t{gridDim.x} * kWarps) visit(k);
}

template <class Visit>
TM_DEVICE void thread_for_each(int64_t count, Visit visit) {
  const int64_t first = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  for (int64_t k = first; k < count; k += int64_t{gridDim.x} * kThreads) visit(k);
}

// Calls visit(k) for each k from `begin` to `end`, spread over the lanes of a warp.
template <class Visit>
TM_DEVICE void lane_for_each(int64_t begin, int64_t end, Visit visit) {
#pragma unroll 1
  for (int64_t k = begin + lane(); k < end; k += kWarp) visit(k);
}

template <class T>
TM_DEVICE T warp_dot(const T* one, const T* other, int64_t size) {
  T sum = 0;
  lane_for_each(0, size, [&](int64_t k) { sum += one[k] * other[k]; });
  return warp_reduce(sum, Add());
}

Grid warps_for(int64_t count) { return {(count + kWarps - 1) / kWarps, kThreads, 0}; }
Grid threads_for(int64_t count) { return {(count + kThreads - 1) / kThreads, kThreads, 0}; }

template <class T>
struct Forward {
  Inputs<T> in;
  T* z;
  int* malformed;
};

template <class T>
__global__ void __launch_bounds__(kThreads) hop_attention_score_kernel(const Forward<T> work) {
  const Inputs<T>& in = work.in;
  warp_for_each(in.nodes * in.heads, [&](int64_t task) {
    const int64_t i = task / in.heads, head = task % in.heads;
    const T own = warp_dot(in.features(i, head), in.att_self + head * in.dim, in.dim);
    const T other = warp_dot(in.features(i, head), in.att_neighbor + head * in.dim, in.dim);
    if (lane() < 2) in.scores[(2 * i + lane()) * in.heads + head] = lane() ? other : own;
  });
}

// For a whole warp. Nothing is read through an index before the index has been checked.
template <class T>
TM_DEVICE bool is_malformed(const Inputs<T>& in, int64_t i) {
  const int64_t begin = in.indptr[i], end = in.indptr[i + 1];
  bool bad = begin < 0 || end < begin || end > in.edges || (i == 0 && begin != 0) ||
             (i == in.nodes - 1 && end != in.edges);
  if (bad) return true;
  lane_for_each(begin, end,
                [&](int64_t e) { bad |= in.indices[e] < 0 || in.indices[e] >= in.nodes; });
  return __ballot_sync(kAllLanes, bad) != 0;
}

template <class T>
__global__ void __launch_bounds__(kThreads) hop_attention_mix_kernel(const Forward<T> work) {
  const Inputs<T>& in = work.in;
  warp_for_each(in.nodes * in.heads, [&](int64_t task) {
    const int64_t i = task / in.heads, head = task % in.heads;
    if (work.malformed && is_malformed(in, i)) {
      if (lane() == 0) atomicExch(work.malformed, 1);
      return;
    }
    const int64_t begin = in.indptr[i], end = in.indptr[i + 1];
    const auto share = [&](int64_t e) -> T& { return in.attention[e * in.heads + head]; };
    T top = static_cast<T>(-kInfinity), total = 0;
    lane_for_each(begin, end, [&](int64_t e) {
      const T score = in.score(i, e, head);
      top = greater(top, share(e) = in.weights[e] * greater(T(kSlope) * score, score));
    });
    top = warp_reduce(top, Max());
    lane_for_each(begin, end, [&](int64_t e) { total += share(e) = std::exp(share(e) - top); });
    total = warp_reduce(total, Add());
    lane_for_each(begin, end, [&](int64_t e) { share(e) /= total; });
    __syncwarp();
    lane_for_each(0, in.dim, [&](int64_t k) {
      T sum = 0;
#pragma unroll 4
      for (int64_t e = begin; e < end; ++e) sum += share(e) * in.features(in.indices[e], head)[k];
      work.z[task * in.dim + k] = sum;
    });
  });
}

int64_t runs_of(int64_t nodes) { return (nodes + kRun - 1) / kRun; }

template <class T>
struct Backward {
  explicit Backward(const AttentionBackward& work)
      : in(work.in),
        runs(runs_of(in.nodes)),
        grad_z(static_cast<const T*>(work.grad_z)),
        grad_z_stride(work.grad_z_stride),
        grad_h(static_cast<T*>(work.grad_h)),
        grad_att_self(static_cast<T*>(work.grad_att_self)),
        grad_att_neighbor(static_cast<T*>(work.grad_att_neighbor)),
        grad_weights(static_cast<T*>(work.grad_weights)) {
    char* memory = work.scratch;
    filled = take<Count>(memory, 1);
    counts = take<Count>(memory, in.nodes);
    newest = take<Count>(memory, in.nodes);
    older = take<Count>(memory, in.edges);
    row_of = take<int64_t>(memory, in.edges);
    by_column = take<int64_t>(memory, in.edges);
    grad_sums = take<T>(memory, in.edges * in.heads);
    grad_scores = take<T>(memory, in.nodes * 2 * in.heads);
    att_parts = take<T>(memory, runs * 2 * in.heads * in.dim);
  }

  // What must start at zero: `filled`, `counts` and `newest`.
  size_t zeroed_bytes() const { return (1 + 2 * in.nodes) * sizeof(Count); }

  Inputs<T> in;
  int64_t runs;
  const T* grad_z;
  int64_t grad_z_stride;
  T *grad_h, *grad_att_self, *grad_att_neighbor, *grad_weights;

  // A column's edges form a chain from its newest through the older ones. Then they get a stretch
  // of `by_column`, of which `filled` entries are taken.
  Count *filled, *counts, *newest, *older;
  int64_t *row_of, *by_column;
  T* grad_sums;  // Of the score of each edge and head.
  T *grad_scores, *att_parts;
};

// Back through the softmax and the LeakyReLU, with a warp for each row.
template <class T>
__global__ void __launch_bounds__(kThreads) hop_attention_rows_kernel(const Backward<T> work) {
  const Inputs<T>& in = work.in;
  warp_for_each(in.nodes, [&](int64_t i) {
    const int64_t begin = in.indptr[i], end = in.indptr[i + 1];
    lane_for_each(begin, end, [&](int64_t e) {
      atomicAdd(work.counts + in.indices[e], Count{1});
      work.older[e] = atomicExch(work.newest + in.indices[e], static_cast<Count>(e));
      work.row_of[e] = i;
      work.grad_weights[e] = 0;
    });
    for (int64_t head = 0; head < in.heads; ++head) {
      const T* const upstream = work.grad_z + i * work.grad_z_stride + head * in.dim;
      T mean = 0, total = 0;
      for (int64_t e = begin; e < end; ++e) {
        const T of_share = warp_dot(upstream, in.features(in.indices[e], head), in.dim);
        mean += in.attention[e * in.heads + head] * of_share;
        // By the lane that reads it below.
        if ((e - begin) % kWarp == lane()) work.grad_sums[e * in.heads + head] = of_share;
      }
      lane_for_each(begin, end, [&](int64_t e) {
        const int64_t at = e * in.heads + head;
        const T score = in.score(i, e, head);
        const T of_logit = in.attention[at] * (work.grad_sums[at] - mean);
        const T sloped = score > 0 ? of_logit : T(kSlope) * of_logit;
        work.grad_weights[e] += sloped * score;
        total += work.grad_sums[at] = sloped * in.weights[e];
      });
      total = warp_reduce(total, Add());
      if (lane() == 0) work.grad_scores[2 * i * in.heads + head] = total;
    }
  });
}

// A bitonic sort by a whole warp. Every exchange puts the lesser value first, so any count works.
TM_DEVICE void warp_sort(int64_t* values, int64_t count) {
  for (int64_t size = 2; size < 2 * count; size *= 2) {
    for (int64_t step = size / 2; step > 0; step /= 2) {
      lane_for_each(0, count, [&](int64_t k) {
        const int64_t other = k ^ (step == size / 2 ? size - 1 : step);
        if (other < k || other >= count || values[k] < values[other]) return;
        const int64_t value = values[k];
        values[k] = values[other];
        values[other] = value;
      });
      __syncwarp();
    }
  }
}

// A node's features count as a message to each row that lists it, and in its own two scores.
template <class T>
__global__ void __launch_bounds__(kThreads) hop_attention_columns_kernel(const Backward<T> work) {
  const Inputs<T>& in = work.in;
  warp_for_each(in.nodes, [&](int64_t j) {
    const int64_t count = work.counts[j];
    const Count start = lane() == 0 ? atomicAdd(work.filled, work.counts[j]) : 0;
    int64_t* const edges = work.by_column + from_lane(start, 0);
    if (lane() == 0) {
      for (int64_t k = 0, e = work.newest[j]; k < count; ++k, e = work.older[e]) edges[k] = e;
    }
    __syncwarp();
    warp_sort(edges, count);

    T* const grad_scores = work.grad_scores + 2 * j * in.heads;
    lane_for_each(0, in.heads, [&](int64_t head) {
      T total = 0;
      for (int64_t k = 0; k < count; ++k) total += work.grad_sums[edges[k] * in.heads + head];
      grad_scores[in.heads + head] = total;
    });
    __syncwarp();
    for (int64_t head = 0; head < in.heads; ++head) {
      lane_for_each(head * in.dim, (head + 1) * in.dim, [&](int64_t at) {
        T sum = grad_scores[head] * in.att_self[at];
        sum += grad_scores[in.heads + head] * in.att_neighbor[at];
#pragma unroll 4
        for (int64_t k = 0; k < count; ++k) {
          const T share = in.attention[edges[k] * in.heads + head];
          sum += share * work.grad_z[work.row_of[edges[k]] * work.grad_z_stride + at];
        }
        work.grad_h[j * in.heads * in.dim + at] = sum;
      });
    }
  });
}

template <class T>
__global__ void __launch_bounds__(kThreads) hop_attention_runs_kernel(const Backward<T> work) {
  const Inputs<T>& in = work.in;
  const int64_t size = in.heads * in.dim;
  thread_for_each(work.runs * size, [&](int64_t task) {
    const int64_t run = task / size, at = task % size, head = at / in.dim;
    T own = 0, other = 0;
#pragma unroll 4
    for (int64_t j = run * kRun; j < lesser(in.nodes, (run + 1) * kRun); ++j) {
      own += work.grad_scores[2 * j * in.heads + head] * in.h[j * size + at];
      other += work.grad_scores[(2 * j + 1) * in.heads + head] * in.h[j * size + at];
    }
    work.att_parts[at * work.runs + run] = own;
    work.att_parts[(size + at) * work.runs + run] = other;
  });
}

template <class T>
__global__ void __launch_bounds__(kThreads) hop_attention_total_kernel(const Backward<T> work) {
  const int64_t size = work.in.heads * work.in.dim;
  warp_for_each(2 * size, [&](int64_t at) {
    T sum = 0;
    lane_for_each(0, work.runs, [&](int64_t run) { sum += work.att_parts[at * work.runs + run]; });
    sum = warp_reduce(sum, Add());
    if (lane() == 0) (at < size ? work.grad_att_self[at] : work.grad_att_neighbor[at - size]) = sum;
  });
}

template <class T>
void forward(const AttentionForward& given, Stream stream) {
  const Forward<T> work{Inputs<T>(given.in), static_cast<T*>(given.z), given.malformed};
  const Grid grid = warps_for(work.in.nodes * work.in.heads);
  if (work.malformed) clear(work.malformed, sizeof(int), stream);
  launch("hop_attention_score", hop_attention_score_kernel<T>, grid, stream, work);
  launch("hop_attention_mix", hop_attention_mix_kernel<T>, grid, stream, work);
}

template <class T>
void backward(const AttentionBackward& given, Stream stream) {
  const Backward<T> work(given);
  const int64_t size = work.in.heads * work.in.dim;
  const Grid nodes = warps_for(work.in.nodes), runs = threads_for(work.runs * size);
  clear(work.filled, work.zeroed_bytes(), stream);
  launch("hop_attention_rows", hop_attention_rows_kernel<T>, nodes, stream, work);
  launch("hop_attention_columns", hop_attention_columns_kernel<T>, nodes, stream, work);
  launch("hop_attention_runs", hop_attention_runs_kernel<T>, runs, stream, work);
  launch("hop_attention_total", hop_attention_total_kernel<T>, warps_for(2 * size), stream, work);
}

}  // namespace

void hop_attention_forward(const AttentionForward& work, Stream stream) {
  (work.in.single ? forward<float> : forward<double>)(work, stream);
}

int64_t hop_attention_scratch(int64_t nodes, int64_t edges, int64_t heads, int64_t dim) {
  const int64_t reals = (edges + 2 * nodes + 2 * runs_of(nodes) * dim) * heads;
  return (1 + 2 * nodes + 3 * edges) * sizeof(Count) + reals * sizeof(double);
}

void hop_attention_backward(const AttentionBackward& work, Stream stream) {
  (work.in.single ? backward<float> : backward<double>)(work, stream);
}

}  // namespace textmetrics::cuda
