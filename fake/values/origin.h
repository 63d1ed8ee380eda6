// Where unknown values come from. A result inherits the origin of its input.

#ifndef FAUX_FAKE_VALUES_ORIGIN_H_
#define FAUX_FAKE_VALUES_ORIGIN_H_

#include <cstdint>
#include <string>

#include "ATen/core/operator_name.h"
#include "fake/internal/stack.h"

namespace faux::internal {

class Operator;

struct Origin {
  enum class Reason : uint8_t {
    kNotTracked,
    kUninitialized,
    kRandom,
    kTooCostly,
    kFailed,
    kOpaque,
    kWeight,
    kRealInput,
    kResized,
  };

  const c10::OperatorName* op = nullptr;
  Reason reason = Reason::kNotTracked;
};

// It names the operator that the user called, if `op` is only a part of that.
Origin OriginHere(const Operator& op, Origin::Reason reason);

// For an error: a clause on each of the first few unknown tensors.
std::string DescribeOrigins(Values arguments);

}  // namespace faux::internal

#endif  // FAUX_FAKE_VALUES_ORIGIN_H_
