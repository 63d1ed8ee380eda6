// Lets Faux's errors pass through torch's bindings with their own types.

#include "base/errors.h"

#include <array>
#include <optional>
#include <utility>

#include "crossref/internal/outcome.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"
#include "torch/csrc/Exceptions.h"
#include "torch/csrc/utils/pybind.h"
#include "torch_patches/cannot_apply.h"
#include "torch_patches/error_texts.h"

namespace faux::internal {
namespace {

namespace py = pybind11;

// By ErrorKind. They live as long as the process.
std::array<PyObject*, 3> error_types;

// torch makes an exception from a type and a text alone, so its constructor
// fetches this.
thread_local std::optional<c10::SymBool> raised_condition;

class PythonError final : public torch::PyTorchError, public OwnError {
 public:
  explicit PythonError(const OwnError& error)
      : torch::PyTorchError(error.reason()), OwnError(error) {}

  PyObject* python_type() override {
    raised_condition = condition();
    return error_types[static_cast<size_t>(kind())];
  }
};

// False for an interrupt, which is no outcome of a call.
bool Describe(py::handle type, py::handle value, Outcome& outcome) {
  if (PyErr_GivenExceptionMatches(type.ptr(), PyExc_Exception) == 0)
    return false;
  outcome.error_type = py::str(type.attr("__name__"));
  outcome.error_message = value ? py::str(value) : py::str();
  return true;
}

bool ReadPythonError(Outcome& outcome) {
  try {
    throw;
  } catch (const py::error_already_set& error) {
    const py::gil_scoped_acquire lock;
    if (!Describe(error.type(), error.value(), outcome)) throw;
    return true;
  } catch (python_error& error) {
    const py::gil_scoped_acquire lock;
    error.persist();
    // Autograd's engine leaves it set as well. Whoever rethrows it sets it
    // anew.
    PyErr_Clear();
    if (error.type != nullptr && !Describe(error.type, error.value, outcome))
      throw;
    return error.type != nullptr;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

void BindErrors(py::module_& module) {
  module.def("refuse_patch", &ThrowCannotApply);
  module.def("says_fake_kernel_is_missing", &SaysFakeKernelIsMissing);
  module.def("take_condition",
             [] { return std::exchange(raised_condition, std::nullopt); });
  SetErrorReader(ReadPythonError);
  module.def("set_error_types", [](py::object unsupported,
                                   py::object data_dependent,
                                   py::object mismatch) {
    error_types = {unsupported.release().ptr(), data_dependent.release().ptr(),
                   mismatch.release().ptr()};
    SetThrower([](const OwnError& error) { throw PythonError(error); });
  });
}

void RethrowIfOwn(const py::error_already_set& error) {
  for (size_t kind = 0; kind < error_types.size(); ++kind) {
    if (error.matches(error_types[kind])) {
      const py::object condition =
          py::getattr(error.value(), "condition", py::none());
      Throw({static_cast<ErrorKind>(kind), py::str(error.value()),
             condition.is_none()
                 ? std::nullopt
                 : std::optional(c10::SymBool(
                       condition.attr("node").cast<c10::SymNode>()))});
    }
  }
}

}  // namespace faux::internal
