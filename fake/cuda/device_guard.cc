#include "fake/cuda/device_guard.h"

#include <utility>

#include "c10/core/impl/DeviceGuardImplInterface.h"
#include "fake/internal/mode.h"

namespace faux::internal {
namespace {

using c10::Device;
using c10::DeviceIndex;
using c10::Stream;
using Guard = c10::impl::DeviceGuardImplInterface;

thread_local DeviceIndex current_index = 0;

class StandInGuard final
    : public c10::impl::NoOpDeviceGuardImpl<c10::DeviceType::CUDA> {
 public:
  Device exchangeDevice(Device device) const override {
    return {c10::kCUDA, std::exchange(current_index, device.index())};
  }
  Device getDevice() const override { return {c10::kCUDA, current_index}; }
  void setDevice(Device device) const override {
    current_index = device.index();
  }
  void uncheckedSetDevice(Device device) const noexcept override {
    current_index = device.index();
  }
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
  Stream getStream(Device device) const override {
    return Pick().getStream(device);
  }
  Stream exchangeStream(Stream stream) const override {
    return Pick().exchangeStream(stream);
  }
  DeviceIndex deviceCount() const noexcept override { return 0; }

 private:
  const Guard& Pick() const {
    return real_ == nullptr || CurrentFakeCuda() != nullptr ? stand_in_
                                                            : *real_;
  }

  const Guard* real_;
  StandInGuard stand_in_;
};

}  // namespace

void InstallFakeCuda() {
  auto& guard = c10::impl::device_guard_impl_registry[static_cast<size_t>(
      c10::DeviceType::CUDA)];
  if (guard.load() == nullptr || guard.load()->deviceCount() == 0) {
    guard = new SwitchingGuard(guard.load());
  }
}

Device ResolveDevice(Device device) {
  if (!device.is_cuda()) return device.type();
  return device.has_index() ? device : Device(c10::kCUDA, current_index);
}

}  // namespace faux::internal
