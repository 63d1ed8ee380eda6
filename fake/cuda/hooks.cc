// LibTorch's composites ask the CUDA hooks whether there is a GPU and a cuDNN.
// In a fake mode, the device profile answers.

#include <array>
#include <cstdint>
#include <cstring>

#include "ATen/CPUGeneratorImpl.h"
#include "ATen/EmptyTensor.h"
#include "ATen/core/dispatch/Dispatcher.h"
#include "ATen/detail/CUDAHooksInterface.h"
#include "base/check.h"
#include "fake/cuda/stand_ins.h"
#include "fake/tensor/device.h"
#include "torch_patches/cuda_hooks.h"

namespace faux::internal {
namespace {

// It has the state of a CUDA generator: a seed and an offset. Rules never draw
// from it, so the offset moves only when it is set.
class StandInGenerator final : public at::CPUGeneratorImpl {
 public:
  explicit StandInGenerator(c10::Device device) { device_ = device; }

  void set_current_seed(uint64_t seed) override { state_ = {seed, 0}; }
  uint64_t current_seed() const override { return state_[0]; }
  uint64_t get_offset() const override { return state_[1]; }

  void set_offset(uint64_t offset) override {
    FAUX_CHECK(offset % 4 == 0, "the offset must be a multiple of 4, but is ",
               offset);
    state_[1] = offset;
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::TensorBase bytes =
        at::detail::empty_cpu({sizeof(state_)}, c10::kByte);
    std::memcpy(bytes.mutable_data_ptr(), state_.data(), sizeof(state_));
    return bytes.getIntrusivePtr();
  }

  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    // Old states have no offset.
    FAUX_CHECK(bytes.numel() == 8 || bytes.numel() == 16,
               "the state of a CUDA generator has 16 bytes, not ",
               bytes.numel());
    const void* data = bytes.data();
    state_ = {};
    std::memcpy(state_.data(), data, bytes.numel());
  }

 private:
  CPUGeneratorImpl* clone_impl() const override {
    auto* copy = new StandInGenerator(device_);
    copy->state_ = state_;
    return copy;
  }

  std::array<uint64_t, 2> state_ = {c10::default_rng_seed_val, 0};
};

at::Generator NewGenerator(const DeviceProfile& /*gpu*/,
                           c10::DeviceIndex index) {
  const RealScope real;
  // A real kernel must never be handed a stand-in, and a real generator needs
  // no context.
  if (at::detail::getCUDAHooks().deviceCount() > 0) {
    return at::detail::getCUDAHooks().getNewGenerator(index);
  }
  return at::make_generator<StandInGenerator>(
      ResolveDevice({c10::kCUDA, index}));
}

void OverrideHooks() {
  using Hooks = at::CUDAHooksInterface;
  CudaHooksPatch<FakedGpu> hooks;
  using Gpu = const DeviceProfile&;
  const auto yes = [](Gpu, auto...) { return true; };
  hooks.Override<&Hooks::isBuilt>(yes);
  hooks.Override<&Hooks::isAvailable>(yes);
  hooks.Override<&Hooks::hasCUDA>(yes);
  hooks.Override<&Hooks::hasCuSOLVER>(yes);
  hooks.Override<&Hooks::hasCuBLASLt>(yes);
  hooks.Override<&Hooks::hasPrimaryContext>(yes);
  hooks.Override<&Hooks::getNewGenerator>(NewGenerator);
  hooks.Override<&Hooks::showConfig>(
      [](Gpu) { return std::string("  - CUDA is fake\n"); });

  const auto has_cudnn = [](Gpu gpu) { return gpu.cudnn_version > 0; };
  const auto version = [](Gpu gpu) { return gpu.cudnn_version; };
  hooks.Override<&Hooks::hasCuDNN>(has_cudnn);
  hooks.Override<&Hooks::compiledWithCuDNN>(has_cudnn);
  hooks.Override<&Hooks::versionCuDNN>(version);
  hooks.Override<&Hooks::versionRuntimeCuDNN>(version);
  hooks.Override<&Hooks::batchnormMinEpsilonCuDNN>([](Gpu) { return 0.0; });
  hooks.Override<&Hooks::supportsDilatedConvolutionWithCuDNN>(has_cudnn);
  hooks.Override<&Hooks::supportsDepthwiseConvolutionWithCuDNN>(
      [](Gpu gpu) { return gpu.cudnn_version > 0 && gpu.capability >= 70; });
  hooks.Override<&Hooks::supportsBFloat16ConvolutionWithCuDNNv8>(
      [](Gpu gpu) { return gpu.cudnn_version > 0 && gpu.capability >= 80; });
  hooks.Override<&Hooks::supportsBFloat16RNNWithCuDNN>([](Gpu gpu) {
    return gpu.cudnn_version >= 91300 && gpu.capability >= 80;
  });
  hooks.Apply();
}

void RefuseRealCuda(const c10::OperatorHandle& op, c10::Stack* /*stack*/) {
  ThrowNotImplementedError(
      {"this LibTorch has no CUDA kernel for ", op.operator_name()});
}

// Autograd decomposes these operators on a device
// that has no kernel for them, as CUDA has none in a CPU-only LibTorch.
void DeclareMissingKernels() {
  auto& dispatcher = c10::Dispatcher::singleton();
  for (const char* name : {"aten::_fused_rms_norm", "aten::mish_backward"}) {
    const auto op = dispatcher.findSchema({name, ""});
    if (!op || op->hasKernelForDispatchKey(c10::DispatchKey::CUDA)) continue;
    std::ignore = new c10::RegistrationHandleRAII(dispatcher.registerImpl(
        op->operator_name(), c10::DispatchKey::CUDA,
        c10::KernelFunction::makeFromBoxedFunction<RefuseRealCuda>(),
        std::nullopt, nullptr, "faux"));
  }
}

}  // namespace

void InstallCudaHooks() {
  OverrideHooks();
  DeclareMissingKernels();
}

}  // namespace faux::internal
