#include "ngrams/lcs.h"

namespace textmetrics::ngrams {
namespace {

// A column of the table is kept as bits: bit i is 0 where cell i + 1 exceeds cell i. The table is
// filled in bands of 64 rows, and each column hands a carry down to the next band.
class Table {
 public:
  explicit Table(size_t vocabulary) : rows_of_(vocabulary) {}

  // Returns the length, and calls keep(band, column, bits) on the way.
  template <class Keep>
  int64_t fill(Span down, Span across, Keep keep) {
    int64_t length = 0;
    carries_.assign(across.size, 0);
    for (size_t band = 0; 64 * band < down.size; ++band) {
      const Span part{down.data + 64 * band, std::min<size_t>(64, down.size - 64 * band)};
      for (size_t i = 0; i < part.size; ++i) rows_of_[part[i]] |= uint64_t(1) << i;
      const uint64_t* rows_of = rows_of_.data();
      uint32_t* carries = carries_.data();
      uint64_t bits = ~uint64_t(0);
      for (size_t j = 0; j < across.size; ++j) {
        const uint64_t hits = bits & rows_of[across[j]];
        const __uint128_t sum = __uint128_t(bits) + hits + carries[j];
        carries[j] = uint32_t(sum >> 64);
        bits = uint64_t(sum) | (bits - hits);
        keep(band, j, bits);
      }
      length += __builtin_popcountll(~bits);
      for (int32_t id : part) rows_of_[id] = 0;
      if ((work_ += 64 + across.size) > (1 << 18)) work_ = 0, check_interrupt();
    }
    return length;
  }

 private:
  std::vector<uint64_t> rows_of_;  // by token: the rows of the band that hold it
  std::vector<uint32_t> carries_;
  size_t work_ = 0;
};

struct Union {
  explicit Union(size_t vocabulary) : table(vocabulary), unused(vocabulary) {}

  // Marks one LCS in `reference`. Where there are several, it is the one that rouge-score takes.
  void mark(Span reference, Span candidate) {
    const size_t width = candidate.size, words = (reference.size + 63) / 64 * width;
    if (columns.size() < words) columns.resize(words);
    uint64_t* kept = columns.data();
    int64_t left = table.fill(reference, candidate, [=](size_t band, size_t j, uint64_t bits) {
      kept[band * width + j] = bits;
    });
    for (size_t i = reference.size - 1, j = width - 1; left > 0;) {
      const bool same = reference[i] == candidate[j];
      const bool as_above = kept[i / 64 * width + j] >> (i % 64) & 1;
      marked[i] |= same;
      left -= same;
      i -= same | as_above;
      j -= same | !as_above;
    }
  }

  Table table;
  std::vector<int32_t> unused;  // by token: the candidate's that are not matched yet
  std::vector<uint64_t> columns;
  std::vector<uint16_t> marked;
};

}  // namespace

void lcs_lengths(const Texts& texts, const Rows& rows, int threads, int64_t* lengths) {
  for_each_row<Table>(texts, rows, threads, [&](Table& table, size_t row) {
    for (int64_t pair = rows.offsets[row]; pair < rows.offsets[row + 1]; ++pair) {
      lengths[pair] = table.fill(texts[rows.references[pair]], texts[rows.candidates[row]],
                                 [](size_t, size_t, uint64_t) {});
    }
  });
}

void union_lcs_lengths(const Texts& sentences, const int64_t* first_sentence, const Rows& rows,
                       int threads, int64_t* lengths) {
  for_each_row<Union>(sentences, rows, threads, [&](Union& scratch, size_t row) {
    const int64_t* own = first_sentence + rows.candidates[row];
    const Span candidate = sentences.join(own[0], own[1]);
    for (int64_t pair = rows.offsets[row]; pair < rows.offsets[row + 1]; ++pair) {
      const int64_t* theirs = first_sentence + rows.references[pair];
      int64_t hits = 0;
      for (int32_t id : candidate) ++scratch.unused[id];
      for (int64_t k = theirs[0]; k < theirs[1]; ++k) {
        const Span reference = sentences[k];
        if (reference.size == 0) continue;
        scratch.marked.assign(reference.size, 0);
        for (int64_t c = own[0]; c < own[1]; ++c) scratch.mark(reference, sentences[c]);
        for (size_t i = 0; i < reference.size; ++i) {
          const bool hit = scratch.marked[i] & (scratch.unused[reference[i]] > 0);
          scratch.unused[reference[i]] -= hit;
          hits += hit;
        }
      }
      for (int32_t id : candidate) scratch.unused[id] = 0;
      lengths[pair] = hits;
    }
  });
}

}  // namespace textmetrics::ngrams
