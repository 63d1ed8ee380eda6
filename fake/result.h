// A value or an error, for callers that do not use exceptions.
//
//   if (!result.ok()) return Report(result.error().message);

#ifndef FAUX_FAKE_RESULT_H_
#define FAUX_FAKE_RESULT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "c10/core/SymBool.h"
#include "c10/util/Exception.h"

namespace faux {

struct Error {
  enum class Kind : uint8_t {
    // The real kernel would fail too, or the request or the file is wrong.
    kInvalid,
    // As UnsupportedOperatorError and DataDependentError.
    kUnsupported,
    kDataDependent,
  };

  Kind kind = Kind::kInvalid;
  std::string message;
  // The condition on symbols that could not be decided, if that is the cause.
  std::optional<c10::SymBool> condition;
};

template <typename T>
class [[nodiscard]] Result {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a function returns either.
  Result(T value) : state_(std::move(value)) {}
  Result(Error error) : state_(std::move(error)) {}
  // NOLINTEND(google-explicit-constructor)

  bool ok() const { return std::holds_alternative<T>(state_); }

  // Asking for the one that is not there throws c10::Error.
  const T& value() const& {
    TORCH_CHECK(ok(), std::get<Error>(state_).message);
    return std::get<T>(state_);
  }
  T value() && {
    TORCH_CHECK(ok(), std::get<Error>(state_).message);
    return std::get<T>(std::move(state_));
  }
  const Error& error() const {
    TORCH_CHECK(!ok(), "the result is no error");
    return std::get<Error>(state_);
  }

  const T& operator*() const& { return value(); }
  const T* operator->() const { return &value(); }

 private:
  std::variant<T, Error> state_;
};

}  // namespace faux

#endif  // FAUX_FAKE_RESULT_H_
