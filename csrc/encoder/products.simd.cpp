// Matrix products on panels, in floats and in int8.
#include "encoder/int8.h"
#include "encoder/kernels.h"
// These come last: the first switches the instruction set.
#include "common/simd_begin.h"
#include "encoder/lanes.h"

namespace textmetrics::encoder::TM_ISA {
namespace {

constexpr size_t kTileVectors = kTileColumns / kLanes;
// As many rows of sums as the registers hold.
constexpr size_t kTileRows = TM_LEVEL == TM_LEVEL_PORTABLE ? 3 : 6;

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

}  // namespace

void multiply(const Product& product) {
  product.int8 ? multiply_block<int32_t>(product) : multiply_block<float>(product);
}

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

}  // namespace textmetrics::encoder::TM_ISA

#undef TM_HAS_DOT
#include "common/simd_end.h"
