#include "fake/values/write_recipe.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/errors.h"
#include "fake/dispatch/operator.h"
#include "fake/tensor/tensor.h"
#include "fake/values/knowledge.h"
#include "fake/values/known_values.h"
#include "fake/values/recipe.h"

namespace faux::internal {
namespace {

using Reason = Origin::Reason;

// A longer chain of tiny calls is computed, so that counters stay known.
constexpr int64_t kMostTinyCalls = 8;
// Other chains are forgotten beyond these.
constexpr int64_t kMostCalls = 128;
constexpr int64_t kMostWorkBytes = int64_t{256} << 20;
// A chain that ends in a write to a piece of a storage is computed at this
// fraction of them, so that a loop that fills a tensor loses nothing.
constexpr int64_t kPieceDivisor = 4;
// A call with more gathers pieces too, as the `cat` of a batch does.
constexpr size_t kFewInputs = 16;

class RecipeWriter {
 public:
  RecipeWriter(const Operator& op, const ByteRanges* selected)
      : op_(op), selected_(selected) {}

  // False if another thread wrote to one of the storages first. Throws
  // OwnError past the budget.
  bool TryWrite(Values arguments, Values results) {
    ForEachUse(arguments, [&](const at::Tensor& tensor, Effect effect) {
      if (effect != Effect::kOverwritten) UseOf(tensor).read = true;
    });
    ForEachUse(arguments, [&](const at::Tensor& tensor, Effect effect) {
      if (effect != Effect::kRead) AddWritten(tensor, effect);
    });
    written_ = static_cast<int>(writes_.size());
    ForEachTensor(results,
                  [&](const at::Tensor& result) { AddResult(result); });
    if (refusal_ || writes_.empty()) return true;
    ForEachUse(arguments, [&](const at::Tensor& tensor, Effect effect) {
      AddInput(tensor, effect);
    });
    if (refusal_) return true;
    const auto recipe =
        std::make_shared<Recipe>(op_, arguments, std::move(inputs_),
                                 std::move(results_), std::move(outputs_));
    refusal_ = Settle(*recipe);
    if (refusal_) return true;
    for (size_t i = 0; i < writes_.size(); ++i) {
      auto& [storage, before, after] = writes_[i];
      after.on_weights = literal_ && storage->nbytes() <= kTinyBytes;
      after.contents = std::make_shared<const Contents>(recipe, i);
    }
    if (!Commit(writes_)) return false;
    for (const auto& [storage, before, after] : writes_) {
      if (after.filled == nullptr)
        storage->set_origin(OriginHere(op_, Reason::kWeight));
    }
    return true;
  }

  std::optional<Reason> refusal() const { return refusal_; }

 private:
  // Of one storage. The call sees it as it was at one moment.
  struct Use {
    std::shared_ptr<const Knowledge> known;
    bool read = false;
    int output = -1;
  };

  template <typename Visit>
  void ForEachUse(Values arguments, const Visit& visit) const {
    ForEachInput(op_, arguments, [&](const at::Tensor& tensor, Effect effect) {
      const bool selects = selected_ != nullptr && effect == Effect::kUpdated;
      visit(tensor, selects ? Effect::kOverwritten : effect);
    });
  }

  // Valid until the next call.
  Use& UseOf(const at::Tensor& tensor) {
    FakeStorage* storage = StorageOf(tensor);
    const auto [entry, is_new] = uses_.try_emplace(storage);
    if (is_new && storage != nullptr)
      entry->second.known = KnowledgeOf(*storage);
    return entry->second;
  }

  // Computes the recipe if that cannot wait, or refuses it.
  std::optional<Reason> Settle(Recipe& recipe) const {
    const Recipe::Cost cost = recipe.cost();
    const int64_t divisor = writes_piece_ ? kPieceDivisor : 1;
    const bool is_long = cost.calls > kMostCalls / divisor ||
                         cost.bytes > kMostWorkBytes / divisor;
    if (op_.plan().source == Source::kRandom || (writes_piece_ && is_long) ||
        (uses_.size() > kFewInputs && is_long &&
         cost.bytes <= kMostWorkBytes) ||
        (cost.tiny && cost.calls > kMostTinyCalls)) {
      try {
        recipe.Evaluate();
      } catch (const OwnError&) {
        return Reason::kFailed;
      }
    } else if (is_long) {
      return Reason::kTooCostly;
    }
    return std::nullopt;
  }

