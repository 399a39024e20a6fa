#include "graph/dialogue.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace textmetrics::graph {
namespace {

// SplitMix64, since the standard distributions differ between C++ libraries.
uint64_t next_random(uint64_t& state) {
  uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// Says yes to exactly `wanted` of `left` questions, every such subset being equally likely.
struct Selection {
  uint64_t state, left, wanted;

  bool take() {
    const bool taken = wanted == left || next_random(state) % left < wanted;
    --left;
    wanted -= taken;
    return taken;
  }
};

}  // namespace

int64_t kept_links(int64_t directed, double drop) {
  // The slack keeps a product such as (1 - 0.9) * 10 from rounding down to 0.
  return std::min<int64_t>(directed, (1 - drop) * directed + 1e-6);
}

void dialogue_adjacency(const Dialogues& dialogues, double drop, uint64_t seed, int64_t* indptr,
                        int64_t* indices, float* weights) {
  const double* links = dialogues.links;
  std::vector<double> scales;
  int64_t base = 0, entry = 0;
  indptr[0] = 0;
  for (size_t index = 0; index < dialogues.count; ++index) {
    const int64_t p = dialogues.context[index], q = dialogues.response[index];
    const auto link = [&](int64_t i, int64_t j) {
      return i == j ? 1.0 : links[std::min(i, j) * q + std::max(i, j) - p];
    };
    Selection selection{next_random(seed), static_cast<uint64_t>(2 * p * q),
                        static_cast<uint64_t>(kept_links(2 * p * q, drop))};
    scales.clear();
    for (int64_t i = 0; i < p + q; ++i) {
      double degree = 1;
      if (i < p) indices[entry++] = base + i;
      for (int64_t j = i < p ? p : 0; j < (i < p ? p + q : p); ++j) {
        if (!selection.take()) continue;
        indices[entry++] = base + j;
        degree += link(i, j);
      }
      if (i >= p) indices[entry++] = base + i;
      indptr[base + i + 1] = entry;
      scales.push_back(1 / std::sqrt(degree));
    }
    for (int64_t i = 0; i < p + q; ++i) {
      for (int64_t at = indptr[base + i]; at < indptr[base + i + 1]; ++at) {
        const int64_t j = indices[at] - base;
        weights[at] = scales[i] * scales[j] * link(i, j);
      }
    }
    base += p + q;
    links += p * q;
  }
}

}  // namespace textmetrics::graph
