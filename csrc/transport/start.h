// The first basis. Include it after grid.h.
#pragma once

namespace textmetrics::transport::TM_ISA {

inline int bit_width(int value) { return 32 - __builtin_clz(static_cast<unsigned>(value) | 1); }

// Fills the cheapest open cell again and again, each time closing its row or its column, which
// becomes a child of the other. `mass` holds each node's supply or demand.
//
// A key is a cost with an index in its low bits, so that one vector minimum gives both.
template <class Step>
void start_greedily(const Grid<int32_t>& grid, const int64_t* mass, Basis<Step>& basis,
                    Scratch& scratch) {
  using Key = uint32_t;
  constexpr Key kClosed = ~Key{0};
  constexpr int kStep = kLanes<Key>;
  const Scratch::Frame frame(scratch);
  const int m = basis.m, n = basis.n, first_row = basis.first_row, nodes = basis.nodes;
  const Key index_bits = (Key{1} << bit_width(max(m, n))) - 1;
  const int shift = 31 - bit_width(grid.levels);

  // For a column, its index while it is open. For a row, the key of its cheapest cell.
  Key* const keys = scratch.take<Key>(nodes);
  int* const choice = scratch.take<int>(m);
  int64_t* const left = basis.flow;
  std::copy_n(mass, nodes, left);
  std::fill_n(keys, nodes, kClosed);
  for (int j = 0; j < n; ++j) keys[j] = j;

  const auto choose = [&](int i) {
    auto least = splat(kClosed);
    for (int j = 0; j < first_row; j += kStep) {
      const auto cost = Vec<Key>(load(grid.row(i) + j)) << shift;
      least = min(least, (cost & ~index_bits) | load(keys + j));
    }
    const Key key = min_of(least);
    choice[i] = static_cast<int>(key & index_bits);
    return (key & ~index_bits) | i;
  };
  // Stores a whole vector, since a vector load would stall behind a narrower store.
  const auto set_key = [&](int node, Key key) {
    Key* const at = keys + (node & -kStep);
    store(at, iota<Key>() == static_cast<Key>(node & (kStep - 1)) ? splat(key) : load(at));
  };
  for (int i = 0; i < m; ++i) keys[first_row + i] = choose(i);

  int open_columns = n, place = m + n;
  for (int round = 1; place > 1; ++round) {
    if (round % 1024 == 0) check_interrupt();
    auto least = splat(kClosed);
    for (int node = first_row; node < nodes; node += kStep) least = min(least, load(keys + node));
    const int i = static_cast<int>(min_of(least) & index_bits), row = first_row + i;
    const int column = choice[i];
    if (keys[column] != kClosed) {
      // A tie closes the column, so that only rows hang by an arc without flow.
      const bool close_column = left[column] <= left[row] && open_columns > 1;
      const int child = close_column ? column : row, parent = close_column ? row : column;
      left[parent] -= left[child];
      basis.parent[child] = parent;
      basis.order[--place] = child;
      basis.order[0] = parent;
      set_key(child, kClosed);
      if (!close_column) continue;
      --open_columns;
    }
    set_key(row, choose(i));
  }
  basis.build_tour();
}

}  // namespace textmetrics::transport::TM_ISA
