// Reads and makes the fake tensors of PyTorch's FakeTensorMode, with no call to
// the dispatcher. All of this needs Python's lock.

#ifndef FAUX_PYTHON_BINDINGS_COMPILERS_PYTORCH_TENSORS_H_
#define FAUX_PYTHON_BINDINGS_COMPILERS_PYTORCH_TENSORS_H_

#include "ATen/core/Tensor.h"
#include "absl/container/flat_hash_map.h"
#include "meta_kernels/core/tensor_meta.h"
#include "pybind11/pybind11.h"

namespace faux::internal {

class PyTorchTensors {
 public:
  // `make_sample` takes a mode and a device, and gives the attributes of a new
  // fake tensor there.
  PyTorchTensors(pybind11::type type, pybind11::function make_sample)
      : type_(std::move(type)), make_sample_(std::move(make_sample)) {}

  // Whether it is a strided fake tensor of that mode, and of no subclass.
  bool IsPlainFake(pybind11::handle object, pybind11::handle mode) const;

  // These take a plain fake tensor.
  static const at::Tensor& TensorOf(pybind11::handle fake);
  static TensorMeta MetaOf(pybind11::handle fake);
  static bool IsConstant(pybind11::handle fake);
  static void NoteContiguity(pybind11::handle fake, bool contiguous);

  static c10::Storage MakeStorage(pybind11::handle mode, Size bytes);
  pybind11::object Make(pybind11::handle mode, const TensorMeta& meta,
                        c10::Storage storage, bool inference);

  // The device that a new fake tensor would report.
  Device Resolve(pybind11::handle mode, Device device) const;

 private:
  const pybind11::type type_;
  const pybind11::function make_sample_;
  absl::flat_hash_map<Device, pybind11::object, std::hash<Device>> samples_;
};

}  // namespace faux::internal

#endif  // FAUX_PYTHON_BINDINGS_COMPILERS_PYTORCH_TENSORS_H_
