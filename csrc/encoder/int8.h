// The int8 format. Every 64 inputs of a row, and of an output's weights, share one scale.
//
// x86 without VNNI multiplies bytes into saturating 16-bit lanes, and widening every product costs
// as much as making it. Here the scales are chosen so that a whole group adds up in 16 bits:
//
// - Each lane sums 32 products. Both sets of 32 factors have a length under 181, so by
//   Cauchy-Schwarz the sum is within +-32767.
// - Inputs are stored plus 128, as the instruction wants them unsigned. Sums start at -128 times
//   the weights' sum and may wrap on the way.
// - Two neighbouring weights add up to 128 at most, so their products with 255 do not saturate.
//
// The sums are therefore exact, and the same on every instruction set.
#pragma once

#include <cstddef>

namespace textmetrics::encoder {

constexpr size_t kGroup = 64;
constexpr size_t kGroupSteps = kGroup / 4;  // a 32-bit word holds four values
// A group of inputs is its words, then its scale.
constexpr size_t kInputWords = kGroupSteps + 1;
// A group of weights is its words, then its scale, then the two 16-bit starting sums, then the
// one 32-bit starting sum that x86's VNNI takes.
constexpr size_t kWeightWords = kGroupSteps + 3;

constexpr float kLargestValue = 127;
constexpr float kLongestHalf = 178;  // rounding adds at most sqrt(32) / 2

}  // namespace textmetrics::encoder
