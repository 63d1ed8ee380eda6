// Draws hostile calls: from a schema alone, or by spoiling a valid sample,
// which gets past a kernel's first checks.

#ifndef FAUX_TESTS_FUZZ_DRAW_H_
#define FAUX_TESTS_FUZZ_DRAW_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "crossref/internal/call_parser.h"

namespace faux::internal {

struct Corpus {
  std::vector<const Operator*> operators;
  std::vector<ParsedCall> samples;
};

// `small` keeps to CPU tensors and numbers that a real kernel can afford. Empty
// if the schema has a type that the notation lacks.
std::optional<ParsedCall> DrawCall(const Corpus& corpus, uint64_t seed,
                                   bool small);

}  // namespace faux::internal

#endif  // FAUX_TESTS_FUZZ_DRAW_H_
