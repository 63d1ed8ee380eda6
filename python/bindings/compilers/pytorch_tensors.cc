#include "python/bindings/compilers/pytorch_tensors.h"

#include <utility>

#include "c10/core/InferenceMode.h"
#include "fake/tensor/tensor.h"
#include "torch/csrc/Device.h"
#include "torch/csrc/autograd/python_variable.h"
#include "torch/csrc/utils/pybind.h"

namespace faux::internal {
namespace {

namespace py = pybind11;

struct Names {
  py::handle constant = PyUnicode_InternFromString("constant");
  py::handle device = PyUnicode_InternFromString("fake_device");
  py::handle mode = PyUnicode_InternFromString("fake_mode");
  py::handle allows_pointers =
      PyUnicode_InternFromString("_allow_unsafe_data_ptr_access");
};

const Names& NameOf() {
  static const Names kNames;
  return kNames;
}

struct ProtectedMembers : c10::TensorImpl {
  static constexpr auto kExtra = &ProtectedMembers::extra_meta_;
};

}  // namespace

bool PyTorchTensors::IsPlainFake(py::handle object, py::handle mode) const {
  if (!py::type::handle_of(object).is(type_)) return false;
  const c10::TensorImpl& impl = *TensorOf(object).unsafeGetTensorImpl();
  return impl.layout() == c10::kStrided && !impl.is_nested() &&
         !impl.is_quantized() && !impl._is_zerotensor() &&
         py::getattr(object, NameOf().mode).is(mode);
}

const at::Tensor& PyTorchTensors::TensorOf(py::handle fake) {
  return THPVariable_Unpack(fake.ptr());
}

TensorMeta PyTorchTensors::MetaOf(py::handle fake) {
  const c10::TensorImpl& impl = *TensorOf(fake).unsafeGetTensorImpl();
  TensorMeta meta;
  meta.sizes.Assign(AsSizes(impl.sym_sizes()));
  meta.strides.Assign(AsSizes(impl.sym_strides()));
  meta.offset = Size(impl.sym_storage_offset());
  meta.storage.nbytes = Size(impl.unsafe_storage().sym_nbytes());
  // The TensorImpl would ask for it through the dispatcher.
  meta.device = py::getattr(fake, NameOf().device).cast<Device>();
  meta.dtype = impl.dtype().toScalarType();
  meta.conj = impl.is_conj();
  meta.neg = impl.is_neg();
  meta.requires_grad = impl.requires_grad();
  return meta;
}

bool PyTorchTensors::IsConstant(py::handle fake) {
  return !py::getattr(fake, NameOf().constant).is_none();
}

void PyTorchTensors::NoteContiguity(py::handle fake, bool contiguous) {
  const c10::TensorImpl& impl = *TensorOf(fake).unsafeGetTensorImpl();
  if (impl.has_symbolic_sizes_strides()) {
    (impl.*ProtectedMembers::kExtra)
        ->symbolic_shape_meta_->assume_contiguous(contiguous);
  }
}

c10::Storage PyTorchTensors::MakeStorage(py::handle mode, Size bytes) {
  auto storage = c10::make_intrusive<c10::StorageImpl>(
      c10::StorageImpl::use_byte_size_t(), bytes.sym(),
      c10::GetAllocator(c10::kMeta), /*resizable=*/true);
  if (py::getattr(mode, NameOf().allows_pointers).cast<bool>()) {
    storage->set_warn_deprecated_on_mutable_data_ptr();
  } else {
    storage->set_throw_on_mutable_data_ptr();
  }
  return {std::move(storage)};
}

py::object PyTorchTensors::Make(py::handle mode, const TensorMeta& meta,
                                c10::Storage storage, bool inference) {
  if (!samples_.contains(meta.device))
    samples_.emplace(meta.device, make_sample_(mode, meta.device));
  const auto attributes = py::reinterpret_steal<py::dict>(
      PyDict_Copy(samples_.at(meta.device).ptr()));
  attributes[NameOf().mode] = mode;

  const c10::InferenceMode kind(inference);
  const at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), c10::DispatchKeySet(c10::DispatchKey::Meta),
      caffe2::TypeMeta::fromScalarType(meta.dtype));
  c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  SetLayout(impl, meta);
  impl._set_conj(meta.conj);
  impl._set_neg(meta.neg);
  auto fake = py::reinterpret_steal<py::object>(
      THPVariable_Wrap(tensor, reinterpret_cast<PyTypeObject*>(type_.ptr())));
  if (!fake ||
      PyObject_GenericSetDict(fake.ptr(), attributes.ptr(), nullptr) != 0)
    throw py::error_already_set();
  impl.set_python_dispatch(true);
  impl.set_python_custom_device(true);
  impl._change_backend_component_keys(meta.device);
  return fake;
}

Device PyTorchTensors::Resolve(py::handle mode, Device device) const {
  if (!device.is_cuda() || device.has_index()) return device;
  const py::dict attributes = make_sample_(mode, device);
  for (const auto [name, value] : attributes) {
    if (THPDevice_Check(value.ptr())) return value.cast<Device>();
  }
  return device;
}

}  // namespace faux::internal
