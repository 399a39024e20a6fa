// The simplex's spanning tree, in a form that a block updates without walking it.
//
// A tour around the tree crosses each arc twice. An arc keeps the numbers of those two steps, and a
// node the number of one step that arrives at it (the root has -1). So whether a node hangs below
// an arc takes two comparisons, and each thread decides for its own arcs whether they lie on a
// pivot's cycle. The pivot then cuts one stretch out of the tour, rotates it and puts it back
// elsewhere, which again each thread works out for its own arcs and nodes.
//
// Flows are integers and the tree stays strongly feasible (an arc without flow points to the root),
// so the simplex cannot cycle. Both rules are those of transport/basis.h.
#pragma once

#include "transport/cuda/support.cuh"

namespace textmetrics::cuda {

struct alignas(8) Arc {
  int16_t i, j;
  int16_t to_column, to_row;  // Steps of the tour.

  TM_DEVICE int enter() const { return lesser(to_column, to_row); }
  TM_DEVICE int leave() const { return greater(to_column, to_row); }
  TM_DEVICE bool column_below() const { return to_column < to_row; }
  TM_DEVICE bool holds(int step) const { return (step >= to_column) != (step >= to_row); }

  static TM_DEVICE Arc of(int i, int j, bool column_below, int enter, int leave) {
    return {static_cast<int16_t>(i), static_cast<int16_t>(j),
            static_cast<int16_t>(column_below ? enter : leave),
            static_cast<int16_t>(column_below ? leave : enter)};
  }
};

class Basis {
 public:
  static constexpr int kBytesPerPoint = 24;

  TM_DEVICE Basis(const Support& support, Team& team, char*& memory)
      : m(support.m), n(support.n), team_(team) {
    flow = take<int64_t>(memory, support.room());
    arc = take<Arc>(memory, support.room());
    visit = take<int16_t>(memory, support.room());
    parent_ = take<int16_t>(memory, support.room());
    offset_ = take<int16_t>(memory, support.room());
    below_ = take<int16_t>(memory, support.room());
  }

  const int m, n;
  int64_t* flow;
  Arc* arc;
  int16_t* visit;

  TM_DEVICE int nodes() const { return m + n; }
  TM_DEVICE int arcs() const { return m + n - 1; }

  // Fills the cheapest open cell again and again, each time closing its row or its column, which
  // becomes a child of the other. `left` arrives with each node's mass; `key` is spare room.
  TM_DEVICE void start_greedily(const int32_t* grid, int levels, int64_t* left, uint32_t* key) {
    // A row's key is the cost of its cheapest cell, with the column in the low bits.
    constexpr uint32_t kClosed = ~0u, kColumnBits = 2047;
    static_assert(kMaxExactPoints <= kColumnBits);
    const int shift = __clz(levels) - 1;
    const auto cheapest = [&](int i, int first, int step) {
      uint32_t least = kClosed;
      for (int j = first; j < n; j += step) {
        const uint32_t cost = static_cast<uint32_t>(grid[i * n + j]) << shift;
        least = lesser(least, (cost & ~kColumnBits) | key[m + j]);
      }
      return least;
    };
    team_.each(n, [&](int j) { key[m + j] = j; });
    team_.each(nodes(), [&](int x) { below_[x] = 0; });
    team_.sync();
    for (int i = team_.warp(); i < m; i += team_.warps()) {
      const uint32_t least = __reduce_min_sync(kAllLanes, cheapest(i, lane(), kWarp));
      if (lane() == 0) key[i] = least;
    }
    team_.sync();

    int root = 0;
    for (int made = 0, open_columns = n; made < arcs();) {
      auto best = Ranked<uint32_t>::last();
      team_.each(m, [&](int i) { best = lesser(best, {key[i], static_cast<uint32_t>(i)}); });
      best = team_.least(best);
      const int row = best.label, column = m + (best.value & kColumnBits);
      if (key[column] != kClosed) {
        // A tie closes the column, so that only rows hang by an arc without flow.
        const bool close_column = left[column] <= left[row] && open_columns > 1;
        const int child = close_column ? column : row;
        root = close_column ? row : column;
        team_.sync();
        if (team_.leads()) {
          left[root] -= left[child];
          parent_[child] = static_cast<int16_t>(root);
          offset_[child] = below_[root];
          below_[root] += below_[child] + 2;
          key[child] = kClosed;
        }
        team_.sync();
        ++made;
        if (!close_column) continue;
        --open_columns;
      }
      const auto fresh = team_.least<uint32_t>({cheapest(row, team_.rank(), team_.size()), 0});
      // By the one thread that will read it.
      if (row % team_.size() == team_.rank()) key[row] = fresh.value;
    }

    team_.each(nodes(), [&](int x) {
      int enter = -1;
      for (int above = x; above != root; above = parent_[above]) enter += offset_[above] + 1;
      visit[x] = static_cast<int16_t>(enter);
      if (x == root) return;
      const int other = parent_[x], slot = x - (x > root);
      arc[slot] =
          Arc::of(lesser(x, other), greater(x, other) - m, x >= m, enter, enter + below_[x] + 1);
      flow[slot] = left[x];
    });
    team_.sync();
  }

