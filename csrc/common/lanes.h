// Vectors as wide as the level's registers, on the compiler's vector extensions.
// Include it after simd_begin.h.
#pragma once

namespace textmetrics::lanes::TM_ISA {

template <class T, int Bytes>
struct VectorOf {
  typedef T type __attribute__((vector_size(Bytes)));
};

template <class T, int Bytes = TM_VECTOR_BYTES>
using Vec = typename VectorOf<T, Bytes>::type;

template <class T>
constexpr int kLanes = TM_VECTOR_BYTES / sizeof(T);

constexpr int round_up(int count, int step) { return (count + step - 1) / step * step; }

template <class T, int Bytes = TM_VECTOR_BYTES>
inline Vec<T, Bytes> load(const T* from) {
  Vec<T, Bytes> vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class V>
inline void store(void* to, V vector) {
  std::memcpy(to, &vector, sizeof vector);
}

// kLanes<double> values, widened.
template <class T>
inline Vec<double> load_doubles(const T* from) {
#if TM_LEVEL == TM_LEVEL_AVX2
  if constexpr (std::is_same_v<T, float>) return _mm256_cvtps_pd(_mm_loadu_ps(from));
#endif
  return __builtin_convertvector((load<T, kLanes<double> * sizeof(T)>(from)), Vec<double>);
}

template <class T>
inline Vec<T> splat(T value) {
  return value - Vec<T>{};
}

// 0, 1, 2, ...
template <class T>
inline Vec<T> iota() {
  static constexpr T kValues[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load(kValues);
}

template <class V>
inline V min(V left, V right) {
  return left < right ? left : right;
}

template <class V>
inline V max(V left, V right) {
  return left > right ? left : right;
}

enum class Fold { kSum, kMin, kMax };

template <Fold How, class V>
inline V combine(V left, V right) {
  if constexpr (How == Fold::kSum) return left + right;
  return How == Fold::kMin ? min(left, right) : max(left, right);
}

// Combines the lanes of one vector.
template <Fold How, class V>
inline auto fold(V vector) {
  using T = std::decay_t<decltype(vector[0])>;
  if constexpr (sizeof(V) > 16) {
    Vec<T, sizeof(V) / 2> halves[2];
    std::memcpy(halves, &vector, sizeof vector);
    return fold<How>(combine<How>(halves[0], halves[1]));
  } else if constexpr (sizeof(T) == 4) {
    vector = combine<How>(vector, V{vector[2], vector[3], vector[0], vector[1]});
    return T{combine<How>(vector, V{vector[1], vector[0], vector[3], vector[2]})[0]};
  } else {
    return combine<How>(T{vector[0]}, T{vector[1]});
  }
}

template <class V>
inline auto sum_of(V vector) {
  return fold<Fold::kSum>(vector);
}

template <class V>
inline auto min_of(V vector) {
  return fold<Fold::kMin>(vector);
}

template <class V>
inline auto max_of(V vector) {
  return fold<Fold::kMax>(vector);
}

// The lanes of each of four vectors, summed.
template <class V>
inline void sum_four(const V (&sums)[4], double (&totals)[4]) {
#if TM_LEVEL == TM_LEVEL_AVX2
  if constexpr (std::is_same_v<V, Vec<float>>) {
    const __m256 low = _mm256_unpacklo_ps(sums[0], sums[1]) + _mm256_unpackhi_ps(sums[0], sums[1]);
    const __m256 high = _mm256_unpacklo_ps(sums[2], sums[3]) + _mm256_unpackhi_ps(sums[2], sums[3]);
    const __m256 all = _mm256_shuffle_ps(low, high, 0x44) + _mm256_shuffle_ps(low, high, 0xee);
    const __m128 four = _mm256_castps256_ps128(all) + _mm256_extractf128_ps(all, 1);
    _mm256_storeu_pd(totals, _mm256_cvtps_pd(four));
  } else {
    const __m256d low = _mm256_unpacklo_pd(sums[0], sums[1]) + _mm256_unpackhi_pd(sums[0], sums[1]);
    const __m256d high =
        _mm256_unpacklo_pd(sums[2], sums[3]) + _mm256_unpackhi_pd(sums[2], sums[3]);
    _mm256_storeu_pd(totals,
                     _mm256_permute2f128_pd(low, high, 0x21) + _mm256_blend_pd(low, high, 0xc));
  }
#else
  for (int c = 0; c < 4; ++c) totals[c] = sum_of(sums[c]);
#endif
}

}  // namespace textmetrics::lanes::TM_ISA
