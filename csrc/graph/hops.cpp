// Many bidirectional searches that share their work.
//
// Each of up to 32 left and 32 right terms grows one ball, a whole level at a time, and owns one
// bit of a word per node. The balls of a pair that is still open are disjoint, so its distance
// exceeds the sum of their radii, and is that sum plus one if an edge joins them. A ball first
// looks for such an edge without writing anything; since hubs lead every row, it mostly finds one
// at once. It grows only if there is none, and then serves all of its other pairs too.
#include "graph/hops.h"

#include <algorithm>
#include <array>
#include <memory>

#include "common/parallel.h"

namespace textmetrics::graph {
namespace {

constexpr int kSide = 32;
// Scratch space for larger balls is given back after use.
constexpr size_t kKeptBallNodes = 1 << 16;

constexpr uint64_t bit(int index) { return uint64_t{1} << index; }

struct Tile {
  HopProblem part;
  size_t stride;
};

class Search {
 public:
  void solve(const Adjacency& graph, const Tile& tile, int max_hops) {
    graph_ = graph;
    tile_ = tile;
    max_hops_ = max_hops;
    if (inside_.size() < graph.nodes()) inside_.resize(graph.nodes());
    const int rows = tile.part.left.size, columns = tile.part.right.size;
    for (int row = 0; row < rows; ++row) start(row, tile.part.left[row]);
    for (int column = 0; column < columns; ++column) start(kSide + column, tile.part.right[column]);
    open_pairs();
    for (int row = 0; row < rows; ++row) {
      while (balls_[row].open) advance(row, __builtin_ctzll(balls_[row].open));
    }
    for (int row = 0; row < rows; ++row) erase(balls_[row]);
    for (int column = 0; column < columns; ++column) erase(balls_[kSide + column]);
  }

 private:
  struct Ball {
    std::vector<int32_t> nodes;
    size_t rim;     // Where the last level starts in `nodes`.
    size_t cost;    // Edges at that level; counted when first needed.
    uint64_t open;  // The balls whose distance from this one is still unknown.
    int radius;
    int32_t component;
  };

  void start(int index, int32_t node) {
    Ball& ball = balls_[index];
    ball.rim = ball.cost = ball.open = ball.radius = 0;
    if (node == kMissing) return;
    inside_[checked(node, graph_.nodes())] |= bit(index);
    ball.nodes.push_back(node);
    ball.component = graph_.components[checked(node, graph_.components.size)];
  }

  void open_pairs() {
    const auto& [left, right, out] = tile_.part;
    for (size_t row = 0; row < left.size; ++row) {
      for (size_t column = 0; column < right.size; ++column) {
        const bool known = left[row] != kMissing && right[column] != kMissing;
        const bool same = left[row] == right[column];
        out[row * tile_.stride + column] = known && same ? 0 : kMissing;
        if (!known || same || balls_[row].component != balls_[kSide + column].component) continue;
        balls_[row].open |= bit(kSide + column);
        balls_[kSide + column].open |= bit(row);
      }
    }
  }

  void close(int a, int b, int distance) {
    balls_[a].open &= ~bit(b);
    balls_[b].open &= ~bit(a);
    if (distance > max_hops_) return;
    tile_.part.out[std::min(a, b) * tile_.stride + (std::max(a, b) - kSide)] = distance;
  }

  void advance(int a, int b) {
    if (balls_[a].radius + balls_[b].radius >= max_hops_) return close(a, b, kMissing);
    if (cost(balls_[b]) < cost(balls_[a])) std::swap(a, b);
    if (balls_[a].cost > kKeptBallNodes) check_interrupt();
    if (!probe(a, b)) grow(a);
  }

  size_t cost(Ball& ball) const {
    if (ball.cost == 0) {
      size_t edges = 1;
      for (size_t at = ball.rim; at < ball.nodes.size(); ++at) {
        edges += graph_.row(ball.nodes[at]).size;
      }
      ball.cost = edges;
    }
    return ball.cost;
  }

