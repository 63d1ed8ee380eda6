// The report of CrossRef and of audits.

#include "crossref/report.h"

#include <string>
#include <utility>
#include <vector>

#include "base/printable.h"
#include "c10/util/StringUtil.h"
#include "crossref/audit/suite/report_file.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"

namespace faux::internal {
namespace py = pybind11;

namespace {

// Each part of a report travels as a report that holds it alone.
template <typename Part>
auto Pickling(std::vector<Part> Report::* list) {
  return py::pickle(
      [=](const Part& part) {
        Report report;
        (report.*list).push_back(part);
        return Packed(report);
      },
      [=](const std::string& text) { return (Unpacked(text).*list).at(0); });
}

SweepResults AsResults(Report report) {
  // That of a mode is about many operators.
  if (report.op.empty()) report.op = "crossref";
  return {{std::move(report)}};
}

}  // namespace

void BindReport(py::module_& module) {
  const auto text = [](const auto& value) { return c10::str(value); };
  py::class_<Finding>(module, "Finding")
      .def(Pickling(&Report::findings))
      .def_readonly("op", &Finding::op)
      .def_readonly("call", &Finding::call)
      .def_property_readonly(
          "phase",
          [](const Finding& finding) { return PhaseName(finding.phase); })
      .def_readonly("subject", &Finding::subject)
      .def_readonly("field", &Finding::field)
      .def_readonly("real", &Finding::real)
      .def_readonly("fake", &Finding::fake)
      .def_readonly("check", &Finding::check)
      .def_property_readonly("severity",
                             [](const Finding& finding) {
                               return IsError(finding) ? "error" : "warning";
                             })
      .def_readonly("count", &Finding::count)
      .def_readonly("variations", &Finding::variations)
      .def_readonly("cpp_reproducer", &Finding::cpp_reproducer)
      .def_readonly("python_reproducer", &Finding::python_reproducer)
      .def_readonly("suggested_fix", &Finding::suggested_fix)
      .def("__repr__", [=](const Finding& finding) { return text(finding); });
  py::class_<Skipped>(module, "Skipped")
      .def(Pickling(&Report::skipped))
      .def_readonly("op", &Skipped::op)
      .def_readonly("reason", &Skipped::reason)
      .def_readonly("count", &Skipped::count)
      .def("__repr__", [](const Skipped& entry) {
        return Printable(
            c10::str(entry.count, " x ", entry.op, ": ", entry.reason));
      });
  py::class_<Note>(module, "Note")
      .def(Pickling(&Report::notes))
      .def_readonly("op", &Note::op)
      .def_readonly("text", &Note::text)
      .def("__repr__", [](const Note& note) {
        return Printable(note.op + ": " + note.text);
      });
  py::class_<Report>(module, "Report")
      .def(py::init())
      .def(py::pickle([](const Report& report) { return Packed(report); },
                      [](const std::string& text) { return Unpacked(text); }))
      .def("to_json",
           [](const Report& report) { return ToJson(AsResults(report)); })
      .def("to_junit",
           [](const Report& report) { return ToJunit(AsResults(report)); })
      .def_readonly("op", &Report::op)
      .def_readonly("seconds", &Report::seconds)
      .def_property_readonly("ok", &Report::ok)
      .def_property_readonly("unchecked", &Report::unchecked)
      .def_readonly("findings", &Report::findings)
      .def_readonly("skipped", &Report::skipped)
      .def_readonly("checked", &Report::checked)
      .def_readonly("notes", &Report::notes)
      .def("__repr__", [=](const Report& report) { return text(report); });
}

}  // namespace faux::internal
