#include "profile/timeline/kernel_work.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "ATen/Context.h"
#include "ATen/core/dispatch/Dispatcher.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "fake/dispatch/mode.h"
#include "fake/dispatch/operator.h"
#include "fake/tensor/layouts.h"
#include "fake/tensor/tensor.h"

namespace faux::internal {
namespace {

using Numbers = c10::SmallVector<int64_t, 6>;

// It sets calls apart that take another kernel altogether.
constexpr float kFar = 6;
constexpr std::string_view kIndexing = "indexing";

float Log(double amount, double weight) {
  return static_cast<float>(weight) *
         std::log2(static_cast<float>(std::max(amount, 1.0)));
}

// Beyond the cache, more bytes change little.
float LogOfBytes(double bytes) {
  constexpr double kCache = 1 << 26;
  return Log(std::min(bytes, kCache), 0.7) + Log(bytes / kCache, 0.3);
}

float Flag(bool holds, float weight = kFar) { return holds ? weight : 0; }

// A tensor with plain sizes.
struct Operand {
  Operand(const at::Tensor& tensor, SizeEstimator& estimate)
      : itemsize(static_cast<double>(tensor.itemsize())),
        dtype(tensor.scalar_type()) {
    for (const c10::SymInt& size : tensor.sym_sizes())
      sizes.push_back(estimate(size));
    for (const c10::SymInt& stride : tensor.sym_strides())
      strides.push_back(estimate(stride));
    double span = 1;
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (strides[i] != 0 || sizes[i] == 0)
        elements *= size(static_cast<int64_t>(i));
      span +=
          static_cast<double>(strides[i]) * static_cast<double>(sizes[i] - 1);
      if (sizes[i] > 1 && strides[i] == 1)
        densest = static_cast<int64_t>(i) - rank();
    }
    has_gaps = span > elements;
    is_scattered = has_gaps || !(is_channels_last() || IsOrdered());
  }

  int64_t rank() const { return std::ssize(sizes); }
  // 1 past the rank. A negative one counts from the end.
  double size(int64_t dim) const {
    if (dim < 0) dim += rank();
    return dim >= 0 && dim < rank() ? static_cast<double>(sizes[dim]) : 1;
  }
  double bytes() const { return elements * itemsize; }
  bool is_channels_last() const { return rank() > 3 && densest == 1 - rank(); }

  bool IsOrdered() const {
    int64_t outer = INT64_MAX;
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (sizes[i] > 1 && strides[i] > std::exchange(outer, strides[i]))
        return false;
    }
    return true;
  }

  Numbers sizes;
  Numbers strides;
  double itemsize;
  Dtype dtype;
  // Those that are broadcast count once.
  double elements = 1;
  // The dimension with a stride of 1, from the end, or else 0.
  int64_t densest = 0;
  bool has_gaps = false;
  // Most kernels copy such a tensor first.
  bool is_scattered = false;
};

class NamedArguments {
 public:
  NamedArguments(const Operator& op, Values arguments, SizeEstimator& estimate)
      : names_(op.plan().argument_names),
        arguments_(arguments),
        estimate_(estimate) {}

  // None if the operator has no such argument.
  const c10::IValue& operator[](std::string_view name) const {
    static const c10::IValue kNone;
    const auto found = std::ranges::find(names_, name);
    return found != names_.end() ? arguments_[found - names_.begin()] : kNone;
  }
  bool Has(std::string_view name) const {
    const c10::IValue& value = (*this)[name];
    if (value.isTensor()) return value.toTensor().defined();
    return value.isScalar() && value.toScalar().toBool();
  }
  Operand Tensor(std::string_view name,
                 std::string_view other_name = {}) const {
    return {(*this)[Has(name) ? name : other_name].toTensor(), estimate_};
  }

 private:
  const std::vector<std::string_view>& names_;
  Values arguments_;
  SizeEstimator& estimate_;
};

Arithmetic ArithmeticOf(const Operand& operand, bool allows_tf32) {
  if (operand.itemsize == 4)
    return allows_tf32 ? Arithmetic::kTf32 : Arithmetic::kFloat;
  if (operand.dtype == c10::kBFloat16 && CurrentMode() != nullptr &&
      CurrentMode()->device_profile()->capability < 80)
    return Arithmetic::kFloat;
  if (operand.itemsize > 4) return Arithmetic::kDouble;
  return operand.itemsize == 2 ? Arithmetic::kHalf : Arithmetic::kByte;
}

