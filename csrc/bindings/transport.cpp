// textmetrics._native.transport: reads arrays in place, and enters the engine once per batch.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <string>
#include <vector>

#include "bindings/without_gil.h"
#include "common/error.h"
#include "transport/batch.h"

namespace py = pybind11;

namespace textmetrics {
namespace {

using namespace transport;
using Indices = py::array_t<int64_t, py::array::c_style>;
using Doubles = py::array_t<double, py::array::c_style>;

// A checked batch, and the Python objects that keep its memory alive.
class Problems {
 public:
  // Each of the five is None, a list of arrays, or a packed (values, offsets, shapes or None).
  // convert(name, k, item, ndim) must make an array of any list item that cannot be read in place.
  Problems(py::handle costs, py::handle x, py::handle y, py::handle a, py::handle b,
           py::handle pairs, int distance, bool allow_empty, py::function convert)
      : convert_(std::move(convert)) {
    batch_.costs = read("costs", costs, 2);
    batch_.x = read("x", x, 2);
    batch_.y = y.is(x) ? batch_.x : read("y", y, 2);
    batch_.a = read("a", a, 1);
    batch_.b = read("b", b, 1);
    batch_.distance = static_cast<Distance>(distance);
    batch_.allow_empty = allow_empty;
    if (!batch_.costs && !(batch_.x && batch_.y)) refuse("give costs, or both x and y");
    batch_.count = (batch_.costs ? batch_.costs : batch_.x)->size();
    if (!pairs.is_none()) {
      const auto indices = pairs.cast<Indices>();
      held_.push_back(indices);
      batch_.pairs = indices.data();
      batch_.count = indices.size() / 2;
    }
    batch_.check();
  }

  Indices shapes() const {
    Indices shapes({static_cast<py::ssize_t>(batch_.count), py::ssize_t{2}});
    int64_t* out = shapes.mutable_data();
    for (size_t k = 0; k < batch_.count; ++k) *out++ = batch_.rows(k), *out++ = batch_.columns(k);
    return shapes;
  }

  Doubles costs(int threads) const {
    if (batch_.costs) refuse("these problems were given as costs, not as vectors");
    Doubles costs(totals().cells);
    double* const out = costs.mutable_data();
    const WithoutGil released;
    write_costs(batch_, threads, out);
    return costs;
  }

  py::tuple solve(py::handle sinkhorn, py::handle masses, py::handle cutoffs, bool potentials,
                  bool plans, int threads) {
    Settings settings = settings_of(sinkhorn, masses, threads);
    settings.cutoffs = values_of(cutoffs, batch_.count);
    const auto count = static_cast<py::ssize_t>(batch_.count);
    const Totals total = totals();
    Doubles cost(count), objective(count);
    Doubles u(potentials ? total.rows : 0), v(potentials ? total.columns : 0);
    Doubles cells = zeros(plans ? total.cells : 0);
    Indices iterations(count);
    py::array_t<bool> converged(count), empty(count);
    Results results{cost.mutable_data(), objective.mutable_data(), iterations.mutable_data(),
                    converged.mutable_data(), empty.mutable_data()};
    if (potentials) results.u = u.mutable_data(), results.v = v.mutable_data();
    if (plans) results.plans = cells.mutable_data();
    {
      const WithoutGil released;
      transport::solve(batch_, settings, results);
    }
    return py::make_tuple(cost, objective, iterations, converged, empty, u, v, cells);
  }

  // By the costs or x, y, a, b and the masses, each problem after problem.
  py::tuple gradients(py::handle sinkhorn, py::handle masses, py::handle by_cost,
                      py::handle by_objective, py::handle by_plans, int threads) {
    const Settings settings = settings_of(sinkhorn, masses, threads);
    const Totals total = totals();
    const Upstream upstream{values_of(by_cost, batch_.count), values_of(by_objective, batch_.count),
                            values_of(by_plans, total.cells)};
    if (!upstream.cost || !upstream.objective) refuse("give gradients by cost and objective");
    py::ssize_t width = 0;
    bool single = !batch_.costs;
    for (size_t k = 0; k < batch_.count && !batch_.costs; ++k) {
      const Matrix &x = (*batch_.x)[batch_.left(k)], &y = (*batch_.y)[batch_.right(k)];
      if (k > 0 && x.columns != width) {
        refuse("problem ", k, ": its vectors have ", x.columns, " dimensions and the others ",
               width, "; for gradients, solve each size in a call of its own");
      }
      width = x.columns, single &= x.single && y.single;
    }
    py::array first = zeros(batch_.costs ? total.cells : total.rows * width, single);
    py::array second = zeros(total.columns * width, single);
    Doubles a = zeros(total.rows), b = zeros(total.columns), by_masses = zeros(batch_.count);
    const Gradients out{a.mutable_data(),
                        b.mutable_data(),
                        by_masses.mutable_data(),
                        static_cast<double*>(first.mutable_data()),
                        static_cast<char*>(first.mutable_data()),
                        static_cast<char*>(second.mutable_data()),
                        single};
    {
      const WithoutGil released;
      differentiate(batch_, settings, upstream, out);
    }
    return py::make_tuple(first, second, a, b, by_masses);
  }

