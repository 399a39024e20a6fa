// Longest common subsequences, 64 cells of the table at a time (Hyyrö, 2004).
#pragma once

#include "ngrams/texts.h"

namespace textmetrics::ngrams {

// The length for each pair, in linear memory.
void lcs_lengths(const Texts& texts, const Rows& rows, int threads, int64_t* lengths);

// Lin's summary-level count for each pair: the reference's tokens that lie on the LCS of their
// sentence with some sentence of the candidate, each at most as often as the candidate has it.
// Text k of `rows` is the sentences first_sentence[k] to first_sentence[k + 1].
// Takes a bit of memory for each cell of the largest table.
void union_lcs_lengths(const Texts& sentences, const int64_t* first_sentence, const Rows& rows,
                       int threads, int64_t* lengths);

}  // namespace textmetrics::ngrams
