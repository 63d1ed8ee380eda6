// How a composite's branches go on symbols, whoever answers its calls.

#ifndef FAUX_INFER_BRANCHING_CALLS_H_
#define FAUX_INFER_BRANCHING_CALLS_H_

#include "infer/caller.h"
#include "meta_kernels/core/inner_calls.h"

namespace faux::internal {

// Leaves a composite. It never reaches a user.
struct Declined {};

class BranchingCalls : public OnBehalfOf<InnerCalls> {
 public:
  using OnBehalfOf::OnBehalfOf;

  bool Holds(c10::function_ref<bool()> question) const override;
  void Expect(c10::function_ref<bool()> question) const override;
  [[noreturn]] void Decline() const final { throw Declined(); }

 protected:
  ~BranchingCalls() = default;

  // That of the call's symbols, if it has any.
  virtual SymbolTable* table() const = 0;
};

}  // namespace faux::internal

#endif  // FAUX_INFER_BRANCHING_CALLS_H_
