// Takes the place of exported LibTorch functions that have no hook, by changing
// where the libraries that import them call. Load order does not matter.
//
//   std::ostream& Print(std::ostream& out, const at::Tensor& tensor, int64_t n)
//   {
//     if (IsFake(tensor)) return out << "fake";
//     return Original<Print>()(out, tensor, n);
//   }
//   Redirect<Print>(at::print);

#ifndef FAUX_TORCH_PATCHES_REDIRECT_H_
#define FAUX_TORCH_PATCHES_REDIRECT_H_

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

namespace faux::internal {

// Atomic, as threads at real work reach a replacement without taking any lock.
template <auto kReplacement>
inline std::atomic<decltype(kReplacement)> replaced_by = nullptr;

// The function that `kReplacement` stands in for.
template <auto kReplacement>
decltype(kReplacement) Original() {
  return replaced_by<kReplacement>;
}

// Whose calls a replacement must get, or else no mode starts.
enum class Reach : uint8_t { kOtherLibraries, kLibTorchToo };

void AddRedirection(const void* function, const void* replacement, Reach reach);

// Takes effect at the next ApplyRedirections.
template <auto kReplacement>
void Redirect(decltype(kReplacement) function,
              Reach reach = Reach::kOtherLibraries) {
  replaced_by<kReplacement> = function;
  AddRedirection(reinterpret_cast<const void*>(function),
                 reinterpret_cast<const void*>(kReplacement), reach);
}

// The replacement takes `this` as its first parameter.
template <auto kReplacement, typename Class, typename Method>
void RedirectMethod(Method Class::* method,
                    Reach reach = Reach::kOtherLibraries) {
  // A pointer to a method that is not virtual starts with its address.
  Redirect<kReplacement>(
      std::bit_cast<std::array<decltype(kReplacement), 2>>(method)[0], reach);
}

// Reaches the libraries loaded so far. Cheap when there are no new ones. Throws
// c10::Error, at each call, if a patch does not reach LibTorch's own calls.
void ApplyRedirections();

}  // namespace faux::internal

#endif  // FAUX_TORCH_PATCHES_REDIRECT_H_
