// What patch_pytorch and propagate call, to answer for PyTorch's fake tensors.

#include <algorithm>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "base/errors.h"
#include "fake/dispatch/hook.h"
#include "fake/tensor/tensor.h"
#include "infer/foreign_call.h"
#include "meta_kernels/core/differences.h"
#include "meta_kernels/core/substitute.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"
#include "python/bindings/compilers/pytorch_call.h"
#include "torch/csrc/utils/pybind.h"

namespace faux::internal {
namespace {

namespace py = pybind11;

class PyTorchCalls {
 public:
  // `name_of` gives an overload's name, or None to leave it to PyTorch.
  PyTorchCalls(py::type fake_type, py::function make_sample,
               py::function name_of, py::function find_gpu)
      : state_{{std::move(fake_type), std::move(make_sample)},
               std::move(find_gpu)},
        name_of_(std::move(name_of)) {}

  // The results, or a Refusal. It throws what the real kernel would.
  py::object Answer(py::handle mode, py::handle overload, const py::tuple& args,
                    const py::dict& kwargs) {
    const Operator* op = Find(overload);
    const absl::Cleanup release = Size::ReleaseSymbols;
    try {
      if (op == nullptr) LeaveToPyTorch("Faux has no rule for it");
      return AnswerPyTorchCall(*op, mode, args, kwargs, state_);
    } catch (const Refusal& refusal) {
      return py::cast(refusal);
    } catch (const OwnError& error) {
      // The call and the advice would make each reason a new one.
      const std::string& text = error.reason();
      return py::cast(Refusal{
          Refusal::Kind::kUnsupported,
          text.substr(0, std::min(text.find(" (in "), text.find(". ")))});
    }
  }

  // Another tensor with the same metadata and storage, or else None.
  py::object Copy(py::handle mode, py::handle fake) {
    if (!state_.tensors.IsPlainFake(fake, mode)) return py::none();
    const absl::Cleanup release = Size::ReleaseSymbols;
    const at::Tensor& tensor = PyTorchTensors::TensorOf(fake);
    return state_.tensors.Make(mode, PyTorchTensors::MetaOf(fake),
                               tensor.unsafeGetTensorImpl()->unsafe_storage(),
                               tensor.is_inference());
  }

  // A view of it with these sizes and this offset.
  py::object Relaid(py::handle mode, py::handle fake,
                    const std::vector<c10::SymInt>& sizes,
                    const c10::SymInt& offset) {
    const absl::Cleanup release = Size::ReleaseSymbols;
    const at::Tensor& tensor = PyTorchTensors::TensorOf(fake);
    TensorMeta meta = PyTorchTensors::MetaOf(fake);
    meta.sizes.Assign(AsSizes(sizes));
    meta.offset = Size(offset);
    return state_.tensors.Make(mode, meta,
                               tensor.unsafeGetTensorImpl()->unsafe_storage(),
                               tensor.is_inference());
  }

 private:
  const Operator* Find(py::handle overload) {
    auto known = operators_.find(overload.ptr());
    if (known == operators_.end()) {
      const auto name = name_of_(overload).cast<std::optional<std::string>>();
      const Operator* op = name ? &FindOperator(*name) : nullptr;
      known = operators_
                  .try_emplace(overload.ptr(),
                               py::reinterpret_borrow<py::object>(overload), op)
                  .first;
    }
    const Operator* op = known->second.second;
    if (op == nullptr || !op->handle().hasSchema()) return nullptr;
    // PyTorch runs the fake kernels of other libraries itself.
    const bool is_own = op->plan().strategy < Strategy::kThirdParty;
    return is_own || op->has_user_rules() ? op : nullptr;
  }

  PyTorchCallState state_;
  const py::function name_of_;
  // Each entry keeps its key alive.
  absl::flat_hash_map<const PyObject*, std::pair<py::object, const Operator*>>
      operators_;
};

// It has the storage of `alias`, or else a new one in the current mode.
at::Tensor TwinOfPyTorch(py::handle fake,
                         const std::optional<at::Tensor>& alias) {
  const absl::Cleanup release = Size::ReleaseSymbols;
  const TensorMeta meta = PyTorchTensors::MetaOf(fake);
  // Later calls look for foreign symbols only where those have a mirror.
  Translation translation;
  ForEachSize(meta, [&](Size size) { translation.In(size); });
  return alias ? MakeFakeTensorLike(meta, alias->storage())
               : MakeFakeTensorLike(meta);
}

template <Refusal::Kind kKind>
bool Is(const Refusal& refusal) {
  return refusal.kind == kKind;
}

using Found = std::tuple<std::string, std::string, std::string>;

// Of two strided fake tensors of PyTorch. `equal` compares symbolic sizes.
std::vector<Found> DifferencesOfFakes(py::handle first, py::handle second,
                                      const py::function& equal, bool exact) {
  const absl::Cleanup release = Size::ReleaseSymbols;
  const auto same = [&](Size a, Size b) {
    return a.is_plain() && b.is_plain() ? a == b
                                        : equal(a.sym(), b.sym()).cast<bool>();
  };
  std::vector<Found> found;
  for (const MetaDifference& each : DifferencesOf(
           PyTorchTensors::MetaOf(first), PyTorchTensors::MetaOf(second),
           {.idle_strides = exact,
            .idle_offset = exact,
            .storage_bytes = exact},
           same))
    found.emplace_back(each.field, each.first, each.second);
  return found;
}

}  // namespace

void BindPyTorchCalls(py::module_& module) {
  module.def("differences_of_fakes", &DifferencesOfFakes);
  module.def("twin_of_pytorch", &TwinOfPyTorch);
  module.def("composites_kept_whole", [] {
    std::vector<std::string_view> names = AllReplaced();
    std::erase_if(names, [](std::string_view name) {
      return SubstituteOf(name) != Substitute::kRecurrent &&
             SubstituteOf(name) != Substitute::kQuantile &&
             SubstituteOf(name) != Substitute::kGeneralCase;
    });
    return names;
  });
  py::class_<Refusal>(module, "Refusal")
      .def(py::init([](std::string reason) {
        return Refusal{Refusal::Kind::kUnsupported, std::move(reason)};
      }))
      .def_readonly("reason", &Refusal::reason)
      .def_property_readonly("constants", Is<Refusal::Kind::kConstants>)
      .def_property_readonly("other_tensor", Is<Refusal::Kind::kOtherTensor>)
      .def_property_readonly("specializes", Is<Refusal::Kind::kSpecializes>);
  py::class_<PyTorchCalls>(module, "PyTorchCalls")
      .def(py::init<py::type, py::function, py::function, py::function>())
      .def("answer", &PyTorchCalls::Answer)
      .def("relaid", &PyTorchCalls::Relaid)
      .def("copy", &PyTorchCalls::Copy);
}

}  // namespace faux::internal
