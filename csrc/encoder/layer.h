#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "encoder/linear.h"

namespace textmetrics::encoder {

struct Norm {
  std::vector<float> gain, shift;
  float epsilon;

  // `out` may be `rows`.
  void apply(const float* rows, size_t count, float* out, int threads) const;
};

// One transformer layer: attention, then a feed-forward with GELU, each added to its input.
class Layer {
 public:
  // `project` gives queries, keys and values side by side. A norm follows its half of the layer or,
  // with `norms_first`, comes before it. A `gate` multiplies what `expand` gives.
  using Part = std::shared_ptr<const Linear>;
  Layer(size_t heads, Part project, Part mix, std::optional<Norm> first_norm, Part expand,
        Part reduce, Norm second_norm, Part gate, bool norms_first);

  // Adds DeBERTa's disentangled attention. `keys` and `queries` are [positions][width], and
  // `position_of` has the position for each distance from -reach to reach.
  void set_relative(const float* keys, const float* queries, size_t positions,
                    std::vector<int32_t> position_of);
  // [heads][2 * reach + 1]: what is added to the score of key j for query i, by j - i.
  void set_bias(std::vector<float> bias);
  // Rotary positions, with an angle per token for each pair of a head's coordinates.
  void set_rotary(std::vector<float> frequencies);
  // Local attention.
  void set_reach(size_t reach) { reach_ = std::min(reach, kFar); }

  // Replaces `hidden`, [offsets[texts]][width], by the layer's output.
  void forward(float* hidden, const int64_t* offsets, size_t texts, int threads) const;

  const size_t width;

 private:
  static constexpr size_t kFar = size_t{1} << 40;

  void attend(const float* projected, const int64_t* offsets, size_t texts, size_t longest,
              float* context, int threads) const;

  const size_t heads_;
  const Part project_, mix_, expand_, reduce_, gate_;
  const std::optional<Norm> first_norm_;
  const Norm second_norm_;
  const bool norms_first_;
  size_t positions_ = 0, reach_ = kFar, most_tokens_ = kFar;
  std::vector<float> position_keys_, position_queries_, bias_, frequencies_;
  std::vector<int32_t> position_of_;
};

}  // namespace textmetrics::encoder
