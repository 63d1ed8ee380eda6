#include "fake/cuda/device_guard.h"

#include <atomic>
#include <limits>
#include <mutex>
#include <utility>

#include "c10/core/impl/DeviceGuardImplInterface.h"
#include "fake/cuda/stand_ins.h"
#include "fake/internal/autograd_engine.h"
#include "meta_kernels/core/check.h"

namespace faux::internal {
namespace {

using c10::Device;
using c10::DeviceIndex;
using c10::Stream;
using Guard = c10::impl::DeviceGuardImplInterface;

thread_local DeviceIndex current_index = 0;

// Autograd keeps a stream for each device that the guard counts, so the count
// covers every fake device whose stream was ever asked for.
std::atomic<DeviceIndex> devices_in_use = 0;

void NoteInUse(DeviceIndex index) {
  if (index < devices_in_use.load(std::memory_order_acquire)) return;
  FAUX_CHECK(index < std::numeric_limits<DeviceIndex>::max(),
             "autograd cannot count as far as cuda:", int{index});
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  // It starts a thread for each device, and so must see the real count.
  if (devices_in_use == 0) StartAutogradThreads();
  if (devices_in_use <= index) {
    devices_in_use = static_cast<DeviceIndex>(index + 1);
  }
}

// Each device has one stream, on which all work is already done. Events get no
// handle, which the real guard takes as never recorded.
class StandInGuard final : public Guard {
 public:
  c10::DeviceType type() const override { return c10::kCUDA; }
  Device exchangeDevice(Device device) const override {
    return {c10::kCUDA,
            std::exchange(current_index, ResolveDevice(device).index())};
  }
  Device getDevice() const override { return {c10::kCUDA, current_index}; }
  void setDevice(Device device) const override { uncheckedSetDevice(device); }
  void uncheckedSetDevice(Device device) const noexcept override {
    if (device.has_index()) current_index = device.index();
  }
  DeviceIndex deviceCount() const noexcept override { return devices_in_use; }

  Stream getStream(Device device) const override {
    device = ResolveDevice(device);
    NoteInUse(device.index());
    return Stream(Stream::DEFAULT, device);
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
  explicit SwitchingGuard(const Guard* real) : real_(real) {}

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
    const DeviceIndex fake =
        FakedGpu() != nullptr ? stand_in_.deviceCount() : 0;
    return fake > 0 ? fake : RealCount();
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
    if (real_ != nullptr) real_->destroyEvent(event, index);
  }

 private:
  DeviceIndex RealCount() const {
    return real_ != nullptr ? real_->deviceCount() : DeviceIndex{0};
  }
  const Guard& Pick() const {
    return FakedGpu() != nullptr || RealCount() == 0 ? stand_in_ : *real_;
  }

  const Guard* real_;
  StandInGuard stand_in_;
};

}  // namespace

void InstallDeviceGuard() {
  auto& entry = c10::impl::device_guard_impl_registry[static_cast<size_t>(
      c10::DeviceType::CUDA)];
  static const auto* const guard = new SwitchingGuard(entry.load());
  entry = guard;
}

void InstallFakeCuda() {
  InstallDeviceGuard();
  InstallCudaHooks();
  InstallAttentionChoice();
  InstallCudnnRnns();
}

Device ResolveDevice(Device device) {
  if (!device.is_cuda()) return device.type();
  return device.has_index() ? device : Device(c10::kCUDA, current_index);
}

}  // namespace faux::internal
