#include "graph/hop_attention.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <type_traits>
#include <vector>

#include "common/error.h"
#include "common/parallel.h"

// Left rolled, a loop over four heads becomes one vector operation; unrolled first, it stays
// scalar.
#define TM_EACH_HEAD(k, n) _Pragma("GCC unroll 1") for (size_t k = 0; k < (n); ++k)

namespace textmetrics::graph {
namespace {

constexpr double kSlope = 0.2;
// A block of this many nodes, with its gradients, fits the second-level cache at GRADE's sizes.
constexpr size_t kBlockNodes = 32;
constexpr size_t kMaxBlockNodes = 256;
// Below this many multiplications, waking a thread costs more than it saves.
constexpr size_t kWorkPerThread = 1 << 19;

// Runs of nodes, which are the units of work. They follow from the graph alone.
struct Blocks {
  std::vector<size_t> bounds{0};
  bool closed = true;  // No edge leaves its block, as in a batch of small graphs.

  Blocks(const int64_t* indptr, const int64_t* indices, size_t nodes) {
    // lowest[i] is the lowest node that a row from i on refers to.
    std::vector<int64_t> lowest(nodes + 1, nodes), highest(nodes);
    for (size_t i = nodes; i-- > 0;) {
      int64_t low = lowest[i + 1], high = 0;
      for (int64_t e = indptr[i]; e < indptr[i + 1]; ++e) {
        low = std::min(low, indices[e]);
        high = std::max(high, indices[e]);
      }
      lowest[i] = low;
      highest[i] = high;
    }
    int64_t high = 0;
    for (size_t end = 1; end <= nodes; ++end) {
      high = std::max(high, highest[end - 1]);
      const bool gap = high < static_cast<int64_t>(end) && lowest[end] >= static_cast<int64_t>(end);
      const size_t size = end - bounds.back();
      if (end < nodes && size < (gap ? kBlockNodes : kMaxBlockNodes)) continue;
      bounds.push_back(end);
      closed &= gap;
    }
  }

  size_t count() const { return bounds.size() - 1; }
};

// A list of rows with one factor per row and head; scratch space of one thread.
template <class T>
struct alignas(64) Gather {
  std::vector<const T*> rows;
  std::vector<T> factors;

  void reserve(size_t count, size_t heads) {
    if (rows.size() >= count) return;
    rows.resize(count);
    factors.resize(count * heads);
  }
};

// What the two passes share. kHeads is the number of heads, or 0 if only known at run time.
template <class T, size_t kHeads>
class Pass {
 protected:
  Pass(const HopAttention<T>& in, int threads)
      : in_(in),
        blocks_(in.indptr, in.indices, in.nodes),
        threads_(std::min<size_t>(threads,
                                  1 + (in.nodes + in.edges) * in.shape.size() / kWorkPerThread)),
        gathers_(threads_) {
    if constexpr (std::is_same_v<T, float>) {
      kernels_ = TM_DISPATCH(float_rows)();
    } else {
      kernels_ = TM_DISPATCH(double_rows)();
    }
  }

  size_t heads() const { return kHeads ? kHeads : in_.shape.heads; }
  const T* h(size_t node) const { return in_.h + node * in_.shape.size(); }

  // Calls step(block, gather) for each block.
  template <class Step>
  void each_block(Step step) {
    parallel_for(blocks_.count(), threads_,
                 [&](size_t block, int worker) { step(block, gathers_[worker]); });
  }

  // Lists the features of the nodes that `i` attends to.
  size_t gather_row(size_t i, Gather<T>& gather) const {
    const size_t first = in_.indptr[i], count = in_.indptr[i + 1] - first;
    gather.reserve(count, heads());
    for (size_t k = 0; k < count; ++k) gather.rows[k] = h(in_.indices[first + k]);
    return count;
  }

  const HopAttention<T> in_;
  const Blocks blocks_;
  const int threads_;
  std::vector<Gather<T>> gathers_;
  RowKernels<T> kernels_;
};

// One number per head: in registers where the number of heads is fixed.
template <class T, size_t kHeads>
struct PerHead {
  explicit PerHead(size_t) {}
  T& operator[](size_t head) { return values[head]; }
  T values[kHeads];
};

template <class T>
struct PerHead<T, 0> : std::vector<T> {
  using std::vector<T>::vector;
};

template <class T, size_t kHeads>
class Forward : Pass<T, kHeads> {
  using Base = Pass<T, kHeads>;
  using Base::blocks_, Base::heads, Base::in_, Base::kernels_;