  // Brings in the cell (i, j), for which `reduced` = cost - potential[i] + potential[m + j] < 0.
  template <class Int>
  TM_DEVICE void pivot(int i, int j, Int reduced, Int* potential) {
    const int at_row = visit[i], at_column = visit[m + j];
    // 1 on the row's way up to the top of the cycle, and -1 on the column's.
    const auto side = [&](Arc own) { return own.holds(at_row) - own.holds(at_column); };
    const auto gain = [&](Arc own) { return own.column_below() ? side(own) : -side(own); };

    // Of the arcs that run dry, the last one around the cycle leaves: the highest on the column's
    // side, or else the lowest on the row's. The label ranks them so, and holds the arc's steps.
    constexpr uint32_t kSteps = 1 << 12;
    static_assert(2 * kMaxExactPoints <= kSteps);
    auto tightest = Ranked<uint64_t>::last();
    team_.each(arcs(), [&](int e) {
      const Arc own = arc[e];
      if (gain(own) >= 0) return;
      const uint32_t rank = own.column_below() ? own.enter() : 2 * kSteps - 1 - own.enter();
      tightest = lesser(tightest, {static_cast<uint64_t>(flow[e]), rank * kSteps + own.leave()});
    });
    tightest = team_.least(tightest);
    const int64_t amount = tightest.value;
    const uint32_t rank = tightest.label / kSteps;
    const bool by_column = rank < kSteps;
    const int first = by_column ? rank : 2 * kSteps - 1 - rank, last = tightest.label % kSteps;

    // The steps from `first` to `last` go behind `target`, and now begin after `turn`.
    const int turn = by_column ? at_column : at_row, target = by_column ? at_row : at_column;
    const int width = last - first + 1, base = target + 1 - (target < first ? 0 : width);
    const auto inside = [&](int step) { return first <= step && step < last; };
    const auto moved = [&](int step) {
      const int within = base + step - turn + (step > turn ? 0 : width - 2);
      const int without = step - (step >= last ? width : 0) + (step > target ? width : 0);
      return static_cast<int16_t>(inside(step) ? within : without);
    };
    team_.each(arcs(), [&](int e) {
      const Arc own = arc[e];
      if (own.enter() == first) {
        arc[e] = Arc::of(i, j, by_column, base, base + width - 1);
        flow[e] = amount;
      } else {
        arc[e] = {own.i, own.j, moved(own.to_column), moved(own.to_row)};
        if (gain(own) != 0) flow[e] += gain(own) * amount;
      }
    });
    team_.each(nodes(), [&](int x) {
      const int step = visit[x];
      if (inside(step)) potential[x] += by_column ? -reduced : reduced;
      visit[x] = moved(step);
    });
    team_.sync();
  }

  // Calls finish(x, total) for each node, with the sum of term(e) over the arcs above it.
  template <class Sum, class Term, class Finish>
  TM_DEVICE void sum_paths(Term term, Finish finish) const {
    team_.each(nodes(), [&](int x) {
      const int step = visit[x];
      Sum total{};
#pragma unroll 2
      for (int e = 0; e < arcs(); ++e) {
        if (arc[e].holds(step)) total = total + term(e);
      }
      finish(x, total);
    });
    team_.sync();
  }

 private:
  Team& team_;
  // For the first tree: the steps of the parent's tour that come before a node, and those below it.
  int16_t *parent_, *offset_, *below_;
};

}  // namespace textmetrics::cuda
