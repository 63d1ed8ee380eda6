// Turns one sample into many calls.

#ifndef FAUX_TESTS_CONFORMANCE_VARIATIONS_H_
#define FAUX_TESTS_CONFORMANCE_VARIATIONS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "crossref/internal/call_parser.h"

namespace faux::internal {

enum class Layout : uint8_t {
  kReversed,
  kChannelsLast,
  kGapped,
  kOffset,
  kBroadcast,
};
inline constexpr Layout kLayouts[] = {Layout::kReversed, Layout::kChannelsLast,
                                      Layout::kGapped, Layout::kOffset,
                                      Layout::kBroadcast};

// The tensors of a call, in order.
std::vector<TensorLiteral*> TensorsOf(ParsedCall& call);

bool HasPlaceholder(ParsedCall call);

// Fills in the placeholders T and R, and the device where none is named.
ParsedCall Instantiate(ParsedCall call, Dtype dtype, Device device);

void Relayout(TensorMeta& tensor, Layout layout);

// Each layout for all tensors at once, and for each on its own.
std::vector<ParsedCall> LayoutVariations(const ParsedCall& call);

// Each tensor on its own with another dtype, or on the CPU.
std::vector<ParsedCall> MixedVariations(const ParsedCall& call);

// The same arguments for the in-place overload, if there is one.
std::optional<ParsedCall> InPlaceForm(const ParsedCall& call);

// Calls of the out= overload, with tensors that fit `results` and that do not.
std::vector<ParsedCall> OutForms(const ParsedCall& call, Values results);

}  // namespace faux::internal

#endif  // FAUX_TESTS_CONFORMANCE_VARIATIONS_H_