 public:
  Forward(const HopAttention<T>& in, int threads, T* z, T* scores, T* attention)
      : Base(in, threads), z_(z), scores_(scores), attention_(attention) {}

  void run() {
    // A closed block goes through every step while it is in the cache.
    if (!blocks_.closed) this->each_block([&](size_t block, Gather<T>&) { score(block); });
    this->each_block([&](size_t block, Gather<T>& gather) {
      if (blocks_.closed) score(block);
      softmax(blocks_.bounds[block], blocks_.bounds[block + 1]);
      for (size_t i = blocks_.bounds[block]; i < blocks_.bounds[block + 1]; ++i) {
        const size_t count = this->gather_row(i, gather);
        kernels_.mix(attention_ + in_.indptr[i] * heads(), gather.rows.data(), count, in_.shape,
                     z_ + i * in_.shape.size());
      }
    });
  }

 private:
  void score(size_t block) {
    const T* att[] = {in_.att_self, in_.att_neighbor};
    for (size_t i = blocks_.bounds[block]; i < blocks_.bounds[block + 1]; ++i) {
      kernels_.dots(this->h(i), att, 2, in_.shape, scores_ + i * 2 * heads());
    }
  }

  void softmax(size_t first, size_t last) {
    const size_t n = heads();
    const int64_t* indptr = in_.indptr;
    T* __restrict out = attention_;
    PerHead<T, kHeads> total(n);
    for (size_t i = first; i < last; ++i) {
      const T* own = scores_ + i * 2 * n;
      for (size_t k = 0; k < n; ++k) total[k] = -std::numeric_limits<T>::infinity();
      for (int64_t e = indptr[i]; e < indptr[i + 1]; ++e) {
        const T* other = scores_ + (in_.indices[e] * 2 + 1) * n;
        const T weight = in_.weights[e];
        TM_EACH_HEAD(k, n) {
          const T sum = own[k] + other[k], damped = T(kSlope) * sum;
          const T logit = weight * (sum > damped ? sum : damped);
          out[e * n + k] = logit;
          total[k] = logit > total[k] ? logit : total[k];
        }
      }
      for (int64_t e = indptr[i]; e < indptr[i + 1]; ++e) {
        TM_EACH_HEAD(k, n) out[e * n + k] -= total[k];
      }
    }
    kernels_.exp(out + indptr[first] * n, (indptr[last] - indptr[first]) * n);
    for (size_t i = first; i < last; ++i) {
      for (size_t k = 0; k < n; ++k) total[k] = 0;
      for (int64_t e = indptr[i]; e < indptr[i + 1]; ++e) {
        TM_EACH_HEAD(k, n) total[k] += out[e * n + k];
      }
      for (int64_t e = indptr[i]; e < indptr[i + 1]; ++e) {
        TM_EACH_HEAD(k, n) out[e * n + k] /= total[k];
      }
    }
  }

  T* const z_;
  T* const scores_;
  T* const attention_;
};

template <class T>
std::unique_ptr<T[]> uninitialized(size_t count) {
  return std::unique_ptr<T[]>(new T[count]);
}

template <class T, size_t kHeads>
class Backward : Pass<T, kHeads> {
  using Base = Pass<T, kHeads>;
  using Base::blocks_, Base::heads, Base::in_, Base::kernels_;

 public:
  Backward(const HopAttention<T>& in, const T* scores, const T* attention, const T* grad_z,
           int threads, const HopGradients<T>& grad)
      : Base(in, threads), scores_(scores), attention_(attention), grad_z_(grad_z), grad_(grad) {}

