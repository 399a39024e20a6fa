// Counting n-grams. An n-gram is named by the name of its first n - 1 tokens and its last token,
// so two are equal only if their tokens are: no result rests on a hash.
#pragma once

#include "ngrams/texts.h"

namespace textmetrics::ngrams {

// matches[pair * order + n - 1] is the number of the candidate's n-grams that the reference has,
// each counted at most as often as either text has it. If `pooled`, a pair counts only the
// matches that no earlier reference of its row gave, so that a row's sum is BLEU's clipped count.
void match_ngrams(const Texts& texts, const Rows& rows, size_t order, bool pooled, int threads,
                  int64_t* matches);

// Gives each token the number of the n-gram that starts there, or -1 where the text ends first.
// Returns a bound on the numbers.
size_t number_ngrams(const Texts& texts, size_t order, int32_t* numbers);

// The distinct ids of each group of texts, in the order of their first appearance in it.
struct Bags {
  std::vector<int32_t> ids;
  std::vector<int64_t> offsets{0};
  std::vector<int64_t> counts;
  std::vector<int64_t> documents;  // the number of the group's texts that hold the id
};

// Group g holds the texts members[offsets[g]] to members[offsets[g + 1]].
Bags count_bags(const Texts& texts, const int64_t* members, const int64_t* offsets, size_t groups);

// For each id of queries[k], its index in bags.ids within bags[bag_of[k]], or -1.
void look_up(const Texts& queries, const Texts& bags, const int64_t* bag_of, int64_t* places);

}  // namespace textmetrics::ngrams
