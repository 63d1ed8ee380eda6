#include "tests/conformance/variations.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fake/internal/hook.h"
#include "fake/internal/operator.h"
#include "fake/internal/tensor.h"
#include "meta_kernels/core/allocate.h"
#include "meta_kernels/core/strides.h"

namespace faux::internal {
namespace {

// Tensors past these are varied only together with the others.
constexpr size_t kMostVariedAlone = 5;

template <typename Visit>
void ForEachLiteral(std::vector<Literal>& literals, const Visit& visit) {
  for (Literal& literal : literals) {
    if (auto* list = std::get_if<std::vector<Literal>>(&literal.value)) {
      ForEachLiteral(*list, visit);
    } else {
      visit(literal);
    }
  }
}

Dtype Filled(char placeholder, Dtype dtype) {
  return placeholder == 'R' ? c10::toRealValueType(dtype) : dtype;
}

char PlaceholderOf(const Literal& literal) {
  if (const auto* name = std::get_if<Literal::Name>(&literal.value)) {
    return name->text == "T" || name->text == "R" ? name->text[0] : '\0';
  }
  const auto* tensor = std::get_if<TensorLiteral>(&literal.value);
  return tensor != nullptr ? tensor->placeholder : '\0';
}

// A sample that spells a layout out depends on it.
bool HasFreeLayout(const TensorLiteral& tensor) {
  return !tensor.nbytes && !tensor.storage && !tensor.meta.wrapped_number &&
         tensor.meta.offset == 0 &&
         tensor.meta.strides == FormatStrides(tensor.meta.sizes);
}

std::vector<Dtype> OtherDtypes(const TensorLiteral& tensor) {
  if (tensor.meta.dtype == kBool) return {kByte, kFloat};
  if (IsIntegralOrBool(tensor.meta.dtype)) return {kInt, kByte, kFloat};
  return {kDouble, kHalf, kLong, kBool, kComplexFloat};
}

const std::vector<const Operator*>& Overloads(const std::string& name) {
  static auto& by_name = *[] {
    auto* all = new std::map<std::string, std::vector<const Operator*>>;
    for (const Operator* op : AllOperators()) {
      (*all)[op->schema().name()].push_back(op);
    }
    return all;
  }();
  return by_name[name];
}

bool IsFactoryOption(const c10::Argument& argument) {
  const std::string& name = argument.name();
  return name == "dtype" || name == "layout" || name == "device" ||
         name == "pin_memory";
}

// The call's arguments for `other`, but for its out tensors.
std::optional<ParsedCall> Transfer(const ParsedCall& call,
                                   const Operator& other) {
  const auto& own = call.op->schema().arguments();
  const bool factory = call.op->schema().argumentIndexWithName("layout") &&
                       !other.schema().argumentIndexWithName("layout");
  const auto& wanted = other.schema().arguments();
  ParsedCall moved = {.op = &other};
  for (size_t i = 0; i < own.size(); ++i) {
    if (factory && IsFactoryOption(own[i])) continue;
    const size_t next = moved.arguments.size();
    if (next == wanted.size() || *wanted[next].type() != *own[i].type()) {
      return std::nullopt;
    }
    moved.arguments.push_back(call.arguments[i]);
  }
  if (moved.arguments.size() + other.plan().out_count != wanted.size()) {
    return std::nullopt;
  }
  return moved;
}

using Change = void (*)(TensorMeta&);

Literal OutLiteral(const c10::IValue& result, Change change) {
  if (result.isList()) {
    std::vector<Literal> items;
    for (const c10::IValue& item : result.toListRef()) {
      items.push_back(OutLiteral(item, change));
    }
    return {std::move(items)};
  }
  const TensorMeta meta = MetaOf(result.toTensor());
  TensorLiteral out = {.meta = Empty(meta.sizes, meta.options())};
  change(out.meta);
  return {std::move(out)};
}

void MakeEmpty(TensorMeta& out) { out = Empty({0}, out.options()); }

constexpr Change kOutChanges[] = {
    MakeEmpty,
    [](TensorMeta&) {},
    [](TensorMeta& out) { Relayout(out, Layout::kReversed); },
    [](TensorMeta& out) { Relayout(out, Layout::kGapped); },
    [](TensorMeta& out) {
      MakeEmpty(out);
      out.offset = 3;
    },
    [](TensorMeta& out) {
      if (out.is_floating())
        out.dtype = out.dtype == kDouble ? kFloat : kDouble;
    },
    [](TensorMeta& out) { out.dtype = out.dtype == kLong ? kFloat : kLong; },
};

}  // namespace

std::vector<TensorLiteral*> TensorsOf(ParsedCall& call) {
  std::vector<TensorLiteral*> tensors;
  ForEachLiteral(call.arguments, [&](Literal& literal) {
    if (auto* tensor = std::get_if<TensorLiteral>(&literal.value)) {
      tensors.push_back(tensor);
    }
  });
  return tensors;
}

bool HasPlaceholder(ParsedCall call) {
  bool any = false;
  ForEachLiteral(call.arguments,
                 [&](Literal& literal) { any |= PlaceholderOf(literal) != 0; });
  return any;
}

ParsedCall Instantiate(ParsedCall call, Dtype dtype, Device device) {
  ForEachLiteral(call.arguments, [&](Literal& literal) {
    const char placeholder = PlaceholderOf(literal);
    if (auto* tensor = std::get_if<TensorLiteral>(&literal.value)) {
      if (placeholder != 0) tensor->meta.dtype = Filled(placeholder, dtype);
      if (!tensor->names_device) tensor->meta.device = device;
    } else if (placeholder != 0) {
      literal.value = c10::IValue(Filled(placeholder, dtype));
    }
  });
  const auto index = call.op->schema().argumentIndexWithName("device");
  if (index && TensorsOf(call).empty()) {
    auto* given = std::get_if<c10::IValue>(&call.arguments[*index].value);
    if (given != nullptr && given->isNone()) *given = device;
  }
  return call;
}

void Relayout(TensorMeta& tensor, Layout layout) {
  const int64_t rank = tensor.dim();
  Size stride = 1;
  switch (layout) {
    case Layout::kReversed:
    case Layout::kChannelsLast:
      for (int64_t step = 0; step < rank && rank > 1; ++step) {
        const int64_t dim =
            layout == Layout::kReversed ? step : ChannelsLastDim(step, rank);
        tensor.strides[dim] = stride;
        stride *= Max(tensor.sizes[dim], 1);
      }
      break;
    case Layout::kGapped:
      for (Size& each : tensor.strides) each *= 2;
      break;
    case Layout::kOffset:
      // A multiple of any kernel's alignment, which is not what is tested.
      tensor.offset = 16;
      break;
    case Layout::kBroadcast:
      if (rank > 0) tensor.strides[0] = 0;
      break;
  }
}

std::vector<ParsedCall> LayoutVariations(const ParsedCall& call) {
  ParsedCall scratch = call;
  const size_t count = TensorsOf(scratch).size();
  std::vector<ParsedCall> calls;
  const auto vary = [&](Layout layout, size_t first, size_t last) {
    ParsedCall varied = call;
    bool changed = false;
    for (size_t i = first; i < last; ++i) {
      TensorLiteral& tensor = *TensorsOf(varied)[i];
      // Broadcasting would lose the values that the sample needs.
      const bool keeps_values = layout != Layout::kBroadcast ||
                                (tensor.values.empty() && !tensor.eye);
      if (!HasFreeLayout(tensor) || !keeps_values) continue;
      Relayout(tensor.meta, layout);
      changed |= !HasFreeLayout(tensor);
    }
    if (changed) calls.push_back(std::move(varied));
  };
  for (const Layout layout : kLayouts) {
    vary(layout, 0, count);
    if (count == 1 || layout == Layout::kOffset) continue;
    for (size_t i = 0; i < std::min(count, kMostVariedAlone); ++i) {
      vary(layout, i, i + 1);
    }
  }
  return calls;
}

std::vector<ParsedCall> MixedVariations(const ParsedCall& call) {
  ParsedCall scratch = call;
  const std::vector<TensorLiteral*> tensors = TensorsOf(scratch);
  std::vector<ParsedCall> calls;
  for (size_t i = 0; i < std::min(tensors.size(), kMostVariedAlone); ++i) {
    if (tensors.size() == 1 || tensors[i]->storage || tensors[i]->nbytes) {
      continue;
    }
    for (const Dtype dtype : OtherDtypes(*tensors[i])) {
      TensorsOf(calls.emplace_back(call))[i]->meta.dtype = dtype;
    }
    if (tensors[i]->meta.is_cuda()) {
      TensorsOf(calls.emplace_back(call))[i]->meta.device = c10::kCPU;
    }
  }
  return calls;
}

std::optional<ParsedCall> InPlaceForm(const ParsedCall& call) {
  const std::string& name = call.op->schema().name();
  const bool dunder = name.starts_with("aten::__");
  for (const Operator* other :
       Overloads(dunder ? "aten::__i" + name.substr(8) : name + "_")) {
    if (other->plan().out_count > 0) continue;
    if (auto moved = Transfer(call, *other)) return moved;
  }
  return std::nullopt;
}

std::vector<ParsedCall> OutForms(const ParsedCall& call, Values results) {
  const bool all_tensors = std::ranges::all_of(results, [](const auto& result) {
    return result.isTensorList() ||
           (result.isTensor() && result.toTensor().defined());
  });
  if (!all_tensors || results.empty()) return {};
  std::vector<ParsedCall> calls;
  for (const Operator* other : Overloads(call.op->schema().name())) {
    const std::optional<ParsedCall> moved = Transfer(call, *other);
    if (!moved || other->plan().out_count != results.size()) continue;
    for (const Change change : kOutChanges) {
      ParsedCall& varied = calls.emplace_back(*moved);
      for (const c10::IValue& result : results) {
        varied.arguments.push_back(OutLiteral(result, change));
      }
      // Generated forms all resize and copy, by the same few lines.
      if (other->handle().hasTag(at::Tag::generated)) break;
    }
  }
  return calls;
}

}  // namespace faux::internal
