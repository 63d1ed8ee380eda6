// Answers a call on PyTorch's fake tensors with Faux's rules. The tensors get
// twins of Faux, and the results are PyTorch's again.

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
#include "fake/dispatch/hook.h"
#include "fake/internal/embedding.h"
#include "fake/internal/metadata_call.h"
#include "fake/tensor/device.h"
#include "fake/tensor/layouts.h"
#include "fake/tensor/tensor.h"
#include "infer/foreign_call.h"
#include "infer/symbolic_rule.h"
#include "meta_kernels/core/differences.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"
#include "python/bindings/compilers/pytorch_tensors.h"
#include "python/bindings/compilers/shape_env.h"
#include "python/bindings/core/plain_values.h"
#include "symbolic/cases.h"
#include "torch/csrc/Generator.h"
#include "torch/csrc/autograd/python_variable.h"
#include "torch/csrc/utils/pybind.h"

namespace faux::internal {
namespace {

namespace py = pybind11;

// Why a call is left to PyTorch.
enum class Refusal : uint8_t {
  // It has no rule, or the call is of a kind that Faux does not follow.
  kUnsupported,
  // PyTorch computes the values of such a call.
  kConstants,
  // A tensor is real, a subclass or another mode's.
  kOtherTensor,
  // The answer would fix the value of a symbol.
  kSpecializes,
};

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
        translation_(OpenShapeEnv(/*for_tracer=*/true)) {}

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
      throw Refusal::kConstants;
  }

  bool uses_cuda() const { return uses_cuda_; }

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
    if (!RunDirectly(gpu)) RunOnTwins(gpu);
    // A repeated view knows this in PyTorch too, from its cache. A tracer then
    // does not record how it is worked out, and numbers its nodes alike.
    if (plan_.returns_views && translation_.used() &&
        results_.tensors.size() == 1 && !seen_views.insert(Hash()).second)
      contiguous_ = ProveContiguous(results_.tensors[0]);
    for (TensorMeta& result : results_.tensors) {
      if (result.defined() && (!IsCpuOrCuda(result.device) || result.zero))
        throw Refusal::kUnsupported;
      if (result.same_tensor) {
        if (SameBits(result, InputOf(result).meta)) continue;
        changed_.push_back(&result);
      }
      ForEachSize(result, [&](Size& size) { size = translation_.Out(size); });
    }
    for (Results::Value& value : results_.values)
      value.number = translation_.Out(value.number);
    try {
      translation_.Commit();
    } catch (const OwnError&) {
      throw Refusal::kSpecializes;
    }
  }

  py::object Finish() {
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
      throw THPVariable_Check(object.ptr()) ? Refusal::kOtherTensor
                                            : Refusal::kUnsupported;
    }
    if (value->isSymInt())
      return translation_.In(Size(value->toSymInt())).sym();
    if (value->isDevice()) {
      NoteDevice(value->toDevice());
      return tensors_.Resolve(mode_, value->toDevice());
    }
    if (value->isSymFloat() || value->isSymBool()) {
      // Only the dtype of a number matters where it stands for a tensor.
      if (slot.type != Slot::Type::kTensors) throw Refusal::kUnsupported;
      return value->isSymFloat() ? c10::IValue(1.0) : c10::IValue(true);
    }
    return *std::move(value);
  }

  void NoteDevice(Device device) {
    if (!IsCpuOrCuda(device)) throw Refusal::kUnsupported;
    uses_cuda_ |= device.is_cuda();
  }

  at::Tensor TwinOf(py::handle fake) {
    const at::Tensor& tensor = PyTorchTensors::TensorOf(fake);
    const auto [entry, is_new] =
        indices_.try_emplace(tensor.unsafeGetTensorImpl(), inputs_.size());
    if (!is_new) return inputs_[entry->second].twin;
    TensorMeta meta = PyTorchTensors::MetaOf(fake);
    NoteDevice(meta.device);
    ForEachSize(meta, [&](Size& size) { size = translation_.In(size); });
    if (PyTorchTensors::IsConstant(fake)) ++constants_;
    const c10::Storage& given = tensor.unsafeGetTensorImpl()->unsafe_storage();
    c10::Storage storage = storages_[given.unsafeGetStorageImpl()];
    if (!storage) {
      storage = MakeUnwatchedStorage(meta.storage, meta.device, {}, nullptr);
      storages_[given.unsafeGetStorageImpl()] = storage;
      storages_[storage.unsafeGetStorageImpl()] = given;
    }
    // PyTorch's own rules let some copies to another device share a storage.
    if (storage.device() != meta.device) throw Refusal::kUnsupported;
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
    const MetadataCaller caller(gpu, nullptr, c10::GradMode::is_enabled());
    return EvaluateDirectly(plan_, arguments.Finish(), caller, results_);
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
        throw Refusal::kUnsupported;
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
    if (HasOtherLayout(tensor.key_set())) throw Refusal::kUnsupported;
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
  Results results_;
  std::optional<bool> contiguous_;
  std::vector<const TensorMeta*> changed_;
};