bool AllowsTf32(at::Float32Op kind) {
  return at::globalContext().float32Precision(at::Float32Backend::CUDA, kind) ==
         at::Float32Precision::TF32;
}

float FeatureOf(Arithmetic arithmetic) {
  return kFar * static_cast<float>(arithmetic);
}

void DescribeProduct(const NamedArguments& call, KernelWork& work) {
  const Operand left =
      call.Tensor(call.Has("mat1") ? "mat1" : "batch1", "self");
  const Operand right = call.Tensor("mat2", "batch2");
  const double groups = call.Has("offs") ? call.Tensor("offs").size(0) : 1;
  // The offsets cut the one dimension that no batch stands for.
  const auto of_group = [&](double size, int64_t left_rank,
                            int64_t right_rank) {
    return Log(left.rank() == left_rank && right.rank() == right_rank
                   ? size / groups
                   : size,
               0.6);
  };
  work.arithmetic = ArithmeticOf(right, AllowsTf32(at::Float32Op::MATMUL));
  // Tensor cores want rows that start at multiples of 16 bytes.
  const auto misalignment = [&](double length) {
    const double bytes = length * right.itemsize;
    return length == 1 || std::fmod(bytes, 16) == 0 ? 0
           : std::fmod(bytes, 4) == 0               ? 1
                                                    : 2;
  };
  const bool turns_left = left.densest == -2;
  const bool turns_right = right.densest == -2;
  const int worst = std::max({misalignment(left.size(turns_left ? -2 : -1)),
                              misalignment(right.size(turns_right ? -2 : -1)),
                              misalignment(right.size(-1))});
  work.features = {
      Log(work.flops, 0.5),
      of_group(left.size(-2), 2, 3),
      of_group(right.size(-1), 3, 2),
      of_group(left.size(-1), 2, 2),
      FeatureOf(work.arithmetic),
      work.arithmetic == Arithmetic::kFloat ? 0
                                            : kFar * static_cast<float>(worst),
      Flag(turns_left, work.arithmetic == Arithmetic::kHalf ? 0.5 : 2),
      Flag(turns_right, work.arithmetic == Arithmetic::kHalf ? 0.5 : 2),
      Flag(groups > 1, 3) + Log(groups, 0.3)};
}

void DescribeConvolution(const NamedArguments& call, KernelWork& work) {
  const Operand input = call.Tensor("input", "self");
  const Operand weight = call.Tensor("weight");
  const c10::IValue& wanted = call["output_mask"];
  const double taps = weight.size(2) * weight.size(3) * weight.size(4);
  const c10::IValue& stride = call["stride"];
  const bool is_grouped =
      weight.size(1) < input.size(1) && !call.Has("transposed");
  const bool has_bias =
      wanted.isBoolList() ? wanted.toBoolList().get(2) : call.Has("bias");
  work.arithmetic = ArithmeticOf(input, AllowsTf32(at::Float32Op::CONV));
  work.features = {
      Log(work.flops, 0.35), Log(weight.size(1), 0.7), Log(weight.size(0), 0.5),
      Log(taps, 1.2), Log(input.size(2) * input.size(3) * input.size(4), 0.4),
      Flag(stride.isIntList() && !stride.toIntList().empty() &&
               stride.toIntList().get(0) > 1,
           2.5),
      Flag(input.is_channels_last() || (taps > 1 && weight.is_channels_last())),
      FeatureOf(work.arithmetic) / 2,
      // cuDNN has no quick kernel for groups of an odd width.
      Flag(is_grouped) +
          Flag(is_grouped &&
               !std::has_single_bit(static_cast<uint64_t>(weight.size(1)))),
      Flag(wanted.isBoolList() && !wanted.toBoolList().get(0), 2),
      Flag(has_bias, 2.5)};
}

