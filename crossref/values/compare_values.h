// The comparator's part for data: where the values of two real runs differ.

#ifndef FAUX_CROSSREF_VALUES_COMPARE_VALUES_H_
#define FAUX_CROSSREF_VALUES_COMPARE_VALUES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "crossref/internal/compare.h"
#include "crossref/tolerance.h"
#include "crossref/values/run.h"

namespace faux::internal {

struct Judging {
  // By default it follows the dtype, and the size of the ordinary values.
  std::optional<Tolerance> tolerance;
  // The same call in float64. Values of 16 bits are judged by their distance to
  // its values, unless there is a tolerance.
  const Run* precise = nullptr;
  // Wider values may also differ by a few times the rounding error that
  // `precise` shows in the expected ones.
  bool allows_rounding = false;
};

// Like " at [1, 2]", for the element of that number.
std::string IndexText(int64_t flat, at::IntArrayRef sizes);

// Such as a nested or a quantized one, which CompareValues passes over.
bool HasResultWithoutValues(const Run& run);

// Compares results, and inputs afterwards. What differs in form or in sizes is
// left to Compare.
std::vector<Finding> CompareValues(const Callee& callee, const Run& expected,
                                   const Run& actual,
                                   const Judging& judging = {});

// The same for two results of Differentiate, whose leaves were those of
// `forward` that require gradients.
std::vector<Finding> CompareGradients(const Callee& callee, const Run& forward,
                                      const Run& expected, const Run& actual,
                                      const Judging& judging = {});

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_VALUES_COMPARE_VALUES_H_
