// Quick looks at Python's own strings, which spare each text a call in Python.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "bindings/python_text.h"

namespace py = pybind11;

namespace textmetrics {
namespace {

bool among(Py_UCS4 sign, std::u32string_view signs) { return signs.find(sign) != signs.npos; }
bool within(Py_UCS4 sign, Py_UCS4 first, Py_UCS4 last) { return sign - first <= last - first; }
// Latin letters, and typography. Each is its own composed form, and composes with nothing.
bool is_plain(Py_UCS4 sign) { return sign < 0x300 || within(sign, 0x2002, 0x20CF); }

template <class Test>
py::array_t<bool> mark(const py::list& texts, Test test) {
  py::array_t<bool> marks(texts.size());
  bool* out = marks.mutable_data();
  for (py::handle text : texts) *out++ = test(Text(text));
  return marks;
}

// textmetrics/core/columns.py has the same numbers.
enum Finding { kNested = 1, kFlat = 2, kIrregular = 4, kBlank = 8, kForeign = 16 };

int survey_text(py::handle value) {
  if (!PyUnicode_Check(value.ptr())) return kIrregular;
  const Text text(value);
  int found = 0;
  if (text.find(0, [](Py_UCS4 sign) { return !Py_UNICODE_ISSPACE(sign); }) == text.size) {
    found |= kBlank;
  }
  const Py_ssize_t at =
      text.is_latin1() ? text.size : text.find(0, [](Py_UCS4 sign) { return !is_plain(sign); });
  if (at == text.size) return found;
  const auto is_surrogate = [](Py_UCS4 sign) { return within(sign, 0xD800, 0xDFFF); };
  return found | kForeign | (text.find(at, is_surrogate) < text.size ? kIrregular : 0);
}

int survey(const py::list& column) {
  int found = 0;
  for (py::handle value : column) {
    if (!PyList_CheckExact(value.ptr()) && !PyTuple_CheckExact(value.ptr())) {
      found |= kFlat | survey_text(value);
      continue;
    }
    const Py_ssize_t count = PySequence_Fast_GET_SIZE(value.ptr());
    found |= count ? kNested : kNested | kBlank;
    for (Py_ssize_t k = 0; k < count; ++k) {
      found |= survey_text(PySequence_Fast_GET_ITEM(value.ptr(), k));
    }
  }
  return found;
}

// The rows of a checked column that hold anything but Latin letters and typography.
py::list foreign_rows(const py::list& column) {
  py::list rows;
  for (size_t row = 0; row < column.size(); ++row) {
    PyObject* value = PyList_GET_ITEM(column.ptr(), row);
    const bool nested = PyTuple_Check(value);
    int found = nested ? 0 : survey_text(value);
    for (Py_ssize_t k = 0; nested && k < PyTuple_GET_SIZE(value); ++k) {
      found |= survey_text(PyTuple_GET_ITEM(value, k));
    }
    if (found & kForeign) rows.append(row);
  }
  return rows;
}

// `otherwise` judges a text that has no letter or digit.
py::array_t<bool> have_words(const py::list& texts, const py::function& otherwise) {
  py::array_t<bool> marks(texts.size());
  const auto is_alphanumeric = [](Py_UCS4 sign) { return Py_UNICODE_ISALNUM(sign); };
  for (py::ssize_t k = 0; k < marks.size(); ++k) {
    const py::object item = texts[k];
    const Text text(item);
    marks.mutable_data()[k] =
        text.find(0, is_alphanumeric) < text.size || otherwise(item).cast<bool>();
  }
  return marks;
}

// Thai and Lao, Burmese, Khmer, kana and Han.
bool is_unspaced(Py_UCS4 sign) {
  return sign >= 0xE00 && (sign <= 0xEFF || within(sign, 0x1000, 0x109F) ||
                           within(sign, 0x1780, 0x17FF) || within(sign, 0x3040, 0x30FF) ||
                           within(sign, 0x3400, 0x9FFF) || within(sign, 0xF900, 0xFAFF) ||
                           within(sign, 0xFF66, 0xFF9F) || within(sign, 0x20000, 0x323AF));
}

// Whether a text has more such signs than spaces. A Chinese name leaves an English sentence spaced.
py::array_t<bool> lack_spaces(const py::list& texts) {
  return mark(texts, [](const Text& text) {
    if (text.is_latin1() || text.find(0, is_unspaced) == text.size) return false;
    Py_ssize_t lead = 0;
    for (Py_ssize_t at = 0; at < text.size; ++at) {
      lead += is_unspaced(text[at]) ? 1 : -Py_ssize_t(text[at] == ' ');
    }
    return lead > 0;
  });
}

// Never false for a text in which textmetrics/text/tokenizers/spelling.py would find something.
py::array_t<bool> may_need_spelling(const py::list& texts) {
  return mark(texts, [](const Text& text) {
    const auto is_rare = [](Py_UCS4 sign) {
      constexpr uint64_t kLow = 0x73FF'0C78'0000'0000;   // # $ % & * + 0-9 < = >
      constexpr uint64_t kHigh = 0x4000'0000'5000'0001;  // @ \ ^ ~
      if (sign >= 128) return !within(sign, 0x2010, 0x2027);
      return bool((sign < 64 ? kLow : kHigh) >> sign % 64 & 1);
    };
    for (Py_ssize_t at = text.find(0, is_rare); at < text.size; at = text.find(at + 1, is_rare)) {
      if (!within(text[at], '0', '9') || among(text[at - 1], U"-–.,:/")) return true;
    }
    return false;
  });
}

// Whether a title or an initial, with its full stop, ends before `stop`.
bool ends_abbreviation(const Text& text, Py_ssize_t stop) {
  if (text[stop - 1] != '.') return false;
  Py_ssize_t start = stop - 1;
  while (stop - start < 7 && (Py_UNICODE_ISALNUM(text[start - 1]) || text[start - 1] == '_'))
    --start;
  if (stop - start == 2) return text[start] != '_' && !Py_UNICODE_ISDECIMAL(text[start]);
  std::u32string word = U" ";
  for (; start < stop - 1; ++start) word += Py_UNICODE_TOLOWER(text[start]);
  constexpr std::u32string_view kTitles =
      U" mr mrs ms dr prof st jr sr vs gen sen rep gov lt col sgt capt mt fig ";
  return kTitles.find(word + U' ') != kTitles.npos;
}

void find_sentence_ends(const Text& text, std::vector<Py_ssize_t>& ends) {
  // The last of these end sentences of Hindi, Arabic, Urdu, Amharic, Burmese, Khmer and Armenian.
  static constexpr std::u32string_view kSpaced = U".!?…", kFinal = U"。！？।؟۔።။។։";
  constexpr std::u32string_view kClosers = U"\"'”’)]」』";
  const auto is_mark = [](Py_UCS4 sign) {
    return sign < 128 ? sign == '.' || sign == '!' || sign == '?' || sign == '\n'
                      : sign == U'…' || among(sign, kFinal);
  };
  ends.clear();
  for (Py_ssize_t at = text.find(0, is_mark); at < text.size; at = text.find(at + 1, is_mark)) {
    Py_ssize_t stop = at + 1;
    while (text[at] != '\n' && among(text[stop], kClosers)) ++stop;
    const bool spaced = stop - at <= 5 && stop < text.size && Py_UNICODE_ISSPACE(text[stop]);
    if (among(text[at], kSpaced) && !spaced) continue;
    if (!ends_abbreviation(text, text[at] == '\n' ? at : stop)) ends.push_back(stop);
  }
}

py::list sentence_ends(const py::str& text) {
  std::vector<Py_ssize_t> ends;
  find_sentence_ends(Text(text), ends);
  py::list found;
  for (Py_ssize_t end : ends) found.append(end);
  return found;
}

// The sentences of all texts, and each text's first. Where most lines are one sentence each, the
// writer has split the text already, and its lines are taken as they are.
py::tuple split_lines_or_sentences(const py::list& texts) {
  py::list pieces;
  std::vector<int64_t> firsts{0};
  std::vector<Py_ssize_t> ends, line_ends, inner_ends;
  const auto is_sign = [](Py_UCS4 sign) { return sign == '\n' || !Py_UNICODE_ISSPACE(sign); };
  for (py::handle item : texts) {
    const Text text(item);
    find_sentence_ends(text, ends);
    line_ends.clear();
    inner_ends.clear();
    size_t lines = 0, split_lines = 0, next = 0;
    for (Py_ssize_t start = 0; start < text.size; start = line_ends.back()) {
      const Py_ssize_t stop = text.find(start, [](Py_UCS4 sign) { return sign == '\n'; });
      const size_t before = inner_ends.size();
      for (; next < ends.size() && ends[next] <= stop + 1; ++next) {
        if (ends[next] < stop && text.find(ends[next], is_sign) < stop)
          inner_ends.push_back(ends[next]);
      }
      lines += text.find(start, is_sign) < stop;
      split_lines += inner_ends.size() > before;
      line_ends.push_back(std::min(stop + 1, text.size));
    }
    if (2 * split_lines >= lines) {
      line_ends.insert(line_ends.end(), inner_ends.begin(), inner_ends.end());
      std::sort(line_ends.begin(), line_ends.end());
    }
    Py_ssize_t start = 0;
    for (Py_ssize_t stop : line_ends) {
      PyObject* piece = PyUnicode_Substring(item.ptr(), start, stop);
      if (!piece) throw py::error_already_set();
      pieces.append(py::reinterpret_steal<py::object>(piece));
      start = stop;
    }
    firsts.push_back(int64_t(pieces.size()));
  }
  return py::make_tuple(pieces, py::array_t<int64_t>(firsts.size(), firsts.data()));
}

}  // namespace

void bind_text(py::module_ module) {
  module.def("survey", survey);
  module.def("foreign_rows", foreign_rows);
  module.def("have_words", have_words);
  module.def("lack_spaces", lack_spaces);
  module.def("may_need_spelling", may_need_spelling);
  module.def("sentence_ends", sentence_ends);
  module.def("split_lines_or_sentences", split_lines_or_sentences);
}

}  // namespace textmetrics