void DescribeAttention(const NamedArguments& call, KernelWork& work) {
  const Operand query = call.Tensor("query");
  const Operand key = call.Tensor("key");
  const bool is_causal =
      call.Has("is_causal") && query.size(-2) == key.size(-2);
  if (is_causal) work.flops /= 2;
  work.arithmetic = ArithmeticOf(query, /*allows_tf32=*/false);
  work.features = {Log(work.flops, 0.4),
                   Log(query.size(-2), 0.7),
                   Log(key.size(-2), 0.7),
                   Log(query.size(-1), 3),
                   Flag(is_causal, 1.5),
                   Flag(call.Has("attn_bias"), 3),
                   Flag(call.Has("dropout_p"), 2.5),
                   FeatureOf(work.arithmetic),
                   Flag(key.size(-3) < query.size(-3), 0.7)};
  if (work.arithmetic == Arithmetic::kHalf &&
      !absl::StrContains(work.op, "cudnn"))
    work.arithmetic = Arithmetic::kOlderHalf;
}

// Each layer of an RNN takes one time step after the other.
double RoundsOf(const NamedArguments& call) {
  if (!call["num_layers"].isInt() || !call.Has("input")) return 1;
  const Operand input = call.Tensor("input");
  const c10::IValue& packed = call["batch_sizes"];
  const double length = input.rank() > 2 || !packed.isList()
                            ? input.size(call.Has("batch_first") ? 1 : 0)
                            : static_cast<double>(packed.toListRef().size());
  return std::max(length * static_cast<double>(call["num_layers"].toInt()),
                  1.0);
}

// The tensors of a call that lie on a GPU.
struct Traffic {
  c10::SmallVector<Operand, 4> read;
  c10::SmallVector<Operand, 2> written;
};

const Operand& LargestOf(c10::ArrayRef<Operand> operands) {
  return *std::ranges::max_element(operands, {}, &Operand::elements);
}

// Of a tensor that is indexed, a call touches little more than it gives or
// takes.
void LimitToIndexed(Traffic& traffic, bool is_in_place) {
  const auto indices =
      std::ranges::find(traffic.read.begin() + 1, traffic.read.end(),
                        c10::kLong, &Operand::dtype);
  if (indices == traffic.read.end()) return;
  double& elements = traffic.read[0].elements;
  double touched = LargestOf(traffic.written).elements;
  if (is_in_place && traffic.written[0].sizes == traffic.read[0].sizes) {
    const Operand& source = traffic.read.back();
    const bool has_source = &source != indices && source.elements > 1;
    const double row = indices->rank() < traffic.read[0].rank()
                           ? elements / std::max(traffic.read[0].size(0), 1.0)
                           : 1;
    touched = has_source ? source.elements : indices->elements * row;
    traffic.written[0].elements =
        std::min(elements, std::max(indices->elements, touched));
  }
  elements = std::min(elements, std::max(indices->elements, touched));
}

// 0 if one index serves all tensors, 1 if their densest dimensions agree, and
// else 2.
float DisorderOf(const Traffic& traffic) {
  const Operand& result = LargestOf(traffic.written);
  float disorder = result.has_gaps ? 1 : 0;
  for (const Operand& each : traffic.read) {
    if (each.rank() == 0 ||
        (each.sizes == result.sizes && each.densest == result.densest &&
         each.elements == result.elements && !each.has_gaps &&
         (each.strides == result.strides || each.rank() < 3)))
      continue;
    const bool is_turned =
        each.densest != result.densest && each.elements >= result.elements;
    disorder = std::max<float>(disorder, is_turned ? 2 : 1);
  }
  return disorder;
}