  void run() {
    if (!blocks_.closed) {
      transpose(0, in_.nodes);
      this->each_block([&](size_t block, Gather<T>& gather) { rows(block, gather); });
    }
    this->each_block([&](size_t block, Gather<T>& gather) {
      if (blocks_.closed) {
        transpose(blocks_.bounds[block], blocks_.bounds[block + 1]);
        rows(block, gather);
      }
      columns(block, gather);
      attention_vectors(block, gather);
    });
    const size_t size = in_.shape.size();
    for (size_t side = 0; side < 2; ++side) {
      T* total = side ? grad_.att_neighbor : grad_.att_self;
      std::fill_n(total, size, T{0});
      for (size_t block = 0; block < blocks_.count(); ++block) {
        const T* part = &att_parts_[(block * 2 + side) * size];
        for (size_t at = 0; at < size; ++at) total[at] += part[at];
      }
    }
  }

 private:
  struct Entry {
    int64_t row, edge;
  };
  struct Column {
    int64_t first, last;
  };

  // Lists the edges by column, so that each node's gradient is summed by one thread, in one order.
  void transpose(size_t first, size_t last) {
    std::fill(&columns_[first], &columns_[first] + (last - first), Column{0, 0});
    for (int64_t e = in_.indptr[first]; e < in_.indptr[last]; ++e) ++columns_[in_.indices[e]].last;
    int64_t start = in_.indptr[first];
    for (size_t j = first; j < last; ++j) {
      const int64_t count = columns_[j].last;
      columns_[j] = {start, start};
      start += count;
    }
    for (int64_t i = first; i < static_cast<int64_t>(last); ++i) {
      for (int64_t e = in_.indptr[i], end = in_.indptr[i + 1]; e < end; ++e) {
        entries_[columns_[in_.indices[e]].last++] = {i, e};
      }
    }
  }

  // Back through the softmax and the LeakyReLU of each row.
  void rows(size_t block, Gather<T>& gather) {
    const size_t n = heads();
    T* __restrict grad_sum = grad_sums_.get();
    PerHead<T, kHeads> mean(n), own_total(n), grad_weight(n);
    for (size_t i = blocks_.bounds[block]; i < blocks_.bounds[block + 1]; ++i) {
      const int64_t first = in_.indptr[i], last = in_.indptr[i + 1];
      const size_t count = this->gather_row(i, gather);
      kernels_.dots(grad_z(i), gather.rows.data(), count, in_.shape, grad_sum + first * n);
      for (size_t k = 0; k < n; ++k) mean[k] = own_total[k] = 0;
      for (int64_t e = first; e < last; ++e) {
        TM_EACH_HEAD(k, n) mean[k] += attention_[e * n + k] * grad_sum[e * n + k];
      }
      const T* own = scores_ + i * 2 * n;
      for (int64_t e = first; e < last; ++e) {
        const T* other = scores_ + (in_.indices[e] * 2 + 1) * n;
        const T weight = in_.weights[e];
        TM_EACH_HEAD(k, n) {
          const T sum = own[k] + other[k];
          const T slope = sum > 0 ? T{1} : T(kSlope);
          const T sloped = slope * attention_[e * n + k] * (grad_sum[e * n + k] - mean[k]);
          grad_weight[k] = sloped * sum;
          grad_sum[e * n + k] = sloped * weight;
          own_total[k] += sloped * weight;
        }
        T total = 0;
        for (size_t k = 0; k < n; ++k) total += grad_weight[k];
        grad_.weights[e] = total;
      }
      for (size_t k = 0; k < n; ++k) grad_scores(0, i)[k] = own_total[k];
    }
  }

  // A node's features count as a message to each row that lists it, and in its own two scores.
  void columns(size_t block, Gather<T>& gather) {
    const size_t n = heads();
    PerHead<T, kHeads> total(n);
    for (size_t j = blocks_.bounds[block]; j < blocks_.bounds[block + 1]; ++j) {
      const size_t count = columns_[j].last - columns_[j].first;
      gather.reserve(count + 2, n);
      T* __restrict factors = gather.factors.data();
      for (size_t k = 0; k < n; ++k) total[k] = 0;
      for (size_t at = 0; at < count; ++at) {
        const Entry entry = entries_[columns_[j].first + at];
        gather.rows[at] = grad_z(entry.row);
        TM_EACH_HEAD(k, n) {
          factors[at * n + k] = attention_[entry.edge * n + k];
          total[k] += grad_sums_[entry.edge * n + k];
        }
      }
      gather.rows[count] = in_.att_self;
      gather.rows[count + 1] = in_.att_neighbor;
      for (size_t k = 0; k < n; ++k) {
        factors[count * n + k] = grad_scores(0, j)[k];
        factors[(count + 1) * n + k] = grad_scores(1, j)[k] = total[k];
      }
      kernels_.mix(factors, gather.rows.data(), count + 2, in_.shape,
                   grad_.h + j * in_.shape.size());
    }
  }

