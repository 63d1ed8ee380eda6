#include "python/bindings/compilers/pytorch_call.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "base/check.h"
#include "c10/core/GradMode.h"
#include "fake/dispatch/fit_argument.h"
#include "fake/internal/embedding.h"
#include "fake/internal/metadata_call.h"
#include "fake/tensor/device.h"
#include "fake/tensor/layouts.h"
#include "fake/tensor/tensor.h"
#include "infer/foreign_call.h"
#include "infer/symbolic_rule.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"
#include "python/bindings/compilers/pytorch_tensors.h"
#include "python/bindings/compilers/shape_env.h"
#include "python/bindings/core/plain_values.h"
#include "symbolic/cases.h"
#include "torch/csrc/Generator.h"
#include "torch/csrc/autograd/python_variable.h"
#include "torch/csrc/utils/pybind.h"
#include "torch/csrc/utils/python_symnode.h"

namespace faux::internal {
namespace {

namespace py = pybind11;

bool IsCpuOrCuda(Device device) { return device.is_cpu() || device.is_cuda(); }

bool SameBits(const TensorMeta& a, const TensorMeta& b) {
  const auto same = [](Size x, Size y) {
    return std::bit_cast<int64_t>(x) == std::bit_cast<int64_t>(y);
  };
  return std::ranges::equal(a.sizes, b.sizes, same) &&
         std::ranges::equal(a.strides, b.strides, same) &&
         same(a.offset, b.offset) && a.storage.id == b.storage.id &&
         same(a.storage.nbytes, b.storage.nbytes);
}

// Empty unless the answer is the same for all values of the symbols.
std::optional<bool> ProveContiguous(const TensorMeta& tensor) {
  SymbolTable* const table = TableOf(tensor);
  if (table == nullptr) return std::nullopt;
  const auto lock = table->Lock();
  const Expr answer =
      ConditionOf(*table, [&] { return tensor.is_contiguous(); });
  return answer->is_constant() ? std::optional(answer->is_true())
                               : std::nullopt;
}

// One call. Its steps throw a Refusal, and only the last changes anything.
class PyTorchCall {
 public:
  PyTorchCall(const Operator& op, py::handle mode, PyTorchTensors& tensors)
      : op_(op),
        plan_(op.plan()),
        mode_(mode),
        tensors_(tensors),
        translation_(OpenShapeEnv(mode)) {}

  void Read(py::handle args, py::handle kwargs) {
    const auto given = InSchemaOrder(op_.schema(), args, kwargs);
    bool number_as_tensor = false;
    stack_.reserve(given.size());
    for (size_t i = 0; i < given.size(); ++i) {
      const Slot& slot = plan_.arguments[i];
      c10::IValue& value =
          stack_.emplace_back(given[i] ? ValueOf(given[i], slot)
                                       : DefaultArgument(op_.schema(), i));
      if (value.isNone() && slot.kind == c10::TypeKind::TensorType &&
          !slot.optional)
        value = at::Tensor();
      number_as_tensor |= slot.type == Slot::Type::kTensors && value.isScalar();
    }
    if (constants_ == inputs_.size() ? constants_ > 0 || number_as_tensor
                                     : constants_ > 0 && plan_.writes)
      throw Refusal{Refusal::Kind::kConstants, "its tensors are constants"};
  }

  bool uses_cuda() const { return uses_cuda_; }
  bool uses_meta() const { return uses_meta_; }

  // For AddArgument.
  static bool IsTensor(const c10::IValue& value) { return value.isTensor(); }
  bool Read(const c10::IValue& twin, TensorMeta& meta) const {
    meta = InputOf(twin.unsafeToTensorImpl()).meta;
    return true;
  }
  static std::optional<Values> ItemsOf(const c10::IValue& value) {
    return value.isList() ? std::optional(value.toListRef()) : std::nullopt;
  }
  static bool WithPlain(const c10::IValue& value, const auto& use) {
    return use(value);
  }