class PyTorchCalls {
 public:
  // `name_of` gives an overload's name, or None to leave it to PyTorch.
  // `find_gpu` is asked when a call first needs the profile.
  PyTorchCalls(py::type fake_type, py::function make_sample,
               py::function name_of, py::function find_gpu)
      : tensors_(std::move(fake_type), std::move(make_sample)),
        name_of_(std::move(name_of)),
        find_gpu_(std::move(find_gpu)) {}

  // The results, or a Refusal. It throws what the real kernel would.
  py::object Answer(py::handle mode, py::handle overload, const py::tuple& args,
                    const py::dict& kwargs) {
    const Operator* op = Find(overload);
    if (op == nullptr) return py::cast(Refusal::kUnsupported);
    const absl::Cleanup release = Size::ReleaseSymbols;
    try {
      PyTorchCall call(*op, mode, tensors_);
      call.Read(args, kwargs);
      if (call.uses_cuda() && !gpu_) gpu_ = find_gpu_().cast<DeviceProfile>();
      call.Run(gpu_.value_or(DeviceProfile()), seen_views_);
      return call.Finish();
    } catch (const Refusal refusal) {
      return py::cast(refusal);
    } catch (const OwnError&) {
      return py::cast(Refusal::kUnsupported);
    } catch (const c10::NotImplementedError&) {
      // A compiler may well have the kernel that LibTorch lacks.
      return py::cast(Refusal::kUnsupported);
    }
  }

  // Another tensor with the same metadata and storage, or else None.
  py::object Copy(py::handle mode, py::handle fake) {
    if (!tensors_.IsPlainFake(fake, mode)) return py::none();
    const absl::Cleanup release = Size::ReleaseSymbols;
    const at::Tensor& tensor = PyTorchTensors::TensorOf(fake);
    return tensors_.Make(mode, PyTorchTensors::MetaOf(fake),
                         tensor.unsafeGetTensorImpl()->unsafe_storage(),
                         tensor.is_inference());
  }

 private:
  const Operator* Find(py::handle overload) {
    auto known = operators_.find(overload.ptr());
    if (known == operators_.end()) {
      const auto name = name_of_(overload).cast<std::optional<std::string>>();
      const Operator* op = name ? &FindOperator(*name) : nullptr;
      known = operators_
                  .try_emplace(overload.ptr(),
                               py::reinterpret_borrow<py::object>(overload), op)
                  .first;
    }
    const Operator* op = known->second.second;
    if (op == nullptr || !op->handle().hasSchema()) return nullptr;
    // PyTorch runs the fake kernels of other libraries itself.
    const bool is_own = op->plan().strategy < Strategy::kThirdParty;
    return is_own || op->has_user_rules() ? op : nullptr;
  }

  PyTorchTensors tensors_;
  const py::function name_of_;
  const py::function find_gpu_;
  std::optional<DeviceProfile> gpu_;
  absl::flat_hash_set<size_t> seen_views_;
  // Each entry keeps its key alive.
  absl::flat_hash_map<const PyObject*, std::pair<py::object, const Operator*>>
      operators_;
};

// It has the storage of `alias`, or else a new one in the current mode.
at::Tensor TwinOfPyTorch(py::handle fake,
                         const std::optional<at::Tensor>& alias) {
  const absl::Cleanup release = Size::ReleaseSymbols;
  const TensorMeta meta = PyTorchTensors::MetaOf(fake);
  // Later calls look for foreign symbols only where those have a mirror.
  Translation translation;
  ForEachSize(meta, [&](Size size) { translation.In(size); });
  return alias ? MakeFakeTensorLike(meta, alias->storage())
               : MakeFakeTensorLike(meta);
}

using Found = std::tuple<std::string, std::string, std::string>;

// Of two strided fake tensors of PyTorch. `equal` compares symbolic sizes.
std::vector<Found> DifferencesOfFakes(py::handle first, py::handle second,
                                      const py::function& equal) {
  const absl::Cleanup release = Size::ReleaseSymbols;
  const auto same = [&](Size a, Size b) {
    return a.is_plain() && b.is_plain() ? a == b
                                        : equal(a.sym(), b.sym()).cast<bool>();
  };
  std::vector<Found> found;
  for (const MetaDifference& each :
       DifferencesOf(PyTorchTensors::MetaOf(first),
                     PyTorchTensors::MetaOf(second), {}, same))
    found.emplace_back(each.field, each.first, each.second);
  return found;
}

}  // namespace

void BindPyTorchCalls(py::module_& module) {
  module.def("differences_of_fakes", &DifferencesOfFakes);
  module.def("twin_of_pytorch", &TwinOfPyTorch);
  py::enum_<Refusal>(module, "Refusal")
      .value("unsupported", Refusal::kUnsupported)
      .value("constants", Refusal::kConstants)
      .value("other_tensor", Refusal::kOtherTensor)
      .value("specializes", Refusal::kSpecializes);
  py::class_<PyTorchCalls>(module, "PyTorchCalls")
      .def(py::init<py::type, py::function, py::function, py::function>())
      .def("answer", &PyTorchCalls::Answer)
      .def("copy", &PyTorchCalls::Copy);
}

}  // namespace faux::internal
