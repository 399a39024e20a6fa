#include "encoder/layer.h"

#include <cmath>
#include <utility>

#include "common/error.h"

namespace textmetrics::encoder {

void Norm::apply(float* rows, size_t count, int threads) const {
  const size_t width = gain.size();
  for_rows(count, threads, [&](size_t row) {
    TM_DISPATCH(layer_norm)(rows + row * width, width, gain.data(), shift.data(), epsilon);
  });
}

Layer::Layer(size_t heads, Part project, Part mix, Norm first_norm, Part expand, Part reduce,
             Norm second_norm)
    : width(project->inputs),
      heads_(heads),
      project_(project),
      mix_(mix),
      expand_(expand),
      reduce_(reduce),
      first_norm_(std::move(first_norm)),
      second_norm_(std::move(second_norm)) {
  if (heads == 0 || width % heads != 0 || project->outputs != 3 * width || mix->inputs != width ||
      mix->outputs != width || expand->inputs != width || reduce->inputs != expand->outputs ||
      reduce->outputs != width || first_norm_.gain.size() != width ||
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
  position_keys_.assign(positions_ * width, 0);
  position_queries_.assign(positions_ * width, 0);
  const size_t narrow = width / heads_;
  for (size_t start = 0; start < width; start += narrow) {
    pack_panels(keys + start, positions, narrow, width, &position_keys_[start * positions_]);
    pack_panels(queries + start, positions, narrow, width, &position_queries_[start * positions_]);
  }
}

void Layer::attend(const float* projected, const int64_t* offsets, size_t texts, size_t longest,
                   float* context, Workspace& workspace, int threads) const {
  const size_t narrow = width / heads_, tasks = texts * heads_;
  const size_t room = head_scratch(longest, narrow, positions_);
  float* scratch = workspace.per_worker.reserve<float>(std::min<size_t>(threads, tasks) * room);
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
    if (positions_) {
      head.position_key = &position_keys_[start * positions_];
      head.position_query = &position_queries_[start * positions_];
      head.position_of = &position_of_[position_of_.size() / 2];
    }
    TM_DISPATCH(attend)(head, scratch + worker * room);
  });
}

void Layer::forward(float* hidden, const int64_t* offsets, size_t texts, Workspace& workspace,
                    int threads) const {
  int64_t longest = 0;
  for (size_t text = 0; text < texts; ++text) {
    if (offsets[text + 1] < offsets[text]) refuse("offsets must not fall");
    longest = std::max(longest, offsets[text + 1] - offsets[text]);
  }
  if (positions_ && size_t(longest) > position_of_.size() / 2 + 1) {
    refuse("a text of ", longest, " tokens is past the encoder's positions; truncate it");
  }
  const size_t tokens = size_t(offsets[texts]);
  float* wide = workspace.projected.reserve<float>(tokens * std::max(3 * width, expand_->outputs));
  float* context = workspace.context.reserve<float>(tokens * width);

  project_->apply(hidden, tokens, wide, Finish::kStore, workspace, threads);
  attend(wide, offsets, texts, size_t(longest), context, workspace, threads);
  mix_->apply(context, tokens, hidden, Finish::kAdd, workspace, threads);
  first_norm_.apply(hidden, tokens, threads);
  expand_->apply(hidden, tokens, wide, Finish::kGelu, workspace, threads);
  reduce_->apply(wide, tokens, hidden, Finish::kAdd, workspace, threads);
  second_norm_.apply(hidden, tokens, threads);
}

}  // namespace textmetrics::encoder
