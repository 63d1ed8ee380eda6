#include "crossref/audit/variations/guess_example.h"

#include <cstdint>
#include <optional>
#include <vector>

#include "base/contains_any.h"
#include "crossref/internal/literals.h"
#include "crossref/internal/outcome.h"
#include "fake/dispatch/operator.h"
#include "meta_kernels/core/allocate.h"

namespace faux::internal {

namespace {

using c10::TypeKind;

struct Recipe {
  SizeVector sizes;
  // Of the tensors after the first.
  SizeVector other_sizes;
  Options options;
  int64_t number;
  bool first = true;
};

Literal TensorFor(const c10::Argument& argument, Recipe& recipe) {
  Options options = recipe.options;
  if (ContainsAny(argument.name(), {"index", "indices", "offsets"}))
    options.dtype = kLong;
  if (ContainsAny(argument.name(), {"mask", "condition"}))
    options.dtype = kBool;
  if (argument.is_out()) return {TensorLiteral{.meta = Empty({0}, options)}};
  const SizeVector& sizes =
      std::exchange(recipe.first, false) ? recipe.sizes : recipe.other_sizes;
  TensorLiteral tensor = {.meta = Empty(sizes, options)};
  if (options.dtype == kInt) tensor.values = {1, 3, 2};
  return {tensor};
}

Literal ValueFor(const c10::Argument& argument, const c10::Type& type,
                 Recipe& recipe) {
  switch (type.kind()) {
    case TypeKind::TensorType:
      return TensorFor(argument, recipe);
    case TypeKind::ListType: {
      const c10::Type& element = *type.containedType(0);
      const int usual = ContainsAny(argument.name(), {"dim"}) ? 1 : 2;
      std::vector<Literal> items;
      for (int i = argument.N().value_or(usual); i > 0; --i)
        items.push_back(ValueFor(argument, element, recipe));
      return {items};
    }
    case TypeKind::IntType:
    case TypeKind::SymIntType:
      return {c10::IValue(
          ContainsAny(argument.name(), {"dim"}) ? 0 : recipe.number)};
    case TypeKind::NumberType:
      return {c10::IValue(recipe.number)};
    case TypeKind::FloatType:
      return {c10::IValue(0.5)};
    case TypeKind::BoolType:
      return {c10::IValue(ContainsAny(argument.name(), {"mask"}))};
    case TypeKind::ScalarTypeType:
      return {c10::IValue(kFloat)};
    case TypeKind::DeviceObjType:
      return {c10::IValue(recipe.options.device)};
    default:
      return {};
  }
}

ParsedCall Follow(const Operator& op, Recipe recipe) {
  ParsedCall call = {.op = &op};
  for (const c10::Argument& argument : op.schema().arguments()) {
    call.arguments.push_back(
        argument.default_value()
            ? Literal{*argument.default_value()}
            : ValueFor(argument, *argument.real_type(), recipe));
  }
  return Instantiate(call, recipe.options.dtype, recipe.options.device);
}

}  // namespace

std::optional<ParsedCall> GuessExample(
    const Operator& op, Device device,
    absl::FunctionRef<bool(ParsedCall&)> works) {
  const SizeVector shapes[] = {{3, 4},       {3, 3},    {3},
                               {2, 3, 4, 4}, {3, 3, 3}, {2, 3, 4, 4, 4}};
  for (const Dtype dtype : {kFloat, kInt, kComplexFloat}) {
    for (const SizeVector& sizes : shapes) {
      for (const SizeVector& others : {sizes, SizeVector{3}, SizeVector{}}) {
        for (const int64_t number : {2, 1}) {
          ParsedCall call =
              Follow(op, {sizes, others, {dtype, device}, number});
          bool found = false;
          // Arguments that could not be guessed fail to build.
          Attempt([&] { found = works(call); });
          if (found) return call;
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace faux::internal
