#include "rewards/guards.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

namespace textmetrics::rewards {
namespace {

// n words of ordinary text hold well over n to this power different ones.
constexpr double kHeaps = 0.8;
constexpr double kFreeRepetition = 0.4, kSteepness = 30, kFreeShare = 0.5;
constexpr size_t kSentence = 8, kContentWords = 5, kFreeBreaks = 2, kQuestion = 50;

double share(size_t part, size_t whole) { return double(part) / std::max<size_t>(whole, 1); }

size_t shared(const Set& one, const Set& other) {
  size_t count = 0;
  for (size_t i = 0, j = 0; i < one.size() && j < other.size();) {
    const uint64_t left = one[i], right = other[j];
    count += left == right, i += left <= right, j += right <= left;
  }
  return count;
}

Set without(const Set& one, const Set& other) {
  Set rest;
  rest.reserve(one.size());
  std::set_difference(one.begin(), one.end(), other.begin(), other.end(), std::back_inserter(rest));
  return rest;
}

// Appends the runs of n words.
Hashes runs(const Words& text, size_t n, Hashes found = {}) {
  for (size_t at = 0; at + n <= text.words.size(); ++at) {
    found.push_back(0);
    for (size_t k = 0; k < n; ++k) found.back() = extended(found.back(), text.words[at + k]);
  }
  return found;
}

Set runs_of_all(const Texts& texts, size_t n) {
  Hashes found;
  for (const Words& text : texts) found = runs(text, n, std::move(found));
  return set_of(std::move(found));
}

template <class Measure>
double largest(const Texts& texts, Measure measure) {
  double most = 0;
  for (const Words& text : texts) most = std::max<double>(most, measure(text));
  return most;
}

bool is_any_structured(const Words& text, const Texts& references) {
  return text.structured || largest(references, [](const Words& own) { return own.structured; });
}

// The share of words in a triple seen before. Or, if it is more, how far the vocabulary falls short
// of the least that text of this length has, which catches a few words in ever new orders.
double repeated(const Words& text) {
  const size_t count = text.words.size();
  if (count - text.distinct.size() < 2) return 0;
  std::vector<std::pair<uint64_t, size_t>> triples;
  for (uint64_t triple : runs(text, 3)) triples.emplace_back(triple, triples.size());
  std::sort(triples.begin(), triples.end());
  std::vector<bool> again(count);
  for (size_t k = 1; k < triples.size(); ++k) {
    if (triples[k].first == triples[k - 1].first)
      std::fill_n(again.begin() + triples[k].second, 3, true);
  }
  return std::max(share(std::count(again.begin(), again.end(), true), count),
                  1 - text.distinct.size() / std::pow(count, kHeaps));
}

double stop_share(const Words& text) {
  return 1 - share(text.content.size(), text.distinct.size());
}

double fade(double amount) {
  return amount <= kFreeShare ? 1 : std::pow((1 - amount) / (1 - kFreeShare), 4);
}

// Precision times recall: near 1 only where neither side has words of its own.
double alike(const Set& one, const Set& other) {
  const size_t both = shared(one, other);
  return share(both * both, one.size() * other.size());
}

}  // namespace

Set set_of(Hashes hashes) {
  std::sort(hashes.begin(), hashes.end());
  hashes.erase(std::unique(hashes.begin(), hashes.end()), hashes.end());
  return hashes;
}

Words::Words(Hashes all, const Set& stop_words, size_t characters, size_t separators)
    : words(std::move(all)),
      distinct(set_of(words)),
      content(without(distinct, stop_words)),
      characters(characters),
      structured(5 * separators > words.size()) {}

double repetition(const Words& text, const Texts& references) {
  if (3 * text.distinct.size() > 2 * text.words.size()) return 1;
  const double own = repeated(text);
  if (own <= kFreeRepetition) return 1;
  const double usual = largest(references, repeated);
  return std::exp(-kSteepness * std::max((own - usual) / (1 - usual) - kFreeRepetition, 0.0));
}

// Most of a given text, little else, and none of the words that would make it an answer.
double copy(const Words& text, const Texts& references, const Texts& given) {
  return fade(largest(given, [&](const Words& shown) {
    if (3 * text.characters < shown.characters) return 0.0;
    const size_t both = shared(text.distinct, shown.distinct);
    if (both <= kFreeShare * shown.distinct.size()) return 0.0;
    // A question that is said again with any word more may be answered, in other words.
    if (shown.words.size() < kQuestion && both < text.distinct.size()) return 0.0;
    const Set added = without(text.content, shown.distinct);
    if (largest(references, [&](const Words& own) { return shared(added, own.distinct); }))
      return 0.0;
    const Set allowed = runs_of_all(references, 3);
    const Set ours = without(set_of(runs(text, 3)), allowed);
    const Set theirs = without(set_of(runs(shown, 3)), allowed);
    return share(shared(ours, theirs), std::max(ours.size(), theirs.size()));
  }));
}

// A whole sentence's very words, but hardly a pair of its neighbours.
double order(const Words& text, const Texts& references) {
  if (text.words.size() < kSentence) return 1;
  const double same = std::pow(
      largest(references, [&](const Words& own) { return alike(text.distinct, own.distinct); }), 2);
  if (same <= kFreeShare || is_any_structured(text, references)) return 1;
  const Set pairs = set_of(runs(text, 2));
  return fade(same - share(shared(pairs, runs_of_all(references, 2)) + kFreeBreaks, pairs.size()));
}

// An English sentence's content words, without the words that join them.
double keywords(const Words& text, const Texts& references) {
  const double joined = stop_share(text);
  if (text.words.size() < kContentWords || joined > 0.25) return 1;
  const double worst = largest(references, [&](const Words& own) {
    const double usual = stop_share(own);
    return usual < 0.2 ? 0 : alike(text.distinct, own.content) - joined / usual;
  });
  if (is_any_structured(text, references)) return 1;
  // One reference may be another's keywords, as a headline is.
  return largest(references, [&](const Words& own) { return own.words == text.words; })
             ? 1
             : fade(worst);
}

}  // namespace textmetrics::rewards
