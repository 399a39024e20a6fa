// Distances between two sets of vectors.
//
// Most come from dot products, at the speed of a matrix product. Where that would cancel, overflow
// or underflow, the distance is worked out again from the differences, in float64.
#include "common/parallel.h"
#include "transport/problem.h"
// clang-format off
#include "common/simd_begin.h"
#include "common/lanes.h"
// clang-format on

namespace textmetrics::transport::TM_ISA {
namespace {

using namespace lanes::TM_ISA;

constexpr int kTileRows = 3, kTileColumns = 4;
// A stretch of kTileColumns vectors of y stays in the first cache level, and a panel of x in the
// second.
constexpr int64_t kStretchBytes = 3072, kPanelBytes = 192 * 1024, kMaxPanelRows = 96;
// A squared distance below this share of the squared lengths has lost too many bits.
constexpr double kCancellation = 1.0 / 16;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Adds to `dots` the products of Rows vectors of x with `columns` vectors of y, over `length`
// coordinates. Vectors run along the lanes, so neither side needs transposing.
template <int Rows, class T>
[[gnu::always_inline]] inline void add_tile(const T* x, const T* y, int64_t width, int64_t length,
                                            int columns, double* dots, int64_t stride) {
  const T* others[kTileColumns];
  for (int c = 0; c < kTileColumns; ++c) others[c] = y + min(c, columns - 1) * width;
  Vec<T> sums[Rows][kTileColumns];
  for (int r = 0; r < Rows; ++r) {
    for (int c = 0; c < kTileColumns; ++c) sums[r][c] = Vec<T>{};
  }
  for (int64_t k = 0; k < length; k += kLanes<T>) {
    Vec<T> own[Rows];
    for (int r = 0; r < Rows; ++r) own[r] = load(x + r * width + k);
    for (int c = 0; c < kTileColumns; ++c) {
      auto other = load(others[c] + k);
#if TM_LEVEL == TM_LEVEL_AVX2
      // Keeps it in a register; GCC would load it again for every row.
      asm("" : "+x"(other));
#endif
      for (int r = 0; r < Rows; ++r) sums[r][c] += own[r] * other;
    }
  }
#pragma GCC unroll 4
  for (int r = 0; r < Rows; ++r) {
    double totals[kTileColumns];
    sum_four(sums[r], totals);
    double* const out = dots + r * stride;
    if (columns == kTileColumns) {
      for (int c = 0; c < kTileColumns; ++c) out[c] += totals[c];
    } else {
      for (int c = 0; c < columns; ++c) out[c] += totals[c];
    }
  }
}

// Asks for a few more cache lines of the next problem, so that they arrive during the arithmetic.
inline void fetch(Lookahead& ahead, int64_t bytes) {
  for (Lookahead::Span& span : ahead.spans) {
    const char* const stop = span.at + min<int64_t>(bytes, span.end - span.at);
    for (const char* line = span.at; line < stop; line += 64) __builtin_prefetch(line, 0, 2);
    span.at = stop;
  }
}

// The products of `count` vectors of x with `columns` vectors of y.
template <class T>
[[gnu::noinline]] void add_strip(const T* x, const T* y, int64_t width, int64_t length,
                                 int64_t count, int columns, double* dots, int64_t stride,
                                 Lookahead& ahead) {
  for (; count >= kTileRows;
       count -= kTileRows, x += kTileRows * width, dots += kTileRows * stride) {
    fetch(ahead, length * sizeof(T) / 2);
    add_tile<kTileRows>(x, y, width, length, columns, dots, stride);
  }
  if (count == 2) add_tile<2>(x, y, width, length, columns, dots, stride);
  if (count == 1) add_tile<1>(x, y, width, length, columns, dots, stride);
}

template <class T>
void fill_dots(const T* x, const T* y, int64_t m, int64_t n, int64_t width, double* dots,
               Lookahead& ahead) {
  std::fill_n(dots, m * n, 0.0);
  const int64_t whole = width - width % kLanes<T>, stretch = kStretchBytes / sizeof(T);
  for (int64_t k = 0; k < whole; k += stretch) {
    const int64_t length = min(stretch, whole - k);
    const int64_t fit = kPanelBytes / (length * sizeof(T));
    const int64_t panel = min(fit, kMaxPanelRows) / kTileRows * kTileRows;
    for (int64_t i = 0; i < m; i += panel) {
      if (i + k > 0) check_interrupt();
      for (int64_t j = 0; j < n; j += kTileColumns) {
        const int columns = static_cast<int>(min<int64_t>(kTileColumns, n - j));
        add_strip(x + i * width + k, y + j * width + k, width, length, min(panel, m - i), columns,
                  dots + i * n + j, n, ahead);
      }
    }
  }
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t k = whole; k < width; ++k) {
      const double own = x[i * width + k];
      for (int64_t j = 0; j < n; ++j) dots[i * n + j] += own * y[j * width + k];
    }
  }
}

