// textmetrics._native.rewards: splits Python's strings into words, and runs the guards on them.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <string_view>

#include "bindings/python_text.h"
#include "rewards/guards.h"

namespace py = pybind11;

namespace textmetrics {
namespace {

using namespace rewards;

class WordGuards {
 public:
  // `marks` belong to words though they are no letters. Each of the `unspaced` signs is a word.
  // Of a text, `longest` characters are read.
  WordGuards(py::str marks, py::str unspaced, py::iterable stop_words, py::ssize_t longest)
      : longest_(longest) {
    for (Py_UCS4 sign = 0; sign < kinds_.size(); ++sign) {
      kinds_[sign] = Py_UNICODE_ISALNUM(sign) || sign == '_' ? kLetter : kOther;
    }
    for (Py_UCS4 sign : std::u32string_view(U",;:\n|=({[、，；")) kinds_[sign] = kSeparator;
    for (Py_UCS4 sign : marks.cast<std::u32string>()) kinds_.at(sign) = kLetter;
    for (Py_UCS4 sign : unspaced.cast<std::u32string>()) {
      if (kinds_.at(sign) == kLetter) kinds_[sign] = kWord;
    }
    Hashes hashes;
    for (py::handle word : stop_words) {
      if (const Hashes own = read(word).words; own.size() == 1) hashes.push_back(own[0]);
    }
    stop_words_ = set_of(hashes);
  }

  // [texts, 4]: repetition, copy, order and keywords.
  py::array_t<double> factors(const py::list& texts, const py::list& references,
                              const py::list& given) const {
    py::array_t<double> found({static_cast<py::ssize_t>(texts.size()), py::ssize_t{4}});
    double* out = found.mutable_data();
    Texts others, shown;
    for (size_t row = 0; row < texts.size(); ++row) {
      const Words text = read(texts[row]);
      read_unless_repeated(references, row, others);
      read_unless_repeated(given, row, shown);
      *out++ = repetition(text, others);
      *out++ = copy(text, others, shown);
      *out++ = order(text, others);
      *out++ = keywords(text, others);
    }
    return found;
  }

 private:
  enum Kind : uint8_t { kOther, kSeparator, kLetter, kWord };

  // A group's rows stand together and share their cells.
  void read_unless_repeated(const py::list& column, size_t row, Texts& found) const {
    const py::object cell = column[row];
    if (row > 0 && cell.is(py::object(column[row - 1]))) return;
    found.clear();
    for (py::handle text : cell) found.push_back(read(text));
  }

  Words read(py::handle item) const {
    const Text text(item);
    const py::ssize_t size = std::min(text.size, longest_);
    Hashes words;
    words.reserve(size / 4);
    size_t separators = 0;
    Kind last = kOther;
    for (py::ssize_t at = 0; at < size; ++at) {
      const Py_UCS4 sign = text[at];
      const Kind kind = sign < kinds_.size()       ? kinds_[sign]
                        : Py_UNICODE_ISALNUM(sign) ? kLetter
                                                   : kOther;
      separators += kind == kSeparator;
      if (kind == kWord || (kind == kLetter && last != kLetter)) words.push_back(0);
      if (kind >= kLetter) words.back() = extended(words.back(), lower(sign));
      last = kind;
    }
    return {std::move(words), stop_words_, static_cast<size_t>(text.size), separators};
  }

  static Py_UCS4 lower(Py_UCS4 sign) {
    if (sign < 128) return sign - 'A' < 26 ? sign | 32 : sign;
    return sign == U'ς' ? U'σ' : Py_UNICODE_TOLOWER(sign);
  }

  std::vector<Kind> kinds_ = std::vector<Kind>(1 << 16);
  Set stop_words_;
  const py::ssize_t longest_;
};

}  // namespace

void bind_rewards(py::module_ module) {
  py::class_<WordGuards>(module, "WordGuards")
      .def(py::init<py::str, py::str, py::iterable, py::ssize_t>())
      .def("factors", &WordGuards::factors);
}

}  // namespace textmetrics
