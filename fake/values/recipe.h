// Known values are computed only when they are read. Until then a storage holds
// a recipe: the call that made it, on the contents that its inputs had.

#ifndef FAUX_FAKE_VALUES_RECIPE_H_
#define FAUX_FAKE_VALUES_RECIPE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "ATen/core/Tensor.h"
#include "c10/core/Storage.h"
#include "c10/core/impl/LocalDispatchKeySet.h"
#include "fake/tensor/locks.h"
#include "fake/tensor/stack.h"
#include "fake/values/budget.h"
#include "meta_kernels/core/tensor_meta.h"

namespace faux::internal {

class Operator;
class Recipe;

// All the bytes of one storage at one time. A write makes new contents.
class Contents {
 public:
  explicit Contents(c10::Storage bytes) : kept_(std::move(bytes)) {}
  // Each output of a recipe has just one.
  Contents(std::shared_ptr<Recipe> recipe, size_t output)
      : recipe_(std::move(recipe)), output_(output) {}

  // Of a real CPU storage. Null if the budget has no room.
  static std::shared_ptr<const Contents> TryCopy(const c10::Storage& real);

  // Throws DataDependentError if a real kernel fails, or passes the budget.
  KeptBytes& Kept() const;
  // Null if it holds the bytes themselves.
  const Recipe* recipe() const { return recipe_.get(); }

 private:
  std::shared_ptr<Recipe> recipe_;
  size_t output_ = 0;
  mutable std::optional<KeptBytes> kept_;
};

// Real CPU calls that autograd, autocast and modes do not see.
class UnseenRealCalls {
 public:
  UnseenRealCalls();

 private:
  c10::impl::ForceDispatchKeyGuard keys_;
};

// A real CPU tensor with the layout of `meta`.
at::Tensor TensorOver(const c10::Storage& bytes, const TensorMeta& meta);

// Runs the CPU's kernel on real tensors, whatever device the call names, and
// within the budget.
Stack CallOnCpu(const Operator& op, Stack arguments);

class Recipe {
 public:
  // What it would take to compute, with inputs that two paths reach counted
  // twice.
  struct Cost {
    int64_t calls = 0;
    int64_t bytes = 0;
    bool tiny = true;
  };
  // A tensor among the arguments or the results.
  struct Operand {
    TensorMeta meta;
    // Of a storage that the call does not write to.
    std::shared_ptr<const Contents> contents;
    // Or else which output it lies in. A result that is a view has neither.
    int output = -1;
  };
  struct Output {
    size_t nbytes;
    // Null if the call needs none of it.
    std::shared_ptr<const Contents> before;
  };

  // It keeps none of the tensors in `arguments`. Throws DataDependentError if
  // the budget has no room.
  Recipe(const Operator& op, Values arguments, std::vector<Operand> inputs,
         std::vector<Operand> results, std::vector<Output> outputs);

  Cost cost() const { return done_ ? Cost() : cost_; }

  // Computes all outputs once, from any thread.
  void Evaluate();
  KeptBytes& Computed(size_t output) const { return *computed_[output]; }

 private:
  std::vector<c10::Storage> Compute() const;
  void UndoNewDefaultDtype(Stack& arguments) const;

  const Operator& op_;
  Stack arguments_;
  std::vector<Operand> inputs_;
  std::vector<Operand> results_;
  std::vector<Output> outputs_;
  const Dtype default_dtype_;
  Cost cost_;
  Charge charge_;
  Mutex mutex_;
  std::atomic<bool> done_ = false;
  std::vector<std::unique_ptr<KeptBytes>> computed_;
};

}  // namespace faux::internal

#endif  // FAUX_FAKE_VALUES_RECIPE_H_
