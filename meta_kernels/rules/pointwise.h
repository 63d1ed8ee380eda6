// A pointwise operator is a row in a table. Its tensor arguments are the
// operands, and its in-place and out= forms are derived.
//
//   constexpr Pointwise kRows[] = {
//       {"sin", Promotion::kToFloat, kFloating | kComplex},
//   };
//   FAUX_RULES(rules) { AddPointwise(rules, kRows); }

#ifndef FAUX_META_KERNELS_RULES_POINTWISE_H_
#define FAUX_META_KERNELS_RULES_POINTWISE_H_

#include <cstdint>
#include <string_view>

#include "meta_kernels/core/rule.h"

namespace faux::internal {

// How the dtype that the kernel computes in, and the result's, come about.
enum class Promotion : uint8_t {
  // The operands must agree.
  kNone,
  kCommon,
  // Integers and bool become the default dtype.
  kToFloat,
  // The result is bool.
  kToBool,
  // The result of a complex dtype is its real counterpart.
  kToReal,
};

struct Pointwise {
  std::string_view name;
  Promotion promotion;
  // Of the dtype computed in.
  KernelDtypes dtypes;
  // The arguments that are operands, in the kernel's order, as digits. A Scalar
  // among them becomes a wrapped number. Empty means all tensor arguments.
  std::string_view operands = {};
  // Further checks, given the dtype computed in.
  void (*check)(const Call& call, Dtype common) = nullptr;
};

// `rows` must outlive the program's last call.
void AddPointwise(RuleRegistrar& rules, c10::ArrayRef<Pointwise> rows);

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_POINTWISE_H_