  void attention_vectors(size_t block, Gather<T>& gather) {
    const size_t first = blocks_.bounds[block], count = blocks_.bounds[block + 1] - first;
    gather.reserve(count, heads());
    for (size_t at = 0; at < count; ++at) gather.rows[at] = this->h(first + at);
    for (size_t side = 0; side < 2; ++side) {
      kernels_.mix(grad_scores(side, first), gather.rows.data(), count, in_.shape,
                   &att_parts_[(block * 2 + side) * in_.shape.size()]);
    }
  }

  const T* grad_z(size_t node) const { return grad_z_ + node * in_.shape.size(); }
  T* grad_scores(size_t side, size_t node) const {
    return &grad_scores_[(side * in_.nodes + node) * heads()];
  }

  const T* const scores_;
  const T* const attention_;
  const T* const grad_z_;
  const HopGradients<T> grad_;
  // Of att_self . h_i + att_neighbor . h_j, per edge and head.
  const std::unique_ptr<T[]> grad_sums_ = uninitialized<T>(in_.edges * heads());
  const std::unique_ptr<T[]> grad_scores_ = uninitialized<T>(2 * in_.nodes * heads());
  const std::unique_ptr<T[]> att_parts_ = uninitialized<T>(blocks_.count() * 2 * in_.shape.size());
  const std::unique_ptr<Column[]> columns_ = uninitialized<Column>(in_.nodes);
  const std::unique_ptr<Entry[]> entries_ = uninitialized<Entry>(in_.edges);
};

}  // namespace

void check_csr(const int64_t* indptr, const int64_t* indices, size_t nodes, size_t edges) {
  if (indptr[0] != 0 || static_cast<size_t>(indptr[nodes]) != edges) {
    refuse("indptr runs from ", indptr[0], " to ", indptr[nodes],
           "; it must run from 0 to len(indices) = ", edges);
  }
  for (size_t i = 0; i < nodes; ++i) {
    if (indptr[i + 1] < indptr[i]) refuse("row ", i, ": indptr falls; it must never decrease");
  }
  for (size_t e = 0; e < edges; ++e) {
    if (static_cast<size_t>(indices[e]) < nodes) continue;
    const auto row = std::upper_bound(indptr, indptr + nodes, static_cast<int64_t>(e)) - indptr - 1;
    refuse("row ", row, ": it attends to node ", indices[e], ", but h has ", nodes,
           " nodes; indices count from 0 across the whole batch");
  }
}

template <class T>
void hop_attention_forward(const HopAttention<T>& in, int threads, T* z, T* scores, T* attention) {
  check_csr(in.indptr, in.indices, in.nodes, in.edges);
  if constexpr (std::is_same_v<T, float>) {
    if (in.shape.heads == 4) return Forward<T, 4>(in, threads, z, scores, attention).run();
  }
  Forward<T, 0>(in, threads, z, scores, attention).run();
}

template <class T>
void hop_attention_backward(const HopAttention<T>& in, const T* scores, const T* attention,
                            const T* grad_z, int threads, const HopGradients<T>& grad) {
  check_csr(in.indptr, in.indices, in.nodes, in.edges);
  if constexpr (std::is_same_v<T, float>) {
    if (in.shape.heads == 4) {
      return Backward<T, 4>(in, scores, attention, grad_z, threads, grad).run();
    }
  }
  Backward<T, 0>(in, scores, attention, grad_z, threads, grad).run();
}

template void hop_attention_forward(const HopAttention<float>&, int, float*, float*, float*);
template void hop_attention_forward(const HopAttention<double>&, int, double*, double*, double*);
template void hop_attention_backward(const HopAttention<float>&, const float*, const float*,
                                     const float*, int, const HopGradients<float>&);
template void hop_attention_backward(const HopAttention<double>&, const double*, const double*,
                                     const double*, int, const HopGradients<double>&);

}  // namespace textmetrics::graph
