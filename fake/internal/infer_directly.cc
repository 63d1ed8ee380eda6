#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "fake/internal/infer_ways.h"
#include "fake/internal/metadata_call.h"
#include "fake/internal/tensor_info.h"
#include "fake/symbols.h"
#include "fake/tensor/device.h"

namespace faux::internal {

namespace {

class DirectCall {
 public:
  explicit DirectCall(const Plan& plan)
      : plan_(plan), arguments_(ResolveDevice) {}

  bool AddAll(c10::ArrayRef<Value> values) {
    const c10::ArrayRef<Slot> slots = plan_.arguments;
    for (size_t i = 0; i < values.size(); ++i) {
      if (!AddArgument(plan_, i, values[i], *this, arguments_)) return false;
      if (values[i].list() != nullptr && slots[i].type == Slot::Type::kTensors)
        unusual_ |= std::exchange(has_list_, true);
    }
    for (const Slot& slot : slots.slice(values.size())) {
      if (!AddDefault(slot)) return false;
    }
    return true;
  }

  [[gnu::noinline, gnu::flatten]] bool Run(const DirectCaller& caller,
                                           std::vector<Value>& values) {
    if (!JoinStorages()) return false;
    Results results;
    const auto evaluate =
        IsOrdinary() ? EvaluateOrdinaryCall : EvaluateDirectly;
    if (!evaluate(plan_, arguments_.Finish(), caller, results)) return false;
    values.reserve(plan_.returns_written.size());
    const TensorMeta* next = results.tensors.begin();
    for (size_t i = 0; i < plan_.returns_written.size(); ++i) {
      const auto& [kind, number] = results.values[i];
      if (kind == Results::Value::Kind::kTensor) [[likely]] {
        Append(results.tensors, *next++, values);
      } else {
        AppendOther(results, i, next, values);
      }
    }
    return true;
  }

  // For AddArgument.
  static bool IsTensor(const Value& value) { return value.tensor() != nullptr; }
  static std::optional<c10::ArrayRef<Value>> ItemsOf(const Value& value) {
    if (value.list() == nullptr) return std::nullopt;
    return *value.list();
  }
  static bool WithPlain(const Value& value, const auto& use) {
    return value.other() != nullptr && use(*value.other());
  }
  // An input's `origin` is its TensorInfo, and so is its storage's `id`, until
  // JoinStorages.
  bool Read(const Value& value, TensorMeta& meta) {
    const TensorInfo& info = *value.tensor();
    if (!ReadPlainInfo(info, meta)) [[unlikely]] {
      ReadAnyInfo(info, meta);
      if (!IsCountable(meta.sizes)) return false;
    }
    meta.origin = meta.storage.id = &info;
    unusual_ |= info.conj || info.neg || info.requires_grad;
    if (tensors_read_++ > 0 && info.device == device_) [[likely]]
      return true;
    if (meta.device.has_index() != meta.device.is_cuda())
      meta.device = ResolveDevice(meta.device);
    unusual_ |= tensors_read_ > 1 && meta.device != device_;
    device_ = meta.device;
    return IsFakeable(meta.device);
  }

 private:
  bool AddDefault(const Slot& slot) {
    const c10::IValue* value = slot.default_value;
    if (value == nullptr ||
        (slot.type == Slot::Type::kTensors && !value->isNone()))
      return false;
    arguments_.Add(slot, *value);
    return true;
  }

  static const TensorInfo& InfoAt(const void* address) {
    return *static_cast<const TensorInfo*>(address);
  }

  // The tensors that were not read stand for numbers, and are on the CPU.
  bool IsOrdinary() {
    return !unusual_ && tensors_read_ > 0 &&
           (device_.is_cpu() || (device_.is_cuda() &&
                                 tensors_read_ == arguments_.tensors().size()));
  }

