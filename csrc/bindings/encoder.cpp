#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bindings/without_gil.h"
#include "common/error.h"
#include "encoder/layer.h"
#include "encoder/word_piece.h"

namespace py = pybind11;

namespace textmetrics {
namespace {

using namespace encoder;

template <class T>
using Input = py::array_t<T, py::array::c_style | py::array::forcecast>;
using InPlace = py::array_t<float, py::array::c_style>;

size_t rows_of(const py::array& matrix, size_t width) {
  if (matrix.ndim() != 2 || size_t(matrix.shape(1)) != width) {
    refuse("expected rows of ", width, " numbers; download the encoder again");
  }
  return size_t(matrix.shape(0));
}

template <class T>
std::vector<T> to_vector(const Input<T>& array) {
  return {array.data(), array.data() + array.size()};
}

std::shared_ptr<Linear> make_linear(Input<float> weight, Input<float> bias, bool int8) {
  if (weight.ndim() != 2 || weight.size() == 0 || bias.size() != weight.shape(0)) {
    refuse("a weight and its bias do not fit together; download the encoder again");
  }
  const WithoutGil released;
  return std::make_shared<Linear>(weight.data(), bias.data(), weight.shape(0), weight.shape(1),
                                  int8);
}

InPlace apply_linear(const Linear& linear, Input<float> in, int threads) {
  const size_t rows = rows_of(in, linear.inputs);
  InPlace out({rows, linear.outputs});
  float* result = out.mutable_data();
  {
    const WithoutGil released;
    linear.apply(in.data(), rows, result, Finish::kStore, std::max(threads, 1));
  }
  return out;
}

Norm make_norm(Input<float> gain, Input<float> shift, float epsilon) {
  if (gain.size() != shift.size()) refuse("a norm's gain and shift differ in size");
  return {to_vector(gain), to_vector(shift), epsilon};
}

void apply_norm(const Norm& norm, InPlace rows, int threads) {
  const size_t count = rows_of(rows, norm.gain.size());
  float* data = rows.mutable_data();
  const WithoutGil released;
  norm.apply(data, count, data, std::max(threads, 1));
}

void set_relative(Layer& layer, Input<float> keys, Input<float> queries, Input<int32_t> index) {
  const size_t positions = rows_of(keys, layer.width);
  if (rows_of(queries, layer.width) != positions) refuse("position tables differ in size");
  layer.set_relative(keys.data(), queries.data(), positions, to_vector(index));
}

void forward(const Layer& layer, InPlace hidden, Input<int64_t> offsets, int threads) {
  const int64_t tokens = int64_t(rows_of(hidden, layer.width));
  const int64_t* ends = offsets.data();
  if (offsets.size() == 0 || ends[0] != 0 || ends[offsets.size() - 1] != tokens) {
    refuse("offsets must run from 0 to the number of tokens");
  }
  float* data = hidden.mutable_data();
  const size_t texts = size_t(offsets.size() - 1);
  const WithoutGil released;
  layer.forward(data, ends, texts, std::max(threads, 1));
}

// Int32 ids as bytes for each text, or None where the splitter cannot read it.
py::list split_texts(const WordPiece& splitter, const py::list& texts) {
  py::list found;
  std::vector<int32_t> ids;
  for (py::handle text : texts) {
    if (splitter.split(text.cast<std::string_view>(), ids)) {
      found.append(py::bytes(reinterpret_cast<const char*>(ids.data()), 4 * ids.size()));
    } else {
      found.append(py::none());
    }
  }
  return found;
}

}  // namespace

void bind_encoder(py::module_ module) {
  using Part = std::shared_ptr<Linear>;
  py::class_<WordPiece>(module, "WordPiece")
      .def(py::init<WordPiece::Pieces, WordPiece::Pieces, int32_t, size_t, bool, std::string>())
      .def("split", split_texts);
  py::class_<Linear, Part>(module, "Linear").def(py::init(&make_linear)).def("apply", apply_linear);
  py::class_<Norm>(module, "Norm")
      .def(py::init(&make_norm))
      .def("apply", apply_norm, py::arg("rows").noconvert(), py::arg("threads"));
  py::class_<Layer>(module, "Layer")
      .def(py::init<size_t, Part, Part, std::optional<Norm>, Part, Part, Norm, Part, bool>(),
           py::arg("heads"), py::arg("project").none(false), py::arg("mix").none(false),
           py::arg("first_norm"), py::arg("expand").none(false), py::arg("reduce").none(false),
           py::arg("second_norm"), py::arg("gate") = Part(), py::arg("norms_first") = false)
      .def("set_relative", set_relative)
      .def("set_bias", [](Layer& layer, Input<float> bias) { layer.set_bias(to_vector(bias)); })
      .def("set_rotary",
           [](Layer& layer, Input<float> angles) { layer.set_rotary(to_vector(angles)); })
      .def("set_reach", &Layer::set_reach)
      .def("forward", forward, py::arg("hidden").noconvert(), py::arg("offsets"),
           py::arg("threads"));
}

}  // namespace textmetrics
