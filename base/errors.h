// The errors that are Faux's own. Invalid input raises the type that the real
// kernel raises instead.
//
//   try {
//     fake.item<float>();
//   } catch (const faux::DataDependentError& error) { ... }

#ifndef FAUX_BASE_ERRORS_H_
#define FAUX_BASE_ERRORS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "c10/core/SymBool.h"
#include "c10/util/Exception.h"

namespace faux {
namespace internal {

enum class ErrorKind : uint8_t { kUnsupported, kDataDependent, kMismatch };

// What the engine catches. It stands apart from c10::Error because Python needs
// other exception classes: torch turns every c10::Error into a RuntimeError.
class OwnError {
 public:
  OwnError(ErrorKind kind, std::string reason,
           std::optional<c10::SymBool> condition = std::nullopt)
      : kind_(kind),
        reason_(std::move(reason)),
        condition_(std::move(condition)) {}

  ErrorKind kind() const { return kind_; }
  const std::string& reason() const { return reason_; }
  // The condition on symbols that could not be decided, if that is the cause.
  const std::optional<c10::SymBool>& condition() const { return condition_; }

 private:
  ErrorKind kind_;
  std::string reason_;
  std::optional<c10::SymBool> condition_;
};

template <ErrorKind kKind>
class ErrorOfKind : public c10::Error, public OwnError {
 public:
  explicit ErrorOfKind(const std::string& reason)
      : c10::Error(reason), OwnError(kKind, reason) {}
  explicit ErrorOfKind(const OwnError& error)
      : c10::Error(error.reason()), OwnError(error) {}
};

[[noreturn]] void Throw(const OwnError& error);
// With more words after its reason.
[[noreturn]] void Throw(const OwnError& error, const std::string& ending);

// Gives Throw the classes of the language that hosts the process. `thrower`
// must throw an OwnError.
void SetThrower(void (*thrower)(const OwnError&));

// While it lives, it decides which classes Throw uses on this thread. C++ code
// that starts a mode inside Python expects to catch those below.
class ErrorClasses {
 public:
  enum class Of : uint8_t { kHost, kCpp };

  explicit ErrorClasses(Of language);
  ErrorClasses(const ErrorClasses&) = delete;
  ErrorClasses& operator=(const ErrorClasses&) = delete;
  ~ErrorClasses();

 private:
  const Of outer_;
};

// Of the exception that is being handled, with no backtrace.
std::string CurrentErrorMessage();

}  // namespace internal

// Faux has no rule for the call, and does not guess.
class UnsupportedOperatorError
    : public internal::ErrorOfKind<internal::ErrorKind::kUnsupported> {
  using ErrorOfKind::ErrorOfKind;
};

// The answer depends on values, which a fake tensor does not have.
class DataDependentError
    : public internal::ErrorOfKind<internal::ErrorKind::kDataDependent> {
  using ErrorOfKind::ErrorOfKind;
};

// CrossRefMode saw the real and the fake kernel disagree.
class MismatchError
    : public internal::ErrorOfKind<internal::ErrorKind::kMismatch> {
  using ErrorOfKind::ErrorOfKind;
};

}  // namespace faux

#endif  // FAUX_BASE_ERRORS_H_
