// The network that reads a plan and charges each token. textmetrics/nn/plan_head.py trains it.
#pragma once

#include <memory>

#include "encoder/linear.h"
#include "matching/plan.h"

namespace textmetrics::matching {

class Head {
 public:
  using Part = std::shared_ptr<const encoder::Linear>;
  // `token` reads a token beside its partners, `window` three such results in a row, and `whole`
  // their means over the token's text and over the other. `out` gives the penalty's logit.
  // `wording` weighs the plan's plain penalty.
  Head(size_t directions, size_t width, Part token, Part window, Part whole, Part out,
       float wording);

  // Writes the penalty of each token of the candidate, and then of the reference.
  void charge(const Text& candidate, const Text& reference, float* penalties,
              Scratch& scratch) const;

  const size_t directions, width;

 private:
  const Part token_, window_, whole_, out_;
  const float wording_;
};

}  // namespace textmetrics::matching
