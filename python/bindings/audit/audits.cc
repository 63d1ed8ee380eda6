// Audits, and the subjects that they and CrossRefMode can take.

#include <csignal>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "crossref/audit/checks/checks.h"
#include "crossref/audit/derive/derive.h"
#include "crossref/audit/derive/suggestion.h"
#include "crossref/audit/process/children.h"
#include "crossref/audit/process/isolation.h"
#include "crossref/audit/variations/trial.h"
#include "crossref/internal/copies.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/mode.h"
#include "fake/dispatch/operator.h"
#include "pybind11/functional.h"
#include "pybind11/stl.h"
#include "python/bindings/audit/audit_parts.h"
#include "python/bindings/bindings.h"
#include "python/bindings/core/calls.h"
#include "torch/csrc/Exceptions.h"
#include "torch/csrc/utils/pybind.h"

namespace faux::internal {

namespace {

namespace py = pybind11;

// PyTorch's FakeTensorMode, through a runner of _subjects.py.
class TorchSide final : public FakeSide {
 public:
  explicit TorchSide(py::object make_runner)
      : make_runner_(Share(std::move(make_runner))) {}

  std::string_view name() const override { return "torch"; }

 private:
  Outcome AnswerOnce(const Operator& op, Values arguments) const override {
    Outcome outcome = Run(op, arguments, /*symbolic=*/false);
    return outcome.error_type == kDataDependent
               ? Run(op, arguments, /*symbolic=*/true)
               : outcome;
  }

  Outcome Run(const Operator& op, Values arguments, bool symbolic) const {
    const RealScope real;
    const BelowAutograd below;
    const py::gil_scoped_acquire lock;
    const py::object runner =
        py::handle(make_runner_.get())(op.name(), symbolic);
    Stack twins =
        MetaTwinsOf(arguments, [&](const at::Tensor& twin, Device device) {
          return runner.attr("wrap")(twin, device).cast<at::Tensor>();
        });
    return Observe(twins, twins.size(),
                   [&] { CallKernel(runner, op.schema(), twins); });
  }

