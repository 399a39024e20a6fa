#include "graph/hop_attention.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>
#include <vector>

#include "common/buffer.h"
#include "common/parallel.h"
#include "graph/csr.h"

namespace textmetrics::graph {
namespace {

// How many rows ahead of their use features are prefetched.
constexpr size_t kAhead = 2;
// Below this many multiplications, waking a thread costs more than it saves.
constexpr size_t kWorkPerThread = 1 << 19;

typedef float FourFloats __attribute__((vector_size(16)));

template <class T>
T across_heads(T value) {
  return value;
}

float across_heads(FourFloats values) { return (values[0] + values[1]) + (values[2] + values[3]); }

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

// What the two passes share. Per-edge arithmetic is done on a V: one head's number, or four heads'.
template <class T, class V>
class Pass {
 protected:
  static constexpr size_t kWidth = sizeof(V) / sizeof(T);

  static V get(const T* from) {
    V value;
    std::memcpy(&value, from, sizeof value);
    return value;
  }

  static void put(T* to, V value) { std::memcpy(to, &value, sizeof value); }

  Pass(const HopAttention<T>& in, int threads)
      : in_(in),
        blocks_(in.indptr, in.indices, in.nodes, in.edges),
        threads_(std::min<size_t>(threads,
                                  1 + (in.nodes + in.edges) * in.shape.size() / kWorkPerThread)),
        gathers_(threads_) {
    if constexpr (std::is_same_v<T, float>) {
      kernels_ = TM_DISPATCH(float_rows)();
    } else {
      kernels_ = TM_DISPATCH(double_rows)();
    }
  }

  size_t heads() const { return in_.shape.heads; }
  const T* h(size_t node) const { return in_.h + node * in_.shape.size(); }

  // Starts to load the row of `node` in an array shaped like h, if there is such a node.
  void fetch(const T* array, size_t node) const {
    if (node < in_.nodes) prefetch(array + node * in_.shape.size(), in_.shape.size());
  }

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

template <class T, class V>
class Forward : Pass<T, V> {
  using Base = Pass<T, V>;
  using Base::blocks_, Base::heads, Base::in_, Base::kernels_;
  using Base::get, Base::kWidth, Base::put;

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
        this->fetch(z_, i + kAhead);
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
      this->fetch(in_.h, i + kAhead);
      kernels_.dots(this->h(i), att, 2, in_.shape, scores_ + i * 2 * heads());
    }
  }

  void softmax(size_t first, size_t last) {
    const size_t n = heads();
    const int64_t *indptr = in_.indptr, *indices = in_.indices;
    const T* weights = in_.weights;
    for (size_t k = 0; k < n; k += kWidth) {
      const T* scores = scores_ + k;
      T* out = attention_ + k;
      for (size_t i = first; i < last; ++i) {
        const int64_t begin = indptr[i], end = indptr[i + 1];
        const V own = get(scores + i * 2 * n);
        V top = V{} - std::numeric_limits<T>::infinity();
        for (int64_t e = begin; e < end; ++e) {
          const V sum = own + get(scores + (indices[e] * 2 + 1) * n), damped = T(kSlope) * sum;
          const V logit = weights[e] * (sum > damped ? sum : damped);
          put(out + e * n, logit);
          top = logit > top ? logit : top;
        }
        for (int64_t e = begin; e < end; ++e) put(out + e * n, get(out + e * n) - top);
      }
    }
    kernels_.exp(attention_ + indptr[first] * n, (indptr[last] - indptr[first]) * n);
    for (size_t k = 0; k < n; k += kWidth) {
      T* out = attention_ + k;
      for (size_t i = first; i < last; ++i) {
        const int64_t begin = indptr[i], end = indptr[i + 1];
        V total{};
        for (int64_t e = begin; e < end; ++e) total += get(out + e * n);
        for (int64_t e = begin; e < end; ++e) put(out + e * n, get(out + e * n) / total);
      }
    }
  }

  T* const z_;
  T* const scores_;
  T* const attention_;
};

template <class T, class V>
class Backward : Pass<T, V> {
  using Base = Pass<T, V>;
  using Base::blocks_, Base::heads, Base::in_, Base::kernels_;
  using Base::get, Base::kWidth, Base::put;

