// One vector register of numbers, for the *.simd.cpp files here. Include it after simd_begin.h.
#pragma once

namespace textmetrics::encoder::TM_ISA {

constexpr size_t kLanes = TM_VECTOR_BYTES / 4;
constexpr size_t kTileColumns = kLanes == kPanel ? kWidestTile : kPanel;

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

}  // namespace textmetrics::encoder::TM_ISA
