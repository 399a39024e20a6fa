// What both transport solvers share: reading a problem, cutting it down to the points that have
// mass, and putting the others back into the solution. It follows transport/batch.cpp.
#pragma once

#include <cfloat>

#include "common/cuda/team.cuh"
#include "transport/limits.h"

namespace textmetrics::cuda {

using transport::kMassUnit;
using transport::kMaxCost;

// Arrays with a value per point get this length, which keeps them all aligned.
__host__ __device__ __forceinline__ int64_t padded(int64_t points) { return (points + 3) / 4 * 4; }

// Blocks take problems one at a time, since some need many more steps than others.
template <class Solve>
TM_DEVICE void each_problem(const Transport& batch, Team& team, Solve solve) {
  for (;;) {
    const unsigned next = team.broadcast(team.leads() ? atomicAdd(batch.taken, 1u) : 0);
    if (next >= batch.count) return;
    solve(batch.problems[next]);
  }
}

// Points 0 to m - 1 are the rows with mass, and the next n the columns with mass.
class Support {
 public:
  static constexpr int kBytesPerPoint = 18;

  TM_DEVICE Support(const Transport& batch, const Transport::Problem& problem, Team& team,
                    char*& memory)
      : batch_(batch),
        problem_(problem),
        team_(team),
        rows_(static_cast<int>(problem.rows)),
        columns_(static_cast<int>(problem.columns)),
        costs_(static_cast<const char*>(batch.costs) + problem.costs * (batch.single ? 4 : 8)) {
    weight = take<double>(memory, room());
    potential = take<double>(memory, room());
    place_ = take<uint16_t>(memory, room());
  }

  int m, n;
  double low, high;  // Of the costs between points with mass.
  double highest;    // Of all costs.
  double* weight;    // Each side's sum to 1.
  double* potential;

  TM_DEVICE int room() const { return static_cast<int>(padded(rows_ + columns_)); }
  TM_DEVICE double cost(int i, int j) const { return whole_cost(place_[i], place_[m + j]); }

  // Returns false for bad input.
  TM_DEVICE bool read() {
    int kept = 0;
#pragma unroll 1
    for (int side = 0; side < 2; ++side) {
      const double* const given = side ? batch_.b : batch_.a;
      m = kept;
      if (!read_side(given ? given + (side ? problem_.b : problem_.a) : nullptr,
                     side ? columns_ : rows_, side ? rows_ - m : 0, kept)) {
        return false;
      }
    }
    n = kept - m;
    find_range(rows_, columns_, [&](int i, int j) { return whole_cost(i, j); });
    highest = high;
    if (low < -kMaxCost) return false;
    if (kept < rows_ + columns_) find_range(m, n, [&](int i, int j) { return cost(i, j); });
    return true;
  }

  // The row minima, then the column minima of what is left: feasible potentials.
  TM_DEVICE void reduce_costs() {
    team_.each_row(
        m, n, Min(), [&](int i, int j) { return cost(i, j); },
        [&](int i, double least) { potential[i] = least; });
    team_.sync();
    team_.each_column(
        m, n, Min(), [&](int i, int j) { return cost(i, j) - potential[i]; },
        [&](int j, double least) { potential[m + j] = least; });
    team_.sync();
  }

  TM_DEVICE void load_column_potentials() {
    team_.each(n, [&](int j) { potential[m + j] = batch_.v[problem_.v + place_[m + j]]; });
    team_.sync();
  }

  TM_DEVICE void write_mass(int i, int j, double mass) const {
    if (batch_.plans) batch_.plans[problem_.plan + place_[i] * columns_ + place_[m + j]] = mass;
  }

