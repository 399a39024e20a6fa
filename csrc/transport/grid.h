// Costs rounded to integers, and the simplex on them. Include it after basis.h.
//
// Integer arithmetic is exact, so every pivot truly improves and the loop ends.
#pragma once

namespace textmetrics::transport::TM_ISA {

template <class Int>
class Grid {
 public:
  // Maps [problem.range.low, cap] onto as many levels as cannot overflow: a potential sums at most
  // min(m, n) + 1 differences of costs.
  template <class Step>
  Grid(const Problem& problem, double cap, const Basis<Step>& basis, Scratch& scratch)
      : levels((kPadding - 1) / (min(problem.m, problem.n) + 2)),
        stride(basis.first_row),
        rows_(round_up(problem.m, kGroup)),
        costs_(scratch.take<Int>(static_cast<size_t>(rows_) * stride)),
        potential_(scratch.take<Int>(basis.nodes)) {
    const double low = problem.range.low, span = cap > low ? cap - low : 1;
    for (int i = 0; i < problem.m; ++i)
      round_row(problem.row(i), problem.n, low, cap, span, row(i));
    std::fill(row(problem.m), row(rows_), kPadding);
  }

  const Int levels;
  const int stride;

  Int* row(int i) const { return costs_ + static_cast<size_t>(i) * stride; }

  // Pivots until no reduced cost is negative; returns how often. `basis.order` must be fresh.
  template <class Step>
  int64_t optimise(Basis<Step>& basis) {
    std::fill_n(potential_, basis.nodes, 0);
    for (int k = 1; k < basis.m + basis.n; ++k) {
      const int node = basis.order[k];
      const auto [i, j] = basis.cell(node);
      potential_[node] = potential_[basis.parent[node]] + (node == j ? -row(i)[j] : row(i)[j]);
    }
    // Pricing more rows finds better arcs, but on text the pivots saved do not pay for it.
    const int block = stride < 256 ? 2 * kGroup : kGroup;
    int64_t pivots = 0;
    for (int begin = 0, clean = 0, work = 0; clean < rows_;) {
      const int end = min(begin + block, rows_);
      const Int key = price(begin, end);
      work += block * stride + basis.nodes;
      if (key < 0) {
        const int i = begin + static_cast<int>(key & kRowBits);
        const int j = locate(i, key | kRowBits);
        basis.pivot({i, j}, row(i)[j] - potential_[stride + i] + potential_[j], potential_);
        ++pivots;
        clean = 0;
      } else {
        clean += end - begin;
      }
      begin = end == rows_ ? 0 : end;
      if (work > kWorkPerPoll) {
        check_interrupt();
        work = 0;
      }
    }
    basis.sort();
    return pivots;
  }

 private:
  // Rows are priced kGroup at a time.
  static constexpr int kGroup = 4, kStep = kLanes<Int>;
  static constexpr int kWorkPerPoll = 1 << 22;
  // The cost of padding: no potential reaches it, so padding never enters the basis.
  static constexpr Int kPadding = Int{1} << (8 * sizeof(Int) - 2);
  // The low bits of a key name a row of its block.
  static constexpr Int kRowBits = 31;

  void round_row(const double* from, int n, double low, double cap, double span, Int* to) const {
    constexpr int kWide = kLanes<double>;
    if constexpr (sizeof(Int) == 4) {
      store(to + stride - kStep, splat(kPadding));
      const double scale = min(levels / span, kMaxCost);
      if (n >= kWide) {
        for (int j = 0; j < n; j += kWide) {
          const int at = min(j, n - kWide);
          const auto level = (min(load(from + at), splat(cap)) - low) * scale;
          store(to + at, __builtin_convertvector(level, Vec<int32_t, kWide * 4>));
        }
        return;
      }
    }
    for (int j = 0; j < n; ++j) to[j] = static_cast<Int>((min(from[j], cap) - low) / span * levels);
    std::fill(to + n, to + stride, kPadding);
  }

  // The least reduced cost of some rows, with its low bits replaced by its row. That keeps the
  // sign.
  Int price(int begin, int end) const {
    const Int* const columns = potential_;
    const Int* const rows = potential_ + stride;
    Vec<Int> best{};
    for (int i = begin; i < end; i += kGroup) {
      const Int* const costs = row(i);
      Vec<Int> least[kGroup];
      for (int r = 0; r < kGroup; ++r) least[r] = load(costs + r * stride) + load(columns);
      for (int j = kStep; j < stride; j += kStep) {
        const auto column = load(columns + j);
        for (int r = 0; r < kGroup; ++r) {
          least[r] = min(least[r], load(costs + r * stride + j) + column);
        }
      }
      for (int r = 0; r < kGroup; ++r) {
        best = min(best, ((least[r] - rows[i + r]) & ~kRowBits) | Int{i - begin + r});
      }
    }
    return min_of(best);
  }

  // A column of row i whose reduced cost is at most `bound`.
  int locate(int i, Int bound) const {
    const Int* const costs = row(i);
    const auto limit = splat<Int>(bound + potential_[stride + i]);
    Vec<Int> found{}, index = iota<Int>();
    for (int j = 0; j < stride; j += kStep, index += kStep) {
      found = max(found, index & ~(load(costs + j) + load(potential_ + j) > limit));
    }
    return static_cast<int>(max_of(found));
  }

  const int rows_;  // With padding.
  Int* const costs_;
  Int* const potential_;
};

}  // namespace textmetrics::transport::TM_ISA
