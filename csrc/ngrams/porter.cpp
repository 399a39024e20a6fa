#include "ngrams/porter.h"

#include <utility>

#include "ngrams/tokenize.h"

namespace textmetrics::ngrams {
namespace {

using Rule = std::pair<std::string_view, std::string_view>;

constexpr Rule kIrregular[] = {
    {"sky", "sky"},        {"skies", "sky"},       {"dying", "die"},        {"lying", "lie"},
    {"tying", "tie"},      {"news", "news"},       {"innings", "inning"},   {"inning", "inning"},
    {"outings", "outing"}, {"outing", "outing"},   {"cannings", "canning"}, {"canning", "canning"},
    {"howe", "howe"},      {"proceed", "proceed"}, {"exceed", "exceed"},    {"succeed", "succeed"}};
constexpr Rule kPlurals[] = {{"sses", "ss"}, {"ies", "i"}, {"ss", "ss"}, {"s", ""}};
constexpr Rule kStep2[] = {
    {"ational", "ate"}, {"tional", "tion"}, {"enci", "ence"},   {"anci", "ance"},
    {"izer", "ize"},    {"bli", "ble"},     {"entli", "ent"},   {"eli", "e"},
    {"ousli", "ous"},   {"ization", "ize"}, {"ation", "ate"},   {"ator", "ate"},
    {"alism", "al"},    {"iveness", "ive"}, {"fulness", "ful"}, {"ousness", "ous"},
    {"aliti", "al"},    {"iviti", "ive"},   {"biliti", "ble"},  {"fulli", "ful"}};
constexpr Rule kStep3[] = {{"icate", "ic"}, {"ative", ""}, {"alize", "al"}, {"iciti", "ic"},
                           {"ical", "ic"},  {"ful", ""},   {"ness", ""}};
constexpr Rule kStep4[] = {{"al", ""},   {"ance", ""}, {"ence", ""}, {"er", ""},    {"ic", ""},
                           {"able", ""}, {"ible", ""}, {"ant", ""},  {"ement", ""}, {"ment", ""},
                           {"ent", ""},  {"ou", ""},   {"ism", ""},  {"ate", ""},   {"iti", ""},
                           {"ous", ""},  {"ive", ""},  {"ize", ""}};

// What the rules ask of a stem.
struct Shape {
  explicit Shape(std::string_view stem) {
    const char *at = stem.data(), *const end = at + stem.size();
    while (at < end) {
      previous = std::exchange(last, decode(at));
      const bool after_consonant = letters > 0 && !(vowels & 1);
      const bool vowel = last == 'a' || last == 'e' || last == 'i' || last == 'o' || last == 'u' ||
                         (last == 'y' && after_consonant);
      measure += !vowel && (vowels & 1);
      vowels = vowels << 1 | vowel;
      has_vowel |= vowel;
      ++letters;
    }
  }

  bool ends_in_consonant() const { return !(vowels & 1); }
  bool ends_doubled() const { return letters > 1 && last == previous && ends_in_consonant(); }
  bool ends_short() const {
    if (letters == 2) return (vowels & 3) == 2;
    return letters > 2 && (vowels & 7) == 2 && last != 'w' && last != 'x' && last != 'y';
  }

  size_t letters = 0, measure = 0;  // measure: how often a consonant follows a vowel
  unsigned vowels = 0;              // a bit for each of the last letters
  char32_t last = 0, previous = 0;
  bool has_vowel = false;
};

struct Word {
  bool ends(std::string_view suffix) const {
    return text.size() >= suffix.size() && text.back() == suffix.back() &&
           std::string_view(text).substr(text.size() - suffix.size()) == suffix;
  }
  Shape without(size_t bytes) const {
    return Shape(std::string_view(text).substr(0, text.size() - bytes));
  }
  void cut(size_t bytes) { text.resize(text.size() - bytes); }

  // The first rule whose suffix fits decides, whether or not its stem is long enough.
  template <size_t N>
  void apply(const Rule (&rules)[N], size_t least_measure) {
    for (const auto& [suffix, replacement] : rules) {
      if (!ends(suffix)) continue;
      if (without(suffix.size()).measure >= least_measure) cut(suffix.size()), text += replacement;
      return;
    }
  }

  void drop_tense() {
    if (ends("ied")) return cut(without(0).letters == 4 ? 1 : 2);
    if (ends("eed")) return cut(without(3).measure > 0);
    const size_t suffix = ends("ed") ? 2 : ends("ing") ? 3 : 0;
    if (suffix == 0) return;
    const Shape stem = without(suffix);
    if (!stem.has_vowel) return;
    cut(suffix);
    if (stem.ends_doubled()) {
      if (stem.last == 'l' || stem.last == 's' || stem.last == 'z') return;
      cut(stem.last < 0x80 ? 1 : stem.last < 0x800 ? 2 : stem.last < 0x10000 ? 3 : 4);
    } else if (ends("at") || ends("bl") || ends("iz") || (stem.measure == 1 && stem.ends_short())) {
      text += 'e';
    }
  }

  std::string text;
};

}  // namespace

std::string porter_stem(std::string_view text) {
  for (const auto& [form, stem] : kIrregular) {
    if (text == form) return std::string(stem);
  }
  Word word{std::string(text)};
  const size_t letters = Shape(text).letters;
  if (letters <= 2) return word.text;

  letters == 4 && word.ends("ies") ? word.cut(1) : word.apply(kPlurals, 0);
  word.drop_tense();
  if (word.ends("y")) {
    const Shape stem = word.without(1);
    if (stem.letters > 1 && stem.ends_in_consonant()) word.text.back() = 'i';
  }

  if (word.ends("alli") && word.without(4).measure > 0) word.cut(2);
  word.ends("logi") ? word.cut(word.without(3).measure > 0) : word.apply(kStep2, 1);
  word.apply(kStep3, 1);
  if (word.ends("sion") || word.ends("tion")) {
    if (word.without(3).measure > 1) word.cut(3);
  } else {
    word.apply(kStep4, 2);
  }

  if (word.ends("e")) {
    const Shape stem = word.without(1);
    word.cut(stem.measure > 1 || (stem.measure == 1 && !stem.ends_short()));
  }
  if (word.ends("ll")) word.cut(word.without(1).measure > 1);
  return word.text;
}

}  // namespace textmetrics::ngrams
