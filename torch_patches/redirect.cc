#include "torch_patches/redirect.h"

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "base/system.h"
#include "c10/util/Type.h"
#include "torch_patches/cannot_apply.h"

namespace faux::internal {
namespace {

struct Redirection {
  const void* replacement;
  // Until LibTorch's own calls have been reached, if they must be.
  bool misses_libtorch;
};

// Never destroyed, since fake tensors may be in use until the process ends.
struct State {
  static State& Get() {
    static auto* const state = new State;
    return *state;
  }

  std::mutex mutex;
  // By the symbol that they stand in for.
  absl::flat_hash_map<std::string_view, Redirection> redirections;
  // How many libraries had been loaded when all were last applied.
  std::atomic<uint64_t> reached = 0;
};

bool IsLibTorch(std::string_view name) {
  return name.starts_with("libc10") || name.starts_with("libtorch");
}

}  // namespace

void AddRedirection(const void* function, const void* replacement,
                    Reach reach) {
  const std::string_view symbol = SymbolOf(function);
  if (symbol.empty())
    ThrowCannotApply("a function of LibTorch", "no shared library exports it");
  State& state = State::Get();
  const std::scoped_lock lock(state.mutex);
  state.redirections.emplace(
      symbol, Redirection{replacement, reach == Reach::kLibTorchToo});
  state.reached = 0;
}

void ApplyRedirections() {
  State& state = State::Get();
  const uint64_t loaded = LibraryCount();
  if (state.reached == loaded) return;
  const std::scoped_lock lock(state.mutex);
  ReplaceImports(
      IsLibTorch,
      [&](std::string_view library, std::string_view symbol) -> const void* {
        const auto found = state.redirections.find(symbol);
        if (found == state.redirections.end()) return nullptr;
        found->second.misses_libtorch &= !IsLibTorch(library);
        return found->second.replacement;
      });
  for (const auto& [symbol, redirection] : state.redirections) {
    if (redirection.misses_libtorch) {
      ThrowCannotApply(c10::demangle(std::string(symbol).c_str()),
                       "LibTorch was linked to call the function directly");
    }
  }
  state.reached = loaded;
}

}  // namespace faux::internal