void DescribeTraffic(const Traffic& traffic, bool is_pointwise,
                     KernelWork& work) {
  const Operand& result = LargestOf(traffic.written);
  const Operand& input =
      traffic.read.empty() ? result : LargestOf(traffic.read);
  const bool converts =
      std::ranges::any_of(traffic.read, [&](const Operand& each) {
        return each.dtype != result.dtype && each.dtype != c10::kBool &&
               each.rank() > 0;
      });
  const bool is_list =
      work.family == "lists" || (work.flops == 0 && traffic.written.size() > 6);
  work.arithmetic = ArithmeticOf(input, AllowsTf32(at::Float32Op::RNN));
  work.features = {LogOfBytes(work.bytes), Log(input.itemsize, 3),
                   Log(result.itemsize, 1.5)};
  if (is_list) {
    work.features[3] = Log(static_cast<double>(traffic.written.size()), 0.4);
  } else {
    work.features[4] = DisorderOf(traffic) * (is_pointwise ? kFar : 1);
    work.features[5] = Flag(converts && is_pointwise);
    work.features[6] = Log(4 * work.bytes / std::max(result.bytes(), 1.0),
                           is_pointwise ? 3 : 0.3);
  }
  if (is_pointwise || is_list) return;
  // Such a kernel has one block of threads for each channel.
  const bool is_by_channel = input.rank() > 2 && !input.is_channels_last() &&
                             absl::StrContains(work.op, "batch_norm");
  work.features[7] =
      Log(std::min(input.size(input.is_channels_last() ? 1 : -1), 0x1p18),
          is_by_channel ? 0.5 : 1);
  work.features[8] =
      Flag(input.densest < -1 || result.size(-1) != input.size(-1), 3) +
      Flag(input.is_channels_last());
  work.features[9] = work.flops > 0
                         ? Log(work.flops, 1)
                         : Log(input.size(1), is_by_channel ? 1.5 : 0);
  work.features[10] =
      Flag(std::ranges::any_of(traffic.read,
                               [&](const Operand& each) {
                                 return each.is_scattered &&
                                        4 * each.elements > input.elements;
                               }),
           4);
}

double BytesOf(c10::ArrayRef<Operand> operands) {
  double bytes = 0;
  for (const Operand& each : operands) bytes += each.bytes();
  return bytes;
}

}  // namespace

WorkModel::WorkModel(const Operator& op)
    : op_(op), family_(absl::StripSuffix(op.schema().name(), "_")) {
  const Plan& plan = op.plan();
  const auto has = [&](std::string_view name) {
    return std::ranges::count(plan.argument_names, name) > 0;
  };
  const bool is_aten = family_.starts_with("aten::");
  const ValueEffect values =
      plan.facts != nullptr ? plan.facts->values : ValueEffect::kComputes;
  is_pointwise_ = op.handle().hasTag(at::Tag::pointwise);
  for (const char* overload : {"", "self", "Tensor"}) {
    // Some `out=` forms lack the tag.
    const auto other =
        c10::Dispatcher::singleton().findSchema({op.schema().name(), overload});
    is_pointwise_ |= op.schema().overload_name().ends_with("out") && other &&
                     other->hasTag(at::Tag::pointwise);
  }
  // The tensor of a factory only lends its sizes or its options.
  reads_inputs_ = !has("pin_memory") || has("non_blocking");
  if (values == ValueEffect::kReadsItem) {
    kind_ = Kind::kItem;
  } else if (plan.returns_views || plan.changes_layout_only ||
             plan.source == Source::kNowhere || values == ValueEffect::kKeeps ||
             family_.starts_with("c10d::") || family_.starts_with("_c10d")) {
    kind_ = Kind::kNoKernel;
  } else if (family_ == "fauxtensor::launch") {
    kind_ = Kind::kLaunch;
  } else if (!is_aten) {
    return;
  } else if (family_.starts_with("aten::_foreach")) {
    family_ = "lists";
  } else if (has("non_blocking")) {
    kind_ = Kind::kCopy;
    is_pointwise_ = true;
  } else if (has("mat2") || has("batch2")) {
    kind_ = Kind::kProduct;
    family_ = "products";
  } else if (has("weight") && has("stride")) {
    kind_ = Kind::kConvolution;
  } else if (has("query") && has("key")) {
    kind_ = Kind::kAttention;
  } else if (!reads_inputs_ || values == ValueEffect::kOverwrites) {
    is_pointwise_ = true;
  } else if (op.handle().hasTag(at::Tag::reduction)) {
    family_ = "reductions";
  } else if ((has("index") || has("indices")) && !has("kernel_size") &&
             !has("padding_idx")) {
    family_ = kIndexing;
  }
  if (is_pointwise_ && is_aten) family_ = "pointwise";
}

bool WorkModel::MakesHostWait(Values arguments) const {
  bool on_gpu = false;
  bool on_host = false;
  const auto see = [&](c10::Device device) {
    (device.is_cuda() ? on_gpu : on_host) = true;
  };
  if (kind_ != Kind::kCopy && !op_.plan().dynamic_sizes &&
      !op_.handle().hasTag(at::Tag::data_dependent_output))
    return false;
  ForEachTensor(arguments,
                [&](const at::Tensor& tensor) { see(tensor.device()); });
  if (kind_ != Kind::kCopy) return on_gpu;
  SizeEstimator unused;
  const NamedArguments call(op_, arguments, unused);
  if (call["device"].isDevice()) see(call["device"].toDevice());
  return on_gpu && on_host && !call.Has("non_blocking");
}

