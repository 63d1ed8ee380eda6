// The changes that variations make to a call, and that shrinking undoes. Each
// applies to the tensors that `which` selects, by their index in TensorsOf, as
// far as they are not pinned.

#ifndef FAUX_CROSSREF_AUDIT_VARIATIONS_EDITS_H_
#define FAUX_CROSSREF_AUDIT_VARIATIONS_EDITS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <vector>

#include "absl/functional/function_ref.h"
#include "crossref/internal/literals.h"

namespace faux::internal {

// One tensor, or all.
using Which = std::optional<size_t>;
inline constexpr Which kAllTensors = std::nullopt;

bool IsDense(const TensorLiteral& tensor);

// Contiguous, with a storage of its own and no lazy bits.
void MakeDense(ParsedCall& call, Which which);

// A tensor that is written to is never broadcast, nor are indices beside other
// tensors, since that would change their values.
void SetLayout(ParsedCall& call, Which which, Layout layout);

void SetLazy(ParsedCall& call, Which which, bool conj, bool neg);

// The sizes of the call's tensors, each once, largest first.
std::vector<int64_t> DistinctSizes(const ParsedCall& call);

// In all tensors, and nowhere else; see relations.h.
void ReplaceSizes(ParsedCall& call, const std::map<int64_t, int64_t>& sizes);

// Whether it is an integer or a list of them, and no dtype or other choice.
bool IsCount(const c10::Argument& argument);

// Where there is such a dimension. A negative one counts from the end.
void SetSize(ParsedCall& call, Which which, int64_t dim, int64_t size);

int64_t HighestRank(const ParsedCall& call);

// Adds leading dimensions of size 2, or drops leading ones. Of all tensors, it
// changes those of the highest rank, or every one if `rank` is 0.
void SetRank(ParsedCall& call, Which which, int64_t rank);

// That of the first floating-point or complex tensor, or else of the first.
std::optional<Dtype> MainDtype(const ParsedCall& call);

// Of all tensors, it changes those of the main dtype.
void SetDtype(ParsedCall& call, Which which, Dtype dtype);

void SetRequiresGrad(ParsedCall& call, Which which, bool on);

// `second` becomes a view of the storage of `first`, `shift` elements on.
void Alias(ParsedCall& call, size_t first, size_t second, int64_t shift);

// For floating-point and complex tensors, between 0.1 and 0.9, or with
// `any_sign` four times that, on either side of 0.
void DrawValues(ParsedCall& call, std::mt19937_64& random,
                bool any_sign = false);

// All but integers take the values that the notation gives by default.
void ForgetValues(ParsedCall& call, Which which);

void EditValues(ParsedCall& call, absl::FunctionRef<void(TensorLiteral&)> edit);

// Sets every value of floating-point and bool tensors, and makes each tensor of
// integers constant.
void FlattenValues(ParsedCall& call, double value);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_VARIATIONS_EDITS_H_