  void Run(const DeviceProfile& gpu, absl::flat_hash_set<size_t>& seen_views) {
    if (MayBindUnknowns()) PrepareUnknowns();
    SymbolTable* const table =
        translation_.used() ? &translation_.Mirror() : nullptr;
    const size_t known = table != nullptr ? table->symbols().size() : 0;
    if (!RunDirectly(gpu)) RunOnTwins(gpu);
    if (table != nullptr) CheckNewUnknowns(*table, known);
    // A repeated view knows this in PyTorch too, from its cache. A tracer then
    // does not record how it is worked out, and numbers its nodes alike.
    if (plan_.returns_views && translation_.used() &&
        results_.tensors.size() == 1 && !seen_views.insert(Hash()).second)
      contiguous_ = ProveContiguous(results_.tensors[0]);
    for (TensorMeta& result : results_.tensors) {
      if (result.defined()) NoteDevice(result.device);
      if (result.zero) LeaveToPyTorch("its result is a zero tensor");
      if (result.same_tensor) {
        if (SameBits(result, InputOf(result).meta)) continue;
        changed_.push_back(&result);
      }
      for (const Size size : result.sizes) translation_.NoteSize(size);
      if (result.storage.id == nullptr) SettleTrailingStrides(result);
      ForEachSize(result, [&](Size& size) { size = translation_.Out(size); });
    }
    for (Results::Value& value : results_.values)
      value.number = translation_.Out(value.number);
    try {
      translation_.Commit();
    } catch (const OwnError& error) {
      if (error.kind() != ErrorKind::kUnsupported) throw;
      throw Refusal{Refusal::Kind::kSpecializes, error.reason()};
    }
  }

  py::object Finish() {
    for (const auto& [twin, count] : counts_) {
      py::setattr(
          InputOf(twin).fake, "nonzero_memo",
          py::cast(
              translation_.Out(Size(SymIntOf(translation_.Mirror(), count)))
                  .sym()));
    }
    for (const TensorMeta* result : changed_) {
      c10::TensorImpl& impl = *PyTorchTensors::TensorOf(InputOf(*result).fake)
                                   .unsafeGetTensorImpl();
      const c10::Storage storage = StorageFor(*result);
      storage.set_nbytes(result->storage.nbytes.sym());
      impl.set_storage_keep_dtype(storage);
      SetLayout(impl, *result);
    }
    const size_t count = plan_.returns_written.size();
    const TensorMeta* next = results_.tensors.begin();
    if (count == 1) return Return(results_.values[0], next);
    if (count == 0) return py::none();
    py::tuple all(count);
    for (size_t i = 0; i < count; ++i)
      all[i] = Return(results_.values[i], next);
    return all;
  }

 private:
  using Kind = Results::Value::Kind;

  struct Input {
    py::handle fake;
    at::Tensor twin;
    // Of the twin before the call, but with the fake tensor's requires_grad.
    TensorMeta meta;
  };

  c10::IValue ValueOf(py::handle object, const Slot& slot) {
    if (PyList_Check(object.ptr()) || PyTuple_Check(object.ptr())) {
      c10::impl::GenericList list(c10::AnyType::get());
      list.reserve(PySequence_Fast_GET_SIZE(object.ptr()));
      for (const py::handle item : object) list.push_back(ValueOf(item, slot));
      return list;
    }
    if (tensors_.IsPlainFake(object, mode_)) return TwinOf(object);
    std::optional<c10::IValue> value = PlainValueOf(object);
    if (!value) {
      if (THPGenerator_Check(object.ptr())) return object.cast<at::Generator>();
      if (!THPVariable_Check(object.ptr()))
        LeaveToPyTorch(c10::str("it takes a ", Py_TYPE(object.ptr())->tp_name));
      throw Refusal{Refusal::Kind::kOtherTensor,
                    "a tensor is not a strided fake one of this mode"};
    }
    if (value->isSymInt()) {
      const Size size = translation_.In(Size(value->toSymInt()));
      translation_.NoteSize(size);
      return size.sym();
    }
    if (value->isDevice()) {
      NoteDevice(value->toDevice());
      return tensors_.Resolve(mode_, value->toDevice());
    }
    if (value->isSymFloat() || value->isSymBool()) {
      // Only the dtype of a number matters where it stands for a tensor.
      if (slot.type != Slot::Type::kTensors)
        LeaveToPyTorch("it takes a symbolic float or bool");
      return value->isSymFloat() ? c10::IValue(1.0) : c10::IValue(true);
    }
    return *std::move(value);
  }

