// The first basis. Include it after grid.h.
#pragma once

namespace textmetrics::transport::TM_ISA {

inline int bit_width(int value) { return 32 - __builtin_clz(static_cast<unsigned>(value) | 1); }

// For each node, `grid.levels` less the mean of its costs, by the other side's weights.
template <class Step>
const uint32_t* centring(const Grid<int32_t>& grid, const int64_t* mass, const Basis<Step>& basis,
                         Scratch& scratch) {
  const int first_row = basis.first_row, nodes = basis.nodes;
  float* const weights = scratch.take<float>(nodes);
  float* const means = scratch.take<float>(nodes);
  for (int node = 0; node < nodes; ++node)
    weights[node] = static_cast<float>(mass[node] * kMassUnit);
  std::fill_n(means, nodes, 0.0f);
  for (int i = 0; i < basis.m; ++i) {
    const float weight = weights[first_row + i];
    Vec<float> sum{};
    for (int j = 0; j < first_row; j += kLanes<float>) {
      const auto costs = __builtin_convertvector(load(grid.row(i) + j), Vec<float>);
      sum += costs * load(weights + j);
      store(means + j, load(means + j) + costs * weight);
    }
    means[first_row + i] = sum_of(sum);
  }
  uint32_t* const found = scratch.take<uint32_t>(nodes);
  for (int node = 0; node < nodes; ++node) {
    found[node] = grid.levels - min(static_cast<int32_t>(min(means[node], 1e9f)), grid.levels);
  }
  return found;
}

// Fills the cheapest open cell again and again, each time closing its row or its column, which
// becomes a child of the other. `mass` holds each node's supply or demand.
//
// Costs count less their row's and their column's mean. That leaves the optimum as it is, keeps the
// words that are near to all others from being used up first, and spares a quarter of the pivots.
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
  const int shift = 31 - bit_width(3 * grid.levels);
  const Key* const centre = centring(grid, mass, basis, scratch);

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
      const auto cost = (Vec<Key>(load(grid.row(i) + j)) + load(centre + j)) << shift;
      least = min(least, (cost & ~index_bits) | load(keys + j));
    }
    const Key key = min_of(least);
    choice[i] = static_cast<int>(key & index_bits);
    return ((key + (centre[first_row + i] << shift)) & ~index_bits) | i;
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
