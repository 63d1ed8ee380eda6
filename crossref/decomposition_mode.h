// Checks decompositions against the operators that they replace, in metadata,
// values and gradients, on the calls that your code makes.
//
//   faux::DecompositionTable table;
//   table.Add("aten::square", [](const at::Tensor& x) { return x * x; });
//   faux::DecompositionMode mode(table, {.keep_going = true});
//   model(input).sum().backward();
//   std::cout << mode.report() << "\n";

#ifndef FAUX_CROSSREF_DECOMPOSITION_MODE_H_
#define FAUX_CROSSREF_DECOMPOSITION_MODE_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "crossref/report.h"     // IWYU pragma: export
#include "crossref/tolerance.h"  // IWYU pragma: export
#include "fake/register_rule.h"

namespace faux {

namespace internal {
class DecompositionChecker;
class ModeScope;
struct TableAccess;
}  // namespace internal

class DecompositionTable {
 public:
  // `op` is like "aten::add.Tensor", and `function` has its C++ signature.
  // Throws c10::Error if there is no such operator, or if that does not fit.
  template <typename Function>
  DecompositionTable& Add(std::string_view op, Function function) {
    kernels_.emplace_back(op, internal::KernelFor(op, std::move(function)));
    return *this;
  }

 private:
  friend struct internal::TableAccess;

  std::vector<std::pair<std::string, c10::KernelFunction>> kernels_;
};

struct DecompositionOptions {
  // Collects all findings, where the first would throw MismatchError.
  bool keep_going = false;
  // Also checks the calls that a decomposition makes. Each returns the real
  // result, so only the innermost wrong decomposition is blamed.
  bool recurse = false;
  bool check_strides = true;
  bool check_aliasing = true;
  // Differentiates a decomposition whose inputs require gradients.
  bool check_gradients = true;
  // By operator, such as "aten::addmm".
  std::map<std::string, Tolerance> tolerances;
};

// While it lives, this thread's calls and the backward passes that it starts
// are checked. They return the real results, and random streams are untouched.
class DecompositionMode {
 public:
  explicit DecompositionMode(const DecompositionTable& table,
                             DecompositionOptions options = {});
  DecompositionMode(const DecompositionMode&) = delete;
  DecompositionMode& operator=(const DecompositionMode&) = delete;
  ~DecompositionMode();

  // A copy of the report so far.
  Report report() const;

  // The operators that were called and have no decomposition, sorted.
  std::vector<std::string> missing() const;

 private:
  std::shared_ptr<internal::DecompositionChecker> checker_;
  std::unique_ptr<internal::ModeScope> scope_;
};

}  // namespace faux

#endif  // FAUX_CROSSREF_DECOMPOSITION_MODE_H_
