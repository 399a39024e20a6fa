#pragma once

#include <memory>
#include <vector>

#include "encoder/linear.h"

namespace textmetrics::encoder {

struct Norm {
  std::vector<float> gain, shift;
  float epsilon;

  void apply(float* rows, size_t count, int threads) const;
};

// One BERT layer: attention, add and norm, feed-forward with GELU, add and norm.
class Layer {
 public:
  // `project` gives queries, keys and values side by side.
  using Part = std::shared_ptr<const Linear>;
  Layer(size_t heads, Part project, Part mix, Norm first_norm, Part expand, Part reduce,
        Norm second_norm);

  // Adds DeBERTa's disentangled attention. `keys` and `queries` are [positions][width], and
  // `position_of` has the position for each distance from -reach to reach.
  void set_relative(const float* keys, const float* queries, size_t positions,
                    std::vector<int32_t> position_of);

  // Replaces `hidden`, [offsets[texts]][width], by the layer's output.
  void forward(float* hidden, const int64_t* offsets, size_t texts, Workspace& workspace,
               int threads) const;

  const size_t width;

 private:
  void attend(const float* projected, const int64_t* offsets, size_t texts, size_t longest,
              float* context, Workspace& workspace, int threads) const;

  const size_t heads_;
  const Part project_, mix_, expand_, reduce_;
  const Norm first_norm_, second_norm_;
  size_t positions_ = 0;
  std::vector<float> position_keys_, position_queries_;
  std::vector<int32_t> position_of_;
};

}  // namespace textmetrics::encoder
