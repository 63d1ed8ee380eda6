// The only way into the kernel that is not intercepted.
//
// A thread may be intercepted anywhere, even inside malloc. So the code in this
// folder allocates nothing, and leaves errno alone.

#ifndef FAUX_CONTAINMENT_KERNEL_H_
#define FAUX_CONTAINMENT_KERNEL_H_

#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cstdint>
#include <type_traits>

extern "C" {
// These are written in assembly, and lie between the first two.
extern const char faux_exempt_begin[], faux_exempt_end[];
// Makes the call in the registers, and jumps to the address in rcx.
extern const char faux_resume[];
// The same for a clone with a new stack, below which lies a NewTask.
extern const char faux_resume_clone[];
extern const char faux_return_from_signal[];
int64_t FauxEnterKernel(int64_t number, const int64_t* arguments);
}

namespace faux::containment {

// A value, or a negated error number.
using Result = int64_t;

// In the sixth argument, it takes a call past the filter of confine.h.
inline constexpr int32_t kApproved = 0x46617578;

// Calls that the oldest supported headers lack.
inline constexpr int kIoUringSetup = 425;
inline constexpr int kOpenTree = 428;
inline constexpr int kClone3 = 435;
inline constexpr int kOpenat2 = 437;
inline constexpr int kFaccessat2 = 439;
inline constexpr int kMountSetattr = 442;
inline constexpr int kFchmodat2 = 452;
// Later ones are answered as an older kernel would, since they may write.
inline constexpr int kLastKnownCall = 452;

template <typename T>
int64_t AsWord(T value) {
  if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<int64_t>(value);
  } else {
    return static_cast<int64_t>(value);
  }
}

template <typename... Arguments>
Result Kernel(int64_t number, Arguments... arguments) {
  std::array<int64_t, 6> words = {AsWord(arguments)...};
  if (sizeof...(arguments) < words.size()) words.back() = kApproved;
  return FauxEnterKernel(number, words.data());
}

// A call that the program has made.
struct Call {
  template <typename T>
  T* Pointer(int index) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): registers hold integers.
    return reinterpret_cast<T*>(arguments[index]);
  }
  int Int(int index) const { return static_cast<int>(arguments[index]); }

  template <typename T>
  Call With(int index, T value) const {
    Call changed = *this;
    changed.arguments[index] = AsWord(value);
    return changed;
  }

  Result Run() const { return FauxEnterKernel(number, arguments.data()); }
  // For a call with at most five arguments.
  Result RunApproved() const { return With(5, kApproved).Run(); }

  int64_t number;
  std::array<int64_t, 6> arguments;
};

// Owns what an opening call has returned, which may be an error.
class Descriptor {
 public:
  explicit Descriptor(Result opened) : opened_(opened) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (opened_ >= 0) Kernel(SYS_close, opened_);
  }

  Result get() const { return opened_; }

 private:
  const Result opened_;
};

// The type and permissions, with no link followed. 0 if there is no such file.
inline mode_t ModeOf(const char* path) {
  struct stat status;
  return Kernel(SYS_lstat, path, &status) == 0 ? status.st_mode : 0;
}

}  // namespace faux::containment

#endif  // FAUX_CONTAINMENT_KERNEL_H_