// The squared length, or NaN where products with this vector could overflow or underflow.
template <class T>
double safe_square(const T* x, int64_t width) {
  Vec<T> sums[4] = {};
  int64_t k = 0;
  for (; k + 4 * kLanes<T> <= width; k += 4 * kLanes<T>) {
    for (int s = 0; s < 4; ++s) {
      const auto part = load(x + k + s * kLanes<T>);
      sums[s] += part * part;
    }
  }
  double square = sum_of((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (; k < width; ++k) square += static_cast<double>(x[k]) * x[k];
  constexpr double kLimit = sizeof(T) == 4 ? 1e25 : 1e250;
  return square > 1 / kLimit && square < kLimit ? square : kNan;
}

// Padding is mostly zeros or NaN, whose distances need no arithmetic.
enum Kind : uint8_t { kUsual, kZero, kBroken };

template <class T>
Kind kind_of(const T* x, int64_t width) {
  int nonzero = 0, broken = 0;
  for (int64_t k = 0; k < width; ++k) nonzero |= x[k] != 0, broken |= x[k] * 0 != 0;
  return broken ? kBroken : nonzero ? kUsual : kZero;
}

// The squared length of x / x_unit - y / y_unit, given the reciprocals.
template <class T>
double squared_gap(const T* x, double x_scale, const T* y, double y_scale, int64_t width) {
  Vec<double> sums[2] = {};
  int64_t k = 0;
  for (; k + 2 * kLanes<double> <= width; k += 2 * kLanes<double>) {
    for (int s = 0; s < 2; ++s) {
      const int64_t at = k + s * kLanes<double>;
      const auto gap = load_doubles(x + at) * x_scale - load_doubles(y + at) * y_scale;
      sums[s] += gap * gap;
    }
  }
  double square = sum_of(sums[0] + sums[1]);
  for (; k < width; ++k) {
    const double gap = x[k] * x_scale - y[k] * y_scale;
    square += gap * gap;
  }
  return square;
}

// The length of x - weight * y, where weight is 0 or 1, whatever the magnitudes.
template <class T>
double gap_length(const T* x, const T* y, double weight, int64_t width) {
  const double square = squared_gap(x, 1, y, weight, width);
  if (square > 1e-280 && square < 1e280) return std::sqrt(square);
  double length = 0;
  for (int64_t k = 0; k < width; ++k) length = std::hypot(length, x[k] - weight * y[k]);
  return length;
}

template <class T>
double careful_distance(const T* x, const T* y, int64_t width, Distance distance) {
  if (std::memcmp(x, y, width * sizeof(T)) == 0) return 0;
  if (distance != Distance::kCosine) {
    const double length = gap_length(x, y, 1, width);
    return distance == Distance::kEuclidean ? length : length * length;
  }
  const double x_length = gap_length(x, x, 0, width), y_length = gap_length(y, y, 0, width);
  if (!std::isfinite(x_length + y_length)) return kNan;
  if (std::equal(x, x + width, y)) return 0;
  return squared_gap(x, 1 / x_length, y, 1 / y_length, width) / 2;
}

// Turns one row of dot products into distances, with -1 where they cannot be trusted. For the
// cosine, `own` and `others` are reciprocal lengths; otherwise they are squared lengths.
template <Distance Which>
bool finish_row(double* __restrict row, double own, const double* __restrict others, int64_t n) {
  int64_t doubtful = 0;
  for (int64_t j = 0; j < n; ++j) {
    constexpr bool kCosine = Which == Distance::kCosine;
    const double scale = kCosine ? 1 : own + others[j];
    const double value = scale - row[j] * (kCosine ? own * others[j] : 2);
    const double result = Which == Distance::kEuclidean ? std::sqrt(std::abs(value)) : value;
    const bool trusted = value > kCancellation * scale;
    row[j] = trusted ? result : -1;
    doubtful += !trusted;
  }
  return doubtful > 0;
}

template <class T>
void fill(const T* x, const T* y, int64_t m, int64_t n, int64_t width, Distance distance,
          double* costs, Lookahead& ahead, Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  double* const sizes = scratch.take<double>(m + n);
  Kind* const kinds = scratch.take<Kind>(m + n);
  fill_dots(x, y, m, n, width, costs, ahead);
  for (int64_t k = 0; k < m + n; ++k) {
    const T* const vector = k < m ? x + k * width : y + (k - m) * width;
    double square = safe_square(vector, width);
    kinds[k] = square > 0 ? kUsual : kind_of(vector, width);
    if (kinds[k] == kZero && distance != Distance::kCosine) square = 0;
    sizes[k] = distance == Distance::kCosine ? 1 / std::sqrt(square) : square;
  }
  const auto finish = distance == Distance::kEuclidean ? finish_row<Distance::kEuclidean>
                      : distance == Distance::kCosine  ? finish_row<Distance::kCosine>
                                                       : finish_row<Distance::kSquaredEuclidean>;
  for (int64_t i = 0; i < m; ++i) {
    double* const row = costs + i * n;
    if (!finish(row, sizes[i], sizes + m, n)) continue;
    if (n * width > 1 << 16) check_interrupt();
    for (int64_t j = 0; j < n; ++j) {
      if (row[j] >= 0) continue;
      const Kind own = kinds[i], other = kinds[m + j];
      if (own == kBroken || other == kBroken) {
        row[j] = kNan;
      } else if (distance == Distance::kCosine && (own == kZero || other == kZero)) {
        row[j] = own != other;
      } else {
        row[j] = own == kZero && other == kZero
                     ? 0
                     : careful_distance(x + i * width, y + j * width, width, distance);
      }
    }
  }
}

}  // namespace

void fill_costs(const Matrix& x, const Matrix& y, Distance distance, double* costs, Lookahead ahead,
                Scratch& scratch) {
  if (x.single) {
    fill(static_cast<const float*>(x.data), static_cast<const float*>(y.data), x.rows, y.rows,
         x.columns, distance, costs, ahead, scratch);
  } else {
    fill(static_cast<const double*>(x.data), static_cast<const double*>(y.data), x.rows, y.rows,
         x.columns, distance, costs, ahead, scratch);
  }
}

Range range_of(const double* values, size_t count) {
  constexpr int kChains = 3, kStep = kLanes<double>;
  Vec<double> low[kChains], high[kChains], zero[kChains];
  for (int c = 0; c < kChains; ++c) low[c] = high[c] = splat(values[0]), zero[c] = Vec<double>{};
  size_t k = 0;
  for (; k + kChains * kStep <= count; k += kChains * kStep) {
    for (int c = 0; c < kChains; ++c) {
      const auto part = load(values + k + c * kStep);
      low[c] = min(low[c], part);
      high[c] = max(high[c], part);
      zero[c] += part * 0.0;  // NaN unless finite
    }
  }
  Range range{min_of(min(min(low[0], low[1]), low[2])), max_of(max(max(high[0], high[1]), high[2])),
              sum_of(zero[0] + zero[1] + zero[2]) == 0};
  for (; k < count; ++k) {
    range = {min(range.low, values[k]), max(range.high, values[k]),
             range.finite && std::isfinite(values[k])};
  }
  return range;
}

}  // namespace textmetrics::transport::TM_ISA

#include "common/simd_end.h"
