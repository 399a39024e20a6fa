// Two hops from a common word lies a good part of the graph, and the time goes into fetching those
// nodes' vectors. So 64 starts walk together, one bit each, and each vector is fetched once for
// all.
#include "graph/neighbors.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "common/parallel.h"
#include "graph/rows.h"

namespace textmetrics::graph {
namespace {

constexpr size_t kGroup = 64;

struct Candidate {
  float score;
  int32_t node;
};

// The nodes at the end of a walk of some length, and for each, the starts that such a walk leaves.
struct Level {
  std::vector<uint64_t> from;
  std::vector<int32_t> nodes;

  void reset(size_t size) {
    for (int32_t node : nodes) from[node] = 0;
    nodes.clear();
    from.resize(size);
  }

  void add(int32_t node, uint64_t starts) {
    uint64_t& word = from[checked(node, from.size())];
    if (!word) nodes.push_back(node);
    word |= starts;
  }
};

class Ranker {
 public:
  Ranker(const Adjacency& graph, const Terms& terms, const NodeVectors& vectors,
         NeighborOptions options)
      : graph_(graph), terms_(terms), vectors_(vectors), options_(options) {}

  void rank(Span<int32_t> starts, int32_t* out) {
    levels_.resize(options_.hops + 1);
    for (Level& level : levels_) level.reset(graph_.nodes());
    for (size_t start = 0; start < starts.size; ++start) {
      queries_[start] = starts[start] == kMissing ? nullptr : vector_of(starts[start]);
      if (queries_[start] && norm(queries_[start]) > 0) {
        levels_[0].add(starts[start], uint64_t{1} << start);
      }
    }
    for (int hop = 1; hop <= options_.hops; ++hop) {
      const Level& last = levels_[hop - 1];
      for (int32_t node : last.nodes) {
        for (int32_t next : graph_.row(node)) levels_[hop].add(next, last.from[node]);
      }
      score(levels_[hop]);
      for (size_t start = 0; start < starts.size; ++start) {
        write(start, hop, out + (start * options_.hops + hop - 1) * options_.count);
      }
    }
  }

 private:
  const float* vector_of(int32_t node) const {
    const int32_t row = vectors_.rows[checked(node, vectors_.rows.size)];
    return row == kMissing ? nullptr
                           : vectors_.matrix + checked(row, vectors_.count) * vectors_.dim;
  }

  float norm(const float* vector) const {
    float square;
    dots_(vector, &vector, 1, {1, vectors_.dim}, &square);
    return std::sqrt(square);
  }

  void score(const Level& level) {
    const float* queries[kGroup];
    int owners[kGroup];
    float products[kGroup];
    for (size_t at = 0; at < level.nodes.size(); ++at) {
      if (at % 4096 == 0) check_interrupt();
      const float* next = at + 1 < level.nodes.size() ? vector_of(level.nodes[at + 1]) : nullptr;
      if (next) prefetch(next, vectors_.dim);
      const int32_t node = level.nodes[at];
      const float* vector = vector_of(node);
      const float length = vector ? norm(vector) : 0;
      if (!(length > 0)) continue;
      size_t count = 0;
      for (uint64_t from = level.from[node] & ~levels_[0].from[node]; from; from &= from - 1) {
        owners[count] = __builtin_ctzll(from);
        queries[count] = queries_[owners[count]];
        ++count;
      }
      dots_(vector, queries, count, {1, vectors_.dim}, products);
      // The start's own norm does not change its ranking.
      for (size_t k = 0; k < count; ++k) offer(best_[owners[k]], {products[k] / length, node});
    }
  }

  bool better(Candidate a, Candidate b) const {
    return a.score == b.score ? terms_[a.node] < terms_[b.node] : a.score > b.score;
  }

  void offer(std::vector<Candidate>& best, Candidate candidate) const {
    if (best.size() == static_cast<size_t>(options_.count)) {
      if (!better(candidate, best.back())) return;
      best.pop_back();
    }
    auto place = best.end();
    while (place != best.begin() && better(candidate, place[-1])) --place;
    best.insert(place, candidate);
  }

  // The walks of `hop` edges from a start to `node`, counted up to `limit`.
  int walks(size_t start, int hop, int32_t node, int limit) const {
    if (!(levels_[hop].from[checked(node, graph_.nodes())] >> start & 1)) return 0;
    if (hop <= 1) return 1;
    int count = 0;
    for (int32_t previous : graph_.row(node)) {
      count += walks(start, hop - 1, previous, limit - count);
      if (count == limit) break;
    }
    return count;
  }

  void write(size_t start, int hop, int32_t* out) {
    int32_t* const end = out + options_.count;
    for (const Candidate& candidate : best_[start]) {
      if (out == end) break;
      const int copies = options_.repeats ? walks(start, hop, candidate.node, end - out) : 1;
      out = std::fill_n(out, copies, candidate.node);
    }
    std::fill(out, end, kMissing);
    best_[start].clear();
  }

  const Adjacency& graph_;
  const Terms& terms_;
  const NodeVectors& vectors_;
  const NeighborOptions options_;
  const DotRows<float> dots_ = TM_DISPATCH(float_rows)().dots;
  std::vector<Level> levels_;
  const float* queries_[kGroup] = {};
  std::vector<Candidate> best_[kGroup];  // Best first.
};

}  // namespace

void best_neighbors(const Adjacency& graph, const Terms& terms, const NodeVectors& vectors,
                    Span<int32_t> starts, NeighborOptions options, int threads, int32_t* out) {
  const size_t groups = (starts.size + kGroup - 1) / kGroup;
  std::vector<Ranker> rankers(std::min<size_t>(threads, groups), {graph, terms, vectors, options});
  parallel_for(groups, threads, [&](size_t group, int worker) {
    const size_t first = group * kGroup;
    rankers[worker].rank({starts.data + first, std::min(kGroup, starts.size - first)},
                         out + first * options.hops * options.count);
  });
}

}  // namespace textmetrics::graph
