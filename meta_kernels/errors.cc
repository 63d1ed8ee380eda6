#include "meta_kernels/errors.h"

#include <atomic>
#include <string>

namespace faux::internal {
namespace {

std::atomic<void (*)(ErrorKind, const std::string&)> custom_thrower = nullptr;

}  // namespace

void Throw(ErrorKind kind, const std::string& reason) {
  if (const auto thrower = custom_thrower.load()) thrower(kind, reason);
  if (kind == ErrorKind::kUnsupported) throw UnsupportedOperatorError(reason);
  if (kind == ErrorKind::kDataDependent) throw DataDependentError(reason);
  throw MismatchError(reason);
}

void SetThrower(void (*thrower)(ErrorKind, const std::string&)) {
  custom_thrower = thrower;
}

}  // namespace faux::internal
