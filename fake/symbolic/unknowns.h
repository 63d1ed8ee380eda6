// Symbols for what depends on values: DynamicSize, and item().

#ifndef FAUX_FAKE_SYMBOLIC_UNKNOWNS_H_
#define FAUX_FAKE_SYMBOLIC_UNKNOWNS_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "ATen/core/Tensor.h"
#include "c10/core/Scalar.h"
#include "fake/symbolic/expression.h"
#include "meta_kernels/core/size.h"

namespace faux::internal {

class SymbolTable;

// While it lives, this thread's DynamicSizes belong to one call of a rule. Each
// case of the call gets the same symbols, with bounds of its own.
class UnknownsOfCall {
 public:
  explicit UnknownsOfCall(SymbolTable& table);
  UnknownsOfCall(const UnknownsOfCall&) = delete;
  UnknownsOfCall& operator=(const UnknownsOfCall&) = delete;
  ~UnknownsOfCall();

  // A condition for each unknown of the case that has just run.
  std::vector<Expr> TakeBounds();

  Size Next(Size low, std::optional<Size> high, const void* mask);

 private:
  SymbolTable& table_;
  UnknownsOfCall* const outer_;
  std::vector<Expr> symbols_;
  std::vector<Expr> bounds_;
};

// Empty if neither the mode nor the call has symbols.
std::optional<Size> MakeUnknownSize(Size low, std::optional<Size> high,
                                    const void* mask);

// Empty if neither the mode nor the tensor has symbols.
std::optional<c10::Scalar> UnknownItem(const at::Tensor& tensor);

}  // namespace faux::internal

#endif  // FAUX_FAKE_SYMBOLIC_UNKNOWNS_H_
