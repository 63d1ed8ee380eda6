#include "profile/recorder/recorder.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/check.h"
#include "c10/core/GradMode.h"
#include "fake/dispatch/autograd_engine.h"
#include "fake/dispatch/mode.h"
#include "fake/dispatch/operator.h"
#include "fake/tensor/locks.h"
#include "fake/tensor/tensor.h"
#include "meta_kernels/core/dtypes.h"

namespace faux::internal {
namespace {

using enum MemoryKind;

bool AreOnMetaDevice(Values results) {
  bool any = false;
  bool all = true;
  ForEachTensor(results, [&](const at::Tensor& result) {
    any = true;
    all &= result.is_meta();
  });
  return any && all;
}

const Gpu& GpuOfMode() {
  const Mode* mode = CurrentMode();
  FAUX_CHECK(mode != nullptr && mode->storages() != nullptr,
             "a profile must start inside a FakeMode");
  return GpuOf(*mode->device_profile());
}

bool IsUnclassified(const Block& block) {
  return block.kind == kActivations || block.kind == kOther;
}

}  // namespace

Recorder::Recorder(Options options)
    : options_(options), time_sheet_(GpuOfMode()) {
  const Mode* mode = CurrentMode();
  if (const DeviceProfile* gpu = mode->device_profile(); !gpu->model.empty())
    gpus_.emplace(GpuOf(*gpu));
  absl::Cleanup give_up = [&] { StopWatching(); };
  StartWatching();
  NoteMode();
  SetBorrowing(options.borrows_older);
  mode->storages()->ForEach([&](FakeStorage& storage) { Add(storage, {}); });
  SetBorrowing(false);
  std::move(give_up).Cancel();
}

std::vector<Recorder*> Recorder::OfThisThread() {
  std::vector<Recorder*> recorders;
  for (StorageWatcher* watcher : StorageWatcher::OfThisThread()) {
    if (auto* each = dynamic_cast<Recorder*>(watcher))
      recorders.push_back(each);
  }
  return recorders;
}

Recorder::Thread& Recorder::Here() {
  const std::thread::id id = std::this_thread::get_id();
  if (latest_thread_ == nullptr || latest_thread_->first != id) [[unlikely]] {
    latest_thread_ = &*threads_.try_emplace(id).first;
  }
  return latest_thread_->second;
}

void Recorder::TakeTurn(absl::FunctionRef<void()> work) {
  if (!options_.takes_guests) return work();
  HostLock::Get().holding([&] {
    // A guest may outlast the profile.
    if (!stopped_) work();
  });
}

void Recorder::SetStream(c10::DeviceIndex index, int64_t stream) {
  Here().streams[index] = stream;
}

void Recorder::SetPaused(bool paused) {
  ForgetEnded();
  Here().paused = paused;
  if (paused) return;
  std::vector<std::pair<const FakeStorage*, Entry*>> kept;
  for (auto& [storage, entry] : entries_) {
    if (std::exchange(entry.from_pause, false))
      kept.emplace_back(storage, &entry);
  }
  // In an order that does not depend on addresses.
  std::ranges::sort(kept, {},
                    [](const auto& each) { return each.second->nbytes; });
  for (const auto& [storage, entry] : kept) {
    Ledger* ledger = LedgerOf(storage->device());
    if (ledger != nullptr) Allocate(*ledger, entry->block);
    entry->ledger = ledger;
  }
}

SimulatedGpus* Recorder::gpus() {
  ForgetEnded();
  return gpus_ ? &*gpus_ : nullptr;
}

void Recorder::Allocate(Ledger& ledger, Block& block) {
  ledger.Add(block);
  if (!gpus_) return;
  block.stream = Here().streams[ledger.device().index()] +
                 (Here().pool << CachingAllocator::kStreamBits);
  absl::Cleanup undo = [&] { ledger.Remove(block); };
  gpus_->Allocate(ledger.device(), block);
  std::move(undo).Cancel();
}

void Recorder::Free(Ledger& ledger, const Block& block) {
  ledger.Remove(block);
  if (gpus_)
    gpus_->Free(ledger.device(), block, time_sheet_.timeline().horizon());
}

int64_t Recorder::ReservedOn(const Ledger& ledger) {
  return gpus_ && ledger.device().is_cuda()
             ? (*gpus_)[ledger.device().index()].allocator.reserved().current
             : 0;
}

void Recorder::Stop() {
  stopped_ = true;
  StopWatching();
  ForgetEnded();
}

void Recorder::ForgetEnded() {
  for (const FakeStorage* storage : TakeEnded()) {
    const auto ended = entries_.extract(storage);
    if (ended && ended.mapped().ledger != nullptr) {
      Free(*ended.mapped().ledger, ended.mapped().block);
    }
  }
}

Ledger* Recorder::LedgerOf(c10::Device device) {
  if (device.is_meta()) return nullptr;
  const auto found = std::ranges::find(ledgers_, device, &Ledger::device);
  return found != ledgers_.end() ? &*found : &ledgers_.emplace_back(device);
}

const Ledger* Recorder::FindLedger(c10::Device device) {
  ForgetEnded();
  const Ledger* highest = nullptr;
  const auto rank = [](const Ledger& ledger) {
    return std::pair(ledger.peak_bytes(), -ledger.device().index());
  };
  for (const Ledger& each : ledgers_) {
    const bool matches = each.device().type() == device.type() &&
                         (!device.has_index() || !each.device().has_index() ||
                          each.device() == device);
    if (matches && (highest == nullptr || rank(each) > rank(*highest)))
      highest = &each;
  }
  return highest;
}

int64_t Recorder::LiveBytes(c10::Device device) {
  const Ledger* ledger = FindLedger(device);
  return ledger != nullptr ? ledger->live_bytes() : 0;
}

int64_t Recorder::PeakBytes(c10::Device device) {
  const Ledger* ledger = FindLedger(device);
  return ledger != nullptr ? ledger->peak_bytes() : 0;
}

void Recorder::NoteMode() {
  for (const auto& answerer : CurrentMode()->answerers()) {
    auto assuming = std::dynamic_pointer_cast<const AssumingAnswerer>(answerer);
    if (assuming && std::ranges::count(assuming_, assuming) == 0)
      assuming_.push_back(std::move(assuming));
  }
}

Recorder::Entry& Recorder::Add(FakeStorage& storage, Block block) {
  Watch(storage);
  block.bytes = estimate_(storage.sym_nbytes());
  Entry& entry = entries_[&storage] = {.block = block, .nbytes = block.bytes};
  Ledger* ledger =
      Here().borrowing || Here().paused ? nullptr : LedgerOf(storage.device());
  if (ledger != nullptr) Allocate(*ledger, entry.block);
  entry.ledger = ledger;
  entry.from_pause = Here().paused && !Here().borrowing;
  return entry;
}

void Recorder::OnNewStorage(FakeStorage& storage) {
  TakeTurn([&] { AddNew(storage); });
}

void Recorder::AddNew(FakeStorage& storage) {
  Context& context = Here().context;
  const bool in_call = Here().depth > 0;
  // First, since Python may end storages or run other threads meanwhile.
  if (options_.find_source != nullptr &&
      (!in_call || context.place.source.empty()))
    context.place.source = options_.find_source();
  ForgetEnded();
  if (!in_call) {
    Add(storage, {.birth = call_,
                  .place = {.module = modules().Current(),
                            .source = context.place.source}});
    return;
  }
  Add(storage,
      {.birth = call_,
       .kind = context.update || Here().loading ? kOther : kActivations,
       .place = context.place})
      .from_update = context.update;
}

Recorder::Entry* Recorder::EntryOf(const at::Tensor& tensor) {
  FakeStorage* storage = StorageOf(tensor);
  if (storage == nullptr) return nullptr;
  const auto found = entries_.find(storage);
  // Another mode made it.
  return found != entries_.end() ? &found->second : &Add(*storage, {});
}

void Recorder::Label(const at::Tensor& tensor, MemoryKind kind,
                     std::string_view module) {
  ForgetEnded();
  Entry* entry = EntryOf(tensor);
  if (entry == nullptr) return;
  NoteShape(tensor, *entry);
  entry->labelled = true;
  entry->block.kind = kind;
  if (!module.empty()) entry->block.place.module = modules().Keep(module);
}

void Recorder::NoteShape(const at::Tensor& tensor, Entry& entry) {
  if (!entry.block.shape.empty()) return;
  std::string text = absl::StrCat(DtypeName(tensor.scalar_type()), "[");
  const char* separator = "";
  for (const c10::SymInt& size : tensor.sym_sizes())
    absl::StrAppend(&text, std::exchange(separator, ", "), estimate_(size));
  entry.block.shape = modules().Keep(text += ']');
}

void Recorder::NoteParameter(const at::Tensor& tensor) {
  Entry& entry = *EntryOf(tensor);
  if (!entry.labelled) entry.block.kind = kParameters;
  if (entry.block.place.module.empty()) {
    entry.block.place.module = Here().context.place.module;
  }
  const std::string_view module = entry.block.place.module;
  Entry* gradient = EntryOf(tensor.grad());
  if (gradient != nullptr && IsUnclassified(gradient->block)) {
    gradient->block.kind = kGradients;
    gradient->block.place.module = module;
  }
}

void Recorder::NoteUpdate(const Operator& op, Values arguments) {
  awaits_update_ |= Here().context.backward;
  if (!awaits_update_ || Here().context.backward || !op.plan().writes) return;
  ForEachInput(op, arguments, [&](const at::Tensor& tensor, Effect effect) {
    const Entry* entry = effect != Effect::kRead ? EntryOf(tensor) : nullptr;
    if (entry != nullptr && entry->block.kind == kParameters &&
        std::exchange(awaits_update_, false))
      ++updates_;
  });
}

void Recorder::Begin(const Operator& op, Values arguments) {
  ForgetEnded();
  NoteMode();
  Context& context = Here().context;
  context = {.place = {op.name(), modules().Current()},
             .backward = IsInBackward()};
  const bool may_update = !context.backward && !c10::GradMode::is_enabled();
  bool reads_gradient = false;
  ForEachTensor(arguments, [&](const at::Tensor& tensor) {
    Entry* entry = EntryOf(tensor);
    if (entry == nullptr) return;
    NoteShape(tensor, *entry);
    context.arrival = std::max(context.arrival, entry->arrival);
    const MemoryKind kind = entry->block.kind;
    reads_gradient |= kind == kGradients;
    context.update |= may_update && (kind == kGradients || entry->from_update ||
                                     kind == kOptimizerState);
    // In backward, a checkpoint makes leaves of activations.
    if (!context.backward && tensor.requires_grad() && tensor.is_leaf() &&
        !tensor.is_view()) {
      NoteParameter(tensor);
    }
  });
  NoteUpdate(op, arguments);
  if (!may_update || !reads_gradient) return;
  // An optimizer folds gradients into its state.
  ForEachInput(op, arguments, [&](const at::Tensor& tensor, Effect effect) {
    Entry* entry = effect == Effect::kUpdated ? EntryOf(tensor) : nullptr;
    if (entry != nullptr && !entry->labelled && IsUnclassified(entry->block)) {
      entry->block.kind = kOptimizerState;
    }
  });
}

void Recorder::NoteResults(const Operator& op, Values results) {
  ForEachTensor(results, [&](const at::Tensor& result) {
    if (Entry* entry = EntryOf(result)) NoteShape(result, *entry);
  });
  if (const Rule* rule = op.plan().rule;
      rule != nullptr && rule->traits.estimated_result >= 0) {
    Entry* entry = EntryOf(results[rule->traits.estimated_result].toTensor());
    if (entry != nullptr && entry->ledger != nullptr) {
      // It has not been sampled yet.
      entry->ledger->Remove(entry->block);
      entry->block.kind = kWorkspace;
      entry->block.estimated = true;
      entry->ledger->Add(entry->block);
    }
  }
  const std::optional<BackwardStep> step = CurrentBackwardStep();
  const Entry* leaf = step ? EntryOf(step->leaf) : nullptr;
  if (leaf == nullptr || leaf->block.kind != kParameters) return;
  const std::string_view module = leaf->block.place.module;
  ForEachTensor(results, [&](const at::Tensor& result) {
    Entry* entry = EntryOf(result);
    if (entry == nullptr || !IsUnclassified(entry->block)) return;
    entry->block.kind = kGradients;
    entry->block.place.module = module;
  });
}

void Recorder::KeepWorkspace(std::string_view library, Ledger& ledger,
                             int64_t bytes) {
  if (bytes == 0) return;
  const Context& context = Here().context;
  const int64_t stream = gpus_ ? Here().streams[ledger.device().index()] : 0;
  const WorkspaceKey key = {library, &ledger, context.backward, stream};
  if (workspaces_.contains(key)) return;
  Block block = {bytes,
                 call_,
                 kWorkspace,
                 /*estimated=*/true,
                 {library, {}, context.place.source}};
  Allocate(ledger, block);
  workspaces_.emplace(key, block);
}

void Recorder::FreeWorkspaces() {
  ForgetEnded();
  for (const auto& [key, block] : std::exchange(workspaces_, {}))
    Free(*std::get<Ledger*>(key), block);
}

Recorder::Row& Recorder::RowOf(const Operator& op) {
  const auto row = rows_.find(&op);
  return row != rows_.end()
             ? row->second
             : rows_
                   .emplace(
                       &op,
                       Row{CostModel(op), WorkModel(op), {.op = op.name()}})
                   .first->second;
}

void Recorder::CountWork(const Operator& op, std::optional<double> flops,
                         bool backward) {
  OperatorCost& total = RowOf(op).total;
  ++(backward ? total.backward_calls : total.forward_calls);
  (backward ? total.backward_flops : total.forward_flops) += flops.value_or(0);
  flops_of_step_ += flops.value_or(0);
  backward_flops_ += backward ? flops.value_or(0) : 0;
  total.calls_without_formula += flops ? 0 : 1;
}

void Recorder::NoteRecordedStream(Values arguments) {
  if (arguments.size() != 2 || !arguments[1].isStream() ||
      !arguments[0].isTensor())
    return;
  if (Entry* entry = EntryOf(arguments[0].toTensor()))
    entry->block.shared_by_streams |=
        arguments[1].toStream().id() != entry->block.stream;
}

void Recorder::SampleWithTemporaries(const CallCost& cost) {
  const Place& place = Here().context.place;
  Ledger* gpu = cost.device.is_cuda() ? LedgerOf(cost.device) : nullptr;
  c10::SmallVector<Block, 2> held;
  const absl::Cleanup give_back = [&] {
    for (const Block& block : std::views::reverse(held)) Free(*gpu, block);
  };
  const auto hold = [&](int64_t bytes) {
    Block block = {bytes, call_, kWorkspace, /*estimated=*/true, place};
    Allocate(*gpu, block);
    held.push_back(block);
  };
  if (gpu != nullptr) {
    // A kernel copies its operands before it calls a library.
    hold(cost.temporary_bytes);
    auto [blas, blas_lt] = cost.workspaces;
    if (blas > 0) blas = settings_.blas.value_or(blas);
    if (blas_lt > 0) blas_lt = settings_.blas_lt.value_or(blas_lt);
    if (settings_.are_kept) {
      KeepWorkspace("cuBLAS workspace", *gpu, blas);
      KeepWorkspace("cuBLASLt workspace", *gpu,
                    settings_.are_shared ? 0 : blas_lt);
    } else {
      hold(blas_lt > 0 ? blas_lt : blas);
    }
  }
  for (Ledger& ledger : ledgers_)
    ledger.Sample(call_, place, ReservedOn(ledger));
}

void Recorder::Finish(const Operator& op, Values arguments, Values results,
                      bool has_parts) {
  if (AreOnMetaDevice(results)) return;
  const Context& context = Here().context;
  const CallCost cost = RowOf(op).model.Of(arguments, results, estimate_);
  if (!Here().capturing) CountWork(op, cost.flops, context.backward);

  ForgetEnded();
  NoteResults(op, results);
  SampleWithTemporaries(cost);
  NoteRecordedStream(arguments);
  const WorkModel& model = RowOf(op).work;
  latest_work_ =
      has_parts || Here().capturing
          ? std::nullopt
          : model.Of(arguments, results, cost.flops.value_or(0), estimate_);
  if (latest_work_) {
    const Lane lane = CurrentLane(latest_work_->device);
    if (context.arrival > 0) time_sheet_.timeline().Wait(lane, context.arrival);
    // Inductor's graphs run their wrappers in a private pool.
    RunKernel(*latest_work_, op.name(), /*is_in_graph=*/Here().pool != 0);
    if (model.MakesHostWait(arguments))
      WaitOnHost(time_sheet_.timeline().Ready(lane));
  }
  ++call_;
}

void Recorder::Observe(const Operator& op, Stack& stack,
                       absl::FunctionRef<void()> run) {
  const size_t first = stack.size() - op.plan().arguments.size();
  Thread* thread = nullptr;
  TakeTurn([&] {
    thread = &Here();
    if (thread->depth == 0 && !thread->paused)
      Begin(op, Values(stack).slice(first));
  });
  if (thread == nullptr || thread->paused) return run();
  ++thread->depth;
  const absl::Cleanup leave = [&] { --thread->depth; };
  if (Decomposes(op)) return run();
  const c10::SmallVector<c10::IValue, 8> arguments(Values(stack).slice(first));
  const int64_t kernels = thread->kernels;
  run();
  TakeTurn([&] {
    Finish(op, arguments, Values(stack).slice(first),
           /*has_parts=*/thread->kernels > kernels);
  });
}

}  // namespace faux::internal
