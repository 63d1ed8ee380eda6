// Composites ask the hooks whether there is a GPU and a cuDNN. That object is
// made once and cached, so it keeps its place and gets a copy of its virtual
// table, in which some entries are others.

#ifndef FAUX_TORCH_PATCHES_CUDA_HOOKS_H_
#define FAUX_TORCH_PATCHES_CUDA_HOOKS_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

#include "ATen/detail/CUDAHooksInterface.h"

namespace faux::internal {

// `kFaked` gives a pointer to what the entries answer from, or null to pass the
// call on to the real entry.
template <auto kFaked>
class CudaHooksPatch {
 public:
  using Hooks = at::CUDAHooksInterface;

  CudaHooksPatch() {
    std::copy_n(Table().load() - kHeaderWords, Words(), copy_);
  }

  // `answer` takes what `kFaked` points to, then the member's arguments.
  template <auto kMember, typename Answer>
  void Override(Answer answer) {
    using Type = decltype(EntryType<kMember>(kMember));
    void*& entry = copy_[kHeaderWords + EntryOf(kMember)];
    Type::real = reinterpret_cast<decltype(&Type::Call)>(entry);
    Type::fake = answer;
    entry = reinterpret_cast<void*>(Type::Call);
  }

  // For the rest of the process.
  void Apply() { Table() = copy_ + kHeaderWords; }

 private:
  // In the Itanium ABI, a pointer to a virtual member starts with one plus the
  // byte offset of its entry, and two words of header precede the entries.
  static constexpr size_t kHeaderWords = 2;

  template <typename Member>
  static size_t EntryOf(Member member) {
    return std::bit_cast<std::array<uintptr_t, 2>>(member)[0] / sizeof(void*);
  }

  struct OneMoreEntry : Hooks {
    virtual void PastTheEnd() = 0;
  };

  template <auto kMember, typename Result, typename... Arguments>
  struct Entry {
    static Result Call(const Hooks* hooks, Arguments... arguments) {
      const auto* faked = kFaked();
      return faked != nullptr ? fake(*faked, arguments...)
                              : real.load()(hooks, arguments...);
    }

    static inline std::atomic<Result (*)(const Hooks*, Arguments...)> real;
    static inline Result (*fake)(decltype(*kFaked()), Arguments...);
  };

  template <auto kMember, typename Class, typename Result,
            typename... Arguments>
  static Entry<kMember, Result, Arguments...> EntryType(
      Result (Class::*)(Arguments...) const);

  static size_t Words() {
    return kHeaderWords + EntryOf(&OneMoreEntry::PastTheEnd);
  }

  static std::atomic_ref<void**> Table() {
    return std::atomic_ref(*reinterpret_cast<void***>(
        const_cast<Hooks*>(&at::detail::getCUDAHooks())));
  }

  void** const copy_ = new void*[Words()];
};

}  // namespace faux::internal

#endif  // FAUX_TORCH_PATCHES_CUDA_HOOKS_H_
