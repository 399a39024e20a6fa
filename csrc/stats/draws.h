// The draws of the bootstrap.
#pragma once

#include <cstddef>
#include <cstdint>

namespace textmetrics::stats {

// How often each of `size` observations is taken in `size` draws with replacement, from SplitMix64.
// `size` is below 2^32. A byte holds a count: 256 draws of one have a chance under 1e-500.
inline void draw_counts(uint64_t state, size_t size, uint8_t* counts) {
  for (size_t k = 0; k < size; ++k) counts[k] = 0;
  for (size_t drawn = 0; drawn < size; drawn += 2) {
    uint64_t bits = state += 0x9E3779B97F4A7C15u;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
    bits ^= bits >> 31;
    ++counts[(bits >> 32) * size >> 32];
    counts[uint32_t(bits) * size >> 32] += drawn + 1 < size;
  }
}

}  // namespace textmetrics::stats
