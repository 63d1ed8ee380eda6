// Edits a call that is written as literals.

#ifndef FAUX_CROSSREF_INTERNAL_LITERALS_H_
#define FAUX_CROSSREF_INTERNAL_LITERALS_H_

#include <cstdint>
#include <vector>

#include "crossref/internal/call_parser.h"

namespace faux::internal {

enum class Layout : uint8_t {
  kReversed,
  kChannelsLast,
  kGapped,
  kOffset,
  kBroadcast,
  // The last two dimensions alone.
  kTransposed,
  // Rows with room between them, as a slice of columns has.
  kPadded,
};
inline constexpr Layout kLayouts[] = {Layout::kReversed, Layout::kChannelsLast,
                                      Layout::kGapped, Layout::kOffset,
                                      Layout::kBroadcast};

// `tensor` must be contiguous.
void Relayout(TensorMeta& tensor, Layout layout);

// Visits all but the lists themselves.
template <typename Literals, typename Visit>
void ForEachLiteral(Literals&& literals, const Visit& visit) {
  for (auto& literal : literals) {
    if (auto* list = std::get_if<std::vector<Literal>>(&literal.value)) {
      ForEachLiteral(*list, visit);
    } else {
      visit(literal);
    }
  }
}

// The tensors of a call, in order.
std::vector<TensorLiteral*> TensorsOf(ParsedCall& call);
std::vector<const TensorLiteral*> TensorsOf(const ParsedCall& call);

bool HasPlaceholder(ParsedCall call);

// Fills in the placeholders T and R, and the device where none is named.
ParsedCall Instantiate(ParsedCall call, Dtype dtype, Device device);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_INTERNAL_LITERALS_H_
