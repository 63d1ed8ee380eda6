#include "base/errors.h"

#include <atomic>
#include <string>
#include <utility>

namespace faux::internal {
namespace {

std::atomic<void (*)(const OwnError&)> custom_thrower = nullptr;
thread_local ErrorClasses::Of error_language = ErrorClasses::Of::kHost;

}  // namespace

void Throw(const OwnError& error, const std::string& ending) {
  Throw({error.kind(), error.reason() + ending, error.condition()});
}

void Throw(const OwnError& error) {
  const ErrorKind kind = error.kind();
  const auto thrower = custom_thrower.load();
  if (thrower != nullptr && error_language == ErrorClasses::Of::kHost) {
    thrower(error);
  }
  if (kind == ErrorKind::kUnsupported) throw UnsupportedOperatorError(error);
  if (kind == ErrorKind::kDataDependent) throw DataDependentError(error);
  throw MismatchError(error);
}

void SetThrower(void (*thrower)(const OwnError&)) { custom_thrower = thrower; }

ErrorClasses::ErrorClasses(Of language)
    : outer_(std::exchange(error_language, language)) {}

ErrorClasses::~ErrorClasses() { error_language = outer_; }

std::string CurrentErrorMessage() {
  try {
    throw;
  } catch (const OwnError& error) {
    return error.reason();
  } catch (const c10::Error& error) {
    return error.what_without_backtrace();
  } catch (const std::exception& error) {
    return error.what();
  }
}

}  // namespace faux::internal
