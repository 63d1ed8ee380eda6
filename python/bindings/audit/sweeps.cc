// What the pytest plugin needs to audit a whole library.

#include <map>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "base/files.h"
#include "base/printable.h"
#include "crossref/audit/suite/collector.h"
#include "crossref/audit/suite/expected_failures.h"
#include "crossref/audit/suite/report_file.h"
#include "crossref/audit/suite/sweep.h"
#include "fake/dispatch/hook.h"
#include "pybind11/functional.h"
#include "pybind11/stl.h"
#include "python/bindings/audit/audit_parts.h"
#include "torch/csrc/jit/python/pybind_utils.h"

namespace faux::internal {

namespace {

namespace py = pybind11;

void RunUnwatched(absl::FunctionRef<void()> run) {
  const py::gil_scoped_acquire lock;
  const py::object set =
      py::module_::import("torch._C._dynamo.eval_frame").attr("set_eval_frame");
  const absl::Cleanup restore = [&, earlier = set(py::none())] {
    set(earlier);
  };
  run();
}

void BindCollector(py::module_& module) {
  py::class_<Sample>(module, "Sample")
      .def_readonly("traits", &Sample::traits)
      .def_readonly("cost", &Sample::cost)
      .def("arguments", [](const Sample& sample) {
        py::list arguments;
        for (c10::IValue& argument : sample.Arguments())
          arguments.append(torch::jit::toPyObject(std::move(argument)));
        return arguments;
      });
  py::class_<Collected>(module, "Collected")
      .def_readonly("samples", &Collected::samples)
      .def_readonly("trouble", &Collected::trouble)
      .def_readonly("failing", &Collected::failing)
      .def("calls", [](const Collected& collected, const std::string& op) {
        Report report = collected.calls;
        report.op = op;
        return report;
      });
  module.def("start_collecting", [](std::vector<std::string> namespaces,
                                    std::shared_ptr<FakeSide> side,
                                    std::function<bool()> is_capturing) {
    StartCollecting({std::move(namespaces), std::move(side),
                     std::move(is_capturing), RunUnwatched});
  });
  module.def("stop_collecting", StopCollecting);
}

// The reports of one operator merge, in the order of the operators' names.
struct Results {
  explicit Results(const std::vector<Report>& reports) {
    std::map<std::string, Report> merged;
    for (const Report& report : reports) {
      AddAudit(
          merged.try_emplace(report.op, Report{.op = report.op}).first->second,
          report);
    }
    for (auto& [op, report] : merged) all.push_back({std::move(report)});
  }

  void Expect(const std::string& path) {
    ExpectedFailures expected;
    expected.Read(path);
    std::set<std::string> names;
    for (const OperatorResult& result : all) names.insert(result.report.op);
    expected.CheckOperators(names);
    for (OperatorResult& result : all) expected.Apply(result);
  }

  SweepResults all;
};

template <typename Print>
std::string Printed(const Print& print) {
  std::ostringstream out;
  print(out);
  return out.str();
}

void BindResults(py::module_& module) {
  py::class_<OperatorResult>(module, "OperatorResult")
      .def_readonly("report", &OperatorResult::report)
      .def_readonly("expected", &OperatorResult::expected)
      .def("findings_text",
           [](const OperatorResult& result) {
             return Printed([&](auto& out) {
               PrintResult(out, result, /*verbose=*/false);
             });
           })
      .def("text", [](const OperatorResult& result) {
        return Printed([&](auto& out) { PrintResult(out, result, true); });
      });
  py::class_<Results>(module, "Results")
      .def(py::init<const std::vector<Report>&>())
      .def_readonly("operators", &Results::all)
      .def("expect", &Results::Expect)
      .def("update_expected",
           [](const Results& results, const std::string& path) {
             UpdateExpectedFailures(path, results.all);
           })
      .def("save_json",
           [](const Results& results, const std::string& path) {
             WriteText(path, ToJson(results.all));
           })
      .def("totals", [](const Results& results) {
        return Printed([&](auto& out) { PrintTotals(out, results.all); });
      });
}

}  // namespace

void BindSweeps(py::module_& module) {
  BindCollector(module);
  BindResults(module);
  module.def("rank_of", RankOf);
  module.def("printable",
             [](const std::string& text) { return Printable(text, "\n"); });
  module.def("check_expected",
             [](const std::string& path) { ExpectedFailures().Read(path); });
  module.def("pins_for",
             [](const std::string& op, const std::vector<std::string>& pins) {
               return PinsFor(FindOperator(op), pins);
             });
  module.def("failed_audit", [](const std::string& op, std::string error) {
    return FailedAudit(op, "example", "an audit that ends", std::move(error));
  });
  module.def("skipped_audit", [](const std::string& op, std::string reason) {
    return Report{.skipped = {{op, std::move(reason), 1}}, .op = op};
  });
}

}  // namespace faux::internal
