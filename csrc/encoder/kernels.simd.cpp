#include "encoder/kernels.h"

#include "encoder/int8.h"
// This comes last: it switches the instruction set.
#include "common/simd_begin.h"

namespace textmetrics::encoder::TM_ISA {
namespace {

constexpr size_t kLanes = TM_VECTOR_BYTES / 4;
constexpr size_t kTileColumns = kLanes == kPanel ? kWidestTile : kPanel;
constexpr size_t kTileVectors = kTileColumns / kLanes;
// As many rows of sums as the registers hold.
constexpr size_t kTileRows = TM_LEVEL == TM_LEVEL_PORTABLE ? 3 : 6;

using Floats = float __attribute__((vector_size(TM_VECTOR_BYTES)));
using Ints = int32_t __attribute__((vector_size(TM_VECTOR_BYTES)));
using Halves = uint16_t __attribute__((vector_size(TM_VECTOR_BYTES)));
using SignedHalves = int16_t __attribute__((vector_size(TM_VECTOR_BYTES)));

template <class T>
inline T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

inline void store(float* to, Floats value) { std::memcpy(to, &value, sizeof value); }

inline Floats splat(float value) { return value - Floats{}; }
inline Halves splat(int32_t word) { return Halves(word - Ints{}); }
inline Floats larger(Floats a, Floats b) { return a > b ? a : b; }
inline Floats magnitude(Floats x) { return Floats(Ints(x) & 0x7fffffff); }

// The last, partial vector of a row.
inline Floats load_some(const float* from, size_t count, float rest = 0) {
  if (count >= kLanes) return load<Floats>(from);
  Floats value = splat(rest);
  std::memcpy(&value, from, count * sizeof(float));
  return value;
}

inline void store_some(float* to, Floats value, size_t count) {
  if (count >= kLanes) return store(to, value);
  std::memcpy(to, &value, count * sizeof(float));
}

inline float sum_lanes(Floats x) {
  float sum = 0;
  for (size_t lane = 0; lane < kLanes; ++lane) sum += x[lane];
  return sum;
}

inline float max_lane(Floats x) {
  using Four = float __attribute__((vector_size(16)));
  Four top = load<Four>(&x);
  for (size_t lane = 4; lane < kLanes; lane += 4) {
    const Four next = {x[lane], x[lane + 1], x[lane + 2], x[lane + 3]};
    top = next > top ? next : top;
  }
  return std::max(std::max(top[0], top[1]), std::max(top[2], top[3]));
}

// Adding this leaves a float's nearest integer in its low bits.
constexpr float kRounder = 12582912.0f;

// e^x for x <= 0, to about two units in the last place. Below e^-60 it gives 0, which keeps slow
// subnormal numbers out of the products that follow.
inline Floats exp_negative(Floats x) {
  const Floats shifted = x * 1.44269504f + kRounder;
  const Floats whole = shifted - kRounder;
  const Floats r = (x - whole * 0.693359375f) + whole * 2.12194440e-4f;
  Floats series = r * (1.0f / 720) + 1.0f / 120;
  series = series * r + 1.0f / 24;
  series = series * r + 1.0f / 6;
  series = series * r + 0.5f;
  series = series * r + 1.0f;
  series = series * r + 1.0f;
  const Floats power = Floats(((Ints(shifted) + 127) & 0xff) << 23);
  return x < -60.0f ? Floats{} : series * power;
}

// x * Phi(x), with the tail of Phi from Abramowitz and Stegun 26.2.17 (error under 7.5e-8).
inline Floats gelu(Floats x) {
  const Floats size = magnitude(x);
  const Floats t = 1.0f / (size * 0.2316419f + 1.0f);
  Floats series = t * 1.330274429f - 1.821255978f;
  series = series * t + 1.781477937f;
  series = series * t - 0.356563782f;
  series = series * t + 0.319381530f;
  const Floats tail = series * t * 0.398942280f * exp_negative(x * x * -0.5f);
  return larger(x, Floats{}) - size * tail;
}

inline Floats multiply_add(Floats sum, Floats a, Floats b) { return sum + a * b; }

// Each 16-bit lane gains the products of its two unsigned bytes in `a` and signed bytes in `b`.
inline Halves multiply_add(Halves sum, Halves a, Halves b) {
#if TM_LEVEL == TM_LEVEL_AVX2 || TM_LEVEL == TM_LEVEL_AVX512
  // Left to itself, GCC starts all the products first and spills the sums.
  Halves products;
  asm("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(a), "v"(b));
  return sum;
#else
  return sum + (a & 0xff) * Halves(SignedHalves(b << 8) >> 8) +
         (a >> 8) * Halves(SignedHalves(b) >> 8);
#endif
}

inline Floats to_floats(Halves x) {
#if TM_LEVEL == TM_LEVEL_AVX2
  const Ints sum = Ints(_mm256_madd_epi16(__m256i(x), _mm256_set1_epi16(1)));
#else
  const Ints sum = (((Ints(x) & 0xffff) ^ 0x8000) - 0x8000) + (Ints(x) >> 16);
#endif
  return __builtin_convertvector(sum, Floats);
}

// Some CPUs add all four products of a word into 32 bits. As assembly, that needs no level of its
// own. Older assemblers do not know AVX-VNNI.
#if TM_LEVEL == TM_LEVEL_AVX512
#define TM_HAS_DOT 1
inline Ints multiply_add(Ints sum, Halves a, Ints b) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}
#elif TM_LEVEL == TM_LEVEL_AVX2 && (__GNUC__ >= 11 || __clang_major__ >= 13)
#define TM_HAS_DOT 1
inline Ints multiply_add(Ints sum, Halves a, Ints b) {
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
  return sum;
}
#elif TM_LEVEL == TM_LEVEL_NEON
#define TM_HAS_DOT 1
// Both factors are signed here, so the inputs lose their 128 and the sums start at 0.
inline Ints multiply_add(Ints sum, Halves a, Ints b) {
  asm(
#ifndef __ARM_FEATURE_DOTPROD
      ".arch armv8.2-a+dotprod\n\t"
#endif
      "sdot %0.4s, %1.16b, %2.16b"
      : "+w"(sum)
      : "w"(a ^ 0x8080), "w"(b));
  return sum;
}
#else
#define TM_HAS_DOT 0
#endif

inline Floats to_floats(Ints x) { return __builtin_convertvector(x, Floats); }

using Tile = Floats[kTileRows][kTileVectors];

// The sums of a tile as nested members. GCC keeps these in registers, but spills an array.
// `step` counts words along a row of the left operand, and `right` is at the same step.
template <class Vector, size_t kIndex = 0, bool kDone = kIndex == kTileRows * kTileVectors>
struct Sums {
  static constexpr size_t kRow = kIndex / kTileVectors, kVector = kIndex % kTileVectors;
  Vector sum{};
  Sums<Vector, kIndex + 1> rest;

