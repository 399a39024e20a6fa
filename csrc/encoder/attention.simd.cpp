// One head of attention on one text.
#include "encoder/kernels.h"
// These come last: the first switches the instruction set.
#include "common/simd_begin.h"
#include "encoder/lanes.h"

namespace textmetrics::encoder::TM_ISA {
namespace {

constexpr float kNever = -1e30f;

// In place; the row has room for whole vectors.
void softmax(float* row, size_t count, float scale) {
  const size_t padded = round_up(count, kLanes);
  for (size_t j = count; j < padded; ++j) row[j] = kNever;
  Floats top = load<Floats>(row), total{};
  for (size_t j = kLanes; j < padded; j += kLanes) top = larger(top, load<Floats>(row + j));
  const float peak = max_lane(top);
  for (size_t j = 0; j < padded; j += kLanes) {
    const Floats weight = exp_negative((load<Floats>(row + j) - peak) * scale);
    store(row + j, weight);
    total += weight;
  }
  const float share = 1 / sum_lanes(total);
  for (size_t j = 0; j < padded; j += kLanes) store(row + j, load<Floats>(row + j) * share);
}

// DeBERTa: scores[i][j] += query_i . position_key[i - j] + key_j . position_query[i - j]
class RelativeScores {
 public:
  RelativeScores(const Head& h, float* scratch) : h_(h), by_query_(scratch) {
    if (!h.position_of) return;
    const ptrdiff_t tokens = ptrdiff_t(h.tokens);
    low_ = size_t(h.position_of[1 - tokens]) / kTileColumns * kTileColumns;
    span_ = round_up(size_t(h.position_of[tokens - 1]) + 1 - low_, kTileColumns);
    by_key_ = scratch + kQueryBlock * span_;
    against_positions(h.key, h.tokens, h.position_query, by_key_);
  }

  void add(size_t first, size_t rows, float* scores, size_t stride) const {
    against_positions(h_.query + first * h_.stride, rows, h_.position_key, by_query_);
    for (size_t i = 0; i < rows; ++i) {
      for (size_t j = 0; j < h_.tokens; ++j) {
        const size_t position = size_t(h_.position_of[ptrdiff_t(first + i - j)]) - low_;
        scores[i * stride + j] += by_query_[i * span_ + position] + by_key_[j * span_ + position];
      }
    }
  }

 private:
  void against_positions(const float* left, size_t rows, const float* panels, float* out) const {
    multiply_plain(left, h_.stride, rows, panels + low_ * h_.width, h_.width, h_.width, span_, out,
                   span_);
  }

  const Head& h_;
  float *by_query_, *by_key_ = nullptr;
  size_t low_ = 0, span_ = 0;
};

// Coordinates k and k + width / 2 turn together.
inline void rotate(const float* x, const float* turn, size_t width, float* __restrict out) {
  const size_t half = width / 2;
  for (size_t k = 0; k < half; ++k) {
    out[k] = x[k] * turn[k] - x[half + k] * turn[half + k];
    out[half + k] = x[half + k] * turn[k] + x[k] * turn[half + k];
  }
}

}  // namespace

void attend(const Head& h, float* scratch) {
  const size_t padded = round_up(h.tokens, kTileColumns), wide = round_up(h.width, kTileColumns);
  float *keys = scratch, *values = keys + padded * wide, *turned = values + padded * wide;
  float* const scores = turned + kQueryBlock * wide;
  for (size_t j = 0; j < padded; ++j) {
    const float* key = h.key + std::min(j, h.tokens - 1) * h.stride;
    if (h.turns && j < h.tokens) {
      rotate(key, h.turns + j * h.width, h.width, turned);
      key = turned;
    }
    float* column = keys + j / kPanel * h.width * kPanel + j % kPanel;
    for (size_t k = 0; k < h.width; ++k) column[k * kPanel] = key[k];
  }
  for (size_t j = 0; j < h.tokens; ++j) {
    for (size_t k = 0; k < wide; k += kLanes) {
      store(values + (k / kPanel * h.tokens + j) * kPanel + k % kPanel,
            k < h.width ? load_some(h.value + j * h.stride + k, h.width - k) : Floats{});
    }
  }
  const RelativeScores relative(h, scores + kQueryBlock * padded);
  for (size_t first = 0; first < h.tokens; first += kQueryBlock) {
    const size_t rows = std::min(kQueryBlock, h.tokens - first);
    // The keys that some query of the block reaches, from the start of a tile.
    const size_t low = (first - std::min(first, h.reach)) / kTileColumns * kTileColumns;
    const size_t count = std::min(h.tokens, first + rows + h.reach) - low;
    const size_t stride = round_up(count, kTileColumns);
    const float* queries = h.query + first * h.stride;
    for (size_t i = 0; h.turns && i < rows; ++i) {
      rotate(queries + i * h.stride, h.turns + (first + i) * h.width, h.width, turned + i * wide);
    }
    multiply_plain(h.turns ? turned : queries, h.turns ? wide : h.stride, rows,
                   keys + low * h.width, h.width, h.width, stride, scores, stride);
    if (h.position_of) relative.add(first, rows, scores, stride);
    for (size_t i = 0; i < rows; ++i) {
      float* const row = scores + i * stride;
      const size_t own = first + i - low;
      if (h.bias) {
        const float *bias = h.bias - own, unscale = 1 / h.scale;
        for (size_t j = 0; j < count; ++j) row[j] += bias[j] * unscale;
      }
      std::fill(row, row + own - std::min(own, h.reach), kNever);
      std::fill(row + std::min(count, own + h.reach + 1), row + count, kNever);
      softmax(row, count, h.scale);
    }
    multiply_plain(scores, stride, rows, values + low * kPanel, h.tokens, count, h.width,
                   h.out + first * h.out_stride, h.out_stride);
  }
}

}  // namespace textmetrics::encoder::TM_ISA

#include "common/simd_end.h"