  // One mask has one count, which PyTorch keeps on the tensor.
  class TracerCaller final : public MetadataCaller {
   public:
    TracerCaller(const DeviceProfile& gpu, PyTorchCall& call)
        : MetadataCaller(
              gpu, call.binds_unknowns_ ? &call.translation_.Mirror() : nullptr,
              c10::GradMode::is_enabled()),
          call_(call) {}

    Expr CountOf(SymbolTable& table, const TensorMeta& mask) const override {
      if (!call_.remembers_counts()) return table.NewUnknown({.low = 0});
      Expr& count = call_.counts_[mask.origin];
      return count != nullptr ? count : count = table.NewUnknown({.low = 0});
    }

   private:
    PyTorchCall& call_;
  };

  bool MayBindUnknowns() const {
    if (!plan_.dynamic_sizes || plan_.writes || constants_ > 0 ||
        !op_.handle().hasTag(at::Tag::dynamic_output_shape))
      return false;
    const py::object env = mode_.attr("shape_env");
    return !env.is_none() &&
           env.attr("allow_dynamic_output_shape_ops").cast<bool>();
  }

  // PyTorch's retracing expects that of just these.
  bool remembers_counts() const {
    return op_.name() == "aten::nonzero" || op_.name() == "aten::index.Tensor";
  }

  void PrepareUnknowns() {
    binds_unknowns_ = true;
    SymbolTable& table = translation_.Mirror();
    for (const Input& input : inputs_) {
      const py::object memo = input.fake.attr("nonzero_memo");
      if (remembers_counts() && torch::is_symint(memo)) {
        counts_[input.meta.origin] =
            ExprOf(table, translation_.In(Size(memo.cast<c10::SymInt>())));
      }
    }
  }

  // A tracer finds a new unknown only where it is a size of a result.
  void CheckNewUnknowns(SymbolTable& table, size_t known) const {
    for (const auto& [unknown, info] :
         std::span(table.symbols()).subspan(known)) {
      const bool is_size = std::ranges::any_of(
          results_.tensors, [&, unknown = unknown](const TensorMeta& result) {
            return std::ranges::any_of(result.sizes, [&](Size size) {
              return ExprOf(table, size) == unknown;
            });
          });
      if (!binds_unknowns_ || !is_size)
        LeaveToPyTorch("a size depends on values");
    }
  }

  // These address nothing, and PyTorch's cond cannot tell whether an unknown
  // one is 0.
  static void SettleTrailingStrides(TensorMeta& result) {
    for (int64_t dim = result.dim() - 1;
         dim >= 0 && result.sizes[dim].is_plain() && result.sizes[dim] == 1;
         --dim) {
      if (!result.strides[dim].sym().has_hint()) result.strides[dim] = 1;
    }
  }

  void NoteDevice(Device device) {
    if (!IsCpuOrCuda(device))
      LeaveToPyTorch("it is on " +
                     c10::DeviceTypeName(device.type(), /*lower_case=*/true));
    uses_cuda_ |= device.is_cuda();
  }

