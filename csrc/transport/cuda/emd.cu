// The exact solver: a network simplex, with a block of one to eight warps for each problem.
//
// It keeps the guarantee of transport/simplex.simd.cpp by the same means. It solves with costs
// rounded to 32-bit integers, then checks float64 potentials against the true costs. If that proof
// fails, it goes on with 64-bit integers, and then with far-off costs capped.
#include "transport/cuda/basis.cuh"

namespace textmetrics::cuda {
namespace {

using transport::kGapAllowed;
using transport::kGapSought;

// What the float64 potentials of a basis prove.
struct Proof {
  double cost;
  double gap;             // The plan costs at most this much more than the best.
  double highest, scale;  // The highest and the largest cost in use.

  TM_DEVICE bool is_tight() const { return gap <= kGapSought * scale; }
};

class Simplex {
 public:
  static constexpr int kBytesPerPoint = Basis::kBytesPerPoint + 20;

  // The rounded costs follow the rest in `memory`, unless `grid` is given.
  TM_DEVICE Simplex(Support& support, Team& team, char*& memory, int32_t* grid)
      : support_(support),
        team_(team),
        basis_(support, team, memory),
        m_(support.m),
        n_(support.n) {
    signed_cost_ = take<Term>(memory, support.room());
    wide_ = take<int64_t>(memory, support.room());
    narrow_ = take<int32_t>(memory, support.room());
    grid_ = grid ? grid : reinterpret_cast<int32_t*>(memory);
  }

  TM_DEVICE void solve() {
    const double low = support_.low;
    double cap = greater(low, lesser(support_.high, kMaxCost));
    Proof proof;
    for (bool coarse = true;;) {
      coarse ? solve_coarsely(cap) : refine(cap);
      proof = prove(cap);
      if (proof.is_tight()) break;
      coarse = !coarse;
      if (!coarse) continue;
      // A cycle through a cost above this bound loses to the plan in hand, so capping there keeps
      // the optimum, and leaves the precision to the costs that matter.
      const double bound = proof.highest + (lesser(m_, n_) + 1) * (proof.highest - low);
      if (!(bound - low < (cap - low) / 4)) break;
      cap = bound;
    }
    if (!(proof.gap <= kGapAllowed * (proof.scale > 0 ? proof.scale : finest()))) {
      return support_.report(Transport::kDeclined);
    }
    team_.each(basis_.arcs(),
               [&](int e) { support_.write_mass(basis_.arc[e].i, basis_.arc[e].j, share(e)); });
    support_.write_potentials(0);
    support_.report(Transport::kConverged, pivots_, proof.cost);
  }

 private:
  // Each thread prices this many cells for one pivot.
  static constexpr int kPriced = 8;
  // A kernel cannot be interrupted. No known problem comes near this; one that did would fail its
  // proof and go to the CPU.
  static constexpr int kMaxPivots = 1 << 20;

  union Term {
    uint64_t level;
    double cost;
  };

  TM_DEVICE int64_t mass(int x) const {
    return static_cast<int64_t>(support_.weight[x] * (1 / kMassUnit));
  }

  // As many as cannot overflow: a potential sums at most min(m, n) + 1 differences of costs.
  template <class Int>
  TM_DEVICE Int levels() const {
    return ((Int{1} << (8 * sizeof(Int) - 2)) - 1) / (lesser(m_, n_) + 2);
  }

  TM_DEVICE double span(double cap) const { return cap > support_.low ? cap - support_.low : 1; }

  TM_DEVICE double above_low(int i, int j, double cap) const {
    return lesser(support_.cost(i, j), cap) - support_.low;
  }

  // Each node's weight in whole units. The largest column takes up the difference of the two sums.
  TM_DEVICE void count_mass(int64_t* out) {
    int64_t excess = 0;
    auto largest = Ranked<uint64_t>::last();
    team_.each(m_ + n_, [&](int x) {
      out[x] = mass(x);
      excess += x < m_ ? mass(x) : -mass(x);
      if (x < m_) return;
      largest = lesser(largest, {~static_cast<uint64_t>(mass(x)), static_cast<uint32_t>(x)});
    });
    excess = team_.sum(excess);
    largest = team_.least(largest);
    if (team_.leads()) out[largest.label] += excess;
  }

