// Calls whose sizes are another solver's symbols. They run on the table that
// mirrors it, so it gains only the guards that the results depend on.

#ifndef FAUX_INFER_FOREIGN_CALL_H_
#define FAUX_INFER_FOREIGN_CALL_H_

#include <deque>
#include <vector>

#include "absl/functional/function_ref.h"
#include "c10/core/SymBool.h"
#include "infer/foreign_symbols.h"
#include "meta_kernels/core/call.h"

namespace faux::internal {

// Calls `visit` with a reference to each size, stride and count of `tensor`.
template <typename Tensor, typename Visit>
void ForEachSize(Tensor& tensor, const Visit& visit) {
  for (auto& size : tensor.sizes) visit(size);
  for (auto& stride : tensor.strides) visit(stride);
  visit(tensor.offset);
  visit(tensor.storage.nbytes);
}

bool HasForeignSymbols(const TensorMeta& tensor);
bool FindForeignSymbols(c10::ArrayRef<Argument> arguments);

inline bool HasForeignSymbols(c10::ArrayRef<Argument> arguments) {
  return ForeignSolver::IsRegistered() && FindForeignSymbols(arguments);
}

// A call's arguments on Faux's own symbols.
class TranslatedArguments {
 public:
  TranslatedArguments(c10::ArrayRef<Argument> given, Translation& translation);

  c10::ArrayRef<Argument> get() const { return arguments_; }

 private:
  std::vector<Argument> arguments_;
  std::deque<std::vector<Size>> integers_;
  std::deque<std::vector<Scalar>> scalars_;
  std::deque<std::vector<TensorMeta>> tensors_;
};

// `run` gets the arguments on Faux's own symbols, and fills in `results`, which
// then go back. Its guards are dropped if it returns false.
bool RunTranslated(c10::ArrayRef<Argument> arguments, Results& results,
                   absl::FunctionRef<bool(c10::ArrayRef<Argument>)> run);

// The foreign condition under which `question` is true of the tensor.
c10::SymBool AskTranslated(TensorMeta tensor,
                           absl::FunctionRef<bool(const TensorMeta&)> question);

}  // namespace faux::internal

#endif  // FAUX_INFER_FOREIGN_CALL_H_
