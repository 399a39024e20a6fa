// The arithmetic of a transformer layer on packed tokens. Each output row is computed from its own
// inputs in a fixed order, so results do not depend on the batch or on the threads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/isa.h"

namespace textmetrics::encoder {

// The right operand of a product is stored as panels, [column / kPanel][depth][kPanel].
constexpr size_t kPanel = 16;
// Columns are padded to this, the widest tile of any instruction set.
constexpr size_t kWidestTile = 2 * kPanel;

constexpr size_t round_up(size_t value, size_t step) { return (value + step - 1) / step * step; }

enum class Finish { kStore, kGelu, kAdd, kMultiply };

// out = finish(left * right + bias) for a block of rows and columns. The pointers are at the
// block's first row and column.
struct Product {
  const void* left;   // rows of 32-bit words: floats, or the groups of int8.h
  const void* right;  // panels of such words
  bool int8;
  size_t rows, columns;
  size_t left_stride, depth;  // words in a row of `left` and in a column of `right`
  const float* bias;
  float* out;
  size_t out_stride;
  Finish finish;
};

// One head of one text.
struct Head {
  const float *query, *key, *value;
  size_t stride, tokens, width;
  float scale;
  float* out;
  size_t out_stride;
  // DeBERTa's relative positions, or null: two sets of panels, and the column for each distance
  // i - j. The columns rise with the distance, and the pointer is at distance 0.
  const float *position_key, *position_query;
  const int32_t* position_of;
  // Null, or what is added to a scaled score for each distance j - i; the pointer is at distance 0.
  const float* bias;
  // Null, or rotary positions: for each token, width / 2 cosines and then as many sines.
  const float* turns;
  size_t reach;  // a token attends to those no further away than this
};

// Queries are taken this many at a time, so that memory is linear in the length.
constexpr size_t kQueryBlock = 48;

// Floats of scratch space for attend; `positions` is the number of relative positions.
constexpr size_t head_scratch(size_t tokens, size_t width, size_t positions) {
  const size_t padded = round_up(tokens, kWidestTile), wide = round_up(width, kWidestTile);
  return 2 * padded * wide + kQueryBlock * (padded + wide) +
         (kQueryBlock + tokens) * round_up(positions, kWidestTile);
}

TM_DECLARE_PER_ISA(void multiply(const Product& product);
                   // out = left * right in floats, over the first `steps` of the panels' `depth`.
                   void multiply_plain(const float* left, size_t stride, size_t rows,
                                       const float* right, size_t depth, size_t steps,
                                       size_t columns, float* out, size_t out_stride);
                   void quantise_inputs(const float* row, size_t width, int32_t* words);
                   void quantise_weights(const float* row, size_t width, int32_t* column);
                   void layer_norm(const float* row, size_t width, const float* gain,
                                   const float* shift, float epsilon, float* out);
                   void attend(const Head& head, float* scratch);)

}  // namespace textmetrics::encoder