 public:
  Backward(const HopAttention<T>& in, const T* scores, const T* attention, Strided<T> grad_z,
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
    std::fill(columns_.get() + first, columns_.get() + last, Column{0, 0});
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
    const size_t n = heads(), first = blocks_.bounds[block], last = blocks_.bounds[block + 1];
    const int64_t *indptr = in_.indptr, *indices = in_.indices;
    for (size_t i = first; i < last; ++i) {
      if (grad_z_.stride) this->fetch(grad_z_.data, i + kAhead);
      this->fetch(in_.h, i + Blocks::kNodes / 2);
      const size_t count = this->gather_row(i, gather);
      kernels_.dots(grad_z(i), gather.rows.data(), count, in_.shape,
                    grad_sums_.get() + indptr[i] * n);
    }
    const T* weights = in_.weights;
    T* grad_weights = grad_.weights;
    std::fill(grad_weights + indptr[first], grad_weights + indptr[last], T{0});
    for (size_t k = 0; k < n; k += kWidth) {
      const T *scores = scores_ + k, *attention = attention_ + k;
      T* grads = grad_sums_.get() + k;  // So far, of the attention.
      for (size_t i = first; i < last; ++i) {
        const int64_t begin = indptr[i], end = indptr[i + 1];
        const V own = get(scores + i * 2 * n);
        V mean{}, total{};
        for (int64_t e = begin; e < end; ++e) mean += get(attention + e * n) * get(grads + e * n);
        for (int64_t e = begin; e < end; ++e) {
          const V sum = own + get(scores + (indices[e] * 2 + 1) * n);
          const V of_logit = get(attention + e * n) * (get(grads + e * n) - mean);
          const V sloped = sum > 0 ? of_logit : T(kSlope) * of_logit, of_sum = sloped * weights[e];
          grad_weights[e] += across_heads(sloped * sum);
          put(grads + e * n, of_sum);
          total += of_sum;
        }
        put(grad_scores(0, i) + k, total);
      }
    }
  }

  // A node's features count as a message to each row that lists it, and in its own two scores.
  void columns(size_t block, Gather<T>& gather) {
    const size_t n = heads();
    const T *attention = attention_, *grads = grad_sums_.get();
    for (size_t j = blocks_.bounds[block]; j < blocks_.bounds[block + 1]; ++j) {
      this->fetch(grad_.h, j + kAhead);
      const Entry* entries = entries_.get() + columns_[j].first;
      const size_t count = columns_[j].last - columns_[j].first;
      gather.reserve(count + 2, n);
      const T** rows = gather.rows.data();
      T* factors = gather.factors.data();
      for (size_t k = 0; k < n; k += kWidth) {
        V total{};
        for (size_t at = 0; at < count; ++at) {
          const Entry entry = entries[at];
          rows[at] = grad_z(entry.row);
          put(factors + at * n + k, get(attention + entry.edge * n + k));
          total += get(grads + entry.edge * n + k);
        }
        put(factors + count * n + k, get(grad_scores(0, j) + k));
        put(factors + (count + 1) * n + k, total);
        put(grad_scores(1, j) + k, total);
      }
      rows[count] = in_.att_self;
      rows[count + 1] = in_.att_neighbor;
      kernels_.mix(factors, rows, count + 2, in_.shape, grad_.h + j * in_.shape.size());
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

  const T* grad_z(size_t node) const { return grad_z_.data + node * grad_z_.stride; }
  T* grad_scores(size_t side, size_t node) const {
    return &grad_scores_[(side * in_.nodes + node) * heads()];
  }

  const T* const scores_;
  const T* const attention_;
  const Strided<T> grad_z_;
  const HopGradients<T> grad_;
  // Of att_self . h_i + att_neighbor . h_j, per edge and head.
  const Buffer<T> grad_sums_ = take_buffer<T>(in_.edges * heads());
  const Buffer<T> grad_scores_ = take_buffer<T>(2 * in_.nodes * heads());
  const Buffer<T> att_parts_ = take_buffer<T>(blocks_.count() * 2 * in_.shape.size());
  const Buffer<Column> columns_ = take_buffer<Column>(in_.nodes);
  const Buffer<Entry> entries_ = take_buffer<Entry>(in_.edges);
};

}  // namespace

template <class T>
void hop_attention_forward(const HopAttention<T>& in, int threads, T* z, T* scores, T* attention) {
  if constexpr (std::is_same_v<T, float>) {
    if (in.shape.heads % 4 == 0)
      return Forward<T, FourFloats>(in, threads, z, scores, attention).run();
  }
  Forward<T, T>(in, threads, z, scores, attention).run();
}

template <class T>
void hop_attention_backward(const HopAttention<T>& in, const T* scores, const T* attention,
                            Strided<T> grad_z, int threads, const HopGradients<T>& grad) {
  if constexpr (std::is_same_v<T, float>) {
    if (in.shape.heads % 4 == 0) {
      return Backward<T, FourFloats>(in, scores, attention, grad_z, threads, grad).run();
    }
  }
  Backward<T, T>(in, scores, attention, grad_z, threads, grad).run();
}

template void hop_attention_forward(const HopAttention<float>&, int, float*, float*, float*);
template void hop_attention_forward(const HopAttention<double>&, int, double*, double*, double*);
template void hop_attention_backward(const HopAttention<float>&, const float*, const float*,
                                     Strided<float>, int, const HopGradients<float>&);
template void hop_attention_backward(const HopAttention<double>&, const double*, const double*,
                                     Strided<double>, int, const HopGradients<double>&);

}  // namespace textmetrics::graph