  const SharedObject make_runner_;
};

py::object HostFunction(const char* name) {
  return py::module_::import("fauxtensor._audit.host").attr(name);
}

[[noreturn]] void RunInFork(absl::FunctionRef<void()> child) {
  try {
    PyOS_AfterFork_Child();
    HostFunction("enter_fork")();
    // Autograd's engine refuses to start under it.
    const py::gil_scoped_release unlock;
    child();
  } catch (const py::error_already_set& error) {
    if (error.matches(PyExc_KeyboardInterrupt))
      std::ignore = std::raise(SIGINT);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the parent reports the exit.
  }
  std::_Exit(1);
}

ProcessId ForkPython(const Operator& op, absl::FunctionRef<void()> child) {
  const py::gil_scoped_acquire lock;
  HostFunction("prepare_fork")(op.name());
  PyOS_BeforeFork();
  const ProcessId pid = Fork();
  if (pid == 0) RunInFork(child);
  PyOS_AfterFork_Parent();
  return pid;
}

std::string ImportsOf(const Operator& op) {
  const py::gil_scoped_acquire lock;
  return HostFunction("imports_of")(op.name()).cast<std::string>();
}

std::vector<std::string> ImportedNamespaces() {
  const py::gil_scoped_acquire lock;
  return HostFunction("imported_namespaces")().cast<std::vector<std::string>>();
}

std::vector<std::string> WordsOf(const Operator& op) {
  const py::gil_scoped_acquire lock;
  return HostFunction("words_of")(op.name()).cast<std::vector<std::string>>();
}

bool HasStub(const Operator& op) {
  const py::gil_scoped_acquire lock;
  return py::module_::import("fauxtensor._core.rules")
      .attr("has_stub")(op.name())
      .cast<bool>();
}

py::object CompilerFunction(const char* name) {
  return py::module_::import("fauxtensor._audit.tracing").attr(name);
}

constexpr Compiler kCompiler = {
    .compiled = [](const Operator& op) -> std::function<void(Stack&)> {
      return [&op](Stack& stack) {
        const py::gil_scoped_acquire lock;
        CallKernel(CompilerFunction("compiled")(op.name()), op.schema(), stack,
                   Defaults::kLeftOut);
      };
    },
    .on_symbols =
        [](const Operator& op, Values arguments,
           std::optional<int64_t> unbacked) {
          const py::gil_scoped_acquire lock;
          Stack stack = arguments.vec();
          return Attempt([&] {
            CallKernel(CompilerFunction("on_symbols")(op.name(), unbacked),
                       op.schema(), stack, Defaults::kLeftOut);
          });
        }};

void CheckSignals() {
  const py::gil_scoped_acquire lock;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

AuditOptions OptionsOf(const Operator& op, const py::object& given) {
  AuditOptions options;
  const auto read = [&]<typename T>(const char* name, T& option) {
    option = given.attr(name).cast<T>();
  };
  read("seed", options.seed);
  read("vary", options.vary);
  read("contracts", options.contracts);
  read("claimed_dtypes", options.claimed_dtypes);
  read("gradients", options.gradients);
  read("pin", options.pin);
  read("pin_values", options.pin_values);
  read("timeout", options.timeout_seconds);
  read("show_output", options.show_output);
  read("strict", options.strict);
  const auto is = [&](const char* name, const char* word) {
    return given.attr(name).cast<std::string>() == word;
  };
  options.accepts_invalid_is_note = is("accepts_invalid", "note");
  if (is("isolation", "spawn")) options.isolation = Isolation::kSpawn;
  if (is("isolation", "none")) options.isolation = Isolation::kNone;
  if (given.attr("reference").is_none()) return options;
  options.reference = [&op,
                       function = Share(given.attr("reference"))](Stack stack) {
    const py::gil_scoped_acquire lock;
    CallKernel(function.get(), op.schema(), stack);
    return stack;
  };
  return options;
}

class AuditTask {
 public:
  AuditTask(const std::string& name, const py::tuple& args,
            const py::dict& kwargs, std::shared_ptr<FakeSide> side,
            const py::object& options, std::function<int64_t()> count_warnings)
      : op_(FindOperator(name)),
        arguments_(StackFor(op_.schema(), args, kwargs)),
        setup_{.options = OptionsOf(op_, options),
               .side = std::move(side),
               .count_other_warnings = std::move(count_warnings),
               .poll = CheckSignals} {}

  // `spawn` sets a new process to work on the journal at a path.
  Report Run(const std::function<ProcessId(const std::string&)>& spawn) const {
    const Launcher spawner = {
        .start = [&](Journal& journal) { return spawn(journal.path()); },
        .stays = true};
    try {
      const py::gil_scoped_release unlock;
      return AuditAndSuggest(MakeExample(), setup_, spawner);
    } catch (const AuditInterrupted&) {
      PyErr_SetNone(PyExc_KeyboardInterrupt);
      throw py::error_already_set();
    }
  }

  void Serve(const std::string& journal_path, std::string imports) {
    setup_.imports = std::move(imports);
    const py::gil_scoped_release unlock;
    Journal journal(journal_path);
    ServeAudit(MakeExample(), setup_, journal);
  }

 private:
  Example MakeExample() const {
    ParsedCall call = Capture(op_, arguments_);
    Pin(call, setup_.options);
    return GivenExample(std::move(call));
  }

  const Operator& op_;
  const Stack arguments_;
  AuditSetup setup_;
};

Derivation DeriveFor(const std::string& name,
                     const std::vector<std::pair<py::tuple, py::dict>>& calls,
                     double seconds) {
  const Operator& op = FindOperator(name);
  std::vector<Stack> examples;
  examples.reserve(calls.size());
  for (const auto& [args, kwargs] : calls)
    examples.push_back(StackFor(op.schema(), args, kwargs));
  try {
    const py::gil_scoped_release unlock;
    return Derive(op, examples, seconds, CheckSignals);
  } catch (const AuditInterrupted&) {
    PyErr_SetNone(PyExc_KeyboardInterrupt);
    throw py::error_already_set();
  }
}

void BindDerivations(py::module_& module) {
  py::class_<Derivation>(module, "Derivation",
                         "A derived fake kernel. `str` gives its evidence, or "
                         "the reason why there is none.")
      .def(py::init<std::string, std::string, std::string, std::string>())
      .def_property_readonly("ok", &Derivation::ok)
      .def_readonly("op", &Derivation::op)
      .def_readonly("report", &Derivation::report)
      .def_readonly("python", &Derivation::python)
      .def_readonly("cpp", &Derivation::cpp)
      .def("__str__", [](const Derivation& self) {
        return self.op + ": " + self.report + (self.ok() ? "\n" : "") +
               self.python;
      });
  module.attr("DERIVATION_SECONDS") = kDerivationSeconds;
  module.def("derive", DeriveFor);
  module.def("lacks_fake_kernel", [](const std::string& op) {
    return LacksFakeKernel(FindOperator(op));
  });
  module.def("check_is_own_module", CheckIsOwnModule);
  module.def("write_kernels", WriteKernels);
}

}  // namespace

void BindAudits(py::module_& module) {
  const py::class_<FakeSide, std::shared_ptr<FakeSide>> side(module,
                                                             "FakeSide");
  module.def("own_side", [](const std::string& name) {
    return std::const_pointer_cast<FakeSide>(MakeFakeSide(SubjectNamed(name)));
  });
  module.def("torch_side",
             [](py::object make_runner) -> std::shared_ptr<FakeSide> {
               return std::make_shared<TorchSide>(std::move(make_runner));
             });
  CurrentHost() = {ForkPython, ImportsOf, ImportedNamespaces,
                   WordsOf,    HasStub,   &kCompiler};
  py::class_<AuditTask>(module, "AuditTask")
      .def(py::init<const std::string&, const py::tuple&, const py::dict&,
                    std::shared_ptr<FakeSide>, const py::object&,
                    std::function<int64_t()>>())
      .def("run", &AuditTask::Run)
      .def("serve", &AuditTask::Serve);
  module.def("become_child", BecomeChild);
  module.def("decline_audit", [](const std::string& path, std::string reason) {
    Journal(path).Finish({Ending::Kind::kCannotRunHere, std::move(reason)});
  });
  BindSweeps(module);
  BindDerivations(module);
}

}  // namespace faux::internal