  template <class Word>
  [[gnu::always_inline]] static const Word* column(const Word* right, size_t depth) {
    return right + kVector * kLanes / kPanel * depth * kPanel + kVector * kLanes % kPanel;
  }

  [[gnu::always_inline]] void start(const int32_t* right, size_t depth) {
    sum = load<Vector>(column(right, depth));
    rest.start(right, depth);
  }

  template <class Word>
  [[gnu::always_inline]] void add(const Word* const* row, size_t step, const Word* right,
                                  size_t depth) {
    sum =
        multiply_add(sum, splat(load<Word>(row[kRow] + step)), load<Vector>(column(right, depth)));
    rest.add(row, step, right, depth);
  }

  [[gnu::always_inline]] void write(Tile& tile) const {
    tile[kRow][kVector] = sum;
    rest.write(tile);
  }

  [[gnu::always_inline]] void add_scaled(const int32_t* const* row, size_t step,
                                         const int32_t* right, size_t depth, Tile& tile) const {
    const Floats scale = load<Floats>(column(right, depth)) * load<float>(row[kRow] + step);
    tile[kRow][kVector] += to_floats(sum) * scale;
    rest.add_scaled(row, step, right, depth, tile);
  }
};

template <class Vector, size_t kIndex>
struct Sums<Vector, kIndex, true> {
  void start(const void*, size_t) {}
  void add(const void*, size_t, const void*, size_t) {}
  void write(Tile&) const {}
  void add_scaled(const void*, size_t, const void*, size_t, Tile&) const {}
};

// A tile of left * right, over the first `steps` of the panels' `depth`. Rows past `rows` repeat
// the last one.
[[gnu::noinline]] void multiply_tile(const float* left, size_t stride, size_t rows,
                                     const float* right, size_t depth, size_t steps, Tile& tile) {
  const float* row[kTileRows];
  for (size_t r = 0; r < kTileRows; ++r) row[r] = left + std::min(r, rows - 1) * stride;
  Sums<Floats> sums;
#pragma GCC unroll 4
  for (size_t k = 0; k < steps; ++k) sums.add(row, k, right + k * kPanel, depth);
  sums.write(tile);
}

template <class Vector>
[[gnu::noinline]] void multiply_groups(const int32_t* left, size_t stride, size_t rows,
                                       const int32_t* right, size_t depth, Tile& tile) {
  constexpr size_t kStart = kGroupSteps + (std::is_same_v<Vector, Halves> ? 1 : 2);
  const int32_t* row[kTileRows];
  for (size_t r = 0; r < kTileRows; ++r) row[r] = left + std::min(r, rows - 1) * stride;
  std::memset(tile, 0, sizeof tile);
  for (size_t group = 0; group < depth / kWeightWords; ++group) {
    Sums<Vector> sums;
    if (TM_LEVEL != TM_LEVEL_NEON || std::is_same_v<Vector, Halves>)
      sums.start(right + kStart * kPanel, depth);
#pragma GCC unroll 16
    for (size_t k = 0; k < kGroupSteps; ++k) sums.add(row, k, right + k * kPanel, depth);
    sums.add_scaled(row, kGroupSteps, right + kGroupSteps * kPanel, depth, tile);
    right += kWeightWords * kPanel;
#pragma GCC unroll 6
    for (size_t r = 0; r < kTileRows; ++r) row[r] += kInputWords;
  }
}

inline void multiply_tile(const int32_t* left, size_t stride, size_t rows, const int32_t* right,
                          size_t depth, size_t, Tile& tile) {
#if TM_HAS_DOT
  if (has_dot_product()) return multiply_groups<Ints>(left, stride, rows, right, depth, tile);
#endif
  multiply_groups<Halves>(left, stride, rows, right, depth, tile);
}

template <class Word>
void multiply_block(const Product& p) {
  const Word *left = static_cast<const Word*>(p.left), *right = static_cast<const Word*>(p.right);
  for (size_t first = 0; first < p.rows; first += kTileRows) {
    const size_t rows = std::min(kTileRows, p.rows - first);
    for (size_t start = 0; start < p.columns; start += kTileColumns) {
      float* const corner = p.out + first * p.out_stride + start;
      for (size_t r = 0; r < rows; ++r) __builtin_prefetch(corner + r * p.out_stride, 1);
      Tile tile;
      multiply_tile(left + first * p.left_stride, p.left_stride, rows, right + start * p.depth,
                    p.depth, p.depth, tile);
      for (size_t v = 0; v < kTileVectors && start + v * kLanes < p.columns; ++v) {
        const size_t column = start + v * kLanes, count = p.columns - column;
        for (size_t r = 0; r < rows; ++r) {
          float* out = corner + r * p.out_stride + v * kLanes;
          Floats x = tile[r][v] + load<Floats>(p.bias + column);
          if (p.finish == Finish::kGelu) x = gelu(x);
          if (p.finish == Finish::kAdd) x += load_some(out, count);
          if (p.finish == Finish::kMultiply) x *= load_some(out, count);
          store_some(out, x, count);
        }
      }
    }
  }
}

// out[rows][columns] = left * right, in floats, with nothing added.
void multiply_plain(const float* left, size_t stride, size_t rows, const float* right, size_t depth,
                    size_t steps, size_t columns, float* out, size_t out_stride) {
  for (size_t first = 0; first < rows; first += kTileRows) {
    const size_t some = std::min(kTileRows, rows - first);
    for (size_t start = 0; start < columns; start += kTileColumns) {
      Tile tile;
      multiply_tile(left + first * stride, stride, some, right + start * depth, depth, steps, tile);
      for (size_t v = 0; v < kTileVectors && start + v * kLanes < columns; ++v) {
        const size_t column = start + v * kLanes;
        for (size_t r = 0; r < some; ++r) {
          store_some(out + (first + r) * out_stride + column, tile[r][v], columns - column);
        }
      }
    }
  }
}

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

// Rounds one group to bytes, plus `zero`, and returns its scale; see int8.h.
template <bool kWeights>
inline float round_group(const float* values, size_t count, int zero, uint8_t* bytes) {
  alignas(TM_VECTOR_BYTES) float group[kGroup];
  Floats top{}, squares{};
  for (size_t j = 0; j < kGroup; j += kLanes) {
    const Floats x = j < count ? load_some(values + j, count - j) : Floats{};
    store(group + j, x);
    top = larger(top, magnitude(x));
    squares += x * x;
  }
  float peak = max_lane(top), low = 0, high = 0;
  for (size_t lane = 0; lane < kLanes; lane += 4) {
    low += squares[lane] + squares[lane + 1];
    high += squares[lane + 2] + squares[lane + 3];
  }
  if (kWeights) {
    for (size_t j = 0; j < kGroup; j += 2) peak = std::max(peak, std::abs(group[j] + group[j + 1]));
  }
  // Adding 0 * (low + high) hands a NaN on to the scale.
  const float scale =
      std::max(peak / kLargestValue, std::sqrt(std::max(low, high)) / kLongestHalf) +
      0 * (low + high);
  const float factor = scale > 1e-15f ? 1 / scale : 0;
  for (size_t j = 0; j < kGroup; ++j) {
    const float shifted = group[j] * factor + (kRounder + float(zero));
    bytes[j] = uint8_t(load<uint32_t>(&shifted));
  }
  return scale;
}

}  // namespace

void multiply(const Product& product) {
  product.int8 ? multiply_block<int32_t>(product) : multiply_block<float>(product);
}

void quantise_inputs(const float* row, size_t width, int32_t* words) {
  for (size_t j = 0; j < width; j += kGroup, words += kInputWords) {
    const float scale =
        round_group<false>(row + j, width - j, 128, reinterpret_cast<uint8_t*>(words));
    std::memcpy(words + kGroupSteps, &scale, sizeof scale);
  }
}

void quantise_weights(const float* row, size_t width, int32_t* column) {
  for (size_t j = 0; j < width; j += kGroup, column += kWeightWords * kPanel) {
    uint8_t bytes[kGroup];
    const float scale = round_group<true>(row + j, width - j, 0, bytes);
    uint16_t start[2] = {};
    int32_t whole = 0;
    for (size_t k = 0; k < kGroup; ++k) {
      start[k / 2 % 2] -= uint16_t(128 * int8_t(bytes[k]));
      whole -= 128 * int8_t(bytes[k]);
    }
    for (size_t k = 0; k < kGroupSteps; ++k) column[k * kPanel] = load<int32_t>(bytes + 4 * k);
    column[kGroupSteps * kPanel] = load<int32_t>(&scale);
    column[(kGroupSteps + 1) * kPanel] = load<int32_t>(start);
    column[(kGroupSteps + 2) * kPanel] = whole;
  }
}

void layer_norm(const float* row, size_t width, const float* gain, const float* shift,
                float epsilon, float* out) {
  Floats sum{}, squares{};
  for (size_t j = 0; j < width; j += kLanes) sum += load_some(row + j, width - j);
  const float mean = sum_lanes(sum) / float(width);
  for (size_t j = 0; j < width; j += kLanes) {
    const Floats gap = load_some(row + j, width - j, mean) - mean;
    squares += gap * gap;
  }
  const float scale = 1 / std::sqrt(sum_lanes(squares) / float(width) + epsilon);
  for (size_t j = 0; j < width; ++j) out[j] = (row[j] - mean) * scale * gain[j] + shift[j];
}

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

#undef TM_HAS_DOT
#include "common/simd_end.h"
