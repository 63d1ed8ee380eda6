// The faux command, inside Python.

#include "cli/command_line.h"

#include <optional>
#include <string>

#include "base/version.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"

namespace faux::internal {
namespace {

namespace py = pybind11;

// A word need not be UTF-8.
py::object Decoded(const std::string& word) {
  return py::module_::import("os").attr("fsdecode")(py::bytes(word));
}

py::object Decoded(const std::optional<std::string>& word) {
  return word ? Decoded(*word) : py::none();
}

py::object Decoded(const Words& words) {
  py::list list;
  for (const std::string& word : words) list.append(Decoded(word));
  return list;
}

template <auto kField>
py::object Text(const RunFlags& flags) {
  return Decoded(flags.*kField);
}

}  // namespace

void BindCommandLine(py::module_& module) {
  module.attr("VERSION") = kVersion;
  py::class_<RunFlags>(module, "RunFlags")
      .def_property_readonly("script", Text<&RunFlags::script>)
      .def_readonly("is_module", &RunFlags::is_module)
      .def_property_readonly("gpu", Text<&RunFlags::gpu>)
      .def_readonly("ranks", &RunFlags::ranks)
      .def_readonly("rank", &RunFlags::rank)
      .def_readonly("steps", &RunFlags::steps)
      .def_readonly("seconds", &RunFlags::seconds)
      .def_readonly("verbose", &RunFlags::verbose)
      .def_readonly("eager", &RunFlags::eager)
      .def_property_readonly("setup", Text<&RunFlags::setup>)
      .def_property_readonly("assume", Text<&RunFlags::assume>)
      .def_property_readonly("largest", Text<&RunFlags::largest>)
      .def_readonly("network", &RunFlags::network)
      .def_property_readonly("writable", Text<&RunFlags::writable>)
      .def_property_readonly("json", Text<&RunFlags::json>)
      .def_property_readonly("html", Text<&RunFlags::html>)
      .def_property_readonly("snapshot", Text<&RunFlags::snapshot>)
      .def_property_readonly("trace", Text<&RunFlags::trace>)
      .def_property_readonly("calibration", Text<&RunFlags::calibration>)
      .def_readonly("link_speed", &RunFlags::link_speed)
      .def_readonly("network_speed", &RunFlags::network_speed);
  py::class_<CalibrateFlags>(module, "CalibrateFlags")
      .def_property_readonly(
          "output",
          [](const CalibrateFlags& flags) { return Decoded(flags.output); })
      .def_property_readonly("gpu", [](const CalibrateFlags& flags) {
        return Decoded(flags.gpu);
      });
  py::class_<CommandLine>(module, "CommandLine")
      .def(py::init<Words>())
      .def_property_readonly("name", &CommandLine::name)
      .def_property_readonly(
          "imports",
          [](const CommandLine& line) { return Decoded(line.imports()); })
      .def_property_readonly("run_flags", &CommandLine::run_flags)
      .def_property_readonly("calibrate_flags", &CommandLine::calibrate_flags)
      // Autograd's engine refuses a caller that holds the lock.
      .def("execute", &CommandLine::Execute,
           py::call_guard<py::gil_scoped_release>());
}

}  // namespace faux::internal