  // Negative after a refusal.
  int OutputFor(const at::Tensor& tensor) {
    FakeStorage* storage = StorageOf(tensor);
    if (storage == nullptr || !CanHaveValues(*tensor.unsafeGetTensorImpl())) {
      refusal_ = Reason::kTooCostly;
      return -1;
    }
    Use& use = UseOf(tensor);
    if (use.output < 0) {
      use.output = static_cast<int>(writes_.size());
      const Knowledge* known = use.known.get();
      writes_.push_back({storage, use.known});
      outputs_.push_back(
          {storage->nbytes(), known ? known->contents : nullptr});
      if (outputs_.back().before) writes_.back().after.filled = known->filled;
    }
    return use.output;
  }

  void AddWritten(const at::Tensor& tensor, Effect effect) {
    const size_t earlier = writes_.size();
    const int index = OutputFor(tensor);
    if (index < 0) return;
    Recipe::Output& output = outputs_[index];
    const bool whole = selected_ == nullptr &&
                       tensor.is_non_overlapping_and_dense() &&
                       tensor.nbytes() == output.nbytes;
    writes_piece_ |= !whole;
    if (effect != Effect::kOverwritten) return;
    if (IsWeight(*tensor.unsafeGetTensorImpl())) refusal_ = Reason::kWeight;
    Write& write = writes_[index];
    const bool blank = earlier < writes_.size() && output.before == nullptr;
    if (whole) {
      write.after.filled = nullptr;
      if (!UseOf(tensor).read) output.before = nullptr;
    } else if (blank || write.after.filled != nullptr) {
      AddPiece(tensor, blank, write);
    }
  }

  void AddPiece(const at::Tensor& tensor, bool blank, Write& write) {
    // A large activation that gets a few constants will never be known.
    const bool may_fill =
        !blank || write.storage->nbytes() <= kTinyBytes ||
        write.storage->origin().reason == Reason::kUninitialized;
    std::optional<ByteRanges> ranges;
    if (may_fill) {
      ranges =
          selected_ != nullptr ? *selected_ : ByteRanges::Of(MetaOf(tensor));
    }
    if (!ranges) {
      refusal_ = Reason::kTooCostly;
      return;
    }
    if (!blank) ranges = ByteRanges::Union(*ranges, write.after.filled->ranges);
    write.after.filled =
        ranges->Covers(0, write.storage->nbytes())
            ? nullptr
            : std::make_shared<const Filled>(*std::move(ranges));
  }

  void AddInput(const at::Tensor& tensor, Effect effect) {
    Recipe::Operand& input = inputs_.emplace_back(MetaOf(tensor));
    if (StorageOf(tensor) == nullptr) {
      input.meta.offset = 0;
      input.meta.storage.nbytes = input.meta.itemsize();
      input.contents = std::make_shared<const Contents>(
          CopyOfBytes(tensor.const_data_ptr(), tensor.itemsize()));
      return;
    }
    const auto& [known, read, output] = UseOf(tensor);
    // It was also an out= argument and has grown, or another thread wrote to
    // it.
    if (effect != Effect::kOverwritten &&
        (!known || !known->Includes(*tensor.unsafeGetTensorImpl()))) {
      refusal_ = Reason::kResized;
      return;
    }
    literal_ |= known && known->on_weights;
    input.output = output;
    if (output < 0) input.contents = known->contents;
  }

  void AddResult(const at::Tensor& tensor) {
    const Use& use = UseOf(tensor);
    const bool old = use.read || (use.output >= 0 && use.output < written_);
    results_.push_back(
        {.meta = MetaOf(tensor), .output = old ? -1 : OutputFor(tensor)});
  }

  const Operator& op_;
  const ByteRanges* const selected_;
  absl::flat_hash_map<const FakeStorage*, Use> uses_;
  std::vector<Recipe::Operand> inputs_;
  std::vector<Recipe::Operand> results_;
  // These two go in step.
  std::vector<Recipe::Output> outputs_;
  std::vector<Write> writes_;
  // The outputs before this one are storages of arguments.
  int written_ = 0;
  bool writes_piece_ = false;
  bool literal_ = false;
  std::optional<Reason> refusal_;
};

}  // namespace

std::optional<Reason> WriteRecipe(const Operator& op, Values arguments,
                                  Values results, const ByteRanges* selected) {
  try {
    while (true) {
      RecipeWriter writer(op, selected);
      if (writer.TryWrite(arguments, results)) return writer.refusal();
    }
  } catch (const OwnError&) {
    return Reason::kOverBudget;
  }
}

}  // namespace faux::internal
