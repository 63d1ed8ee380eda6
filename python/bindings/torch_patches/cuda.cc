// The device profile, and what fauxtensor._torch_patches.cuda needs to stand in
// for torch.cuda.

#include <cstdint>
#include <vector>

#include "c10/core/impl/DeviceGuardImplInterface.h"
#include "c10/util/StringUtil.h"
#include "fake/cuda/rnn.h"
#include "fake/cuda_runtime.h"
#include "fake/dispatch/mode.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"
#include "torch/csrc/Stream.h"
#include "torch/csrc/utils/device_lazy_init.h"
#include "torch/csrc/utils/pybind.h"

namespace faux::internal {
namespace {

namespace py = pybind11;

void BindDeviceProfile(py::module_& module) {
  py::class_<DeviceProfile>(module, "DeviceProfile",
                            "The GPU that fake CUDA stands for.")
      .def(py::init<int, int64_t>(), py::kw_only(),
           py::arg("capability") = DeviceProfile().capability,
           py::arg("cudnn_version") = DeviceProfile().cudnn_version)
      .def_static("named",
                  [](std::string_view name) {
                    try {
                      return DeviceProfile::Named(name);
                    } catch (const c10::ValueError& error) {
                      throw py::value_error(error.msg());
                    }
                  })
      .def_static("from_device", &ReadDeviceProfile, py::arg("index") = 0)
      .def_readonly("capability", &DeviceProfile::capability)
      .def_readonly("cudnn_version", &DeviceProfile::cudnn_version)
      .def_readonly("model", &DeviceProfile::model)
      .def("__repr__", [](const DeviceProfile& profile) {
        if (!profile.model.empty())
          return c10::str("DeviceProfile.named('", profile.model, "')");
        return c10::str("DeviceProfile(capability=", profile.capability,
                        ", cudnn_version=", profile.cudnn_version, ")");
      });
}

}  // namespace

void BindCuda(py::module_& module) {
  BindDeviceProfile(module);
  module.def("device_profile", [] {
    const DeviceProfile* profile = CurrentDeviceProfile();
    return profile != nullptr ? *profile : DeviceProfile();
  });
  // A negative index changes nothing.
  module.def("exchange_cuda_device", [](c10::DeviceIndex index) {
    const auto* guard = c10::impl::getDeviceGuardImpl(c10::kCUDA);
    return (index < 0 ? guard->getDevice()
                      : guard->exchangeDevice({c10::kCUDA, index}))
        .index();
  });
  // The constructor of a CUDA stream would ask the driver.
  module.def("new_stream", [](const py::type& kind, int64_t id, int64_t index) {
    auto* type = reinterpret_cast<PyTypeObject*>(kind.ptr());
    auto object = py::reinterpret_steal<py::object>(type->tp_alloc(type, 0));
    auto* stream = reinterpret_cast<THPStream*>(object.ptr());
    stream->stream_id = id;
    stream->device_type = static_cast<int64_t>(c10::kCUDA);
    stream->device_index = index;
    return object;
  });
  module.def("require_cuda_init",
             [] { torch::utils::set_requires_device_init(c10::kCUDA, true); });
  module.def(
      "flatten_rnn_weights",
      [](const std::vector<at::Tensor>& weights, int cell, int64_t input_size,
         int64_t hidden_size, int64_t proj_size, int64_t layers,
         bool has_biases, bool bidirectional, bool batch_first) {
        FlattenFakeWeights(weights, {static_cast<RnnCell>(cell), input_size,
                                     hidden_size, proj_size, layers, has_biases,
                                     bidirectional, batch_first});
      });
}

}  // namespace faux::internal