  TM_DEVICE void solve_coarsely(double cap) {
    const double scale = lesser(levels<int32_t>() / span(cap), kMaxCost);
    team_.each_cell(m_, n_, [&](int i, int j) {
      grid_[i * n_ + j] = static_cast<int32_t>(above_low(i, j, cap) * scale);
    });
    count_mass(wide_);
    basis_.start_greedily(grid_, levels<int32_t>(), wide_, reinterpret_cast<uint32_t*>(narrow_));
    optimise<uint32_t, kPriced>(narrow_, [&](int i, int j) { return grid_[i * n_ + j]; });
  }

  // Few problems get here and they need few pivots, so these levels are not stored.
  TM_DEVICE void refine(double cap) {
    const double whole = span(cap), count = static_cast<double>(levels<int64_t>());
    optimise<uint64_t, 2>(wide_, [&](int i, int j) {
      return static_cast<int64_t>(above_low(i, j, cap) / whole * count);
    });
  }

  // Pivots until no reduced cost is negative. Integers are exact, so each pivot truly improves.
  template <class Unsigned, int Priced, class Int, class Level>
  TM_DEVICE void optimise(Int* potential, Level level) {
    if (m_ == 1 || n_ == 1) return;
    // Sums in any order may wrap around on their way to a total that fits.
    team_.each(basis_.arcs(), [&](int e) {
      const Arc arc = basis_.arc[e];
      const int64_t cost = level(arc.i, arc.j);
      signed_cost_[e].level = arc.column_below() ? -cost : cost;
    });
    team_.sync();
    basis_.sum_paths<uint64_t>([&](int e) { return signed_cost_[e].level; },
                               [&](int x, uint64_t sum) { potential[x] = static_cast<Int>(sum); });

    constexpr Unsigned kSign = Unsigned{1} << (8 * sizeof(Int) - 1);
    const int cells = m_ * n_, block = Priced * team_.size();
    // Division by n as a product, which is exact while cells * n < 2^32.
    const unsigned reciprocal = ~0u / n_ + 1;
    for (int begin = 0, clean = 0; clean < cells && pivots_ < kMaxPivots;) {
      Int least = 0;
      unsigned found = 0;
#pragma unroll
      for (int k = 0; k < Priced; ++k) {
        const unsigned cell = lesser(begin + k * team_.size() + team_.rank(), cells - 1);
        const int i = __umulhi(cell, reciprocal), j = cell - i * n_;
        const Int reduced = level(i, j) - potential[i] + potential[m_ + j];
        if (reduced < least) least = reduced, found = cell;
      }
      const auto best = team_.least<Unsigned>({static_cast<Unsigned>(least) ^ kSign, found});
      const int end = lesser(begin + block, cells);
      clean += end - begin;
      begin = end == cells ? 0 : end;
      if (best.value == kSign) continue;
      const int i = __umulhi(best.label, reciprocal);
      basis_.pivot(i, best.label - i * n_, static_cast<Int>(best.value ^ kSign), potential);
      ++pivots_;
      clean = 0;
    }
  }

  // The mass on an arc. Weights that balance as fractions, such as 1/3 and 2/6, miss by a rounding
  // error; that dust counts as nothing, lest it be charged at a forbidding cost.
  TM_DEVICE double share(int e) const {
    const Arc arc = basis_.arc[e];
    const int64_t flow = basis_.flow[e], ends = lesser(mass(arc.i), mass(m_ + arc.j));
    return flow < transport::kDust && flow < ends >> 20 ? 0 : static_cast<double>(flow) * kMassUnit;
  }

