// A composite reaches code in libtorch_cuda through a dispatch stub, a table of
// function pointers by device. This diverts a stub's CUDA entry in a fake mode.

#ifndef FAUX_TORCH_PATCHES_STUB_H_
#define FAUX_TORCH_PATCHES_STUB_H_

#include <atomic>

#include "ATen/native/DispatchStub.h"
#include "c10/util/Type.h"
#include "torch_patches/cannot_apply.h"

namespace faux::internal {

// A CPU-only LibTorch has no entry to pass other calls on to. They can only be
// on another library's fake tensors, and get `without_cuda`.
template <auto kIsFaked, typename Stub, typename Result, typename... Arguments>
void DivertStub(Stub& stub, Result (*fake)(Arguments...),
                Result (*without_cuda)()) {
  // Each stub has a type of its own, and so these variables too.
  static std::atomic<decltype(fake)> for_fake;
  static std::atomic<decltype(fake)> for_real;
  static std::atomic<decltype(without_cuda)> for_others;
  // The table is the stub's only member, and has no getter.
  static_assert(sizeof(Stub) == sizeof(at::native::DispatchStubImpl));
  const auto& table = reinterpret_cast<at::native::DispatchStubImpl&>(stub);
  void* const entry = table.cuda_dispatch_ptr;
  for_fake = fake;
  for_real = reinterpret_cast<decltype(fake)>(entry);
  for_others = without_cuda;
  stub.set_cuda_dispatch_ptr([](Arguments... arguments) {
    if (kIsFaked()) return for_fake.load()(arguments...);
    const auto real = for_real.load();
    return real != nullptr ? real(arguments...) : for_others.load()();
  });
  if (table.cuda_dispatch_ptr == entry)
    ThrowCannotApply(c10::demangle(typeid(Stub).name()),
                     "the stub has another layout");
}

}  // namespace faux::internal

#endif  // FAUX_TORCH_PATCHES_STUB_H_
