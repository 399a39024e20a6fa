#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <bitset>
#include <limits>
#include <unordered_map>

#include "bindings/without_gil.h"
#include "common/error.h"
#include "ngrams/align.h"
#include "ngrams/count.h"
#include "ngrams/formulas.h"
#include "ngrams/lcs.h"
#include "ngrams/porter.h"
#include "ngrams/ter.h"
#include "ngrams/tokenize.h"

namespace py = pybind11;

namespace textmetrics {
namespace {

using namespace ngrams;

using Ids = py::array_t<int32_t, py::array::c_style | py::array::forcecast>;
using Ints = py::array_t<int64_t, py::array::c_style | py::array::forcecast>;
using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

constexpr size_t kMaxOrder = 32;
constexpr size_t kMaxTokens = std::numeric_limits<int32_t>::max() - kMaxOrder;

template <class T>
py::array_t<T> hand_over(std::vector<T>&& values) {
  auto* kept = new std::vector<T>(std::move(values));
  py::capsule owner(kept, [](void* vector) { delete static_cast<std::vector<T>*>(vector); });
  return py::array_t<T>(kept->size(), kept->data(), owner);
}

std::string_view utf8(py::handle text) {
  Py_ssize_t size;
  const char* data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (!data) throw py::error_already_set();
  return {data, size_t(size)};
}

template <class Array>
void check_below(const Array& values, size_t bound) {
  std::make_unsigned_t<typename Array::value_type> highest = 0;
  const auto* data = values.data();
  for (size_t k = 0, size = values.size(); k < size; ++k) {
    highest = std::max<decltype(highest)>(highest, data[k]);
  }
  if (values.size() > 0 && highest >= bound) refuse("an index lies outside 0 to ", bound, " - 1");
}

// Returns the number of items.
size_t check_offsets(const Ints& offsets, size_t values) {
  const int64_t *first = offsets.data(), *stop = first + offsets.size();
  if (first == stop || *first != 0 || size_t(stop[-1]) != values || !std::is_sorted(first, stop)) {
    refuse("offsets must rise from 0 to the number of values");
  }
  return offsets.size() - 1;
}

void check_order(size_t order) {
  if (order < 1 || order > kMaxOrder) refuse("the n-gram order must be from 1 to ", kMaxOrder);
}

// A view of the arrays in a tuple, which it keeps alive.
struct HeldTexts : Texts {
  explicit HeldTexts(const py::tuple& parts) : held_ids(parts[0]), held_offsets(parts[1]) {
    vocabulary = parts[2].cast<size_t>();
    if (size_t(held_ids.size()) > kMaxTokens) refuse("over 2^31 tokens at once; give fewer rows");
    check_below(held_ids, vocabulary);
    count = check_offsets(held_offsets, held_ids.size());
    ids = held_ids.data();
    offsets = held_offsets.data();
  }
  Ids held_ids;
  Ints held_offsets;
};

struct HeldRows : Rows {
  HeldRows(const py::tuple& parts, size_t texts)
      : held_candidates(parts[0]), held_references(parts[1]), held_offsets(parts[2]) {
    check_below(held_candidates, texts);
    check_below(held_references, texts);
    pairs = held_references.size();
    count = check_offsets(held_offsets, pairs);
    if (count != size_t(held_candidates.size())) refuse("each row needs one candidate");
    candidates = held_candidates.data();
    references = held_references.data();
    offsets = held_offsets.data();
  }
  Ints held_candidates, held_references, held_offsets;
  size_t pairs;
};

// Has `kernel` fill a new array, without the GIL.
template <class Kernel>
Ints filled(std::vector<size_t> shape, Kernel kernel) {
  Ints result(shape);
  int64_t* out = result.mutable_data();
  {
    const WithoutGil released;
    kernel(out);
  }
  return result;
}

// Respells each word that is not ASCII, and merges those that become equal. Folding the words costs
// less than folding the texts. The words then point into the result.
py::list fold_words(Tokens& tokens, const py::object& fold) {
  py::list kept;
  std::unordered_map<std::string_view, int32_t> first_of;
  std::bitset<1024> sketches;  // which spare most words the look-up
  const auto sketch = [](std::string_view word) {
    return word.empty()
               ? 0
               : (uint8_t(word[0]) * 31 + uint8_t(word.back()) * 7 + word.size() * 67) % 1024;
  };
  for (std::string_view& word : tokens.words) {
    if (std::none_of(word.begin(), word.end(), [](uint8_t byte) { return byte >= 0x80; })) continue;
    const py::object folded = fold(py::str(word.data(), word.size()));
    if (utf8(folded) == word) continue;
    kept.append(folded);
    first_of.emplace(word = utf8(folded), -1);
    sketches.set(sketch(word));
  }
  if (first_of.empty()) return kept;
  std::vector<int32_t> merged;
  for (std::string_view word : tokens.words) {
    const int32_t id = int32_t(merged.size());
    const auto found = sketches[sketch(word)] ? first_of.find(word) : first_of.end();
    if (found != first_of.end() && found->second < 0) found->second = id;
    merged.push_back(found == first_of.end() ? id : found->second);
  }
  for (int32_t& id : tokens.ids) id = merged[id];
  return kept;
}

// With `lower` or `fold`, A to Z are put into lower case first.
py::tuple split_texts(const py::tuple& texts, const py::bytes& kinds, bool padded, bool lower,
                      const py::object& fold, bool spell, int threads) {
  const bool folds = !fold.is_none();
  const std::string_view table = kinds;
  if (table.size() <= 128) refuse("the table of kinds must reach beyond ASCII");
  const Rules rules{reinterpret_cast<const uint8_t*>(table.data()), table.size(), padded};
  std::vector<std::string_view> views;
  size_t bytes = 0;
  for (py::handle text : texts) bytes += views.emplace_back(utf8(text)).size();
  if (bytes > kMaxTokens) refuse("over 2 GB of text at once; give fewer or shorter rows");
  Tokens tokens;
  std::vector<char> lowered;
  {
    const WithoutGil released;
    if (lower || folds) lowered = lower_to_ascii(views, lower);
    tokens = tokenize(views, rules, std::max(threads, 1));
  }
  const py::list folded = folds ? fold_words(tokens, fold) : py::list();
  py::list words(spell ? tokens.words.size() : 0);
  for (size_t id = 0; id < words.size(); ++id) {
    words[id] = py::str(tokens.words[id].data(), tokens.words[id].size());
  }
  return py::make_tuple(hand_over(std::move(tokens.ids)), hand_over(std::move(tokens.offsets)),
                        tokens.words.size(), words);
}

py::list stem_words(const py::list& words, size_t least_letters) {
  py::list stems;
  for (py::handle word : words) {
    const std::string_view text = utf8(word);
    const std::string stem = py::len(word) < least_letters ? std::string(text) : porter_stem(text);
    stem == text ? stems.append(word) : stems.append(py::str(stem));
  }
  return stems;
}

Ints match(const py::tuple& text_parts, const py::tuple& row_parts, size_t order, bool pooled,
           int threads) {
  check_order(order);
  const HeldTexts texts(text_parts);
  const HeldRows rows(row_parts, texts.count);
  return filled({rows.pairs, order}, [&](int64_t* out) {
    match_ngrams(texts, rows, order, pooled, std::max(threads, 1), out);
  });
}

template <class Array>
size_t rows_of(const Array& matrix, size_t width) {
  if (width == 0 || matrix.size() % width) refuse("give ", width, " numbers for each row");
  return matrix.size() / width;
}

// Which rows have no token in their candidate, or in every reference.
py::array_t<bool> empty_rows(const Ints& offsets, const py::tuple& row_parts) {
  if (offsets.size() == 0) refuse("offsets must start at 0");
  const HeldRows rows(row_parts, offsets.size() - 1);
  const auto is_empty = [at = offsets.data()](int64_t text) { return at[text] == at[text + 1]; };
  py::array_t<bool> empty(rows.count);
  bool* const out = empty.mutable_data();
  for (size_t row = 0; row < rows.count; ++row) {
    out[row] = is_empty(rows.candidates[row]) ||
               std::all_of(rows.references + rows.offsets[row],
                           rows.references + rows.offsets[row + 1], is_empty);
  }
  return empty;
}

Doubles bleu_totals(const Bleu& bleu, const py::tuple& text_parts, const py::tuple& row_parts,
                    const Ints& matches) {
  const HeldTexts texts(text_parts);
  const HeldRows rows(row_parts, texts.count);
  if (rows_of(matches, bleu.order) != rows.pairs) refuse("give each pair's matches");
  Doubles totals({rows.count, bleu.width()});
  double* const out = totals.mutable_data();
  for (size_t row = 0; row < rows.count; ++row) {
    bleu.count(texts, rows, row, matches.data(), out + row * bleu.width());
  }
  return totals;
}

Doubles bleu_figures(const Bleu& bleu, const Doubles& totals, bool effective_order) {
  const size_t count = rows_of(totals, bleu.width());
  Doubles figures({bleu.order + 2, count});
  double* const out = figures.mutable_data();
  for (size_t row = 0; row < count; ++row) {
    bleu.score(totals.data() + row * bleu.width(), effective_order, out + row, count);
  }
  return figures;
}

Doubles chrf_totals(const py::tuple& text_parts, const py::tuple& row_parts, const Ints& matches,
                    size_t order) {
  const HeldTexts texts(text_parts);
  const HeldRows rows(row_parts, texts.count);
  if (rows_of(matches, order) != rows.pairs) refuse("give each pair's matches");
  Doubles totals({rows.pairs, size_t{3}, order});
  double* const out = totals.mutable_data();
  for (size_t row = 0; row < rows.count; ++row) {
    for (int64_t pair = rows.offsets[row]; pair < rows.offsets[row + 1]; ++pair) {
      count_chrf(texts[rows.candidates[row]].size, texts[rows.references[pair]].size, order,
                 matches.data() + pair * order, out + pair * 3 * order);
    }
  }
  return totals;
}

Doubles chrf_scores(const Doubles& totals, size_t orders, double beta, bool eps_smoothing) {
  const size_t count = rows_of(totals, 3 * orders);
  Doubles scores(count);
  double* const out = scores.mutable_data();
  for (size_t row = 0; row < count; ++row) {
    out[row] = chrf(totals.data() + row * 3 * orders, orders, beta, eps_smoothing);
  }
  return scores;
}

Ints lcs(const py::tuple& text_parts, const py::tuple& row_parts, int threads) {
  const HeldTexts texts(text_parts);
  const HeldRows rows(row_parts, texts.count);
  return filled({rows.pairs},
                [&](int64_t* out) { lcs_lengths(texts, rows, std::max(threads, 1), out); });
}

Ints union_lcs(const py::tuple& sentence_parts, const Ints& first_sentence,
               const py::tuple& row_parts, int threads) {
  const HeldTexts sentences(sentence_parts);
  const HeldRows rows(row_parts, check_offsets(first_sentence, sentences.count));
  return filled({rows.pairs}, [&](int64_t* out) {
    union_lcs_lengths(sentences, first_sentence.data(), rows, std::max(threads, 1), out);
  });
}

Ints edits(const py::tuple& text_parts, const py::tuple& row_parts, size_t long_from, int threads) {
  const HeldTexts texts(text_parts);
  const HeldRows rows(row_parts, texts.count);
  return filled({rows.pairs}, [&](int64_t* out) {
    count_edits(texts, rows, long_from, std::max(threads, 1), out);
  });
}

Ints align(const py::tuple& text_parts, const py::tuple& row_parts, const Ids& stem_of,
           const py::tuple& synonym_parts, int threads) {
  const HeldTexts texts(text_parts), synonyms(synonym_parts);
  const HeldRows rows(row_parts, texts.count);
  if (size_t(stem_of.size()) != texts.vocabulary || synonyms.vocabulary > texts.vocabulary) {
    refuse("each word needs one stem");
  }
  check_below(stem_of, std::min(synonyms.count, texts.vocabulary));
  return filled({rows.pairs, 2}, [&](int64_t* out) {
    align_words(texts, rows, stem_of.data(), synonyms, std::max(threads, 1), out);
  });
}

py::tuple number(const py::tuple& text_parts, size_t order) {
  check_order(order);
  const HeldTexts texts(text_parts);
  std::vector<int32_t> numbers(texts.held_ids.size());
  size_t bound;
  {
    const WithoutGil released;
    bound = number_ngrams(texts, order, numbers.data());
  }
  return py::make_tuple(hand_over(std::move(numbers)), bound);
}

py::tuple count(const py::tuple& text_parts, const Ints& members, const Ints& offsets) {
  const HeldTexts texts(text_parts);
  check_below(members, texts.count);
  const size_t groups = check_offsets(offsets, members.size());
  Bags bags;
  {
    const WithoutGil released;
    bags = count_bags(texts, members.data(), offsets.data(), groups);
  }
  return py::make_tuple(hand_over(std::move(bags.ids)), hand_over(std::move(bags.offsets)),
                        hand_over(std::move(bags.counts)), hand_over(std::move(bags.documents)));
}

Ints find(const py::tuple& query_parts, const py::tuple& bag_parts, const Ints& bag_of) {
  const HeldTexts queries(query_parts), bags(bag_parts);
  if (size_t(bag_of.size()) != queries.count || queries.vocabulary != bags.vocabulary) {
    refuse("each query needs one bag, over the same vocabulary");
  }
  check_below(bag_of, bags.count);
  return filled({size_t(queries.held_ids.size())},
                [&](int64_t* out) { look_up(queries, bags, bag_of.data(), out); });
}

}  // namespace

void bind_ngrams(py::module_ module) {
  module.def("tokenize", split_texts);
  module.def("porter_stems", stem_words);
  module.def("match_ngrams", match);
  module.def("empty_rows", empty_rows);
  py::class_<Bleu>(module, "Bleu")
      .def(py::init([](size_t order, bool blanks, unsigned smoothing, double smooth_value) {
        check_order(order);
        return Bleu{order, blanks, Bleu::Smoothing(smoothing % 4), smooth_value};
      }))
      .def("totals", bleu_totals)
      .def("figures", bleu_figures);
  module.def("chrf_totals", chrf_totals);
  module.def("chrf_scores", chrf_scores);
  module.def("lcs_lengths", lcs);
  module.def("union_lcs_lengths", union_lcs);
  module.def("count_edits", edits);
  module.def("align_words", align);
  module.def("number_ngrams", number);
  module.def("count_bags", count);
  module.def("look_up", find);
}

}  // namespace textmetrics