std::optional<KernelWork> WorkModel::Of(Values arguments, Values results,
                                        double flops,
                                        SizeEstimator& estimate) const {
  if (kind_ == Kind::kNoKernel) return std::nullopt;
  KernelWork work = {.family = family_,
                     .op = absl::StripSuffix(op_.schema().name(), "_"),
                     .flops = flops,
                     .is_plain = family_ == "pointwise" || family_ == "lists" ||
                                 family_ == "reductions" ||
                                 family_ == kIndexing};
  bool is_sparse = false;
  Traffic traffic;
  bool on_host = kind_ == Kind::kItem;
  bool is_pinned = false;
  const auto add = [&](const at::Tensor& tensor, auto& operands) {
    if (!tensor.defined()) return;
    is_sparse |= HasOtherLayout(tensor.key_set()) && tensor.is_cuda();
    if (HasOtherLayout(tensor.key_set())) return;
    if (tensor.is_cuda()) {
      work.device = tensor.get_device();
      operands.emplace_back(tensor, estimate);
    } else if (kind_ == Kind::kCopy) {
      on_host = true;
      is_pinned = MetaOf(tensor).storage.pinned;
    }
  };
  const c10::StorageImpl* first = nullptr;
  ForEachInput(op_, arguments, [&](const at::Tensor& tensor, Effect effect) {
    if (first == nullptr && tensor.has_storage())
      first = tensor.storage().unsafeGetStorageImpl();
    if (reads_inputs_ && effect != Effect::kOverwritten)
      add(tensor, traffic.read);
    if (effect != Effect::kRead) add(tensor, traffic.written);
  });
  if (!op_.plan().writes) {
    ForEachTensor(results, [&](const at::Tensor& tensor) {
      // Some operators give a view, and do not say so.
      if (tensor.has_storage() &&
          tensor.storage().unsafeGetStorageImpl() != first)
        add(tensor, traffic.written);
    });
  }
  if (kind_ == Kind::kOther && !is_pointwise_ && traffic.read.size() > 1 &&
      !traffic.written.empty())
    LimitToIndexed(traffic, op_.plan().writes && family_ == kIndexing);
  // What it touches depends on its items.
  if (is_sparse)
    return KernelWork{.family = "sparse", .op = work.op, .device = work.device};
  work.bytes = BytesOf(traffic.read) + BytesOf(traffic.written);
  if (work.bytes == 0 || (!on_host && BytesOf(traffic.written) == 0))
    return std::nullopt;
  const NamedArguments call(op_, arguments, estimate);
  if (on_host) {
    work.family = "transfers";
    work.is_transfer = true;
    work.features = {Log(work.bytes, 0.5), Flag(is_pinned),
                     Flag(traffic.written.empty(), 2)};
  } else if (kind_ == Kind::kProduct && flops > 0) {
    DescribeProduct(call, work);
  } else if (kind_ == Kind::kConvolution && flops > 0) {
    DescribeConvolution(call, work);
  } else if (kind_ == Kind::kAttention && flops > 0) {
    DescribeAttention(call, work);
  } else if (kind_ == Kind::kLaunch && call["traffic"].isDoubleList()) {
    const std::vector<double> given = call["traffic"].toDoubleVector();
    work.family = "generated";
    work.is_plain = true;
    work.bytes = given.at(0);
    std::copy_n(given.begin(), std::min(given.size(), work.features.size()),
                work.features.begin());
    work.features[0] = LogOfBytes(work.bytes) / 2;
  } else {
    DescribeTraffic(traffic, is_pointwise_, work);
    if (flops > 0) work.rounds = RoundsOf(call);
    // A custom kernel may touch little of its arguments, as with a cache.
    if (!is_pointwise_ && !work.op.starts_with("aten::"))
      work.bytes = op_.plan().writes ? 0 : BytesOf(traffic.written);
  }
  return work;
}

}  // namespace faux::internal
