// The limits and tolerances that the CPU's solvers and the GPU's share.
#pragma once

#include <cstdint>

namespace textmetrics::transport {

constexpr int64_t kMaxCells = int64_t{1} << 27;
// The simplex's time grows with the square of the longer side, however short the other.
constexpr int64_t kMaxSide = int64_t{1} << 18;
constexpr int64_t kMaxGpuSide = 16384;
// Sums of kMaxSide such costs stay finite.
constexpr double kMaxCost = 1e300;
// The simplex counts mass in whole units of this share. Both solvers take less as none.
constexpr double kMassUnit = 0x1p-62;
// A flow of fewer units than this may be a rounding error in the weights.
constexpr int64_t kDust = 1 << 12;

// Bounds on the duality gap, as shares of the largest cost in use: the one that ends the search,
// and the one past which a plan is refused.
constexpr double kGapSought = 1e-13, kGapAllowed = 5e-10;

// Sinkhorn's K is held above exp(kLeastExponent) and v within kDrift of 1, so that no sum is zero
// or subnormal, and no entry at the floor carries mass that counts.
constexpr double kLeastExponent = -350, kAboveFloor = 1e-151, kDrift = 1e30;
// An unbalanced plan that is far from converged is held below exp(kMostExponent).
constexpr double kMostExponent = 150;
// Once the costs span this many times reg, an exact solve saves more iterations than it takes.
constexpr double kSharp = 80;
constexpr int kMaxNewtonColumns = 1024, kMaxNewtonSteps = 200;

}  // namespace textmetrics::transport