  at::Tensor TwinOf(py::handle fake) {
    const at::Tensor& tensor = PyTorchTensors::TensorOf(fake);
    const auto [entry, is_new] =
        indices_.try_emplace(tensor.unsafeGetTensorImpl(), inputs_.size());
    if (!is_new) return inputs_[entry->second].twin;
    TensorMeta meta = PyTorchTensors::MetaOf(fake);
    // Such an input may have a result elsewhere, as the indices of an embedding
    // do.
    uses_meta_ |= meta.device.is_meta();
    if (!meta.device.is_meta()) NoteDevice(meta.device);
    ForEachSize(meta, [&](Size& size) { size = translation_.In(size); });
    for (const Size size : meta.sizes) translation_.NoteSize(size);
    if (PyTorchTensors::IsConstant(fake)) ++constants_;
    const c10::Storage& given = tensor.unsafeGetTensorImpl()->unsafe_storage();
    c10::Storage storage = storages_[given.unsafeGetStorageImpl()];
    if (!storage) {
      storage = MakeUnwatchedStorage(meta.storage, meta.device, {}, nullptr);
      storages_[given.unsafeGetStorageImpl()] = storage;
      storages_[storage.unsafeGetStorageImpl()] = given;
    }
    // PyTorch's own rules let some copies to another device share a storage.
    if (storage.device() != meta.device)
      LeaveToPyTorch("a storage is on two devices");
    at::Tensor twin = MakeFakeTensorLike(meta, storage);
    meta.origin = twin.unsafeGetTensorImpl();
    meta.storage.id = storage.unsafeGetStorageImpl();
    // Autograd lies above, so the flag can only choose a kernel.
    meta.requires_grad &= !c10::GradMode::is_enabled() && !plan_.writes;
    indices_[meta.origin] = inputs_.size();
    inputs_.push_back({fake, twin, meta});
    return twin;
  }

  const Input& InputOf(const void* twin) const {
    return inputs_[indices_.at(twin)];
  }
  const Input& InputOf(const TensorMeta& result) const {
    return InputOf(result.origin);
  }

  bool RunDirectly(const DeviceProfile& gpu) {
    if (!MayGoDirectly(op_)) return false;
    ArgumentList arguments(ResolveDevice);
    for (size_t i = 0; i < stack_.size(); ++i) {
      if (stack_[i].isTensor() && !stack_[i].toTensor().defined()) {
        arguments.Add(plan_.arguments[i], c10::IValue());
      } else if (!AddArgument(plan_, i, stack_[i], *this, arguments)) {
        return false;
      }
    }
    return EvaluateDirectly(plan_, arguments.Finish(), TracerCaller(gpu, *this),
                            results_);
  }

  void RunOnTwins(const DeviceProfile& gpu) {
    results_ = {};
    {
      const IsolatedMode mode({.cuda = gpu}, c10::GradMode::is_enabled());
      // The twins are inference tensors where the caller is in that mode.
      const c10::InferenceMode inference(std::ranges::any_of(
          inputs_,
          [](const Input& input) { return input.twin.is_inference(); }));
      for (size_t i = 0; i < stack_.size(); ++i)
        stack_[i] = FitArgument(op_.schema(), i, std::move(stack_[i]));
      CallBoxed(op_, stack_);
    }
    for (const c10::IValue& value : stack_) {
      if (value.isTensor()) {
        results_.values.push_back({Kind::kTensor, 1});
        AddResult(value.toTensor());
      } else if (value.isTensorList()) {
        results_.values.push_back(
            {Kind::kTensorList, std::ssize(value.toListRef())});
        for (const c10::IValue& item : value.toListRef())
          AddResult(item.toTensor());
      } else if (value.isBool()) {
        results_.values.push_back({Kind::kBool, value.toBool() ? 1 : 0});
      } else if (value.isInt() || value.isSymInt()) {
        results_.values.push_back({Kind::kInteger, Size(value.toSymInt())});
      } else {
        LeaveToPyTorch(c10::str("it returns a ", value.tagKind()));
      }
    }
    if (!plan_.writes) return;
    for (const Input& input : inputs_) AddResult(input.twin);
  }

