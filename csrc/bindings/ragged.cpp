// Bookkeeping for packed arrays. Each function is a few NumPy calls in one, because on a single row
// their fixed cost outweighs the kernels.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <algorithm>
#include <numeric>
#include <string_view>
#include <vector>

namespace py = pybind11;

namespace textmetrics {
namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style>;
template <class T>
using Converted = py::array_t<T, py::array::c_style | py::array::forcecast>;

bool are_offsets(py::handle given, int64_t total) {
  if (!Array<int64_t>::check_(given)) return false;
  const auto offsets = py::reinterpret_borrow<Array<int64_t>>(given);
  const int64_t *const first = offsets.data(), *const end = first + offsets.size();
  return offsets.ndim() == 1 && first < end && *first == 0 && end[-1] == total &&
         std::is_sorted(first, end);
}

// The number of items.
py::ssize_t checked(const Array<int64_t>& offsets, int64_t total) {
  if (!are_offsets(offsets, total)) throw py::value_error("the offsets do not fit the values");
  return offsets.size() - 1;
}

Array<double> sums(const Converted<double>& values, const Array<int64_t>& offsets) {
  Array<double> found(checked(offsets, values.size()));
  const double* const first = values.data();
  const int64_t* const at = offsets.data();
  for (py::ssize_t k = 0; k < found.size(); ++k) {
    found.mutable_data()[k] = std::accumulate(first + at[k], first + at[k + 1], 0.0);
  }
  return found;
}

// The places of the marked values, and the offsets of the items when they have only those.
py::tuple select_marked(const Array<bool>& marks, const Array<int64_t>& offsets) {
  const py::ssize_t items = checked(offsets, marks.size());
  const auto* const is_kept = reinterpret_cast<const uint8_t*>(marks.data());
  Array<int64_t> places(marks.size() - std::count(is_kept, is_kept + marks.size(), 0));
  Array<int64_t> kept_offsets(items + 1);
  int64_t *const place = places.mutable_data(), *const kept = kept_offsets.mutable_data();
  for (py::ssize_t k = 0, at = 0, count = 0; k <= items; kept[k++] = count) {
    for (const int64_t end = offsets.data()[k]; at < end; ++at) {
      if (is_kept[at]) place[count++] = at;
    }
  }
  return py::make_tuple(places, kept_offsets);
}

// Marks the first `before` and the last `after` values of each item.
Array<bool> ends(const Array<int64_t>& offsets, int64_t total, size_t before, size_t after) {
  const py::ssize_t items = checked(offsets, total);
  Array<bool> marks(total);
  bool* const out = marks.mutable_data();
  std::fill_n(out, total, false);
  for (const int64_t* at = offsets.data(); at < offsets.data() + items; ++at) {
    const size_t length = at[1] - at[0];
    std::fill_n(out + at[0], std::min(before, length), true);
    std::fill(out + at[1] - std::min(after, length), out + at[1], true);
  }
  return marks;
}

// Bodies of int32 ids, cut to `room` bytes and framed: the ids, their offsets, and which were cut.
py::tuple join_ids(const py::list& bodies, std::string_view prefix, std::string_view suffix,
                   size_t room) {
  std::vector<std::string_view> parts;
  Array<int64_t> offsets(bodies.size() + 1);
  Array<bool> cut(bodies.size());
  size_t bytes = 0;
  offsets.mutable_data()[0] = 0;
  for (py::handle item : bodies) {
    const auto body = item.cast<std::string_view>();
    cut.mutable_data()[parts.size()] = body.size() > room;
    bytes += prefix.size() + parts.emplace_back(body.substr(0, room)).size() + suffix.size();
    if (bytes % sizeof(int32_t)) throw py::value_error("ids have four bytes each");
    offsets.mutable_data()[parts.size()] = bytes / sizeof(int32_t);
  }
  Array<int32_t> ids(bytes / sizeof(int32_t));
  char* out = reinterpret_cast<char*>(ids.mutable_data());
  for (std::string_view body : parts) {
    for (std::string_view part : {prefix, body, suffix})
      out = std::copy(part.begin(), part.end(), out);
  }
  return py::make_tuple(ids, offsets, cut);
}

// Numbers texts in the order in which they first turn up.
class Distinct {
 public:
  int64_t place_of(py::handle text) {
    const py::int_ next(texts.size());
    PyObject* const place = PyDict_SetDefault(places_.ptr(), text.ptr(), next.ptr());
    if (!place) throw py::error_already_set();
    const size_t found = PyLong_AsSize_t(place);
    if (found == texts.size()) texts.append(text);
    return found;
  }

  py::list texts;

 private:
  py::dict places_;
};

// The different items, and the place of each item among them.
py::tuple distinct(const py::iterable& items) {
  Distinct found;
  std::vector<int64_t> places;
  for (py::handle item : items) places.push_back(found.place_of(item));
  return py::make_tuple(found.texts, Array<int64_t>(places.size(), places.data()));
}

// For some rows: the distinct texts of each side, the pairs of them, and each row's first pair.
py::tuple pair_up(const py::list& candidates, const py::list& others, const py::list& rows) {
  Distinct left, right;
  std::vector<int64_t> pairs, starts;
  for (py::handle item : rows) {
    const auto row = item.cast<size_t>();
    const int64_t own = left.place_of(candidates[row]);
    starts.push_back(pairs.size() / 2);
    for (py::handle text : others[row]) pairs.insert(pairs.end(), {own, right.place_of(text)});
  }
  Array<int64_t> matrix({static_cast<py::ssize_t>(pairs.size() / 2), py::ssize_t{2}});
  Array<int64_t> firsts(starts.size());
  std::copy(pairs.begin(), pairs.end(), matrix.mutable_data());
  std::copy(starts.begin(), starts.end(), firsts.mutable_data());
  return py::make_tuple(left.texts, right.texts, matrix, firsts);
}

}  // namespace

void bind_ragged(py::module_ module) {
  module.def("are_offsets", are_offsets);
  module.def("sums", sums);
  module.def("select", select_marked);
  module.def("ends", ends);
  module.def("join_ids", join_ids);
  module.def("distinct", distinct);
  module.def("pair_up", pair_up);
}

}  // namespace textmetrics
