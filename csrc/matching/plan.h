// The plan between two texts' tokens, and what it says of each token.
//
// Weights are moved as they are, and weight that finds no partner stays behind at a price. So one
// extra word leaves the other words' links alone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/scratch.h"

namespace textmetrics::matching {

// What a unit of weight pays for staying behind; a link costs one minus a cosine.
constexpr double kStay = 0.4;
// Added for the difference between two tokens' relative places, which settles ties.
constexpr double kDrift = 0.05;

// The length of a token's direction, and the least weight that a token has.
constexpr int kDirections = 160;
constexpr double kLeastMass = 0.05;

// A token's vector is a direction, traits that only the head reads, and a sense. The direction
// settles the plan. The sense, which a larger model taught, says how alike two words are here.
// Both have unit length and the same size.
struct Text {
  const float *vectors, *masses;
  const int32_t* ids;
  int size;
};

enum Fact {
  kIsCandidate,
  kMoved,
  kMovedToSameId,
  kIdOccurs,
  kFollowsLeft,
  kPrecedesRight,
  kJump,
  kShift,
  kOwnLength,
  kOtherLength,
  kLengthRatio,
  kPlace,
  kRepeats,
  kIsLast,
  kBestCosine,
  kMass,
  kBestSense,
  kFacts
};

// Tokens are numbered through the candidate and then the reference.
struct Link {
  int32_t token, partner;
  // Of the token's weight. What stays behind counts towards its nearest token, so these sum to 1.
  float share;
  float moved;  // the weight itself
};

struct Plan {
  std::vector<Link> links;    // by token
  std::vector<float> facts;   // [tokens, kFacts]
  std::vector<float> prices;  // the derivative of the plan's cost by each token's weight
  // A plain penalty for how far each text's senses are from the other's. It ranks ordinary
  // outputs, and leaves the head to find real errors.
  std::vector<float> wording;
};

// Both texts have tokens, with finite vectors and weights above 0.
Plan plan_of(const Text& candidate, const Text& reference, size_t directions, size_t width,
             Scratch& scratch);

}  // namespace textmetrics::matching
