// What the package's patches need to know of tensors and storages.

#include "base/check.h"
#include "fake/dispatch/autograd_engine.h"
#include "fake/dispatch/mode.h"
#include "fake/dispatch/real_inputs.h"
#include "fake/fake_mode.h"
#include "fake/tensor/call_text.h"
#include "fake/tensor/tensor.h"
#include "fake/values/known_values.h"
#include "fake/values/recipe.h"
#include "python/bindings/bindings.h"
#include "torch_patches/keys.h"

namespace faux::internal {

namespace {

namespace py = pybind11;

// Null outside a fake mode.
RealInputs* CurrentRealInputs() {
  return FakedGpu() != nullptr ? CurrentMode()->real_inputs() : nullptr;
}

void BindRealInputs(py::module_& module) {
  module.def("is_plain_real", [](const at::Tensor& tensor) {
    return IsPlainReal(*tensor.unsafeGetTensorImpl());
  });
  module.def("as_input", &AsInput);
  module.def(
      "check_backward_is_fake",
      [](const std::vector<at::Tensor>& roots) { CheckBackwardIsFake(roots); });
  module.def("allows_real_inputs", [] {
    return FakedGpu() != nullptr && CurrentMode()->replaces_real_inputs_early();
  });
  module.def("welcome", [](const c10::Storage& real, bool writable) {
    if (RealInputs* inputs = CurrentRealInputs())
      inputs->Welcome(real, writable);
  });
  // The tensor that has the values which the mode's program would see.
  module.def("latest", [](const at::Tensor& tensor) {
    RealInputs* inputs = CurrentRealInputs();
    return inputs != nullptr && inputs->IsOverwritten(tensor)
               ? inputs->StandInFor(tensor)
               : tensor;
  });
}

}  // namespace

void BindTensors(py::module_& module) {
  BindRealInputs(module);
  module.def("refuse_data", &RefuseData);
  module.def("is_fake", &faux::IsFake);
  module.def("describe",
             [](const at::Tensor& tensor) { return DescribeValue(tensor); });
  module.def("has_known_values", [](const at::Tensor& tensor) {
    return HasKnownValues(*tensor.unsafeGetTensorImpl());
  });
  // `read` gets a real tensor. The result is None if the values are unknown.
  module.def(
      "read_values",
      [](const at::Tensor& tensor, const py::function& read) -> py::object {
        if (!HasKnownValues(*tensor.unsafeGetTensorImpl())) return py::none();
        const at::Tensor values = ValuesOf(tensor);
        const UnseenRealCalls unseen;
        return read(values);
      });
  module.def("resize_storage",
             [](const c10::Storage& storage, const c10::SymInt& nbytes) {
               FakeStorage* fake = FakeStorage::Find(storage);
               FAUX_CHECK(fake != nullptr && fake->resizable(),
                          "the storage is not resizable");
               fake->Reallocate(nbytes);
             });
  module.def("forget_values", [](const at::Tensor& tensor) {
    if (FakeStorage* storage = StorageOf(tensor)) storage->Forget({});
  });
  module.def("own_keys", [] {
    return kFakeTensorKeys.add(kUnhookedOperatorKey).add(kSymbolicKey);
  });
}

}  // namespace faux::internal
