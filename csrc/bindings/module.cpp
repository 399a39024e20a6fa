// The extension's entry point. Each area has one file beside this one and one submodule.
#include <pthread.h>
#include <pybind11/pybind11.h>

#include "common/constants.h"
#include "common/error.h"
#include "common/isa.h"
#include "common/parallel.h"

namespace py = pybind11;

namespace textmetrics {

// Declares and calls `void bind_<area>(py::module_)`, which bindings/<area>.cpp defines.
#define TM_BIND(area)            \
  void bind_##area(py::module_); \
  bind_##area(module.def_submodule(#area))

void bind_areas([[maybe_unused]] py::module_ module) {
  // One TM_BIND(area); line per area.
  TM_BIND(transport);
  TM_BIND(graph);
  TM_BIND(encoder);
  TM_BIND(matching);
  TM_BIND(ngrams);
  TM_BIND(ragged);
  TM_BIND(rewards);
  TM_BIND(stats);
  TM_BIND(text);
}

namespace {

// Python runs signal handlers on its main thread only, so no other thread need wait for the GIL.
unsigned long main_thread;

void raise_pending_signal() {
  if (PyThread_get_thread_ident() != main_thread) return;
  py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void translate_input_error(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    py::set_error(py::module_::import("textmetrics.core.errors").attr("InputError"), error.what());
  }
}

py::list isa_level_names() {
  py::list names;
  for (Isa level : isa_levels()) names.append(isa_name(level));
  return names;
}

}  // namespace
}  // namespace textmetrics

PYBIND11_MODULE(_native, module) {
  using namespace textmetrics;
  main_thread =
      py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>();
  pthread_atfork(nullptr, nullptr, [] { main_thread = PyThread_get_thread_ident(); });
  set_interrupt_hook(raise_pending_signal);
  py::register_local_exception_translator(translate_input_error);
  module.def("isa", [] { return isa_name(isa()); });
  module.def("isa_levels", isa_level_names);
  module.def("set_isa", set_isa);
  py::list distances;
  for (const char* name : kDistanceNames) distances.append(name);
  module.attr("DISTANCES") = py::tuple(distances);
  module.attr("SLOPE") = kSlope;
  bind_areas(module);
}