  // Inputs that share a storage take the id of the first, and the largest size.
  bool JoinStorages() {
    constexpr size_t kMostToScan = 8;
    const std::span<TensorMeta> tensors = arguments_.tensors();
    if (tensors.size() > kMostToScan) return JoinByTable(tensors);
    for (size_t i = 1; i < tensors.size(); ++i) {
      for (size_t j = 0; tensors[i].origin != nullptr && j < i; ++j) {
        if (tensors[j].origin != nullptr &&
            InfoAt(tensors[i].origin).storage ==
                InfoAt(tensors[j].origin).storage)
          return JoinByTable(tensors);
      }
    }
    return true;
  }

  [[gnu::noinline]] bool JoinByTable(std::span<TensorMeta> tensors) const {
    absl::flat_hash_map<uint64_t, TensorMeta*> firsts;
    for (TensorMeta& tensor : tensors) {
      if (tensor.origin == nullptr) continue;
      TensorMeta& first =
          *firsts.try_emplace(InfoAt(tensor.origin).storage, &tensor)
               .first->second;
      if (&first == &tensor) continue;
      // Several results may grow one storage, and each must tell of all that.
      if (first.device != tensor.device ||
          (plan_.writes && plan_.returns_written.size() > 1) ||
          plan_.out_count > 0)
        return false;
      first.storage.nbytes = Max(first.storage.nbytes, tensor.storage.nbytes);
    }
    for (TensorMeta& tensor : tensors) {
      if (tensor.origin != nullptr)
        tensor.storage = firsts.at(InfoAt(tensor.origin).storage)->storage;
    }
    return true;
  }

  void Append(TensorList results, const TensorMeta& result,
              std::vector<Value>& values) {
    if (!result.defined()) {
      values.emplace_back();
    } else if (result.storage.id != nullptr) {
      values.emplace_back(InfoMaker{result, InfoAt(result.storage.id).storage});
    } else if (result.storage.group == 0) {
      values.emplace_back(InfoMaker{result, NewStorageId()});
    } else {
      AppendGrouped(EarlierInGroup(results, result), result, values);
    }
  }

  [[gnu::noinline]] void AppendGrouped(const TensorMeta* first,
                                       TensorMeta result,
                                       std::vector<Value>& values) {
    groups_.resize(std::max<size_t>(groups_.size(), result.storage.group + 1));
    uint64_t& id = groups_[result.storage.group];
    if (id == 0) id = NewStorageId();
    if (first != nullptr) result.storage.nbytes = first->storage.nbytes;
    values.emplace_back(InfoMaker{result, id});
  }

  [[gnu::noinline]] void AppendOther(const Results& results, size_t index,
                                     const TensorMeta*& next,
                                     std::vector<Value>& values) {
    const auto& [kind, number] = results.values[index];
    if (kind != Results::Value::Kind::kTensorList) {
      values.push_back(kind == Results::Value::Kind::kBool
                           ? Value(number != 0)
                           : Value(c10::IValue(number.sym())));
      return;
    }
    Value::List list;
    list.reserve(number.value());
    while (std::ssize(list) < number) Append(results.tensors, *next++, list);
    values.emplace_back(std::move(list));
  }

  const Plan& plan_;
  ArgumentList arguments_;
  // What EvaluateOrdinaryCall needs to know.
  size_t tensors_read_ = 0;
  Device device_ = c10::kCPU;
  bool has_list_ = false;
  bool unusual_ = false;
  // The ids of the storages that several new results share.
  std::vector<uint64_t> groups_;
};

}  // namespace

[[gnu::flatten]] bool InferDirectly(const Operator& op,
                                    c10::ArrayRef<Value> arguments,
                                    const InferOptions& options,
                                    bool grad_enabled,
                                    std::vector<Value>& results) {
  if (!MayGoDirectly(op)) return false;
  DirectCall call(op.plan());
  if (!call.AddAll(arguments)) return false;
  const MetadataCaller caller(options.cuda,
                              options.symbols != nullptr
                                  ? options.symbols->internal_table().get()
                                  : nullptr,
                              grad_enabled);
  const bool answered = call.Run(caller, results);
  Size::ReleaseSymbols();
  return answered;
}

}  // namespace faux::internal
