#include "ngrams/align.h"

namespace textmetrics::ngrams {
namespace {

struct Aligner {
  explicit Aligner(size_t vocabulary) : last(vocabulary, -1) {}

  // key(word) files a free word of the reference; accepted(word) lists the keys that fit a word.
  template <class Key, class Accepted>
  void stage(Span candidate, Span reference, Key key, Accepted accepted) {
    for (int32_t j = 0; j < int32_t(reference.size); ++j) {
      if (taken[j]) continue;
      before[j] = last[key(reference[j])];
      last[key(reference[j])] = j;
    }
    for (size_t i = candidate.size; i-- > 0;) {
      if (partner[i] >= 0) continue;
      int32_t best = -1;
      for (int32_t fit : accepted(candidate.data[i])) best = std::max(best, last[fit]);
      if (best < 0) continue;
      last[key(reference[best])] = before[best];
      partner[i] = best;
      taken[best] = true;
    }
    for (int32_t word : reference) last[key(word)] = -1;
  }

  std::vector<int32_t> last;     // by key: the last free place in the reference
  std::vector<int32_t> before;   // by place: the free place before it with the same key
  std::vector<int32_t> partner;  // by place in the candidate
  std::vector<uint16_t> taken;
};

}  // namespace

void align_words(const Texts& texts, const Rows& rows, const int32_t* stem_of,
                 const Texts& synonyms, int threads, int64_t* matches_and_chunks) {
  const auto word = [](int32_t id) { return id; };
  const auto stem = [=](int32_t id) { return stem_of[id]; };
  for_each_row<Aligner>(texts, rows, threads, [&](Aligner& aligner, size_t row) {
    const Span candidate = texts[rows.candidates[row]];
    for (int64_t pair = rows.offsets[row]; pair < rows.offsets[row + 1]; ++pair) {
      const Span reference = texts[rows.references[pair]];
      aligner.partner.assign(candidate.size, -1);
      aligner.taken.assign(reference.size, false);
      aligner.before.resize(reference.size);
      aligner.stage(candidate, reference, word, [](const int32_t& id) { return Span{&id, 1}; });
      aligner.stage(candidate, reference, stem, [=](int32_t id) { return Span{stem_of + id, 1}; });
      aligner.stage(candidate, reference, stem, [&](int32_t id) { return synonyms[stem(id)]; });
      int64_t matches = 0, chunks = 0;
      int32_t previous = -1;
      for (int32_t place : aligner.partner) {
        matches += place >= 0;
        chunks += place >= 0 && (previous < 0 || place != previous + 1);
        previous = place;
      }
      matches_and_chunks[2 * pair] = matches;
      matches_and_chunks[2 * pair + 1] = chunks;
      if ((pair - rows.offsets[row]) % 256 == 255) check_interrupt();
    }
  });
}

}  // namespace textmetrics::ngrams
