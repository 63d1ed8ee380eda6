// LibTorch's composites ask the CUDA hooks whether there is a GPU and a cuDNN.
// That object is made once and cached, so it keeps its place and gets a copy of
// its virtual table, in which a few entries answer from the device profile.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "ATen/CPUGeneratorImpl.h"
#include "ATen/core/dispatch/Dispatcher.h"
#include "ATen/detail/CUDAHooksInterface.h"
#include "fake/cuda/device_guard.h"
#include "fake/cuda/stand_ins.h"
#include "meta_kernels/core/check.h"

namespace faux::internal {
namespace {

using Hooks = at::CUDAHooksInterface;

// In the Itanium ABI, a pointer to a virtual member starts with one plus the
// byte offset of its entry, and two words of header precede the entries.
template <typename Member>
size_t EntryOf(Member member) {
  return std::bit_cast<std::array<uintptr_t, 2>>(member)[0] / sizeof(void*);
}
constexpr size_t kHeaderWords = 2;

struct OneMoreEntry : Hooks {
  virtual void PastTheEnd() = 0;
};

template <auto kMember, typename Result, typename... Arguments>
struct Entry {
  static Result Call(const Hooks* hooks, Arguments... arguments) {
    const DeviceProfile* gpu = FakedGpu();
    return gpu != nullptr ? fake(*gpu, arguments...)
                          : real.load()(hooks, arguments...);
  }

  static inline std::atomic<Result (*)(const Hooks*, Arguments...)> real;
  static inline Result (*fake)(const DeviceProfile&, Arguments...);
};

template <auto kMember, typename Class, typename Result, typename... Arguments>
Entry<kMember, Result, Arguments...> EntryType(Result (Class::*)(Arguments...)
                                                   const);

// `answer` takes the profile, then the member's arguments.
template <auto kMember, typename Answer>
void Override(void** table, Answer answer) {
  using Type = decltype(EntryType<kMember>(kMember));
  void*& entry = table[EntryOf(kMember)];
  Type::real = reinterpret_cast<decltype(&Type::Call)>(entry);
  Type::fake = answer;
  entry = reinterpret_cast<void*>(Type::Call);
}

// Rules never draw from a generator, so any engine will do.
class StandInGenerator final : public at::CPUGeneratorImpl {
 public:
  explicit StandInGenerator(c10::Device device) { device_ = device; }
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

void OverrideEntries(void** table) {
  using Gpu = const DeviceProfile&;
  const auto yes = [](Gpu, auto...) { return true; };
  Override<&Hooks::isBuilt>(table, yes);
  Override<&Hooks::isAvailable>(table, yes);
  Override<&Hooks::hasCUDA>(table, yes);
  Override<&Hooks::hasCuSOLVER>(table, yes);
  Override<&Hooks::hasCuBLASLt>(table, yes);
  Override<&Hooks::hasPrimaryContext>(table, yes);
  Override<&Hooks::getNewGenerator>(table, NewGenerator);

  const auto has_cudnn = [](Gpu gpu) { return gpu.cudnn_version > 0; };
  const auto version = [](Gpu gpu) { return gpu.cudnn_version; };
  Override<&Hooks::hasCuDNN>(table, has_cudnn);
  Override<&Hooks::compiledWithCuDNN>(table, has_cudnn);
  Override<&Hooks::versionCuDNN>(table, version);
  Override<&Hooks::versionRuntimeCuDNN>(table, version);
  Override<&Hooks::batchnormMinEpsilonCuDNN>(table, [](Gpu) { return 0.0; });
  Override<&Hooks::supportsDilatedConvolutionWithCuDNN>(table, has_cudnn);
  Override<&Hooks::supportsDepthwiseConvolutionWithCuDNN>(table, [](Gpu gpu) {
    return gpu.cudnn_version > 0 && gpu.capability >= 70;
  });
  Override<&Hooks::supportsBFloat16ConvolutionWithCuDNNv8>(table, [](Gpu gpu) {
    return gpu.cudnn_version > 0 && gpu.capability >= 80;
  });
  Override<&Hooks::supportsBFloat16RNNWithCuDNN>(table, [](Gpu gpu) {
    return gpu.cudnn_version >= 91300 && gpu.capability >= 80;
  });
}

void RefuseRealCuda(const c10::OperatorHandle& op, c10::Stack* /*stack*/) {
  ThrowNotImplementedError(
      {"this LibTorch has no CUDA kernel for ", op.operator_name()});
}

// Autograd decomposes these operators on a device that has no kernel for them,
// as CUDA has none in a CPU-only LibTorch.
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
  const std::atomic_ref table(*reinterpret_cast<void***>(
      const_cast<Hooks*>(&at::detail::getCUDAHooks())));
  const size_t words = kHeaderWords + EntryOf(&OneMoreEntry::PastTheEnd);
  static void** const copy = new void*[words];
  std::copy_n(table.load() - kHeaderWords, words, copy);
  OverrideEntries(copy + kHeaderWords);
  table = copy + kHeaderWords;
  DeclareMissingKernels();
}

}  // namespace faux::internal
