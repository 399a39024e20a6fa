// Texts as token ids, and the rows that compare them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "common/parallel.h"

namespace textmetrics::ngrams {

struct Span {
  const int32_t* data;
  size_t size;

  const int32_t* begin() const { return data; }
  const int32_t* end() const { return data + size; }
  int32_t operator[](size_t index) const { return data[index]; }
};

// Text k is ids[offsets[k]] to ids[offsets[k + 1]]. Every id is below `vocabulary`.
struct Texts {
  const int32_t* ids;
  const int64_t* offsets;
  size_t count;
  size_t vocabulary;

  Span operator[](size_t k) const { return join(k, k + 1); }
  Span join(size_t first, size_t stop) const {
    return {ids + offsets[first], size_t(offsets[stop] - offsets[first])};
  }
};

// Row r compares text candidates[r] with text references[pair], for each pair from offsets[r] to
// offsets[r + 1]. Results are stored by pair.
struct Rows {
  const int64_t* candidates;
  const int64_t* references;
  const int64_t* offsets;
  size_t count;
};

// Calls body(scratch, row) for each row, with one Scratch(vocabulary) for each thread.
template <class Scratch, class Body>
void for_each_row(const Texts& texts, const Rows& rows, int threads, Body body) {
  const size_t run = std::clamp<size_t>(rows.count / (8 * size_t(threads)), 1, 32);
  // Waking a thread costs more than a few short pairs do.
  if (rows.offsets[rows.count] < 64 && texts.offsets[texts.count] < 8192) threads = 1;
  std::vector<std::optional<Scratch>> scratch(threads);
  parallel_for((rows.count + run - 1) / run, threads, [&](size_t index, int worker) {
    if (!scratch[worker]) scratch[worker].emplace(texts.vocabulary);
    const size_t stop = std::min(rows.count, (index + 1) * run);
    for (size_t row = index * run; row < stop; ++row) body(*scratch[worker], row);
  });
}

}  // namespace textmetrics::ngrams
