#include "encoder/linear.h"

#include "encoder/int8.h"

namespace textmetrics::encoder {
namespace {

// A task's weights stay in the second-level cache while its rows stream past.
constexpr size_t kBlockBytes = 192 << 10;
constexpr size_t kBlockRows = 510;

}  // namespace

void pack_panels(const float* matrix, size_t rows, size_t width, size_t stride, float* panels) {
  for (size_t row = 0; row < rows; ++row) {
    float* column = panels + row / kPanel * width * kPanel + row % kPanel;
    for (size_t k = 0; k < width; ++k) column[k * kPanel] = matrix[row * stride + k];
  }
}

Linear::Linear(const float* weight, const float* bias, size_t outputs, size_t inputs, bool int8)
    : outputs(outputs),
      inputs(inputs),
      int8(int8),
      groups_((inputs + kGroup - 1) / kGroup),
      depth_(int8 ? groups_ * kWeightWords : inputs),
      bias_(bias, bias + outputs) {
  bias_.resize(round_up(outputs, kWidestTile));
  const size_t bytes = 4 * bias_.size() * depth_;
  panels_ = take_buffer<char>(bytes);
  std::fill_n(panels_.get(), bytes, 0);
  if (!int8) {
    pack_panels(weight, outputs, inputs, inputs, reinterpret_cast<float*>(panels_.get()));
    return;
  }
  int32_t* panels = reinterpret_cast<int32_t*>(panels_.get());
  for (size_t output = 0; output < outputs; ++output) {
    int32_t* column = panels + output / kPanel * depth_ * kPanel + output % kPanel;
    TM_DISPATCH(quantise_weights)(weight + output * inputs, inputs, column);
  }
}

Linear::Input Linear::prepare(const float* in, size_t rows, int threads) const {
  if (!int8) return {in, rows, inputs, nullptr};
  const size_t stride = groups_ * kInputWords;
  Buffer<int32_t> words = take_buffer<int32_t>(rows * stride);
  for_rows(rows, threads, [&](size_t row) {
    TM_DISPATCH(quantise_inputs)(in + row * inputs, inputs, &words[row * stride]);
  });
  return {words.get(), rows, stride, std::move(words)};
}

void Linear::apply(const Input& in, float* out, Finish finish, int threads) const {
  const size_t rows = in.rows;
  if (rows == 0) return;
  const size_t columns =
      std::max<size_t>(1, kBlockBytes / (4 * depth_ * kWidestTile)) * kWidestTile;
  const size_t column_blocks = (outputs + columns - 1) / columns;
  const size_t row_blocks = (rows + kBlockRows - 1) / kBlockRows;
  const size_t block_rows = round_up((rows + row_blocks - 1) / row_blocks, 6);
  const size_t tasks = column_blocks * ((rows + block_rows - 1) / block_rows);
  parallel_for(tasks, threads, [&](size_t task, int) {
    const size_t row = task / column_blocks * block_rows, column = task % column_blocks * columns;
    Product product{};
    product.rows = std::min(block_rows, rows - row);
    product.columns = std::min(columns, outputs - column);
    product.depth = depth_;
    product.bias = bias_.data() + column;
    product.out = out + row * outputs + column;
    product.out_stride = outputs;
    product.finish = finish;
    product.int8 = int8;
    product.left = static_cast<const char*>(in.words) + 4 * row * in.stride;
    product.left_stride = in.stride;
    product.right = panels_.get() + 4 * column * depth_;
    TM_DISPATCH(multiply)(product);
  });
}

}  // namespace textmetrics::encoder
