// What is done to one row at a time: rounding to int8, and the norm.
#include "encoder/int8.h"
#include "encoder/kernels.h"
// These come last: the first switches the instruction set.
#include "common/simd_begin.h"
#include "encoder/lanes.h"

namespace textmetrics::encoder::TM_ISA {
namespace {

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

}  // namespace textmetrics::encoder::TM_ISA

#include "common/simd_end.h"
