// FakeMode, CrossRefMode and the report. Python enters and leaves a mode apart
// from making it, so these bind the modes' states and a scope.

#include <memory>
#include <string>
#include <utility>

#include "ATen/core/dispatch/Dispatcher.h"
#include "c10/util/StringUtil.h"
#include "crossref/internal/checker.h"
#include "crossref/report.h"
#include "fake/cuda/stand_ins.h"
#include "fake/dispatch/mode_scope.h"
#include "fake/fake_mode.h"
#include "fake/internal/features.h"
#include "fake/symbols.h"
#include "fake/tensor/call_text.h"
#include "fake/values/known_values.h"
#include "fake/values/recipe.h"
#include "pybind11/functional.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"
#include "torch/csrc/utils/device_lazy_init.h"
#include "torch/csrc/utils/pybind.h"

namespace faux::internal {
namespace {

namespace py = pybind11;

class Scope {
 public:
  explicit Scope(const std::shared_ptr<Mode>& mode)
      : scope_(std::make_unique<ModeScope>(mode, ErrorClasses::Of::kHost)) {
    InstallDeviceGuard();
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  // The collector may run on any thread, so a scope never closed stays open.
  ~Scope() { std::ignore = scope_.release(); }

  void Close() {
    // torch may believe that the stand-in has started the real CUDA.
    torch::utils::set_requires_device_init(c10::kCUDA, true);
    scope_.reset();
  }

 private:
  std::unique_ptr<ModeScope> scope_;
};

CrossRefOptions MakeOptions(std::function<bool(const std::string&)> ignore_op,
                            bool check_strides, bool check_aliasing, bool exact,
                            bool keep_going, bool record, bool check_storage) {
  CrossRefOptions options = {.check_strides = check_strides,
                             .check_aliasing = check_aliasing,
                             .exact = exact,
                             .keep_going = keep_going,
                             .record = record,
                             .check_storage = check_storage};
  if (ignore_op) {
    options.ignore_op = [ignore_op = std::move(ignore_op)](const auto& op) {
      return ignore_op(c10::toString(op.operator_name()));
    };
  }
  return options;
}

}  // namespace

void BindModes(py::module_& module) {
  const py::class_<Mode, std::shared_ptr<Mode>> base(module, "Mode");
  py::class_<Scope>(module, "Scope")
      .def(py::init<std::shared_ptr<Mode>>(), py::arg("mode").none(true))
      .def("close", &Scope::Close);
  py::class_<UnknownSize>(module, "UnknownSize",
                          "A size that depends on unknown values.")
      .def_readonly("op", &UnknownSize::op)
      .def_readonly("min", &UnknownSize::min)
      .def_readonly("max", &UnknownSize::max);
  py::class_<FakeState, Mode, std::shared_ptr<FakeState>>(module, "FakeState")
      .def(py::init([](bool allow_real_inputs, const DeviceProfile& cuda,
                       const Symbols* symbols, SizeHint size_hint) {
        return MakeFakeState({.allow_real_inputs = allow_real_inputs,
                              .cuda = cuda,
                              .symbols = symbols,
                              .size_hint = std::move(size_hint)},
                             ModeOwner::kUser);
      }))
      .def("from_tensor", &FakeState::FromTensor);
  py::class_<CrossRefOptions>(module, "CrossRefOptions")
      .def(py::init(&MakeOptions));
  py::class_<Checker, Mode, std::shared_ptr<Checker>>(module, "Checker")
      .def(py::init<CrossRefOptions, std::shared_ptr<FakeSide>>())
      .def("report", &Checker::report)
      .def("save_trace", [](const Checker& checker, const std::string& path) {
        WriteTrace(checker.trace(), path);
      });
  // An audit or a call outside any mode, running a fake kernel.
  module.def("in_engines_mode", [] {
    return FakedGpu() != nullptr && !CurrentMode()->is_users();
  });
  module.def("repair_thread", &ThreadSettings::Repair);
}

}  // namespace faux::internal
