#include "matching/head.h"

#include <cmath>

#include "common/error.h"

namespace textmetrics::matching {

using encoder::Finish;

Head::Head(size_t directions, size_t width, Part token, Part window, Part whole, Part out,
           float wording)
    : directions(directions),
      width(width),
      token_(token),
      window_(window),
      whole_(whole),
      out_(out),
      wording_(wording) {
  const size_t hidden = token->outputs;
  if (window->int8 || whole->int8 || directions == 0 || 2 * directions > width ||
      token->inputs != 2 * (width - directions) + kFacts || window->inputs != 3 * hidden ||
      whole->inputs != 2 * hidden || whole->outputs != window->outputs ||
      out->inputs != window->outputs || out->outputs != 1) {
    refuse("the shapes of the head's weights do not fit together; train it again");
  }
}

void Head::charge(const Text& x, const Text& y, float* penalties, Scratch& scratch) const {
  const Plan plan = plan_of(x, y, directions, width, scratch);
  const Scratch::Frame frame(scratch);
  const size_t m = x.size, tokens = m + y.size, inputs = token_->inputs, hidden = token_->outputs;
  const auto vector = [&](size_t t) {
    return t < m ? x.vectors + t * width : y.vectors + (t - m) * width;
  };

  // A row: the mean of the partners, then the token itself, both without senses, then the facts.
  // Of the directions it has their distances and products, scaled to be of the size of the rest.
  const size_t shown = width - directions;
  float* const rows = scratch.take<float>(tokens * inputs);
  std::fill_n(rows, tokens * inputs, 0.0f);
  for (const Link& link : plan.links) {
    const float* __restrict partner = vector(link.partner);
    float* __restrict mean = rows + link.token * inputs;
    for (size_t k = 0; k < shown; ++k) mean[k] += link.share * partner[k];
  }
  const float root = std::sqrt(float(directions));
  for (size_t t = 0; t < tokens; ++t) {
    float* __restrict row = rows + t * inputs;
    const float* __restrict own = vector(t);
    std::copy_n(own, shown, row + shown);
    for (size_t k = 0; k < directions; ++k) {
      row[shown + k] = own[k] * row[k] * (root * root / 2);
      row[k] = std::abs(own[k] - row[k]) * root;
    }
    std::copy_n(&plan.facts[t * kFacts], kFacts, row + 2 * shown);
  }

  // Each text has a row of zeros on either side.
  float* const read = scratch.take<float>((tokens + 3) * hidden);
  float* const means = scratch.take<float>(3 * hidden);
  std::fill_n(read, (tokens + 3) * hidden, 0.0f);
  std::fill_n(means, 3 * hidden, 0.0f);
  const size_t firsts[] = {0, m, tokens}, narrow = window_->outputs;
  for (size_t side = 0; side < 2; ++side) {
    const size_t count = firsts[side + 1] - firsts[side];
    float* const own = read + (firsts[side] + side + 1) * hidden;
    token_->apply(rows + firsts[side] * inputs, count, own, Finish::kGelu, 1);
    for (size_t t = 0; t < count; ++t) {
      for (size_t k = 0; k < hidden; ++k) means[side * hidden + k] += own[t * hidden + k] / count;
    }
  }
  std::copy_n(means, hidden, means + 2 * hidden);
  float *const context = scratch.take<float>(2 * narrow), *const mixed =
                                                              scratch.take<float>(tokens * narrow);
  // These inputs overlap: each row starts one vector after the last.
  whole_->apply({means, 2, hidden, nullptr}, context, Finish::kStore, 1);
  for (size_t side = 0; side < 2; ++side) {
    const size_t first = firsts[side], count = firsts[side + 1] - first;
    for (size_t t = first; t < first + count; ++t)
      std::copy_n(context + side * narrow, narrow, mixed + t * narrow);
    window_->apply({read + (first + side) * hidden, count, hidden, nullptr}, mixed + first * narrow,
                   Finish::kAdd, 1);
  }
  for (size_t k = 0; k < tokens * narrow; ++k) mixed[k] = std::max(mixed[k], 0.0f);
  out_->apply(mixed, tokens, penalties, Finish::kStore, 1);
  for (size_t t = 0; t < tokens; ++t) {
    const float logit = penalties[t], mass = t < m ? x.masses[t] : y.masses[t - m];
    penalties[t] = mass * (std::max(logit, 0.0f) + std::log1p(std::exp(-std::abs(logit))));
    penalties[t] += wording_ * plan.wording[t];
  }
}

}  // namespace textmetrics::matching
