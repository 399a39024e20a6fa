#pragma once

#include <algorithm>
#include <vector>

#include "common/buffer.h"
#include "common/parallel.h"
#include "encoder/kernels.h"

namespace textmetrics::encoder {

// Writes the rows of `matrix` as the columns of panels; `panels` is already zero.
void pack_panels(const float* matrix, size_t rows, size_t width, size_t stride, float* panels);

// x -> weight * x + bias, with the weights laid out once for the kernel.
class Linear {
 public:
  Linear(const float* weight, const float* bias, size_t outputs, size_t inputs, bool int8);

  // Rows as the kernel reads them. Maps of one width and type can share them.
  struct Input {
    const void* words;
    size_t rows, stride;
    Buffer<int32_t> quantised;
  };
  Input prepare(const float* in, size_t rows, int threads) const;

  void apply(const Input& in, float* out, Finish finish, int threads) const;
  void apply(const float* in, size_t rows, float* out, Finish finish, int threads) const {
    apply(prepare(in, rows, threads), out, finish, threads);
  }

  const size_t outputs, inputs;
  const bool int8;

 private:
  const size_t groups_, depth_;
  Buffer<char> panels_;
  std::vector<float> bias_;
};

// Calls body(row) for each row, a few rows to a task.
template <class Body>
void for_rows(size_t rows, int threads, const Body& body) {
  constexpr size_t kRows = 64;
  parallel_for((rows + kRows - 1) / kRows, threads, [&](size_t task, int) {
    for (size_t row = task * kRows; row < std::min(rows, (task + 1) * kRows); ++row) body(row);
  });
}

}  // namespace textmetrics::encoder
