// What a rule's function does not say: how devices may mix, and how the derived
// in-place and out= forms treat the tensor that they write to. The defaults are
// those of a structured kernel.
//
//   rules.Add("cumsum", Cumsum, {.out_dtype = OutDtype::kAny});

#ifndef FAUX_META_KERNELS_CORE_TRAITS_H_
#define FAUX_META_KERNELS_CORE_TRAITS_H_

#include <cstdint>

namespace faux::internal {

enum class Devices : uint8_t {
  kSame,
  // A 0-dim CPU tensor may join tensors on another device.
  kCpuScalarsMix,
  kCheckedByRule,
};

enum class OutDtype : uint8_t {
  kSame,
  kCastable,
  // The kernel accepts a cast, but then returns its temporary.
  kLostInCast,
  kAny,
};

// The strides of an out= tensor that had to be resized.
enum class OutStrides : uint8_t { kLikeResult, kContiguous };

// What the written tensor must not do. Each level includes those before it.
enum class Overlap : uint8_t {
  kUnchecked,
  kWithItself,
  kPartlyWithInputs,
  kWithInputs,
};

struct Traits {
  Devices devices = Devices::kSame;
  OutDtype out_dtype = OutDtype::kSame;
  OutStrides out_strides = OutStrides::kLikeResult;
  Overlap overlap = Overlap::kUnchecked;
  // The result, if any, that is a workspace whose size only a library such as
  // cuDNN knows. The rule estimates it, and CrossRef reports it as unchecked.
  int8_t estimated_result = -1;
};

// A kernel that hands its output to TensorIterator with type promotion.
inline constexpr Traits kIteratorTraits = {
    .devices = Devices::kCheckedByRule,
    .out_dtype = OutDtype::kCastable,
    .overlap = Overlap::kPartlyWithInputs};

// A kernel that calls resize_output and then fills the tensor.
inline constexpr Traits kResizeOutputTraits = {.out_strides =
                                                   OutStrides::kContiguous};

}  // namespace faux::internal

#endif  // FAUX_META_KERNELS_CORE_TRAITS_H_