  TM_DEVICE Proof prove(double cap) {
    Proof own{0, 0, -kInfinity, 0};
    team_.each(basis_.arcs(), [&](int e) {
      const Arc arc = basis_.arc[e];
      const double cost = support_.cost(arc.i, arc.j), capped = lesser(cost, cap), mass = share(e);
      signed_cost_[e].cost = arc.column_below() ? -capped : capped;
      if (mass == 0) return;
      own = {own.cost + mass * cost, own.gap + mass * (cost - capped), greater(own.highest, cost),
             greater(own.scale, fabs(cost))};
    });
    Proof proof{team_.sum(own.cost), team_.sum(own.gap), team_.max(own.highest),
                team_.max(own.scale)};
    double* const potential = support_.potential;
    if (proof.highest == support_.low) {
      // Nothing is cheaper than what the plan uses, as when two texts are the same.
      team_.each(m_ + n_, [&](int x) { potential[x] = x < m_ ? proof.highest : 0; });
      team_.sync();
      return proof;
    }
    // Each potential is rounded once, so the arcs of the tree are tight to within that rounding.
    double largest = 0, violation = 0;
    basis_.sum_paths<Compensated>([&](int e) { return Compensated{signed_cost_[e].cost, 0}; },
                                  [&](int x, Compensated sum) {
                                    potential[x] = x < m_ ? sum.value() : -sum.value();
                                    largest = greater(largest, fabs(sum.value()));
                                  });
    team_.each_cell(m_, n_, [&](int i, int j) {
      violation = greater(violation, potential[i] - (support_.cost(i, j) - potential[m_ + j]));
    });
    proof.gap += team_.max(violation);
    proof.gap += 4 * DBL_EPSILON * team_.max(largest);
    return proof;
  }

  // The smallest magnitude other than zero: the scale of a plan that uses only zeros.
  TM_DEVICE double finest() {
    double least = kMaxCost;
    team_.each_cell(m_, n_, [&](int i, int j) {
      const double size = fabs(support_.cost(i, j));
      if (size != 0) least = lesser(least, size);
    });
    return team_.min(least);
  }

  Support& support_;
  Team& team_;
  Basis basis_;
  const int m_, n_;
  int pivots_ = 0;
  Term* signed_cost_;  // What each arc adds to the potentials below it.
  int64_t* wide_;      // Potentials, of either width.
  int32_t *narrow_, *grid_;
};

struct Launch {
  Exact work;
  int64_t scratch;  // For each block; 0 if the rounded costs are in shared memory.
};

TM_DEVICE bool exceeds(double cutoff, Support& support, Team& team) {
  support.reduce_costs();
  double bound = 0;
  team.each(support.m + support.n,
            [&](int x) { bound += support.weight[x] * support.potential[x]; });
  return team.sum(bound) > cutoff;
}

__global__ void __launch_bounds__(kMaxThreads, 2) emd_kernel(const Launch launch) {
  const Transport& batch = launch.work.batch;
  Team team;
  each_problem(batch, team, [&](const Transport::Problem& problem) {
    char* memory = team.free_memory();
    Support support(batch, problem, team, memory);
    if (!support.read()) return support.report(Transport::kDeclined);
    if (launch.work.cutoffs && exceeds(launch.work.cutoffs[problem.index], support, team)) {
      return support.report(Transport::kStopped, 0, kInfinity);
    }
    char* const own = launch.scratch ? batch.scratch + blockIdx.x * launch.scratch : nullptr;
    Simplex(support, team, memory, reinterpret_cast<int32_t*>(own)).solve();
  });
}

int64_t tree_bytes(const Extent& extent) {
  return Team::kBytes + padded(extent.points) * (Support::kBytesPerPoint + Simplex::kBytesPerPoint);
}

int64_t grid_bytes(const Extent& extent) { return padded(extent.cells) * sizeof(int32_t); }

}  // namespace

void probe(int device) {
  enter({device, nullptr});
  cudaFuncAttributes attributes;
  check(cudaFuncGetAttributes(&attributes, emd_kernel), "loading the kernels");
}

int64_t emd_scratch(const Extent& extent, int device) {
  return tree_bytes(extent) + grid_bytes(extent) <= shared_limit(device) ? 0 : grid_bytes(extent);
}

void emd(const Exact& work, Stream stream) {
  const Extent& extent = work.batch.extent;
  if (extent.points > kMaxExactPoints) throw std::runtime_error("emd: a problem is too large");
  const int64_t scratch = emd_scratch(extent, stream.device);
  const int64_t shared = tree_bytes(extent) + (scratch ? 0 : grid_bytes(extent));
  launch("emd", emd_kernel, {work.batch.blocks, work.batch.threads, shared}, stream,
         Launch{work, scratch});
}

}  // namespace textmetrics::cuda
