#include "encoder/layer.h"

#include <cmath>
#include <utility>

#include "common/error.h"

namespace textmetrics::encoder {

void Norm::apply(const float* rows, size_t count, float* out, int threads) const {
  const size_t width = gain.size();
  for_rows(count, threads, [&](size_t row) {
    TM_DISPATCH(layer_norm)(rows + row * width, width, gain.data(), shift.data(), epsilon,
                            out + row * width);
  });
}

Layer::Layer(size_t heads, Part project, Part mix, std::optional<Norm> first_norm, Part expand,
             Part reduce, Norm second_norm, Part gate, bool norms_first)
    : width(project->inputs),
      heads_(heads),
      project_(project),
      mix_(mix),
      expand_(expand),
      reduce_(reduce),
      gate_(gate),
      first_norm_(std::move(first_norm)),
      second_norm_(std::move(second_norm)),
      norms_first_(norms_first) {
  if (heads == 0 || width % heads != 0 || project->outputs != 3 * width || mix->inputs != width ||
      mix->outputs != width || expand->inputs != width || reduce->inputs != expand->outputs ||
      reduce->outputs != width || (first_norm_ && first_norm_->gain.size() != width) ||
      (gate &&
       (gate->inputs != width || gate->outputs != expand->outputs || gate->int8 != expand->int8)) ||
      second_norm_.gain.size() != width) {
    refuse("the shapes of a layer's weights do not fit together; download the encoder again");
  }
}

void Layer::set_relative(const float* keys, const float* queries, size_t positions,
                         std::vector<int32_t> position_of) {
  if (position_of.size() % 2 == 0 || !std::is_sorted(position_of.begin(), position_of.end()) ||
      position_of.front() < 0 || size_t(position_of.back()) >= positions) {
    refuse("the relative positions do not fit their table; download the encoder again");
  }
  positions_ = round_up(positions, kWidestTile);
  position_of_ = std::move(position_of);
  most_tokens_ = std::min(most_tokens_, position_of_.size() / 2 + 1);
  position_keys_.assign(positions_ * width, 0);
  position_queries_.assign(positions_ * width, 0);
  const size_t narrow = width / heads_;
  for (size_t start = 0; start < width; start += narrow) {
    pack_panels(keys + start, positions, narrow, width, &position_keys_[start * positions_]);
    pack_panels(queries + start, positions, narrow, width, &position_queries_[start * positions_]);
  }
}

void Layer::set_bias(std::vector<float> bias) {
  if (bias.size() % (2 * heads_) != heads_) refuse("the position biases do not fit the heads");
  bias_ = std::move(bias);
  most_tokens_ = std::min(most_tokens_, bias_.size() / heads_ / 2 + 1);
}

void Layer::set_rotary(std::vector<float> frequencies) {
  if (2 * frequencies.size() != width / heads_) refuse("the rotary angles do not fit the heads");
  frequencies_ = std::move(frequencies);
}

void Layer::attend(const float* projected, const int64_t* offsets, size_t texts, size_t longest,
                   float* context, int threads) const {
  const size_t narrow = width / heads_, tasks = texts * heads_, half = frequencies_.size();
  const size_t room = head_scratch(longest, narrow, positions_);
  const Buffer<float> scratch = take_buffer<float>(std::min<size_t>(threads, tasks) * room);
  const Buffer<float> turns = take_buffer<float>(longest * 2 * half);
  for_rows(half ? longest : 0, threads, [&](size_t token) {
    for (size_t k = 0; k < half; ++k) {
      turns[token * narrow + k] = std::cos(float(token) * frequencies_[k]);
      turns[token * narrow + half + k] = std::sin(float(token) * frequencies_[k]);
    }
  });
  parallel_for(tasks, threads, [&](size_t task, int worker) {
    const size_t text = task / heads_, start = task % heads_ * narrow;
    Head head{};
    head.tokens = size_t(offsets[text + 1] - offsets[text]);
    if (head.tokens == 0) return;
    head.stride = 3 * width;
    head.query = projected + offsets[text] * head.stride + start;
    head.key = head.query + width;
    head.value = head.key + width;
    head.width = narrow;
    head.scale = 1 / std::sqrt(float(positions_ ? 3 * narrow : narrow));
    head.out = context + offsets[text] * width + start;
    head.out_stride = width;
    head.reach = positions_ ? kFar : reach_;
    head.turns = half ? turns.get() : nullptr;
    if (const size_t distances = bias_.size() / heads_) {
      head.bias = &bias_[task % heads_ * distances + distances / 2];
    }
    if (positions_) {
      head.position_key = &position_keys_[start * positions_];
      head.position_query = &position_queries_[start * positions_];
      head.position_of = &position_of_[position_of_.size() / 2];
    }
    TM_DISPATCH(attend)(head, &scratch[worker * room]);
  });
}

void Layer::forward(float* hidden, const int64_t* offsets, size_t texts, int threads) const {
  int64_t longest = 0;
  for (size_t text = 0; text < texts; ++text) {
    if (offsets[text + 1] < offsets[text]) refuse("offsets must not fall");
    longest = std::max(longest, offsets[text + 1] - offsets[text]);
  }
  if (size_t(longest) > most_tokens_) {
    refuse("a text of ", longest, " tokens is past the encoder's positions; truncate it");
  }
  const size_t tokens = size_t(offsets[texts]);
  const Buffer<float> kept =
      take_buffer<float>(tokens * (width + std::max(3 * width, expand_->outputs)));
  float *const narrow = kept.get(), *const wide = narrow + tokens * width;

  const bool normed = norms_first_ && first_norm_;
  if (normed) first_norm_->apply(hidden, tokens, narrow, threads);
  project_->apply(normed ? narrow : hidden, tokens, wide, Finish::kStore, threads);
  attend(wide, offsets, texts, size_t(longest), narrow, threads);
  mix_->apply(narrow, tokens, hidden, Finish::kAdd, threads);
  if (!norms_first_ && first_norm_) first_norm_->apply(hidden, tokens, hidden, threads);

  if (norms_first_) second_norm_.apply(hidden, tokens, narrow, threads);
  const Linear::Input input = expand_->prepare(norms_first_ ? narrow : hidden, tokens, threads);
  expand_->apply(input, wide, Finish::kGelu, threads);
  if (gate_) gate_->apply(input, wide, Finish::kMultiply, threads);
  reduce_->apply(wide, tokens, hidden, Finish::kAdd, threads);
  if (!norms_first_) second_norm_.apply(hidden, tokens, hidden, threads);
}

}  // namespace textmetrics::encoder
