// NumPy arrays of known values.

#include "fake/tensor/tensor.h"
#include "fake/values/knowledge.h"
#include "fake/values/known_values.h"
#include "fake/values/recipe.h"
#include "python/bindings/bindings.h"
#include "torch/csrc/Exceptions.h"
#include "torch/csrc/utils/pybind.h"
#include "torch/csrc/utils/tensor_numpy.h"

namespace faux::internal {
namespace {

namespace py = pybind11;

py::object ArrayOver(const at::Tensor& tensor, bool force) {
  auto array = py::reinterpret_steal<py::object>(
      torch::utils::tensor_to_numpy(tensor, force));
  if (!array) throw py::error_already_set();
  return array;
}

// None if the values are unknown.
py::object ArrayOf(const at::Tensor& fake, bool force) {
  const bool needs_copy = !fake.is_cpu() || fake.is_conj() || fake.is_neg();
  const bool needs_force =
      needs_copy || fake.layout() != c10::kStrided ||
      (fake.requires_grad() && c10::GradMode::is_enabled());
  // torch refuses these in its own words, before it looks for data.
  if (needs_force && !force) return ArrayOver(fake, force);
  if (!HasKnownValues(*fake.unsafeGetTensorImpl())) return py::none();
  const UnseenRealCalls unseen;
  if (const c10::Storage lent =
          needs_copy ? c10::Storage() : LendMemory(*StorageOf(fake))) {
    return ArrayOver(TensorOver(lent, MetaOf(fake)), force);
  }
  py::object copy = ArrayOver(ValuesOf(fake).clone(), force);
  // A write could not reach the real memory that the tensor stands for.
  if (!needs_copy) copy.attr("flags").attr("writeable") = false;
  return copy;
}

}  // namespace

void BindArrays(py::module_& module) {
  module.def("array_of", torch::wrap_pybind_function(ArrayOf));
}

}  // namespace faux::internal
