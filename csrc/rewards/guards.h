// The guards that compare a completion's words with those of its references and its prompt.
// Each gives a factor from 0 to 1; textmetrics/rewards/guards.py says what they are for.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace textmetrics::rewards {

// Words, pairs and triples go by their hashes. A Set is sorted and has no repeats.
using Hashes = std::vector<uint64_t>;
using Set = Hashes;

inline uint64_t extended(uint64_t hash, uint64_t next) {
  hash = (hash ^ next) * 0x9E3779B97F4A7C15;
  return hash ^ hash >> 29;
}

Set set_of(Hashes hashes);

struct Words {
  // `separators` counts the signs that part the items of lists, tables, JSON and code.
  Words(Hashes words, const Set& stop_words, size_t characters, size_t separators);

  Hashes words;
  Set distinct, content;
  size_t characters;
  bool structured;  // Its items need no order and no small words.
};

using Texts = std::vector<Words>;

double repetition(const Words& text, const Texts& references);
double copy(const Words& text, const Texts& references, const Texts& given);
double order(const Words& text, const Texts& references);
double keywords(const Words& text, const Texts& references);

}  // namespace textmetrics::rewards