  // Of the operator, and of the layouts of its inputs and results.
  size_t Hash() const {
    size_t hash = absl::HashOf(&op_);
    const auto add = [&](Size size) {
      hash = absl::HashOf(hash, std::bit_cast<int64_t>(size));
    };
    for (const Input& input : inputs_) ForEachSize(input.meta, add);
    for (const TensorMeta& result : results_.tensors) ForEachSize(result, add);
    return hash;
  }

  void AddResult(const at::Tensor& tensor) {
    if (HasOtherLayout(tensor.key_set()))
      LeaveToPyTorch("its result is not strided");
    TensorMeta& meta = results_.tensors.emplace_back(MetaOf(tensor));
    meta.same_tensor = indices_.contains(meta.origin);
  }

  c10::Storage StorageFor(const TensorMeta& result) {
    const void* key = result.storage.id;
    Size bytes = result.storage.nbytes;
    if (key == nullptr) {
      const TensorMeta* first = EarlierInGroup(results_.tensors, result);
      key = first != nullptr ? first : &result;
    }
    c10::Storage& storage = storages_[key];
    if (!storage) storage = PyTorchTensors::MakeStorage(mode_, bytes);
    return storage;
  }

  py::object Return(const TensorMeta& result) {
    if (!result.defined()) return py::none();
    if (result.same_tensor)
      return py::reinterpret_borrow<py::object>(InputOf(result).fake);
    // A view is an inference tensor just if its base is one.
    const bool inference =
        plan_.returns_views && !inputs_.empty()
            ? PyTorchTensors::TensorOf(inputs_[0].fake).is_inference()
            : c10::InferenceMode::is_enabled();
    py::object fake =
        tensors_.Make(mode_, result, StorageFor(result), inference);
    if (contiguous_) PyTorchTensors::NoteContiguity(fake, *contiguous_);
    return fake;
  }

  py::object Return(const Results::Value& value, const TensorMeta*& next) {
    if (value.kind == Kind::kTensor) return Return(*next++);
    if (value.kind == Kind::kBool) return py::bool_(value.number != 0);
    if (value.kind == Kind::kInteger) return py::cast(value.number.sym());
    py::list items;
    for (int64_t left = value.number.value(); left > 0; --left)
      items.append(Return(*next++));
    return items;
  }

  const Operator& op_;
  const Plan& plan_;
  const py::handle mode_;
  PyTorchTensors& tensors_;
  Translation translation_;
  Stack stack_;
  c10::SmallVector<Input, 4> inputs_;
  // Into `inputs_`, by the TensorImpl of a fake tensor or of its twin.
  absl::flat_hash_map<const void*, size_t> indices_;
  // From a storage of either kind to that of the other.
  absl::flat_hash_map<const void*, c10::Storage> storages_;
  size_t constants_ = 0;
  bool uses_cuda_ = false;
  bool uses_meta_ = false;
  bool binds_unknowns_ = false;
  // By the twin of each mask.
  absl::flat_hash_map<const void*, Expr> counts_;
  Results results_;
  std::optional<bool> contiguous_;
  std::vector<const TensorMeta*> changed_;
};

}  // namespace

py::object AnswerPyTorchCall(const Operator& op, py::handle mode,
                             py::handle args, py::handle kwargs,
                             PyTorchCallState& state) {
  PyTorchCall call(op, mode, state.tensors);
  call.Read(args, kwargs);
  if (call.uses_cuda() && !state.gpu)
    state.gpu = state.find_gpu().cast<DeviceProfile>();
  try {
    call.Run(state.gpu.value_or(DeviceProfile()), state.seen_views);
  } catch (const c10::Error&) {
    // PyTorch's tracers let tensors leave the meta device.
    if (!call.uses_meta()) throw;
    LeaveToPyTorch("it is on meta");
  }
  return call.Finish();
}

}  // namespace faux::internal
