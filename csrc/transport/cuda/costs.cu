// The costs between two sets of vectors.
#include <cfloat>

#include "common/cuda/team.cuh"

namespace textmetrics::cuda {
namespace {

constexpr int kTile = Costs::kTile;
// A tile's threads form a square of kSide, and each sums kPatch × kPatch cells.
constexpr int kPatch = 4, kSide = kTile / kPatch, kTileThreads = kSide * kSide;
// Vectors pass through shared memory kWarp coordinates at a time, in rows that are one longer, so
// that the same coordinate of each lies in another bank.
constexpr int kStaged = kWarp + 1;
constexpr double kDoubtful = -1;
static_assert(kTile == kWarp, "a warp checks a row of a tile at once");

// For a whole warp: the length of x - y, or of x if y is null, whatever the magnitudes. It is
// infinite if a coordinate is not finite.
template <class T>
TM_DEVICE double gap_length(const T* x, const T* y, int64_t width) {
  const auto gap = [&](int64_t k) { return fabs(static_cast<double>(x[k]) - (y ? y[k] : 0)); };
  double largest = 0, square = 0;
  for (int64_t k = lane(); k < width; k += kWarp) {
    largest = gap(k) <= DBL_MAX ? greater(largest, gap(k)) : kInfinity;
  }
  largest = warp_reduce(largest, Max());
  if (largest == 0 || largest == kInfinity) return largest;
#pragma unroll 1
  for (int64_t k = lane(); k < width; k += kWarp) {
    const double part = gap(k) / largest;
    square += part * part;
  }
  return largest * sqrt(warp_reduce(square, Add()));
}

// The last pair whose first tile is not past `tile`.
TM_DEVICE Costs::Pair pair_of(const Costs& work, int64_t tile) {
  int64_t low = 0, high = work.count;
  while (high - low > 1) {
    const int64_t middle = (low + high) / 2;
    (work.pairs[middle].tile <= tile ? low : high) = middle;
  }
  return work.pairs[low];
}

enum class Sum { kDifferences, kUnitDifferences, kProducts };

// A block for each tile of a matrix. Distances are summed from differences, so nothing cancels and
// equal vectors give exactly 0. Vectors of T are multiplied as Real, and each stretch of kWarp
// coordinates is then added up in float64.
template <class T, class Real, Sum Kind>
__global__ void __launch_bounds__(kTileThreads, 8) pair_costs_kernel(const Costs work) {
  Team team;
  char* memory = team.free_memory();
  double* const lengths = take<double>(memory, 2 * kTile);
  Real* const staged = take<Real>(memory, 2 * kTile * kStaged);
  const int down = team.rank() / kSide, across = team.rank() % kSide;

  for (int64_t tile = blockIdx.x; tile < work.tiles; tile += gridDim.x) {
    const Costs::Pair pair = pair_of(work, tile);
    const int place = static_cast<int>(tile - pair.tile);
    const int per_row = static_cast<int>((pair.columns + kTile - 1) / kTile);
    const int64_t top = place / per_row * kTile, left = place % per_row * kTile, width = pair.width;
    const int rows = static_cast<int>(lesser<int64_t>(kTile, pair.rows - top));
    const int columns = static_cast<int>(lesser<int64_t>(kTile, pair.columns - left));
    const T* const x = static_cast<const T*>(work.x) + pair.x + top * width;
    const T* const y = static_cast<const T*>(work.y) + pair.y + left * width;
    double* const out = work.out + pair.out + top * pair.columns + left;

    // The first warp stages x, and the second y.
    static_assert(kTileThreads == 2 * kWarp);
    const T* const own = team.warp() ? y : x;
    const int count = team.warp() ? columns : rows, slot = team.warp() * kTile;
    if constexpr (Kind == Sum::kUnitDifferences) {
      for (int r = 0; r < count; ++r) {
        const double length = gap_length<T>(own + r * width, nullptr, width);
        if (lane() == 0) lengths[slot + r] = length;
      }
    }

    double totals[kPatch][kPatch] = {};
    for (int64_t first = 0; first < width; first += kWarp) {
      team.sync();
      const int64_t k = first + lane();
#pragma unroll 8
      for (int r = 0; r < kTile; ++r) {
        Real value = r < count && k < width ? own[r * width + k] : 0;
        if constexpr (Kind == Sum::kUnitDifferences) {
          if (value != 0) value /= lengths[slot + r];
        }
        staged[(slot + r) * kStaged + lane()] = value;
      }
      team.sync();
      Real sums[kPatch][kPatch] = {};
#pragma unroll 4
      for (int at = 0; at < kWarp; ++at) {
#pragma unroll
        for (int r = 0; r < kPatch; ++r) {
#pragma unroll
          for (int c = 0; c < kPatch; ++c) {
            const Real one = staged[(down + r * kSide) * kStaged + at];
            const Real other = staged[(kTile + across + c * kSide) * kStaged + at];
            sums[r][c] += Kind == Sum::kProducts ? one * other : (one - other) * (one - other);
          }
        }
      }
#pragma unroll
      for (int r = 0; r < kPatch; ++r) {
#pragma unroll
        for (int c = 0; c < kPatch; ++c) totals[r][c] += sums[r][c];
      }
    }

    bool doubt = false;
#pragma unroll
    for (int r = 0; r < kPatch; ++r) {
#pragma unroll
      for (int c = 0; c < kPatch; ++c) {
        const int i = down + r * kSide, j = across + c * kSide;
        if (i >= rows || j >= columns) continue;
        double value = totals[r][c];
        if constexpr (Kind == Sum::kUnitDifferences) {
          const double one = lengths[i], other = lengths[kTile + j];
          // A zero vector is at a right angle to all but itself.
          value = one == 0 || other == 0 ? one != other : value / 2;
          if (one == kInfinity || other == kInfinity) value = kInfinity;
        } else if constexpr (Kind == Sum::kDifferences) {
          // Outside this range, squares may have overflowed or underflowed.
          constexpr double kLimit = sizeof(Real) == 4 ? 1e25 : 1e250;
          const bool trusted = value > 1 / kLimit && value < kLimit;
          value = !trusted                                          ? kDoubtful
                  : Distance(work.distance) == Distance::kEuclidean ? sqrt(value)
                                                                    : value;
          doubt |= !trusted;
        }
        out[i * pair.columns + j] = value;
      }
    }
    if (!team.any(doubt)) continue;
    for (int i = team.warp(); i < rows; i += team.warps()) {
      double* const row = out + i * pair.columns;
      unsigned pending = __ballot_sync(kAllLanes, lane() < columns && row[lane()] == kDoubtful);
      for (; pending != 0; pending &= pending - 1) {
        const int j = __ffs(pending) - 1;
        const double length = gap_length(x + i * width, y + j * width, width);
        if (lane() == j)
          row[j] = Distance(work.distance) == Distance::kEuclidean ? length : length * length;
      }
    }
  }
}

template <class T, class Real, Sum Kind>
void launch_costs(const Costs& work, Stream stream) {
  constexpr int kShared = Team::kBytes + 2 * kTile * (sizeof(double) + kStaged * sizeof(Real));
  launch("pair_costs", pair_costs_kernel<T, Real, Kind>, {work.tiles, kTileThreads, kShared},
         stream, work);
}

template <class T>
void launch_distances(const Costs& work, Stream stream) {
  // Scaled in float32, near vectors would lose their difference.
  if (Distance(work.distance) == Distance::kCosine) {
    return launch_costs<T, double, Sum::kUnitDifferences>(work, stream);
  }
  launch_costs<T, T, Sum::kDifferences>(work, stream);
}

}  // namespace

void pair_costs(const Costs& work, Stream stream) {
  if (Distance(work.distance) != Distance::kDotProduct) {
    return (work.single ? launch_distances<float> : launch_distances<double>)(work, stream);
  }
  if (!work.single) throw std::runtime_error("pair_costs: dot products take float32");
  launch_costs<float, float, Sum::kProducts>(work, stream);
}

}  // namespace textmetrics::cuda
