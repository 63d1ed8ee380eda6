#include "crossref/audit/suite/collector.h"

#include <algorithm>
#include <cstddef>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ATen/record_function.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "base/check.h"
#include "c10/core/InferenceMode.h"
#include "crossref/audit/suite/live_check.h"
#include "crossref/internal/copies.h"
#include "crossref/internal/outcome.h"
#include "fake/dispatch/hook.h"
#include "fake/tensor/call_text.h"

namespace faux::internal {

namespace {

constexpr size_t kMostKinds = 32;
constexpr int64_t kMostBytesOfCall = int64_t{256} << 20;
constexpr int64_t kMostBytesInAll = int64_t{4} << 30;

struct Collection {
  std::shared_ptr<const CollectionSetup> setup;
  at::CallbackHandle callback = 0;
  std::map<std::string, Collected> operators;
  int64_t bytes = 0;
  // The hashes of the signatures that have passed.
  absl::flat_hash_set<size_t> passed;
};

std::mutex mutex;
// Never destroyed while it runs, since it holds tensors.
Collection* collection = nullptr;

bool HasValues(const at::Tensor& tensor) {
  using enum c10::DispatchKey;
  return !tensor.is_meta() &&
         !tensor.key_set().has_any(
             c10::DispatchKeySet({Python, Fake, Functionalize, FuncTorchBatched,
                                  FuncTorchGradWrapper, Batched}));
}

std::string TraitOf(const c10::IValue& value) {
  if (value.isTensor() && value.toTensor().defined()) {
    const at::Tensor& tensor = value.toTensor();
    return absl::StrCat(c10::toString(tensor.scalar_type()), tensor.dim(),
                        tensor.device().str(), tensor.requires_grad());
  }
  if (value.isList()) {
    const auto items = value.toListRef();
    return absl::StrCat(std::min<size_t>(items.size(), 3),
                        items.empty() ? "" : TraitOf(items[0]));
  }
  // Small integers tend to choose a path, and other numbers to be amounts.
  const bool chooses =
      value.isBool() || value.isString() ||
      (value.isInt() && value.toInt() >= -2 && value.toInt() <= 2);
  return chooses ? DescribeValue(value) : value.tagKind();
}

Sample Describe(Values arguments) {
  Sample sample;
  for (const c10::IValue& argument : arguments)
    sample.traits.push_back(TraitOf(argument));
  ForEachTensor(arguments, [&](const at::Tensor& tensor) {
    FAUX_CHECK(tensor.has_storage() && !tensor.is_nested(),
               "only plain strided tensors can be copied");
    sample.cost.first += tensor.numel() == 0
                             ? 100
                             : std::ranges::count(tensor.sizes(), int64_t{1});
    sample.cost.second += static_cast<int64_t>(tensor.storage().nbytes());
  });
  return sample;
}

// The sample that this one would replace, or the end. Null if it is no gain.
std::optional<size_t> PlaceFor(const Sample& sample, const Collected& so_far) {
  const std::vector<Sample>& kept = so_far.samples;
  const auto same = std::ranges::find(kept, sample.traits, &Sample::traits);
  const bool gains =
      same == kept.end() ? kept.size() < kMostKinds : sample.cost < same->cost;
  return gains ? std::optional<size_t>(same - kept.begin()) : std::nullopt;
}

// The program's modes and transforms must not see it.
void CopyToCpu(Values arguments, Sample& sample) {
  const at::RecordFunctionGuard unseen(false);
  const c10::InferenceMode inference(false);
  const c10::impl::ForceDispatchKeyGuard plain(c10::default_included_set,
                                               c10::default_excluded_set);
  sample.on_cpu = Rebuilt(
      arguments,
      [&](const c10::Storage& storage) {
        sample.devices.push_back(storage.device());
        return BytesOf(storage)
            .to(c10::kCPU, kByte, /*non_blocking=*/false, /*copy=*/true)
            .storage();
      },
      [](const at::Tensor& copy, Device /*device*/) { return copy; });
}

struct PendingCall final : at::ObserverContext {
  std::string op;
  Sample sample;
  bool gains = true;
  std::string trouble;
  // The arguments, and their metadata from before the call.
  Stack arguments;
  Stack before;
  int exceptions = std::uncaught_exceptions();
};

bool IsWanted(std::string_view name) {
  // Nearly all calls end here, without the lock.
  if (name.starts_with("aten::")) return false;
  const std::scoped_lock lock(mutex);
  return collection != nullptr &&
         std::ranges::count(collection->setup->namespaces,
                            name.substr(0, name.find("::"))) > 0;
}

// False if the call is no gain.
bool Keep(Values arguments, PendingCall& call, bool in_any_case) {
  call.sample = Describe(arguments);
  std::function<bool()> is_capturing;
  {
    const std::scoped_lock lock(mutex);
    if (collection == nullptr ||
        !(in_any_case ||
          PlaceFor(call.sample, collection->operators[call.op]))) {
      return false;
    }
    const int64_t bytes = call.sample.cost.second;
    FAUX_CHECK(bytes <= kMostBytesOfCall, "its tensors have over 256 MiB");
    FAUX_CHECK(collection->bytes + bytes <= kMostBytesInAll,
               "the examples already take 4 GiB");
    is_capturing = collection->setup->is_capturing;
  }
  bool on_gpu = false;
  ForEachTensor(arguments,
                [&](const at::Tensor& tensor) { on_gpu |= tensor.is_cuda(); });
  FAUX_CHECK(!on_gpu || !is_capturing(), "a CUDA graph was being captured");
  CopyToCpu(arguments, call.sample);
  return true;
}

std::unique_ptr<at::ObserverContext> BeforeCall(
    const at::RecordFunction& function) {
  if (!IsWanted(function.name()) || !function.operator_name()) return nullptr;
  const Values arguments(function.inputs().data(), function.inputs().size());
  bool real = true;
  ForEachTensor(arguments,
                [&](const at::Tensor& tensor) { real &= HasValues(tensor); });
  if (!real) return nullptr;
  auto call = std::make_unique<PendingCall>();
  call->op = c10::toString(*function.operator_name());
  call->trouble = Attempt([&] {
                    call->gains = Keep(arguments, *call, /*in_any_case=*/false);
                  }).error_message;
  call->arguments = call->before = WithOwnLists(arguments);
  if (FindOperator(call->op).plan().writes)
    Attempt([&] { call->before = FakeTwinsOf(arguments); });
  return call;
}

// Returns whether the verdict has a finding with a new cause.
bool Record(const Operator& op, size_t signature, Verdict verdict) {
  const std::scoped_lock lock(mutex);
  if (collection == nullptr) return false;
  if (verdict.findings.empty() && verdict.skip_reason.empty())
    collection->passed.insert(signature);
  // The audit reports a missing kernel.
  if (verdict.skip_reason == "unsupported") return false;
  Report& calls = collection->operators[op.name()].calls;
  const size_t causes = calls.findings.size();
  Report part;
  AddToReport(op, std::move(verdict), part);
  AddAudit(calls, std::move(part));
  return calls.findings.size() > causes;
}

void Check(const Operator& op, PendingCall& call, Values results) {
  const size_t signature =
      std::hash<std::string>()(SignatureOf(op, call.before, results));
  std::shared_ptr<const CollectionSetup> setup;
  {
    const std::scoped_lock lock(mutex);
    if (collection == nullptr) return;
    if (collection->passed.contains(signature)) {
      ++collection->operators[call.op].calls.checked;
      return;
    }
    setup = collection->setup;
  }
  Verdict verdict;
  const Outcome outcome = Attempt([&] {
    setup->unwatched([&] {
      verdict =
          CheckLive(op, *setup->side, call.before, call.arguments, results);
    });
  });
  if (outcome.raised())
    verdict = NotCompared("a call of the tests has no fake twin");
  if (!Record(op, signature, std::move(verdict))) return;
  PendingCall failing;
  failing.op = call.op;
  if (Attempt([&] {
        Keep(call.arguments, failing, /*in_any_case=*/true);
      }).raised())
    return;
  const std::scoped_lock lock(mutex);
  if (collection != nullptr)
    collection->operators[call.op].failing.push_back(std::move(failing.sample));
}

void AfterCall(const at::RecordFunction& function,
               at::ObserverContext* context) {
  auto* call = static_cast<PendingCall*>(context);
  // A call that raised is no example.
  if (call == nullptr || std::uncaught_exceptions() > call->exceptions) return;
  const Operator& op = FindOperator(call->op);
  const size_t count = op.schema().returns().size();
  if (CanCheckLive(op) && function.outputs().size() >= count)
    Check(op, *call, torch::jit::last(function.outputs(), count));
  const std::scoped_lock lock(mutex);
  if (collection == nullptr || !call->gains) return;
  Collected& kept = collection->operators[call->op];
  if (!call->trouble.empty()) {
    kept.trouble = call->trouble;
  } else if (const auto place = PlaceFor(call->sample, kept)) {
    kept.samples.resize(std::max(kept.samples.size(), *place + 1));
    collection->bytes +=
        call->sample.cost.second - kept.samples[*place].cost.second;
    std::swap(kept.samples[*place], call->sample);
  }
}

}  // namespace

Stack Sample::Arguments() const {
  size_t next = 0;
  return Rebuilt(
      on_cpu,
      [&](const c10::Storage& storage) {
        return BytesOf(storage).to(devices[next++]).storage();
      },
      [](const at::Tensor& copy, Device /*device*/) { return copy; });
}

void StartCollecting(CollectionSetup setup) {
  FAUX_CHECK_VALUE(
      std::ranges::count(setup.namespaces, "aten") == 0,
      "the calls of aten are not collected; see faux audit --aten");
  const std::scoped_lock lock(mutex);
  FAUX_CHECK(collection == nullptr, "calls are already being collected");
  collection = new Collection{
      std::make_shared<CollectionSetup>(std::move(setup)),
      at::addGlobalCallback(at::RecordFunctionCallback(BeforeCall, AfterCall)
                                .needsInputs(true)
                                .needsOutputs(true)
                                .scopes({at::RecordScope::FUNCTION}))};
}

std::map<std::string, Collected> StopCollecting() {
  std::unique_ptr<Collection> ended;
  {
    const std::scoped_lock lock(mutex);
    ended.reset(std::exchange(collection, nullptr));
  }
  if (ended == nullptr) return {};
  at::removeCallback(ended->callback);
  return std::move(ended->operators);
}

}  // namespace faux::internal
