// The extension module dpm._core. Only the files of this folder know Python.
#include "bindings/arrays.h"
#include "runtime/parallel.h"

namespace dpm {

void bind_cdf(py::module_& module);
void bind_image(py::module_& module);
void bind_mixture(py::module_& module);
void bind_neighbours(py::module_& module);
void bind_rbf(py::module_& module);
void bind_svm(py::module_& module);

namespace {

void raise_pending_signal() {
  const py::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  // Signals reach the main thread only. The tasks that it then abandons learn of it here.
  py::module_::import("dpm._support.interrupts").attr("stop_if_abandoned")();
}

void bind_runtime(py::module_& module) {
  module.def("best_isa", [] { return static_cast<int>(best_isa()); });
  module.def("active_isa", [] { return static_cast<int>(active_isa()); });
  module.def("set_active_isa", [](int level) { set_active_isa(static_cast<Isa>(level)); });
}

}  // namespace
}  // namespace dpm

PYBIND11_MODULE(_core, module) {
  dpm::set_interrupt_poll(dpm::raise_pending_signal);
  dpm::bind_runtime(module);
  dpm::bind_cdf(module);
  dpm::bind_image(module);
  dpm::bind_mixture(module);
  dpm::bind_neighbours(module);
  dpm::bind_rbf(module);
  dpm::bind_svm(module);
}
