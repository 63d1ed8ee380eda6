// A pointwise operator is a row in a table. Its tensor arguments are the
// operands, and its in-place and out= forms are derived.
//
//   constexpr Pointwise kRows[] = {
//       {"sin cos", Promotion::kToFloat, kFloating | kComplex},
//   };
//   FAUX_RULES(rules) { AddPointwise(rules, kRows); }

#ifndef FAUX_META_KERNELS_RULES_POINTWISE_H_
#define FAUX_META_KERNELS_RULES_POINTWISE_H_

#include <cstdint>
#include <string_view>

#include "meta_kernels/core/rule.h"

namespace faux::internal {

inline constexpr DtypeSet kFloatingOrComplex = kFloating | kComplex;
inline constexpr DtypeSet kAllComplex = kComplex | kComplexHalf;
inline constexpr DtypeSet kArithmetic = kNumbers | kBool | kComplexHalf;
// Only CUDA has transcendental functions of complex32.
inline constexpr KernelDtypes kAnalytic = {kFloatingOrComplex,
                                           kFloating | kAllComplex};

// How the dtype that the kernel computes in, and the result's, come about.
enum class Promotion : uint8_t {
  // The operands and the output must agree.
  kNone,
  kCommon,
  // Integers and bool become the default dtype.
  kToFloat,
  // The result is bool, but may be written to any dtype.
  kToBool,
  // The output must be bool.
  kOnlyToBool,
};

// The devices on which a kernel converts its Scalar parameters to the dtype of
// its operands. Elsewhere they need only fit the MathDtype().
enum class NarrowScalars : uint8_t { kNowhere, kOnCpu, kOnCuda, kEverywhere };

// Where a kernel departs from the usual.
struct PointwiseDetails {
  // The arguments that are operands, in the kernel's order, as digits. A Scalar
  // among them becomes a wrapped number. Empty means all tensor arguments, and
  // that no argument is optional.
  std::string_view operands = {};
  // Further checks, given the dtype computed in.
  void (*check)(const Call& call, Dtype common) = nullptr;
  // Whether a 0-dim CPU tensor may join CUDA operands.
  bool cpu_scalars = true;
  NarrowScalars narrow_scalars = NarrowScalars::kNowhere;
  // Whether the kernel is another one, run with its Scalar parameters negated.
  bool negates_scalars = false;
  // Whether CUDA picks its kernel by the dtype of `out`.
  bool cuda_computes_as_out = false;
  // Whether it returns a temporary where it should cast to its output.
  bool loses_casts = false;
  Overlap overlap = Overlap::kPartlyWithInputs;
};

struct Pointwise {
  // Separated by spaces. A name ends in "out" where that form has a kernel of
  // its own.
  std::string_view names;
  Promotion promotion;
  // Of the dtype computed in.
  KernelDtypes dtypes;
  PointwiseDetails details = {};
};

// `rows` must outlive the program's last call.
void AddPointwise(RuleRegistrar& rules, c10::ArrayRef<Pointwise> rows);

// The rest is for operators that do not fit in a row.

// An iterator without type promotion, whose tensors agree in dtype and device.
inline constexpr Traits kUniformTraits = {.overlap =
                                              Overlap::kPartlyWithInputs};

// What a row's kernel makes of `operands`.
TensorMeta Iterate(Operands operands, Promotion promotion, KernelDtypes dtypes);

// As WriteOut, with an iterator's checks for overlap with its operands.
TensorMeta IterateInto(const TensorMeta& out, const TensorMeta& result,
                       Operands operands, const Traits& traits);

// The result of a kernel that allocates `buffer` and lets its iterator resize
// it, if need be, to `result`.
TensorMeta IterateIntoNew(TensorMeta buffer, const TensorMeta& result);

// Refuses a Scalar parameter that the kernel that makes `result` cannot hold.
void CheckParameterFits(const char* name, const Scalar& value, Options result,
                        NarrowScalars narrow = NarrowScalars::kNowhere);

// Checks for rows, whose errors may differ from those of a missing kernel.
void RefuseBool(const Call& call, Dtype common);
void RefuseComplex(const Call& call, Dtype common);

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_RULES_POINTWISE_H_
