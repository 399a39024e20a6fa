// METEOR's alignment, in NLTK's greedy form.
#pragma once

#include "ngrams/texts.h"

namespace textmetrics::ngrams {

// Matches equal words, then equal stems, then a stem's synonyms. In each stage the candidate's
// words, last first, take the last free word of the reference that fits.
// stem_of[word] and the items of `synonyms` are stem ids, which lie below texts.vocabulary too.
// Writes the number of matches and the number of unbroken runs of them for each pair.
void align_words(const Texts& texts, const Rows& rows, const int32_t* stem_of,
                 const Texts& synonyms, int threads, int64_t* matches_and_chunks);

}  // namespace textmetrics::ngrams
