// textmetrics._cuda: device pointers, sizes and a stream in; kernels queued.
//
// It takes only numbers, so it uses Python's own C interface: that compiles in a second, and adds
// the least to a launch.
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "bindings/without_gil.h"
#include "common/cuda/kernels.h"
#include "transport/limits.h"

namespace textmetrics::cuda {
namespace {

// A dict of numbers, all of which must be read. A pointer is an address, with 0 for none.
class Fields {
 public:
  explicit Fields(PyObject* dict) : dict_(dict) {}

  template <class T>
  void read(const char* name, T& field) {
    PyObject* const value = PyDict_GetItemString(dict_, name);
    if (!value) throw std::invalid_argument(std::string(name) + " is missing");
    ++count_;
    if constexpr (std::is_pointer_v<T>) {
      field = static_cast<T>(PyLong_AsVoidPtr(value));
    } else if constexpr (std::is_floating_point_v<T>) {
      field = PyFloat_AsDouble(value);
    } else {
      field = static_cast<T>(PyLong_AsLongLong(value));
    }
    if (PyErr_Occurred()) throw std::invalid_argument(std::string(name) + " is not a number");
  }

  void finish() const {
    if (count_ != PyDict_Size(dict_)) throw std::invalid_argument("a field is unknown");
  }

 private:
  PyObject* const dict_;
  Py_ssize_t count_ = 0;
};

#define TM_READ(name) fields.read(#name, work.name)

void read(Fields& fields, Aggregation& work) {
  TM_READ(count), TM_READ(width), TM_READ(vectors), TM_READ(rows), TM_READ(weights);
  TM_READ(opens_text), TM_READ(spans), TM_READ(scale), TM_READ(reach), TM_READ(neighbors);
  TM_READ(out), TM_READ(masses);
}

void read(Fields& fields, Costs& work) {
  TM_READ(count), TM_READ(tiles), TM_READ(pairs), TM_READ(x), TM_READ(y), TM_READ(single);
  TM_READ(distance), TM_READ(out);
}

void read(Fields& fields, Matching& work) {
  TM_READ(count), TM_READ(pairs), TM_READ(products), TM_READ(a), TM_READ(b), TM_READ(out);
}

void read(Fields& fields, Extent& work) { TM_READ(points), TM_READ(columns), TM_READ(cells); }

void read(Fields& fields, Transport& work) {
  read(fields, work.extent);
  TM_READ(count), TM_READ(problems), TM_READ(costs), TM_READ(single), TM_READ(a), TM_READ(b);
  TM_READ(blocks), TM_READ(threads), TM_READ(taken), TM_READ(scratch), TM_READ(status);
  TM_READ(iterations), TM_READ(cost), TM_READ(objective), TM_READ(u), TM_READ(v), TM_READ(plans);
}

void read(Fields& fields, Exact& work) {
  read(fields, work.batch);
  TM_READ(cutoffs);
}

void read(Fields& fields, Entropic& work) {
  read(fields, work.batch);
  TM_READ(reg), TM_READ(tol), TM_READ(max_iter), TM_READ(warm);
}

void read(Fields& fields, Attention& work) {
  TM_READ(nodes), TM_READ(edges), TM_READ(heads), TM_READ(dim), TM_READ(single), TM_READ(h);
  TM_READ(att_self), TM_READ(att_neighbor), TM_READ(weights), TM_READ(indptr), TM_READ(indices);
  TM_READ(scores), TM_READ(attention);
}

void read(Fields& fields, AttentionForward& work) {
  read(fields, work.in);
  TM_READ(z), TM_READ(malformed);
}

void read(Fields& fields, AttentionBackward& work) {
  read(fields, work.in);
  TM_READ(grad_z), TM_READ(grad_z_stride), TM_READ(grad_h), TM_READ(grad_att_self);
  TM_READ(grad_att_neighbor), TM_READ(grad_weights), TM_READ(scratch);
}

template <class Work>
Work read_all(PyObject* dict) {
  Fields fields(dict);
  Work work{};
  read(fields, work);
  fields.finish();
  return work;
}

template <class Work>
PyObject* queue(void (*kernels)(const Work&, Stream), PyObject* dict, Stream stream) {
  const Work work = read_all<Work>(dict);
  {
    // A launch waits while the device's queue is full, and the first one loads the kernels.
    const WithoutGil released;
    kernels(work, stream);
  }
  Py_RETURN_NONE;
}

PyObject* launch(PyObject* arguments) {
  const char* text;
  int device;
  unsigned long long handle;
  PyObject* dict;
  if (!PyArg_ParseTuple(arguments, "siKO!", &text, &device, &handle, &PyDict_Type, &dict))
    return {};
  const std::string_view name = text;
  const Stream stream{device, reinterpret_cast<void*>(handle)};
  if (name == "ngram_aggregate") return queue(ngram_aggregate, dict, stream);
  if (name == "pair_costs") return queue(pair_costs, dict, stream);
  if (name == "ngram_match") return queue(ngram_match, dict, stream);
  if (name == "emd") return queue(emd, dict, stream);
  if (name == "sinkhorn") return queue(sinkhorn, dict, stream);
  if (name == "hop_attention_forward") return queue(hop_attention_forward, dict, stream);
  if (name == "hop_attention_backward") return queue(hop_attention_backward, dict, stream);
  throw std::invalid_argument("there is no such kernel");
}

template <int64_t (*Bytes)(const Extent&, int)>
PyObject* transport_scratch(PyObject* arguments) {
  int device;
  PyObject* dict;
  if (!PyArg_ParseTuple(arguments, "iO!", &device, &PyDict_Type, &dict)) return {};
  return PyLong_FromLongLong(Bytes(read_all<Extent>(dict), device));
}

PyObject* attention_scratch(PyObject* arguments) {
  long long nodes, edges, heads, dim;
  if (!PyArg_ParseTuple(arguments, "LLLL", &nodes, &edges, &heads, &dim)) return {};
  return PyLong_FromLongLong(hop_attention_scratch(nodes, edges, heads, dim));
}

PyObject* probe_device(PyObject* arguments) {
  int device;
  if (!PyArg_ParseTuple(arguments, "i", &device)) return {};
  {
    const WithoutGil released;
    probe(device);
  }
  Py_RETURN_NONE;
}

template <PyObject* (*Function)(PyObject*)>
PyObject* translating_errors(PyObject*, PyObject* arguments) {
  try {
    return Function(arguments);
  } catch (const std::invalid_argument& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

PyMethodDef methods[] = {
    {"probe", translating_errors<probe_device>, METH_VARARGS, nullptr},
    {"launch", translating_errors<launch>, METH_VARARGS, nullptr},
    {"emd_scratch", translating_errors<transport_scratch<emd_scratch>>, METH_VARARGS, nullptr},
    {"sinkhorn_scratch", translating_errors<transport_scratch<sinkhorn_scratch>>, METH_VARARGS,
     nullptr},
    {"hop_attention_scratch", translating_errors<attention_scratch>, METH_VARARGS, nullptr},
    {}};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_cuda", nullptr, -1, methods, {}, {}, {}, {}};

}  // namespace
}  // namespace textmetrics::cuda

PyMODINIT_FUNC PyInit__cuda() {
  using namespace textmetrics;
  PyObject* module = PyModule_Create(&cuda::definition);
  if (module && (PyModule_AddIntConstant(module, "MAX_SIDE", transport::kMaxGpuSide) < 0 ||
                 PyModule_AddIntConstant(module, "MAX_CELLS", transport::kMaxCells) < 0 ||
                 PyModule_AddIntConstant(module, "MAX_EXACT_POINTS", cuda::kMaxExactPoints) < 0 ||
                 PyModule_AddIntConstant(module, "TILE", cuda::Costs::kTile) < 0)) {
    Py_CLEAR(module);
  }
  return module;
}