  // Gives each side half of the value. A point without mass gets the potential that a vanishing
  // mass would have: a minimum over the other side, softened by `reg` unless that is 0.
  TM_DEVICE void write_potentials(double reg) {
    double *const u = batch_.u + problem_.u, *const v = batch_.v + problem_.v;
    double shift = 0;
    team_.each(m + n, [&](int x) { shift += weight[x] * potential[x] * (x < m ? 0.5 : -0.5); });
    shift = team_.sum(shift);
    team_.each(m + n,
               [&](int x) { (x < m ? u : v)[place_[x]] = potential[x] += x < m ? -shift : shift; });
    const int lost_rows = rows_ - m;
#pragma unroll 1
    for (int side = 0; side < 2; ++side) {
      team_.sync();
      team_.each(side ? columns_ - n : lost_rows, [&](int k) {
        const int own = dropped(side ? lost_rows + k : k);
        const auto slack = [&](int x) {
          return (side ? whole_cost(place_[x], own) : whole_cost(own, place_[x])) - potential[x];
        };
        const int first = side ? 0 : m, last = side ? m : m + n;
        double least = DBL_MAX, sum = 0;
#pragma unroll 1
        for (int x = first; x < last; ++x) least = lesser(least, slack(x));
        if (reg > 0) {
#pragma unroll 1
          for (int x = first; x < last; ++x) sum += weight[x] * exp((least - slack(x)) / reg);
          least -= reg * log(sum);
        } else if (side) {
          // Exact potentials must also be feasible where two points without mass meet.
#pragma unroll 1
          for (int other = 0; other < lost_rows; ++other) {
            least = lesser(least, whole_cost(dropped(other), own) - u[dropped(other)]);
          }
        }
        (side ? v : u)[own] = least;
      });
    }
  }

  TM_DEVICE void report(Transport::Status status, int64_t iterations = 0, double cost = 0,
                        double objective = 0) const {
    if (!team_.leads()) return;
    batch_.status[problem_.index] = status;
    batch_.iterations[problem_.index] = iterations;
    batch_.cost[problem_.index] = cost;
    batch_.objective[problem_.index] = objective;
  }

 private:
  TM_DEVICE double whole_cost(int row, int column) const {
    const int cell = row * columns_ + column;
    return batch_.single ? reinterpret_cast<const float*>(costs_)[cell]
                         : reinterpret_cast<const double*>(costs_)[cell];
  }

  // Points without mass are listed from the back, rows first.
  TM_DEVICE uint16_t& dropped(int k) const { return place_[rows_ + columns_ - 1 - k]; }

  // Scales one side's weights to sum to 1, and appends its points to the two lists.
  TM_DEVICE bool read_side(const double* given, int count, int lost, int& kept) {
    const auto raw = [&](int k) { return given ? given[k] : 1.0; };
    double largest = 0;
    team_.each(count, [&](int k) { largest = raw(k) >= 0 ? greater(largest, raw(k)) : kInfinity; });
    largest = team_.max(largest);
    if (largest == 0 || largest == kInfinity) return false;
    // A power of two keeps the sum in range and rounds nothing.
    const double scale = largest > 1e200 ? 0x1p-600 : largest < 1e-200 ? 0x1p600 : 1;
    Compensated own{0, 0};
    team_.each(count, [&](int k) { own = own + Compensated{raw(k) * scale, 0}; });
    const double sum = team_.sum(own).value();
    // Every warp counts, so that all know the totals; the first one writes.
    for (int first = 0; first < count; first += kWarp) {
      const int k = first + lane();
      const double share = k < count ? raw(k) * scale / sum : 0;
      const unsigned with_mass = __ballot_sync(kAllLanes, share >= kMassUnit);
      const int before = __popc(with_mass & ((1u << lane()) - 1));
      if (team_.warp() == 0 && share >= kMassUnit) {
        place_[kept + before] = static_cast<uint16_t>(k);
        weight[kept + before] = share;
      } else if (team_.warp() == 0 && k < count) {
        dropped(lost + lane() - before) = static_cast<uint16_t>(k);
      }
      kept += __popc(with_mass);
      lost += kWarp - __popc(with_mass);
    }
    return true;
  }

  // A cost that is not finite makes `low` minus infinity.
  template <class Cost>
  TM_DEVICE void find_range(int rows, int columns, Cost cost_of) {
    double least = kInfinity, most = -kInfinity;
    team_.each_cell(rows, columns, [&](int i, int j) {
      const double value = cost_of(i, j);
      least = value <= DBL_MAX ? lesser(least, value) : -kInfinity;
      most = greater(most, value);
    });
    low = team_.min(least);
    high = team_.max(most);
  }

  const Transport& batch_;
  const Transport::Problem& problem_;
  Team& team_;
  const int rows_, columns_;
  const char* const costs_;
  uint16_t* place_;  // Each point's row or column in the whole problem.
};

}  // namespace textmetrics::cuda
