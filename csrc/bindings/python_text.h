// A view of a Python string's characters, in place.
#pragma once

#include <pybind11/pybind11.h>

#include <algorithm>

namespace textmetrics {

class Text {
 public:
  explicit Text(pybind11::handle text) {
    if (!PyUnicode_Check(text.ptr())) throw pybind11::type_error("expected a string");
    kind_ = PyUnicode_KIND(text.ptr());
    data_ = PyUnicode_DATA(text.ptr());
    size = PyUnicode_GET_LENGTH(text.ptr());
  }

  // A space beyond either end.
  Py_UCS4 operator[](Py_ssize_t at) const {
    return at < 0 || at >= size ? ' ' : PyUnicode_READ(kind_, data_, at);
  }

  bool is_latin1() const { return kind_ == PyUnicode_1BYTE_KIND; }

  // The first place from `at` on whose character passes `test`, or the size.
  template <class Test>
  Py_ssize_t find(Py_ssize_t at, Test test) const {
    const auto in = [&](auto* signs) {
      return std::find_if(signs + at, signs + size, test) - signs;
    };
    return is_latin1()                     ? in(static_cast<const Py_UCS1*>(data_))
           : kind_ == PyUnicode_2BYTE_KIND ? in(static_cast<const Py_UCS2*>(data_))
                                           : in(static_cast<const Py_UCS4*>(data_));
  }

  Py_ssize_t size;

 private:
  int kind_;
  const void* data_;
};

}  // namespace textmetrics