  // Closes the pairs of ball `a` that one more edge joins, until the pair with `b` is among them.
  bool probe(int a, int b) {
    const Ball& ball = balls_[a];
    const uint64_t* inside = inside_.data();
    const size_t nodes = graph_.nodes();
    uint64_t open = ball.open;
    for (size_t at = ball.rim; at < ball.nodes.size(); ++at) {
      for (int32_t next : graph_.row(ball.nodes[at])) {
        uint64_t met = inside[checked(next, nodes)] & open;
        if (__builtin_expect(met == 0, 1)) continue;
        open &= ~met;
        for (; met; met &= met - 1) {
          const int other = __builtin_ctzll(met);
          close(a, other, ball.radius + 1 + balls_[other].radius);
        }
        if (!(open & bit(b))) return true;
      }
    }
    return false;
  }

  void grow(int a) {
    Ball& ball = balls_[a];
    uint64_t* inside = inside_.data();
    const size_t nodes = graph_.nodes(), end = ball.nodes.size();
    size_t size = end;
    for (size_t at = ball.rim; at < end; ++at) {
      const Span<int32_t> row = graph_.row(ball.nodes[at]);
      if (ball.nodes.size() < size + row.size) ball.nodes.resize(size + row.size + size / 2);
      int32_t* found = ball.nodes.data();
      for (int32_t next : row) {
        // No branch: whether a node is new cannot be predicted.
        uint64_t& word = inside[checked(next, nodes)];
        found[size] = next;
        size += !(word & bit(a));
        word |= bit(a);
      }
    }
    ball.nodes.resize(size);
    ball.rim = end;
    ball.cost = 0;
    ++ball.radius;
    // The ball holds its whole component, and yet has not met one that is labelled alike.
    if (size == end) refuse_damage();
  }

  void erase(Ball& ball) {
    for (int32_t node : ball.nodes) inside_[node] = 0;
    ball.nodes.clear();
    if (ball.nodes.capacity() > kKeptBallNodes) ball.nodes.shrink_to_fit();
  }

  Adjacency graph_;
  Tile tile_;
  int max_hops_;
  std::vector<uint64_t> inside_;  // Per node, the balls that hold it; all zero between tiles.
  std::array<Ball, 2 * kSide> balls_;
};

Span<int32_t> side(Span<int32_t> ids, size_t first) {
  return {ids.data + first, std::min<size_t>(kSide, ids.size - first)};
}

}  // namespace

void hops(const Adjacency& graph, const std::vector<HopProblem>& problems, int max_hops,
          int threads) {
  std::vector<Tile> tiles;
  for (const auto& [left, right, out] : problems) {
    for (size_t row = 0; row < left.size; row += kSide) {
      for (size_t column = 0; column < right.size; column += kSide) {
        int32_t* corner = out + row * right.size + column;
        tiles.push_back({{side(left, row), side(right, column), corner}, right.size});
      }
    }
  }
  parallel_for(tiles.size(), threads, [&](size_t index, int) {
    // Borrowed, so that a search cut short by an exception is dropped with its marks.
    thread_local std::unique_ptr<Search> spare;
    std::unique_ptr<Search> search = spare ? std::move(spare) : std::make_unique<Search>();
    search->solve(graph, tiles[index], max_hops);
    spare = std::move(search);
  });
}

std::vector<int32_t> reach(const Adjacency& graph, Span<int32_t> starts, int max_hops) {
  std::vector<bool> seen(graph.nodes());
  std::vector<int32_t> found;
  const auto visit = [&](int32_t node) {
    if (seen[checked(node, seen.size())]) return;
    seen[node] = true;
    found.push_back(node);
  };
  for (int32_t node : starts) {
    if (node != kMissing) visit(node);
  }
  size_t at = 0;
  for (int hop = 0; hop < max_hops && at < found.size(); ++hop) {
    for (const size_t end = found.size(); at < end; ++at) {
      for (int32_t next : graph.row(found[at])) visit(next);
    }
  }
  return found;
}

}  // namespace textmetrics::graph
