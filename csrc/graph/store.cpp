#include "graph/store.h"

#include <algorithm>

namespace textmetrics::graph {
namespace {

// FNV-1a, folded. Stored tables depend on it, so a change needs a new format version.
uint64_t hash(std::string_view term) {
  uint64_t state = 0xcbf29ce484222325;
  for (unsigned char byte : term) state = (state ^ byte) * 0x100000001b3;
  return state ^ (state >> 32);
}

}  // namespace

int32_t Terms::find(std::string_view term) const {
  const uint64_t start = hash(term);
  // A sound table has an empty slot; the bound is for a damaged one.
  for (size_t step = 0; step < slots.size; ++step) {
    const int32_t id = slots[(start + step) & (slots.size - 1)];
    if (id == kMissing || (*this)[id] == term) return id;
  }
  refuse_damage();
}

void Terms::write_slots(int32_t* table, size_t size) const {
  std::fill_n(table, size, kMissing);
  for (int32_t id = 0; static_cast<size_t>(id) + 1 < offsets.size; ++id) {
    uint64_t slot = hash((*this)[id]);
    while (table[slot & (size - 1)] != kMissing) ++slot;
    table[slot & (size - 1)] = id;
  }
}

}  // namespace textmetrics::graph
