#include "fake/dispatch/hook.h"

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ATen/core/dispatch/Dispatcher.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/check.h"
#include "base/release.h"
#include "fake/dispatch/kernels.h"
#include "fake/dispatch/wiring.h"
#include "fake/tensor/locks.h"
#include "torch_patches/cannot_apply.h"
#include "torch_patches/keys.h"
#include "torch_patches/redirect.h"

namespace faux::internal {
namespace {

// Never destroyed, since fake tensors may be in use until the process ends.
class OperatorTable {
 public:
  static OperatorTable& Get() {
    static auto* const table = new OperatorTable;
    return *table;
  }

  void HookNewOperators() {
    // Patches cannot be applied twice, so a failure is kept and not tried
    // again.
    static const auto* const failure = new std::exception_ptr(Install());
    if (*failure) std::rethrow_exception(*failure);
    if (unhooked_count_.load(std::memory_order_acquire) == 0) return;
    const std::scoped_lock hooking(hooking_mutex_);
    std::vector<c10::OperatorName> names;
    {
      const std::scoped_lock lock(mutex_);
      names.swap(unhooked_);
    }
    for (const c10::OperatorName& name : names) Hook(name);
    unhooked_count_ -= names.size();
  }

  // Its kernels keep the operator's handle valid after it is unloaded.
  Operator* FindOrHook(std::string_view name) {
    if (Operator* known = Find(name)) return known;
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(name, absl::MaxSplits('.', 1));
    const std::scoped_lock hooking(hooking_mutex_);
    Hook({parts.first, parts.second});
    return Find(name);
  }

  Operator* Find(std::string_view name) {
    const std::scoped_lock lock(mutex_);
    const auto found = operators_.find(name);
    return found == operators_.end() ? nullptr : found->second.get();
  }

  std::vector<const Operator*> StartingWith(std::string_view prefix) {
    const std::scoped_lock lock(mutex_);
    std::vector<const Operator*> found;
    for (auto entry = operators_.lower_bound(prefix);
         entry != operators_.end() && entry->first.starts_with(prefix);
         ++entry) {
      if (entry->second->handle().hasSchema()) {
        found.push_back(entry->second.get());
      }
    }
    return found;
  }

 private:
  // Runs with the dispatcher locked, so it only takes notes.
  class Listener final : public c10::OpRegistrationListener {
   public:
    explicit Listener(OperatorTable& table) : table_(table) {}

    void onOperatorRegistered(const c10::OperatorHandle& op) override {
      const std::scoped_lock lock(table_.mutex_);
      table_.unhooked_.push_back(op.operator_name());
      ++table_.unhooked_count_;
    }
    void onOperatorDeregistered(const c10::OperatorHandle& op) override {
      if (Operator* known = table_.Find(c10::toString(op.operator_name()))) {
        known->ForgetPlan();
      }
    }

   private:
    OperatorTable& table_;
  };

  OperatorTable() {
    registrations_.push_back(
        c10::Dispatcher::singleton().addRegistrationListener(
            std::make_unique<Listener>(*this)));
    if (const std::string notice = release::NoticeFor(release::kMinor);
        !notice.empty()) {
      TORCH_WARN(notice);
    }
  }

  // Gives its failure, if it has one.
  std::exception_ptr Install() {
    std::vector<c10::RegistrationHandleRAII> taken;
    try {
      for (auto& [key, kernel] : Fallbacks(InstallHook))
        taken.push_back(TakeKey(key, std::move(kernel)));
      Wiring::Get().install();
    } catch (...) {
      return std::current_exception();
    }
    fallbacks_ = std::move(taken);
    return nullptr;
  }

  static c10::RegistrationHandleRAII TakeKey(c10::DispatchKey key,
                                             c10::KernelFunction fallback) {
    auto& dispatcher = c10::Dispatcher::singleton();
    if (dispatcher.hasBackendFallbackForDispatchKey(key)) {
      ThrowCannotApply(
          c10::str("the dispatch key ", key),
          "another library, or another copy of Faux, has taken the key");
    }
    return dispatcher.registerFallback(key, std::move(fallback), "faux");
  }

  void Hook(const c10::OperatorName& name) {
    auto& dispatcher = c10::Dispatcher::singleton();
    const auto handle = dispatcher.findSchema(name);
    if (!handle || Find(c10::toString(name)) != nullptr) return;
    auto op = std::make_unique<Operator>(
        *handle, Wiring::Get().substitutes_for(c10::toString(name)));
    for (auto& [key, kernel] : KernelsFor(*op, InstallHook)) {
      registrations_.push_back(dispatcher.registerImpl(
          name, key, std::move(kernel), std::nullopt, nullptr, "faux"));
    }
    const std::scoped_lock lock(mutex_);
    const std::string_view key = op->name();
    operators_.emplace(key, std::move(op));
  }

  std::vector<c10::RegistrationHandleRAII> fallbacks_;
  // Held across calls into the dispatcher, which `mutex_` must never be.
  Mutex hooking_mutex_;
  std::vector<c10::RegistrationHandleRAII> registrations_;
  Mutex mutex_;
  std::vector<c10::OperatorName> unhooked_;
  std::atomic<size_t> unhooked_count_ = 0;
  std::map<std::string_view, std::unique_ptr<Operator>> operators_;
};

}  // namespace

void InstallHook() {
  // The list of loaded libraries has a lock too.
  ForkDelay delay;
  const std::scoped_lock lock(delay);
  OperatorTable::Get().HookNewOperators();
  ApplyRedirections();
}

Operator& FindOperator(std::string_view name) {
  InstallHook();
  return FindOperatorAlone(name);
}

Operator& FindOperatorAlone(std::string_view name) {
  ForkDelay delay;
  const std::scoped_lock lock(delay);
  Operator* op = OperatorTable::Get().FindOrHook(
      absl::StrCat(absl::StrContains(name, "::") ? "" : "aten::",
                   absl::StripSuffix(name, ".default")));
  FAUX_CHECK_VALUE(op != nullptr && op->handle().hasSchema(),
                   "there is no operator named '", name, "'");
  return *op;
}

std::vector<const Operator*> OverloadsOf(std::string_view name) {
  InstallHook();
  std::vector<const Operator*> found = OperatorTable::Get().StartingWith(name);
  std::erase_if(
      found, [&](const Operator* op) { return op->schema().name() != name; });
  return found;
}

std::vector<const Operator*> AllOperators() {
  InstallHook();
  return OperatorTable::Get().StartingWith("");
}

}  // namespace faux::internal
