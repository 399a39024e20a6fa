// BLEU and chrF from counts of n-grams. A corpus has the sums of its rows' totals.
#pragma once

#include "ngrams/texts.h"

namespace textmetrics::ngrams {

// Totals: for each order the matches, then the candidate's n-grams; then the length of the nearest
// reference; and with `blanks`, that length again if the candidate is empty.
struct Bleu {
  enum Smoothing { kExp, kFloor, kAddK, kNone };
  size_t order;
  bool blanks;
  Smoothing smoothing;
  double smooth_value;

  size_t width() const { return 2 * order + 1 + blanks; }
  // `matches` has `order` numbers for each pair of the row, which add up.
  void count(const Texts& texts, const Rows& rows, size_t row, const int64_t* matches,
             double* totals) const;
  // Writes the score, each precision and the brevity penalty, `stride` apart.
  void score(const double* totals, bool effective_order, double* figures, size_t stride) const;
};

// Totals: for each order the matches, then the candidate's n-grams, then the reference's.
void count_chrf(size_t candidate, size_t reference, size_t order, const int64_t* matches,
                double* totals);
double chrf(const double* totals, size_t orders, double beta, bool eps_smoothing);

}  // namespace textmetrics::ngrams
