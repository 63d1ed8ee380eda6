// Kernels written in Python: users' rules, and torch.library's fake kernels.

#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "fake/internal/operator.h"
#include "fake/internal/run_kernel.h"
#include "fake/register_rule.h"
#include "meta_kernels/core/check.h"
#include "python/bindings.h"
#include "torch/csrc/DynamicTypes.h"
#include "torch/csrc/jit/python/pybind_utils.h"
#include "torch/csrc/utils/tensor_memoryformats.h"

namespace faux::internal {
namespace {

namespace py = pybind11;

py::object ToPython(const c10::Argument& argument, c10::IValue value) {
  c10::TypePtr type = argument.real_type();
  if (const auto optional = type->cast<c10::OptionalType>()) {
    type = optional->getElementType();
  }
  // These three are boxed as integers.
  if (value.isInt() && type->kind() == c10::TypeKind::ScalarTypeType) {
    return py::cast(value.toScalarType());
  }
  if (value.isInt() && type->kind() == c10::TypeKind::MemoryFormatType) {
    return py::cast(value.toMemoryFormat());
  }
  if (value.isInt() && type->kind() == c10::TypeKind::LayoutType) {
    return py::reinterpret_borrow<py::object>(
        reinterpret_cast<PyObject*>(torch::getTHPLayout(value.toLayout())));
  }
  return torch::jit::toPyObject(std::move(value));
}

// Needs Python's lock.
void CallKernel(py::handle kernel, const c10::FunctionSchema& schema,
                Stack& stack) {
  py::list args;
  py::dict kwargs;
  size_t next = stack.size() - schema.arguments().size();
  for (const c10::Argument& argument : schema.arguments()) {
    const py::object value = ToPython(argument, stack[next++]);
    if (argument.kwarg_only()) {
      kwargs[argument.name().c_str()] = value;
    } else {
      args.append(value);
    }
  }
  py::object result;
  try {
    result = kernel(*args, **kwargs);
  } catch (const py::error_already_set& error) {
    RethrowIfOwn(error);
    throw;
  }
  torch::jit::drop(stack, schema.arguments().size());
  const auto& returns = schema.returns();
  if (returns.empty()) return;
  const py::tuple values =
      returns.size() == 1 ? py::make_tuple(result) : py::tuple(result);
  FAUX_CHECK(values.size() == returns.size(), "the kernel returned ",
             values.size(), " values, not ", returns.size());
  for (size_t i = 0; i < returns.size(); ++i) {
    stack.push_back(torch::jit::toIValue(values[i], returns[i].real_type()));
  }
}

class PythonRule final : public c10::OperatorKernel {
 public:
  explicit PythonRule(py::object function)
      : function_(function.release().ptr()) {}
  ~PythonRule() override {
    if (Py_IsInitialized() == 0) return;
    const PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF(function_);
    PyGILState_Release(state);
  }

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet /*keys*/,
                  Stack* stack) {
    const py::gil_scoped_acquire lock;
    CallKernel(function_, op.schema(), *stack);
  }

 private:
  PyObject* function_;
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
          CallKernel(find_fake_kernel(op.name()), op.schema(), stack);
        }};

}  // namespace

void BindRules(py::module_& module) {
  const py::class_<RuleRegistration> registration(module, "Registration");
  module.def("register_rule", [](const std::string& op, py::object function) {
    return RegisterKernel(
        op, c10::KernelFunction::makeFromBoxedFunctor(
                std::make_unique<PythonRule>(std::move(function))));
  });
  module.def("new_dynamic_size", [](int64_t min, std::optional<int64_t> max) {
    return NewDynamicSize(min, max);
  });
  module.def("set_fake_kernel_finder", [](py::object finder) {
    find_fake_kernel = finder.release();
    SetFakeKernels(&kFakeKernels);
  });
}

}  // namespace faux::internal
