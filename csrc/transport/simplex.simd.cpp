// The exact solver: a network simplex on dense costs.
//
// It first solves with costs rounded to 32-bit integers, which price fastest. It then derives
// float64 potentials from the tree and checks them against the true costs. If that proof fails, it
// goes on with 64-bit integers, and then with far-off costs capped.
#include "common/parallel.h"
#include "transport/problem.h"
// clang-format off
#include "common/simd_begin.h"
#include "common/lanes.h"
#include "transport/reduce.h"
#include "transport/basis.h"
#include "transport/grid.h"
#include "transport/start.h"
// clang-format on

namespace textmetrics::transport::TM_ISA {
namespace {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

// Each node's weight in whole units, with equal sums on the two sides.
template <class Step>
int64_t* count_mass(const Problem& problem, const Basis<Step>& basis, Scratch& scratch) {
  int64_t* const mass = scratch.take<int64_t>(basis.nodes);
  std::fill_n(mass, basis.nodes, 0);
  int64_t* const supply = mass + basis.first_row;
  int64_t excess = 0;
  for (int i = 0; i < problem.m; ++i) {
    excess += supply[i] = static_cast<int64_t>(problem.a[i] / kMassUnit);
  }
  for (int j = 0; j < problem.n; ++j) {
    excess -= mass[j] = static_cast<int64_t>(problem.b[j] / kMassUnit);
  }
  *std::max_element(mass, mass + problem.n) += excess;
  return mass;
}

// What the float64 potentials of a basis prove.
struct Proof {
  double cost = 0;
  double gap = 0;                          // The plan costs at most this much more than the best.
  double highest = -kInfinity, scale = 0;  // The highest and the largest cost in use.
};

template <class Step>
class Simplex {
 public:
  Simplex(const Problem& problem, Solution& solution, Scratch& scratch)
      : problem_(problem),
        solution_(solution),
        scratch_(scratch),
        basis_(problem.m, problem.n, scratch),
        mass_(count_mass(problem, basis_, scratch)),
        potential_(scratch.take<double>(basis_.nodes)) {}

  void solve() {
    const auto [low, high, finite] = problem_.range;
    const double forbidding = high > low ? beyond(high) : low + max(std::abs(low), 1.0);
    double cap = max(low, finite ? min(high, kMaxCost) : min(forbidding, 1e3 * kMaxCost));
    Proof proof = solve_below(cap);
    while (!(proof.gap <= kGapSought * proof.scale)) {
      // Capping there keeps the optimum, and leaves the precision to the costs that matter.
      const double bound = beyond(proof.highest);
      if (!(bound - problem_.range.low < (cap - problem_.range.low) / 4)) break;
      proof = solve_below(cap = bound);
    }
    solution_.converged = proof.gap <= kGapAllowed * (proof.scale > 0 ? proof.scale : finest());
    solution_.cost = proof.cost;
    write();
  }

 private:
  // A cycle through a cost above this loses to any plan that uses none above `highest`.
  double beyond(double highest) const {
    return highest + (min(problem_.m, problem_.n) + 1) * (highest - problem_.range.low);
  }

  Proof solve_below(double cap) {
    {
      const Scratch::Frame frame(scratch_);
      Grid<int32_t> coarse(problem_, cap, basis_, scratch_);
      start_greedily(coarse, mass_, basis_, scratch_);
      solution_.iterations += coarse.optimise(basis_);
    }
    const Proof proof = prove(cap);
    if (proof.gap <= kGapSought * proof.scale) return proof;
    const Scratch::Frame frame(scratch_);
    solution_.iterations += Grid<int64_t>(problem_, cap, basis_, scratch_).optimise(basis_);
    return prove(cap);
  }

  // The mass on the arc above `node`. Weights that balance as fractions, such as 1/3 and 2/6, miss
  // by a rounding error; that dust counts as nothing, lest it be charged at a forbidding cost.
  double share(int node) const {
    const int64_t flow = basis_.flow[node];
    const bool dust = flow < kDust && flow < min(mass_[node], mass_[basis_.parent[node]]) >> 20;
    return dust ? 0 : static_cast<double>(flow) * kMassUnit;
  }

  Proof prove(double cap) {
    Proof proof;
    double largest_potential = 0;
    potential_[basis_.order[0]] = 0;
    for (int k = 1; k < problem_.m + problem_.n; ++k) {
      const int node = basis_.order[k];
      const auto [i, j] = basis_.cell(node);
      const double cost = problem_.row(i)[j], capped = min(cost, cap), mass = share(node);
      potential_[node] = capped - potential_[basis_.parent[node]];
      largest_potential = max(largest_potential, std::abs(potential_[node]));
      if (mass == 0) continue;
      proof.cost += mass * cost;
      proof.gap += mass * (cost - capped);
      proof.highest = max(proof.highest, cost);
      proof.scale = max(proof.scale, std::abs(cost));
    }
    if (proof.highest == problem_.range.low) {
      // Nothing is cheaper than what the plan uses, as when two texts are the same.
      std::fill_n(potential_, basis_.first_row, 0.0);
      std::fill_n(potential_ + basis_.first_row, problem_.m, proof.highest);
      return proof;
    }
    double violation = 0;
    for (int i = 0; i < problem_.m; ++i) {
      const double least = row_minimum(problem_.row(i), potential_, problem_.n);
      violation = max(violation, potential_[basis_.first_row + i] - least);
    }
    proof.gap += violation + 4 * kEpsilon * largest_potential;
    return proof;
  }

  // The smallest magnitude other than zero: the scale of a plan that uses only zeros.
  double finest() const {
    double least = kMaxCost;
    for (const double* cost = problem_.costs; cost < problem_.row(problem_.m); ++cost) {
      if (*cost != 0) least = min(least, std::abs(*cost));
    }
    return least;
  }

  void write() {
    std::copy_n(potential_, problem_.n, solution_.v);
    std::copy_n(potential_ + basis_.first_row, problem_.m, solution_.u);
    if (!solution_.plan) return;
    for (int k = 1; k < problem_.m + problem_.n; ++k) {
      const auto [i, j] = basis_.cell(basis_.order[k]);
      solution_.plan[static_cast<size_t>(i) * problem_.n + j] = share(basis_.order[k]);
    }
  }

  const Problem& problem_;
  Solution& solution_;
  Scratch& scratch_;
  Basis<Step> basis_;
  const int64_t* const mass_;
  double* const potential_;
};

}  // namespace

void solve_exact(const Problem& problem, Solution& solution, Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  if (problem.m + problem.n <= 1 << 15) return Simplex<int16_t>(problem, solution, scratch).solve();
  Simplex<int32_t>(problem, solution, scratch).solve();
}

double relaxed_cost(const Problem& problem, Scratch& scratch) {
  const Scratch::Frame frame(scratch);
  double* const u = scratch.take<double>(problem.m);
  double* const v = scratch.take<double>(problem.n);
  reduce_costs(problem, u, v);
  return dot(problem.a, u, problem.m) + dot(problem.b, v, problem.n);
}

}  // namespace textmetrics::transport::TM_ISA

#include "common/simd_end.h"
