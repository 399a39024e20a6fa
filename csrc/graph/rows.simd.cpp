#include "graph/rows.h"

// clang-format off
#include "common/simd_begin.h"
#include "common/lanes.h"
// clang-format on

namespace textmetrics::graph::TM_ISA {
namespace {

// Heads are short (75 numbers in GRADE), so wider vectors would mostly add to the reductions.
constexpr size_t kBytes = TM_VECTOR_BYTES < 32 ? TM_VECTOR_BYTES : 32;
// A head is worked through in panels of at most this many vectors, which stay in registers.
constexpr int kPanel = 10;

template <class T>
using Vector = lanes::TM_ISA::Vec<T, kBytes>;

template <class T>
constexpr size_t kCount = kBytes / sizeof(T);

template <class T>
Vector<T> load(const T* from) {
  return lanes::TM_ISA::load<T, kBytes>(from);
}

using lanes::TM_ISA::store, lanes::TM_ISA::sum_of;

// Columns [first, first + width) of every head. Its last vector ends at its last column, and so
// may overlap the vector before: there is no scalar tail, and no read past the row.
struct Panel {
  size_t first, width;
};

template <class T, int kVectors>
struct Dots {
  static void run(const T* x, const T* const* rows, size_t count, RowShape shape, Panel panel,
                  T* out) {
    const ptrdiff_t last = static_cast<ptrdiff_t>(panel.width) - kCount<T>;
    static constexpr T kRamp[] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1};
    const auto fresh = load(kRamp + 8 - (kVectors * kCount<T> - panel.width));
    for (size_t head = 0; head < shape.heads; ++head) {
      const size_t at = head * shape.dim + panel.first;
      Vector<T> held[kVectors];
#pragma GCC unroll 16
      for (int v = 0; v < kVectors - 1; ++v) held[v] = load(x + at + v * kCount<T>);
      held[kVectors - 1] = load(x + at + last) * fresh;
      for (size_t k = 0; k < count; ++k) {
        const T* row = rows[k] + at;
        Vector<T> sums[2] = {held[kVectors - 1] * load(row + last), {}};
#pragma GCC unroll 16
        for (int v = 0; v < kVectors - 1; ++v) {
          sums[~v & 1] += held[v] * load(row + v * kCount<T>);
        }
        T& total = out[k * shape.heads + head];
        const T part = sum_of(sums[0] + sums[1]);
        total = panel.first ? total + part : part;
      }
    }
  }

  static void narrow(const T* x, const T* const* rows, size_t count, RowShape shape, T* out) {
    for (size_t k = 0; k < count; ++k) {
      for (size_t head = 0, at = 0; head < shape.heads; ++head) {
        T total = 0;
        for (size_t end = at + shape.dim; at < end; ++at) total += x[at] * rows[k][at];
        out[k * shape.heads + head] = total;
      }
    }
  }
};

template <class T, int kVectors>
struct Mix {
  static void run(const T* factors, const T* const* rows, size_t count, RowShape shape, Panel panel,
                  T* out) {
    const ptrdiff_t last = static_cast<ptrdiff_t>(panel.width) - kCount<T>;
    for (size_t head = 0; head < shape.heads; ++head) {
      const size_t at = head * shape.dim + panel.first;
      Vector<T> sums[kVectors] = {};
      for (size_t k = 0; k < count; ++k) {
        const T* row = rows[k] + at;
        const T factor = factors[k * shape.heads + head];
#pragma GCC unroll 16
        for (int v = 0; v < kVectors - 1; ++v) sums[v] += factor * load(row + v * kCount<T>);
        sums[kVectors - 1] += factor * load(row + last);
      }
#pragma GCC unroll 16
      for (int v = 0; v < kVectors - 1; ++v) store(out + at + v * kCount<T>, sums[v]);
      store(out + at + last, sums[kVectors - 1]);
    }
  }

  static void narrow(const T* factors, const T* const* rows, size_t count, RowShape shape, T* out) {
    for (size_t head = 0, at = 0; head < shape.heads; ++head) {
      for (size_t end = at + shape.dim; at < end; ++at) {
        T total = 0;
        for (size_t k = 0; k < count; ++k) total += factors[k * shape.heads + head] * rows[k][at];
        out[at] = total;
      }
    }
  }
};

template <class T, template <class, int> class Op>
void by_panels(const T* in, const T* const* rows, size_t count, RowShape shape, T* out) {
  constexpr size_t kLanes = kCount<T>;
  if (shape.dim < kLanes) return Op<T, 1>::narrow(in, rows, count, shape, out);
  static constexpr decltype(&Op<T, 1>::run) kRun[kPanel] = {
      Op<T, 1>::run, Op<T, 2>::run, Op<T, 3>::run, Op<T, 4>::run, Op<T, 5>::run,
      Op<T, 6>::run, Op<T, 7>::run, Op<T, 8>::run, Op<T, 9>::run, Op<T, 10>::run};
  for (size_t first = 0; first < shape.dim; first += kPanel * kLanes) {
    const size_t width = std::min(kPanel * kLanes, shape.dim - first);
    kRun[(width - 1) / kLanes](in, rows, count, shape, {first, width}, out);
  }
}

// exp(x) = 2^n exp(r) with |r| <= ln(2) / 2, by Taylor's series. Below the normal range it is 0.
Vector<float> exp_vector(Vector<float> x) {
  using Bits = Vector<uint32_t>;
  // Adding this rounds to a whole number, and leaves that number in the low bits.
  constexpr float kRound = 12582912.0f;
  const Vector<float> shifted = x * 1.44269504f + kRound, n = shifted - kRound;
  const Vector<float> r = x - n * 0.693359375f + n * 2.12194440e-4f;
  Vector<float> series = r * (1.0f / 5040) + 1.0f / 720;
  for (float term : {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f}) series = series * r + term;
  const Vector<float> power = (Vector<float>)(((Bits)shifted + 127) << 23);
  return (Vector<float>)((Bits)(series * power) & ~(Bits)(x < -87.0f));
}

void exp_float(float* values, size_t count) {
  for (size_t at = 0; at < count; at += kCount<float>) {
    if (at + kCount<float> <= count) {
      store(values + at, exp_vector(load(values + at)));
    } else {
      Vector<float> rest = {};
      std::memcpy(&rest, values + at, (count - at) * sizeof(float));
      rest = exp_vector(rest);
      std::memcpy(values + at, &rest, (count - at) * sizeof(float));
    }
  }
}

void exp_double(double* values, size_t count) {
  for (size_t at = 0; at < count; ++at) values[at] = std::exp(values[at]);
}

}  // namespace

RowKernels<float> float_rows() {
  return {by_panels<float, Dots>, by_panels<float, Mix>, exp_float};
}

RowKernels<double> double_rows() {
  return {by_panels<double, Dots>, by_panels<double, Mix>, exp_double};
}

}  // namespace textmetrics::graph::TM_ISA

#include "common/simd_end.h"
