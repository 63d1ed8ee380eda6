// A call that a derivation may try, without its data.

#ifndef FAUX_CROSSREF_AUDIT_DERIVE_DRAFT_H_
#define FAUX_CROSSREF_AUDIT_DERIVE_DRAFT_H_

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ATen/core/Tensor.h"
#include "fake/dispatch/operator.h"

namespace faux::internal::derivation {

// A tensor, one of its sizes, or an integer among the arguments.
struct Place {
  auto operator<=>(const Place&) const = default;

  size_t argument = 0;
  // In a list.
  size_t item = 0;
  // It counts from the end if it is negative.
  int64_t dim = 0;
};

// How the values of an integer tensor are drawn, so that they stay valid.
struct Filling {
  enum class Kind : uint8_t {
    kAny,
    kOffsets,
    kEnds,
    kLengths,
    // Lengths of padded rows, of which the longest needs no padding.
    kPaddedLengths,
    kPermutation,
    kIndices
  };

  Kind kind = Kind::kAny;
  // What the values add up to, or stay below.
  std::vector<Place> limits = {};
  // Those of the example.
  double least = 0;
  double most = 1;
};

enum class Arrangement : uint8_t {
  kContiguous,
  kTransposed,
  kReversed,
  kChannelsLast,
  kGapped,
  kBroadcast
};

struct TensorDraft {
  int64_t rank() const { return std::ssize(sizes); }

  Dtype dtype = c10::kFloat;
  Device device = c10::kCPU;
  std::vector<int64_t> sizes = {};
  Arrangement arrangement = Arrangement::kContiguous;
  Filling filling = {};
  // The examples' values allow these too.
  std::vector<Filling> other_fillings = {};
  // It is copied for as long as it has the sizes and the dtype.
  at::Tensor example = {};
};

struct Operand {
  enum class Kind : uint8_t { kTensor, kTensors, kNumber, kNumbers, kOther };

  Kind kind = Kind::kOther;
  std::vector<TensorDraft> tensors = {};
  std::vector<int64_t> numbers = {};
  // A value that is no amount, such as a flag or a dimension.
  c10::IValue other = {};
};

// The first is the example's own, where that fits. The last ones may be
// invalid.
enum class Style : uint8_t { kGiven, kUsual, kSigned, kFew, kZeros, kWild };

struct Draft {
  TensorDraft& tensor(Place place) {
    return operands[place.argument].tensors[place.item];
  }
  const TensorDraft& tensor(Place place) const {
    return operands[place.argument].tensors[place.item];
  }
  // Null if this call has no such tensor.
  const TensorDraft* FindTensor(Place place) const;
  bool IsNumber(Place place) const {
    return !operands[place.argument].numbers.empty();
  }
  std::optional<int64_t> Get(Place place) const;
  void Set(Place place, int64_t value);

  std::vector<Place> Tensors() const;
  // All sizes, each counted from the end, and then all integers.
  std::vector<Place> Amounts() const;
  double Elements() const;

  std::vector<Operand> operands;
  Style style = Style::kGiven;
  uint64_t seed = 0;
};

// Throws c10::ValueError for what a derivation cannot take.
std::vector<Draft> DraftsOf(const Operator& op,
                            const std::vector<Stack>& examples);

std::vector<int64_t> StridesOf(const TensorDraft& tensor);

// It tells all drafts of one derivation apart.
std::string KeyOf(const Draft& draft);
// Like "(float32[3, 4], 2)".
std::string TextOf(const Draft& draft);

Stack Materialize(const Draft& draft);

}  // namespace faux::internal::derivation

#endif  // FAUX_CROSSREF_AUDIT_DERIVE_DRAFT_H_
