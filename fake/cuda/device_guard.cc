// Autograd and the bindings ask a device guard for CUDA's state. This one
// stands in for devices, streams and events while a fake mode is the thread's
// innermost, and leaves the real ones alone otherwise.

#include <atomic>
#include <utility>

#include "c10/core/impl/DeviceGuardImplInterface.h"
#include "fake/cuda/stand_ins.h"
#include "fake/dispatch/autograd_engine.h"
#include "fake/tensor/device.h"
#include "torch/csrc/autograd/function.h"

namespace faux::internal {
namespace {

using c10::Device;
using c10::DeviceIndex;
using c10::Stream;
using Guard = c10::impl::DeviceGuardImplInterface;

// Autograd keeps a stream for each device that the guard counts. It also starts
// a thread for each, once, and must do that while the count is still the real
// one. Not earlier than needed, as a process cannot fork afterwards.
std::atomic<bool> count_is_fake = false;

// Null in a CPU-only LibTorch.
std::atomic<const Guard*> real_guard = nullptr;

// One stream, on which all work is already done, serves every device: autograd
// would ask for the data of a gradient that passes between two. Events get no
// handle, which the real guard takes as never recorded.
class StandInGuard final : public Guard {
 public:
  c10::DeviceType type() const override { return c10::kCUDA; }
  Device exchangeDevice(Device device) const override {
    return {c10::kCUDA,
            std::exchange(CurrentDeviceIndex(), ResolveDevice(device).index())};
  }
  Device getDevice() const override {
    return {c10::kCUDA, CurrentDeviceIndex()};
  }
  void setDevice(Device device) const override { uncheckedSetDevice(device); }
  void uncheckedSetDevice(Device device) const noexcept override {
    if (device.has_index()) CurrentDeviceIndex() = device.index();
  }
  DeviceIndex deviceCount() const noexcept override { return 1; }

  Stream getStream(Device /*device*/) const override {
    if (!count_is_fake.load(std::memory_order_acquire)) {
      StartAutogradThreads();
      count_is_fake = true;
    }
    return Stream(Stream::DEFAULT, {c10::kCUDA, 0});
  }
  Stream getDefaultStream(Device device) const override {
    return getStream(device);
  }
  Stream getStreamFromGlobalPool(Device device,
                                 bool /*urgent*/) const override {
    return getStream(device);
  }
  Stream getNewStream(Device device, int /*priority*/) const override {
    return getStream(device);
  }
  Stream exchangeStream(Stream stream) const override {
    // A backward step counts on its stream to select its device.
    const auto step = torch::autograd::get_current_node();
    if (step != nullptr && step->device().is_cuda()) setDevice(step->device());
    return getStream(stream.device());
  }
  bool queryStream(const Stream& /*stream*/) const override { return true; }
  void synchronizeStream(const Stream& /*stream*/) const override {}
  void synchronizeDevice(DeviceIndex /*index*/) const override {}

  void record(void** /*event*/, const Stream& /*stream*/, DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {}
  void block(void* /*event*/, const Stream& /*stream*/) const override {}
  bool queryEvent(void* /*event*/) const override { return true; }
  void synchronizeEvent(void* /*event*/) const override {}
};

// Forwards each call to the stand-in or to the real guard.
class SwitchingGuard final : public Guard {
 public:
  explicit SwitchingGuard(const Guard* real) { real_guard = real; }

  c10::DeviceType type() const override { return c10::kCUDA; }
  Device exchangeDevice(Device device) const override {
    return Pick().exchangeDevice(device);
  }
  Device getDevice() const override { return Pick().getDevice(); }
  void setDevice(Device device) const override { Pick().setDevice(device); }
  void uncheckedSetDevice(Device device) const noexcept override {
    Pick().uncheckedSetDevice(device);
  }
  DeviceIndex deviceCount() const noexcept override {
    return FakedGpu() != nullptr && count_is_fake ? stand_in_.deviceCount()
                                                  : RealCount();
  }
  c10::DeviceCapability getDeviceCapability(Device device) const override {
    return Pick().getDeviceCapability(device);
  }

  Stream getStream(Device device) const override {
    return Pick().getStream(device);
  }
  Stream getDefaultStream(Device device) const override {
    return Pick().getDefaultStream(device);
  }
  Stream getStreamFromGlobalPool(Device device, bool urgent) const override {
    return Pick().getStreamFromGlobalPool(device, urgent);
  }
  Stream getNewStream(Device device, int priority) const override {
    return Pick().getNewStream(device, priority);
  }
  Stream exchangeStream(Stream stream) const override {
    return Pick().exchangeStream(stream);
  }
  void* getStreamNativeHandle(Stream stream) const override {
    return Pick().getStreamNativeHandle(stream);
  }
  bool queryStream(const Stream& stream) const override {
    return Pick().queryStream(stream);
  }
  void synchronizeStream(const Stream& stream) const override {
    Pick().synchronizeStream(stream);
  }
  void synchronizeDevice(DeviceIndex index) const override {
    Pick().synchronizeDevice(index);
  }
  void recordDataPtrOnStream(const c10::DataPtr& data,
                             const Stream& stream) const override {
    Pick().recordDataPtrOnStream(data, stream);
  }

  void record(void** event, const Stream& stream, DeviceIndex index,
              c10::EventFlag flag) const override {
    Pick().record(event, stream, index, flag);
  }
  void block(void* event, const Stream& stream) const override {
    Pick().block(event, stream);
  }
  bool queryEvent(void* event) const override {
    return Pick().queryEvent(event);
  }
  void synchronizeEvent(void* event) const override {
    Pick().synchronizeEvent(event);
  }
  double elapsedTime(void* start, void* end, DeviceIndex index) const override {
    return Pick().elapsedTime(start, end, index);
  }
  // Only real events have a handle, and they may die inside a mode.
  void destroyEvent(void* event, DeviceIndex index) const noexcept override {
    if (const Guard* real = real_guard) real->destroyEvent(event, index);
  }

 private:
  static DeviceIndex RealCount() {
    const Guard* real = real_guard;
    return real != nullptr ? real->deviceCount() : DeviceIndex{0};
  }
  const Guard& Pick() const {
    return FakedGpu() != nullptr || RealCount() == 0 ? stand_in_ : *real_guard;
  }

  StandInGuard stand_in_;
};

}  // namespace

void InstallDeviceGuard() {
  auto& entry = c10::impl::device_guard_impl_registry[static_cast<size_t>(
      c10::DeviceType::CUDA)];
  static const auto* const guard = new SwitchingGuard(entry.load());
  entry = guard;
}

}  // namespace faux::internal
