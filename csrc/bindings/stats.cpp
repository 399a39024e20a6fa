#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "bindings/without_gil.h"
#include "stats/draws.h"

namespace py = pybind11;

namespace textmetrics {
namespace {

using Seeds = py::array_t<uint64_t, py::array::c_style | py::array::forcecast>;

py::array_t<uint8_t> draw(const Seeds& seeds, uint32_t size) {
  const size_t count = seeds.size();
  py::array_t<uint8_t> counts({count, size_t(size)});
  uint8_t* out = counts.mutable_data();
  {
    const WithoutGil released;
    for (size_t k = 0; k < count; ++k) stats::draw_counts(seeds.data()[k], size, out + k * size);
  }
  return counts;
}

}  // namespace

void bind_stats(py::module_ module) { module.def("draw_counts", draw); }

}  // namespace textmetrics
