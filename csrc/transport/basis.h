// The simplex's spanning tree. Include it after lanes.h.
//
// Columns are nodes 0 to n - 1 and rows follow from `first_row`. Each node holds the flow on the
// arc to its parent, and the two steps at which a tour around the tree enters and leaves it. A
// pivot cuts one stretch out of the tour, rotates it and puts it back elsewhere, so every step
// moves by one of four amounts. One branch-free vector pass therefore updates the whole tree and
// its potentials, and no subtree is ever walked.
//
// Flows are integers and the tree stays strongly feasible (an arc without flow points to the
// root), so the simplex cannot cycle.
#pragma once

namespace textmetrics::transport::TM_ISA {

using namespace lanes::TM_ISA;

// A `Step` must count the 2(m + n) steps of the tour; 16 bits are faster than 32.
template <class Step>
class Basis {
 public:
  Basis(int m, int n, Scratch& scratch)
      : m(m),
        n(n),
        first_row(round_up(n, kLanes<int32_t>)),
        nodes(first_row + round_up(m, kLanes<int32_t>)),
        parent(scratch.take<int32_t>(nodes)),
        flow(scratch.take<int64_t>(nodes)),
        order(scratch.take<int32_t>(2 * (m + n) + 1)),
        tour_(scratch.take<Visit>(nodes)),
        path_(scratch.take<int32_t>(2 * nodes)) {}

  const int m, n;
  const int first_row, nodes;  // Both include padding up to whole vectors.
  int32_t* const parent;
  int64_t* const flow;
  // The root, then the other m + n - 1 nodes, each after its parent. Pivots leave it stale.
  int32_t* const order;

  struct Cell {
    int i, j;
  };

  // The cell of the arc above `node`.
  Cell cell(int node) const {
    return {max(node, parent[node]) - first_row, min(node, parent[node])};
  }

  // Numbers the tour, once `parent` and `order` are filled in.
  void build_tour() {
    int32_t* const size = path_;
    int32_t* const next = path_ + nodes;
    const int count = m + n, root = order[0];
    std::fill_n(size, nodes, 2);
    for (int k = count - 1; k > 0; --k) size[parent[order[k]]] += size[order[k]];
    for (int node = 0; node < nodes; ++node) tour_[node] = {kFirstStep, kFirstStep};
    tour_[root].leave = static_cast<Step>(kFirstStep + 2 * count - 1);
    next[root] = kFirstStep + 1;
    for (int k = 1; k < count; ++k) {
      const int node = order[k], enter = next[parent[node]];
      next[parent[node]] += size[node];
      next[node] = enter + 1;
      tour_[node] = {static_cast<Step>(enter), static_cast<Step>(enter + size[node] - 1)};
    }
  }

  // Brings `order` up to date.
  void sort() {
    const int steps = 2 * (m + n);
    std::fill_n(order, steps, -1);
    for (int j = 0; j < n; ++j) order[tour_[j].enter - kFirstStep] = j;
    for (int x = first_row; x < first_row + m; ++x) order[tour_[x].enter - kFirstStep] = x;
    for (int step = 0, count = 0; step < steps; ++step) {
      const int node = order[step];
      order[count] = node;
      count += node >= 0;
    }
  }

  // Brings in the arc of `entering`, whose reduced cost is
  // `reduced` = cost - potential[row] + potential[column] < 0.
  template <class Int>
  void pivot(Cell entering, Int reduced, Int* potential) {
    const int row = first_row + entering.i, column = entering.j;
    const Side up_row = climb<false>(row, column, path_);
    const Side up_column = climb<true>(column, row, path_ + nodes);
    // Of the arcs that run dry, the last one around the cycle leaves: that is what keeps the tree
    // strongly feasible.
    const bool by_column = up_column.slack <= up_row.slack;
    const int64_t amount = by_column ? up_column.slack : up_row.slack;
    push(path_, up_row.length, amount);
    push(path_ + nodes, up_column.length, amount);

    const int32_t* stem = by_column ? path_ + nodes : path_;
    const int last = by_column ? up_column.tightest : up_row.tightest;
    const int anchor = by_column ? row : column;
    const Visit moved =
        move_subtree(stem[last], stem[0], anchor, by_column ? -reduced : reduced, potential);
    // The arcs of the stem now point the other way, so each passes to its other end.
    for (int k = last; k > 0; --k) {
      const int node = stem[k], below = stem[k - 1];
      parent[node] = below;
      flow[node] = flow[below];
      tour_[node] = {tour_[below].leave, tour_[below].enter};
    }
    parent[stem[0]] = anchor;
    flow[stem[0]] = amount;
    tour_[stem[0]] = moved;
  }

