// One tokenizer for UTF-8 text. A table of character kinds makes it each of the named ones.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace textmetrics::ngrams {

// textmetrics/text/tokenizers/splitters.py has the same numbers.
enum Kind : uint8_t {
  kLetter,     // runs on
  kSeparator,  // is dropped
  kAlone,      // is a token by itself
  kDigit,      // runs on
  kStop,       // is alone except before a digit, as the patterns of mteval have it
  kDash,       // is alone after a digit, and otherwise runs on
  kEdge,       // runs on, but one is split from a word's end, or else from its start (ASCII only)
  // Scripts that put no space between words are cut into clusters of signs that belong together.
  kLead,  // opens a cluster, and takes the next sign into it
  kHead,  // opens a cluster
  kTail,  // continues a cluster
  kJoin,  // continues a cluster, and takes the next sign into it
};

struct Rules {
  const uint8_t* kinds;  // by code point; the last entry stands for all higher ones
  size_t size;           // above 128
  bool padded;           // whether a text's ends act as spaces, or as digits, beside a kStop
};

struct Tokens {
  std::vector<int32_t> ids;  // numbered as they first appear, whatever the number of threads
  std::vector<int64_t> offsets;
  std::vector<std::string_view> words;  // by id; they point into the texts
};

// The texts must be valid UTF-8.
Tokens tokenize(const std::vector<std::string_view>& texts, const Rules& rules, int threads);

// Puts A to Z into lower case, and with `all` each character whose lower case is in ASCII. The
// texts then point into the result.
std::vector<char> lower_to_ascii(std::vector<std::string_view>& texts, bool all);

// The code point at `at`, which moves past it.
inline char32_t decode(const char*& at) {
  const uint8_t lead = uint8_t(*at++);
  if (lead < 0x80) return lead;
  const int more = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
  char32_t point = lead & (0x3F >> more);
  for (int k = 0; k < more; ++k) point = point << 6 | (*at++ & 0x3F);
  return point;
}

}  // namespace textmetrics::ngrams
