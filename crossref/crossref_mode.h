// Runs every operator call twice, fake and real, and compares all but the data.
//
//   faux::CrossRefMode mode({.keep_going = true});
//   model(input).sum().backward();
//   std::cout << mode.report() << "\n";

#ifndef FAUX_CROSSREF_CROSSREF_MODE_H_
#define FAUX_CROSSREF_CROSSREF_MODE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/errors.h"      // IWYU pragma: export
#include "crossref/report.h"  // IWYU pragma: export

namespace c10 {
class OperatorHandle;
}  // namespace c10

namespace faux {
namespace internal {
class Checker;
class ModeScope;
}  // namespace internal

// Whose answers are set beside the real kernel's.
enum class Subject : uint8_t {
  // What FakeMode gives: a registered rule, Faux's own rule for ATen, or else
  // the operator's fake or Meta kernel.
  kRules,
  // The operator's own fake kernel, or its Meta kernel on the meta device.
  kMeta,
  // As kRules, with a symbol for each size above 1. The answer is evaluated at
  // the real sizes.
  kSymbolic,
};

struct CrossRefOptions {
  // Operators to leave unchecked. It is asked once for each.
  std::function<bool(const c10::OperatorHandle&)> ignore_op;
  // The offset, and the strides that affect addressing.
  bool check_strides = true;
  // Which tensors share a storage, and which are the same tensor.
  bool check_aliasing = true;
  // Also the strides of size-1 dimensions and of empty tensors, the size of
  // each storage, and the type of an error that both kernels raise.
  bool exact = false;
  // Collects all findings, where the first would throw MismatchError.
  bool keep_going = false;
  // Keeps the real calls and their outcomes for SaveTrace.
  bool record = false;
  // The size of each storage, which `exact` includes.
  bool check_storage = false;
  Subject subject = Subject::kRules;
};

// While it lives, this thread's calls and the backward passes that it starts
// are checked. They return the real results, and random streams are untouched.
class CrossRefMode {
 public:
  explicit CrossRefMode(CrossRefOptions options = {});
  CrossRefMode(const CrossRefMode&) = delete;
  CrossRefMode& operator=(const CrossRefMode&) = delete;
  ~CrossRefMode();

  // A copy of the report so far.
  Report report() const;

  // Writes the calls so far, for `faux replay`. See docs/reference/formats.md.
  void SaveTrace(const std::string& path) const;

 private:
  std::shared_ptr<internal::Checker> checker_;
  std::unique_ptr<internal::ModeScope> scope_;
};

}  // namespace faux

#endif  // FAUX_CROSSREF_CROSSREF_MODE_H_