 private:
  static py::array zeros(py::ssize_t count, bool single = false) {
    return py::module_::import("numpy").attr("zeros")(count, single ? "f4" : "f8");
  }

  const double* values_of(py::handle array, size_t count) {
    if (array.is_none()) return nullptr;
    const auto values = array.cast<Doubles>();
    if (static_cast<size_t>(values.size()) != count) {
      refuse("there are ", values.size(), " values for ", count, " problems; give one for each");
    }
    held_.push_back(values);
    return values.data();
  }

  Settings settings_of(py::handle sinkhorn, py::handle masses, int threads) {
    Settings settings{{}, nullptr, threads, values_of(masses, batch_.count)};
    if (sinkhorn.is_none()) return settings;
    const auto [reg, tol, max_iter, reg_m] =
        sinkhorn.cast<std::tuple<double, double, int64_t, py::object>>();
    settings.sinkhorn = {reg, tol, max_iter};
    if (reg_m.is_none()) return settings;
    const auto [rows, columns] = reg_m.cast<std::pair<double, double>>();
    settings.sinkhorn = {reg, tol, max_iter, true, {reg / rows, reg / columns}};
    return settings;
  }

  struct Totals {
    py::ssize_t rows = 0, columns = 0, cells = 0;
  };

  Totals totals() const {
    Totals total;
    for (size_t k = 0; k < batch_.count; ++k) {
      total.rows += batch_.rows(k), total.columns += batch_.columns(k);
      total.cells += batch_.rows(k) * batch_.columns(k);
    }
    return total;
  }

  std::optional<Matrix> view(py::handle item, int ndim) const {
    constexpr int kFlags = py::array::c_style | py::detail::npy_api::NPY_ARRAY_ALIGNED_;
    if (Py_TYPE(item.ptr()) != py::detail::npy_api::get().PyArray_Type_) return {};
    const auto array = py::reinterpret_borrow<py::array>(item);
    if (array.ndim() != ndim || (array.flags() & kFlags) != kFlags) return {};
    const py::dtype type = array.dtype();
    const bool single = type.num() == float_;
    if ((!single && type.num() != double_) || type.byteorder() != '=') return {};
    return Matrix{array.data(), array.shape()[0], ndim == 2 ? array.shape()[1] : 1, single};
  }

  Matrix view_or_convert(const char* name, size_t k, py::handle item, int ndim) {
    if (const auto matrix = view(item, ndim)) return *matrix;
    held_.push_back(convert_(name, k, item, ndim));
    return view(held_.back(), ndim).value();
  }

  Batch::Items read(const char* name, py::handle source, int ndim) {
    if (source.is_none()) return {};
    // A tuple of its own, since another thread may change a list while the engine runs.
    const py::tuple parts(py::reinterpret_borrow<py::object>(source));
    held_.push_back(parts);
    if (py::isinstance<py::tuple>(source)) return unpack(name, parts);
    std::vector<Matrix> items;
    items.reserve(parts.size());
    for (py::handle item : parts) items.push_back(view_or_convert(name, items.size(), item, ndim));
    return items;
  }

  // Item k is rows offsets[k] to offsets[k + 1] of a matrix, folded to shapes[k] if given.
  std::vector<Matrix> unpack(const char* name, const py::tuple& parts) {
    const Matrix all = view_or_convert(name, 0, parts[0], 2);
    const auto offsets = parts[1].cast<Indices>();
    const bool folded = !parts[2].is_none();
    const auto shapes = folded ? parts[2].cast<Indices>() : Indices();
    const size_t row_bytes = all.columns * (all.single ? sizeof(float) : sizeof(double));
    std::vector<Matrix> items;
    items.reserve(offsets.size());
    for (py::ssize_t k = 0; k + 1 < offsets.size(); ++k) {
      const int64_t begin = offsets.data()[k], end = offsets.data()[k + 1];
      if (begin < 0 || end < begin || end > all.rows) {
        refuse("the offsets of ", name, " do not fit its values; build the Ragged again");
      }
      Matrix item{static_cast<const char*>(all.data) + begin * row_bytes, end - begin, all.columns,
                  all.single};
      if (folded) {
        item.rows = shapes.at(k, 0), item.columns = shapes.at(k, 1);
        const double cells = double(item.rows) * item.columns;
        if (std::min(item.rows, item.columns) < 0 || cells != (end - begin) * all.columns) {
          refuse("the shapes of ", name, " do not fit its values");
        }
      }
      items.push_back(item);
    }
    return items;
  }

  const int float_ = py::dtype::of<float>().num(), double_ = py::dtype::of<double>().num();
  py::function convert_;
  std::vector<py::object> held_;
  Batch batch_;
};

}  // namespace

void bind_transport(py::module_ module) {
  py::class_<Problems>(module, "Problems")
      .def(py::init<py::handle, py::handle, py::handle, py::handle, py::handle, py::handle, int,
                    bool, py::function>())
      .def("shapes", &Problems::shapes)
      .def("costs", &Problems::costs)
      .def("solve", &Problems::solve)
      .def("gradients", &Problems::gradients);
}

}  // namespace textmetrics
