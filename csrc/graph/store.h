// Views of a stored graph. The arrays come from a file that may be damaged, so every index read
// from them is checked before it is used.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "common/error.h"

namespace textmetrics::graph {

// The id of a term that the graph lacks, and the distance between terms with no path.
constexpr int32_t kMissing = -1;

[[noreturn]] inline void refuse_damage() {
  refuse("the graph store is damaged: an index in it is out of range; build it again");
}

template <class T>
struct Span {
  const T* data = nullptr;
  size_t size = 0;

  const T* begin() const { return data; }
  const T* end() const { return data + size; }
  const T& operator[](size_t index) const { return data[index]; }
};

// Item `index` of values cut up by offsets.
template <class T, class Offset>
Span<T> item(Span<T> values, Span<Offset> offsets, int64_t index) {
  if (index < 0 || static_cast<size_t>(index) + 1 >= offsets.size) refuse_damage();
  const auto first = static_cast<size_t>(offsets[index]);
  const auto last = static_cast<size_t>(offsets[index + 1]);
  if (first > last || last > values.size) refuse_damage();
  return {values.data + first, last - first};
}

// Strings in UTF-8, with an open-addressing hash table of their ids.
struct Terms {
  Span<uint8_t> text;
  Span<int64_t> offsets;
  Span<int32_t> slots;

  std::string_view operator[](int32_t id) const {
    const Span<uint8_t> bytes = item(text, offsets, id);
    return {reinterpret_cast<const char*>(bytes.data), bytes.size};
  }

  int32_t find(std::string_view term) const;

  // Fills a table whose size is a power of two above the number of terms.
  void write_slots(int32_t* table, size_t size) const;
};

// Undirected edges, each listed at both ends. Nodes are numbered by falling degree and every row
// rises, so that hubs come first in a row and share cache lines in per-node arrays.
struct Adjacency {
  Span<int32_t> offsets;
  Span<int32_t> neighbors;
  Span<int32_t> components;  // A label per node, equal where a path exists.

  size_t nodes() const { return offsets.size ? offsets.size - 1 : 0; }
  Span<int32_t> row(int32_t node) const { return item(neighbors, offsets, node); }
};

// `node` as an index into an array of `nodes` items.
inline size_t checked(int32_t node, size_t nodes) {
  if (static_cast<uint32_t>(node) >= nodes) refuse_damage();
  return static_cast<uint32_t>(node);
}

}  // namespace textmetrics::graph
