// What differs between two outcomes of a call.

#ifndef FAUX_CROSSREF_INTERNAL_COMPARE_H_
#define FAUX_CROSSREF_INTERNAL_COMPARE_H_

#include <string>
#include <string_view>
#include <vector>

#include "crossref/crossref_mode.h"
#include "crossref/internal/outcome.h"
#include "crossref/report.h"

namespace faux::internal {

class Operator;

// What was called: an operator, or a function that has no schema.
struct Callee {
  Callee(const Operator& op);  // NOLINT(google-explicit-constructor)
  explicit Callee(std::string_view name) : name(name) {}

  // Like "output 0", "input self" or "input tensors[1]".
  std::string NameOf(const Item& item) const;

  std::string_view name;
  const Operator* op = nullptr;
  // Of a function's inputs, where they have any.
  c10::ArrayRef<std::string> input_names;
};

struct Verdict {
  // Their `call`, `phase` and `check` are left for the caller to fill.
  std::vector<Finding> findings;
  // Why the call, or a part of it, was not compared.
  std::string skip_reason;
  bool compared = true;
};

inline Verdict NotCompared(std::string reason) {
  return {.skip_reason = std::move(reason), .compared = false};
}

Verdict Compare(const Callee& callee, const Outcome& real, const Outcome& fake,
                const CrossRefOptions& options);

// "returned", or "raised" with the type and the first line of the error.
std::string DescribeEnding(const Outcome& outcome);

// Adds a verdict on one call to a report.
void AddToReport(const Callee& callee, Verdict verdict, Report& report);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_INTERNAL_COMPARE_H_