 private:
  static constexpr Step kFirstStep = std::numeric_limits<int16_t>::min();

  struct Visit {
    Step enter, leave;
  };

  // One side of a cycle. The arcs at its even places lose flow.
  struct Side {
    int length, tightest;
    int64_t slack;
  };

  static Vec<Step> steps(int value) { return splat(static_cast<Step>(value)); }

  bool holds(int node, int step) const {
    const Visit visit = tour_[node];
    return static_cast<unsigned>(step - visit.enter) <=
           static_cast<unsigned>(visit.leave - visit.enter);
  }

  // Lists the nodes from `node` up to, but without, the first ancestor of `other`.
  template <bool HighestOnTies>
  Side climb(int node, int other, int32_t* path) const {
    const int step = tour_[other].enter;
    Side side{0, 0, std::numeric_limits<int64_t>::max()};
    while (!holds(node, step)) {
      const int64_t slack = flow[node];
      const bool tighter = HighestOnTies ? slack <= side.slack : slack < side.slack;
      side.tightest += (side.length - side.tightest) & -static_cast<int>(tighter);
      side.slack = min(slack, side.slack);
      path[side.length++] = node;
      node = parent[node];
      if (holds(node, step)) break;
      path[side.length++] = node;
      node = parent[node];
    }
    return side;
  }

  void push(const int32_t* path, int length, int64_t amount) {
    for (int k = 0; k < length; ++k, amount = -amount) flow[path[k]] -= amount;
  }

  // Hangs the subtree of `top` below `anchor`, by its node `new_top`, and adds `shift` to its
  // potentials. Returns the stretch of the tour that it then takes.
  template <class Int>
  Visit move_subtree(int top, int new_top, int anchor, Int shift, Int* potential) {
    const int first = tour_[top].enter, last = tour_[top].leave, width = last - first + 1;
    const int turn = tour_[new_top].enter, target = tour_[anchor].enter;
    const int gap = target < first ? width : 0;
    const int travel = target + 1 - first + gap - width;

    using Wrapping = Vec<std::make_unsigned_t<Step>>;
    const auto before = steps(first - 1), at_turn = steps(turn);
    const auto at_last = steps(last), at_target = steps(target);
    const auto from_first = steps(travel + last - 1 - turn - gap), from_turn = steps(2 - width);
    const auto from_last = steps(gap - width - travel + turn - first), from_target = steps(width);

    Visit* const tour = tour_;
    constexpr int kNodes = kLanes<Visit>;
    for (int node = 0, end = nodes; node < end; node += kNodes) {
      const auto step = load(&tour[node].enter);
      const auto inside_or_past = step > before, past = step > at_last;
      store(tour + node, Wrapping(step) + Wrapping(inside_or_past & from_first) +
                             Wrapping((step > at_turn) & from_turn) + Wrapping(past & from_last) +
                             Wrapping((step > at_target) & from_target));
      // A node's two steps are both inside or both outside, so they form one mask.
      using Mask = std::conditional_t<sizeof(Step) == 2, int32_t, int64_t>;
      const auto inside = Vec<Mask>(inside_or_past ^ past);
      if constexpr (std::is_same_v<Int, Mask>) {
        store(potential + node, load(potential + node) + (inside & shift));
      } else {
        for (int k = 0; k < kNodes; ++k) potential[node + k] += inside[k] & shift;
      }
    }
    return {static_cast<Step>(first + travel), static_cast<Step>(last + travel)};
  }

  Visit* const tour_;
  int32_t* const path_;
};

}  // namespace textmetrics::transport::TM_ISA
