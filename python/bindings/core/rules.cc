// Kernels written in Python: users' rules, and torch.library's fake kernels.

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "fake/dispatch/operator.h"
#include "fake/dispatch/run_kernel.h"
#include "fake/dispatch/thread_caller.h"
#include "fake/register_rule.h"
#include "infer/unknowns.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"
#include "python/bindings/core/calls.h"
#include "torch/csrc/utils/pybind.h"

namespace faux::internal {
namespace {

namespace py = pybind11;

class PythonRule final : public c10::OperatorKernel {
 public:
  explicit PythonRule(py::object function)
      : function_(Share(std::move(function))) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
                  Stack* stack) {
    const py::gil_scoped_acquire lock;
    CallKernel(function_.get(), op.schema(), *stack);
  }

 private:
  const SharedObject function_;
};

// From an operator's name to its fake kernel, or to None.
py::handle find_fake_kernel;

constexpr FakeKernels kFakeKernels = {
    .has =
        [](const Operator& op) {
          const py::gil_scoped_acquire lock;
          return !find_fake_kernel(op.name()).is_none();
        },
    .run =
        [](const Operator& op, Stack& stack) {
          const py::gil_scoped_acquire lock;
          const py::object kernel = find_fake_kernel(op.name());
          if (kernel.is_none()) return false;
          CallKernel(kernel, op.schema(), stack, Defaults::kLeftOut);
          return true;
        }};

}  // namespace

void BindRules(py::module_& module) {
  const py::class_<RuleRegistration> registration(module, "Registration");
  module.def("register_rule", [](const std::string& op, py::object function) {
    return RegisterKernel(
        op, c10::KernelFunction::makeFromBoxedFunctor(
                std::make_unique<PythonRule>(std::move(function))));
  });
  module.def("new_dynamic_size", [](const c10::SymInt& min,
                                    const std::optional<c10::SymInt>& max) {
    return ChooseLoneSize(ThreadCaller(), Size(min), std::optional<Size>(max))
        .sym();
  });
  module.def("set_fake_kernel_finder", [](py::object finder) {
    find_fake_kernel = finder.release();
    SetFakeKernels(&kFakeKernels);
  });
}

}  // namespace faux::internal
