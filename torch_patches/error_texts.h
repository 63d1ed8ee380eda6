// The errors that LibTorch tells apart only by their words. These take a
// message from LibTorch or from another library's kernel, never one of Faux's
// own.

#ifndef FAUX_TORCH_PATCHES_ERROR_TEXTS_H_
#define FAUX_TORCH_PATCHES_ERROR_TEXTS_H_

#include <string_view>

#include "base/contains_any.h"

namespace faux::internal {

// The call then runs again with its symbols specialized.
inline bool SaysSymbolsAreRefused(std::string_view message) {
  return ContainsAny(message,
                     {"only concrete integers", "with symbolic sizes",
                      "expected int but got", "size_bytes_is_heap_allocated_"});
}

// An audit makes a note of it, and not a finding.
inline bool SaysDtypeIsMissing(std::string_view message) {
  return ContainsAny(message, {"not implemented for"});
}

// An audit then skips the gradients.
inline bool SaysDerivativeIsMissing(std::string_view message) {
  return ContainsAny(message, {"not implemented", "no autograd formula"});
}

// For a backward pass that the example does not need, an audit only warns.
inline bool SaysItIsUnsupported(std::string_view message) {
  return ContainsAny(message, {"not supported", "unsupported"});
}

// CrossRef counts such a call as unsupported.
inline bool SaysFakeKernelIsMissing(std::string_view message) {
  return ContainsAny(message, {"from the 'Meta' backend", "no fake impl"});
}

// CrossRef counts such a call as dependent on values.
inline bool SaysMetaNeedsData(std::string_view message) {
  return ContainsAny(message,
                     {"meta tensor", "data-independent", "data-dependent"});
}

}  // namespace faux::internal

#endif  // FAUX_TORCH_PATCHES_ERROR_TEXTS_H_
