// What is known of an operator besides its rules and its schema. It holds for
// all overloads, and stands in the file that has the rules.
//
//   rules.Describe("mm", {.flops = SumsOverLast<0>});

#ifndef FAUX_META_KERNELS_CORE_OPERATOR_FACTS_H_
#define FAUX_META_KERNELS_CORE_OPERATOR_FACTS_H_

#include <cstdint>
#include <string_view>

#include "meta_kernels/core/cost.h"
#include "meta_kernels/core/precondition.h"

namespace faux::internal {

// What a call does to values.
enum class ValueEffect : uint8_t {
  // It reads what it writes to, and computes its results from its inputs.
  kComputes,
  kLeavesUninitialized,
  // It keeps what its tensor held, and leaves any growth uninitialized.
  kResizes,
  // It writes without reading.
  kOverwrites,
  // It assigns, adds or multiplies at some elements of its first argument, and
  // needs none of the others.
  kWritesSelectively,
  // Its schema says that it writes, but it changes no value.
  kKeeps,
  kCopiesFirstArgument,
  // Its real argument is a literal, such as that of torch.tensor([1, 2]).
  kLiftsLiteral,
  // It returns the one element of its tensor as a number.
  kReadsItem,
};

struct OperatorFacts {
  Precondition precondition = nullptr;
  ValueEffect values = ValueEffect::kComputes;
  // An argument that is assumed to be left alone when the inputs are unknown.
  std::string_view rarely_updated;

  // It is defined by its input's storage or lazy bits, not by its elements.
  bool addresses_storage = false;
  // Its result is a view that autograd does not follow.
  bool detaches = false;
  // Its schema does not say that the first argument moves to another storage.
  bool moves_first_argument = false;
  // Its kernel for a device only calls operators, and so serves as a composite.
  bool only_calls_operators = false;
  // The calls that it makes are not its parts, but those of a backward pass.
  bool runs_backward = false;
  // It has kernels for sparse tensors alone, and those are supported but for
  // any out= form.
  bool needs_sparse = false;
  // Its result may be sparse, which only a tensor can be.
  bool may_return_sparse = false;

  // An in-place operator that has none of these takes its functional form's.
  Formula flops = nullptr;
  Formula temporary_bytes = nullptr;
  BlasWorkspaces (*blas_workspaces)(const FinishedCall&) = nullptr;
};

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_CORE_OPERATOR_FACTS_H_
