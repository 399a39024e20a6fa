// The edits of the translation edit rate (Snover et al., 2006).
#pragma once

#include "ngrams/texts.h"

namespace textmetrics::ngrams {

// For each pair, the insertions, deletions, substitutions and shifts that turn the candidate into
// the reference, as sacreBLEU's greedy search finds them.
//
// That search keeps near the diagonal and tries a fixed number of shifts, so it overcounts on long
// texts. A reference of more than `long_from` tokens is therefore also searched in aligned parts,
// and the smaller count is taken. That takes time in proportion to the product of the lengths.
void count_edits(const Texts& texts, const Rows& rows, size_t long_from, int threads,
                 int64_t* edits);

}  // namespace textmetrics::ngrams
