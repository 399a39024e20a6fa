// What the CPU's kernels, the GPU's and Python must agree on.
#pragma once

#include <cmath>

namespace textmetrics {

constexpr double kInfinity = HUGE_VAL;

// Dot products are no distance; only greedy matching on a GPU asks for them.
enum class Distance { kEuclidean, kSquaredEuclidean, kCosine, kDotProduct };
constexpr const char* kDistanceNames[] = {"euclidean", "sqeuclidean", "cosine", "dot"};

// Of hop attention's LeakyReLU.
constexpr double kSlope = 0.2;

}  // namespace textmetrics
