#include "ngrams/formulas.h"

#include <cmath>
#include <utility>

namespace textmetrics::ngrams {
namespace {

double ngram_count(size_t length, size_t n) { return length > n ? double(length - n) : 0; }
double ratio(double above, double below, double otherwise = 0) {
  return below > 0 ? above / below : otherwise;
}

}  // namespace

void Bleu::count(const Texts& texts, const Rows& rows, size_t row, const int64_t* matches,
                 double* totals) const {
  const size_t length = texts[rows.candidates[row]].size;
  for (size_t n = 0; n < order; ++n) totals[n] = 0, totals[order + n] = ngram_count(length, n);
  // Of two references that are equally near, the shorter counts.
  std::pair<size_t, size_t> nearest{SIZE_MAX, 0};
  for (int64_t pair = rows.offsets[row]; pair < rows.offsets[row + 1]; ++pair) {
    const size_t theirs = texts[rows.references[pair]].size;
    nearest = std::min(nearest, {std::max(theirs, length) - std::min(theirs, length), theirs});
    for (size_t n = 0; n < order; ++n) totals[n] += matches[pair * order + n];
  }
  totals[2 * order] = nearest.second;
  if (blanks) totals[2 * order + 1] = length ? 0 : nearest.second;
}

void Bleu::score(const double* totals, bool effective_order, double* figures, size_t stride) const {
  const double length = totals[order];
  // Else a wordy system would gain by leaving its worst answers blank.
  const double wanted = std::max(totals[2 * order], blanks ? length + totals[2 * order + 1] : 0);
  const double penalty = length < wanted ? std::exp(1 - ratio(wanted, length, INFINITY)) : 1;
  double logs = 0, used = 0, halved = 1;
  bool scored = totals[0] > 0;
  for (size_t n = 0; n < order; ++n) {
    const double added = smoothing == kAddK && n > 0 ? smooth_value : 0;
    const double count = totals[order + n] + added;
    double matches = totals[n] + added;
    if (matches == 0 && smoothing == kFloor) matches = smooth_value;
    if (matches == 0 && smoothing == kExp) matches = halved /= 2;
    const double precision = totals[0] > 0 ? ratio(matches, count) : 0;
    figures[(1 + n) * stride] = 100 * precision;
    // An order that the candidate is too short for is left out, or else makes the score 0.
    if (count == 0 && effective_order) continue;
    ++used, scored &= precision > 0;
    if (scored) logs += std::log(precision);
  }
  figures[0] = scored ? 100 * penalty * std::exp(logs / used) : 0;
  figures[(1 + order) * stride] = penalty;
}

void count_chrf(size_t candidate, size_t reference, size_t order, const int64_t* matches,
                double* totals) {
  for (size_t n = 0; n < order; ++n) {
    totals[n] = matches[n];
    // An order that the reference is too short for does not count against the candidate.
    totals[order + n] = reference > n ? ngram_count(candidate, n) : 0;
    totals[2 * order + n] = ngram_count(reference, n);
  }
}

double chrf(const double* totals, size_t orders, double beta, bool eps_smoothing) {
  const double weight = beta * beta, floor = eps_smoothing ? 1e-16 : 0;
  const auto f = [&](double precision, double recall) {
    // Rounded on its own, as in sacreBLEU: the last bit may choose the reference.
    const volatile double weighed = weight * precision;
    return ratio((1 + weight) * precision * recall, weighed + recall, floor);
  };
  double precisions = 0, recalls = 0, scores = 0, used = 0;
  for (size_t n = 0; n < orders; ++n) {
    const double precision = ratio(totals[n], totals[orders + n], floor);
    const double recall = ratio(totals[n], totals[2 * orders + n], floor);
    precisions += precision, recalls += recall, used += totals[orders + n] > 0;
    if (eps_smoothing) scores += f(precision, recall);
  }
  return std::min(100.0, eps_smoothing ? 100 * scores / orders
                                       : 100 * f(ratio(precisions, used), ratio(recalls, used)));
}

}  // namespace textmetrics::ngrams
