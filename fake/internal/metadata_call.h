// What Infer and graphs need to take the direct path, which infer/direct.h
// describes.

#ifndef FAUX_FAKE_INTERNAL_METADATA_CALL_H_
#define FAUX_FAKE_INTERNAL_METADATA_CALL_H_

#include <cstdint>
#include <optional>
#include <string>

#include "fake/dispatch/operator.h"
#include "infer/argument_list.h"
#include "infer/direct.h"

namespace faux::internal {

inline bool MayGoDirectly(const Operator& op) {
  return op.plan().direct && !op.has_user_rules();
}

// It does not depend on the calling thread's mode.
class MetadataCaller : public DirectCaller {
 public:
  MetadataCaller(const DeviceProfile& gpu, SymbolTable* symbols,
                 bool grad_enabled)
      : gpu_(gpu), symbols_(symbols), grad_enabled_(grad_enabled) {}

  Environment environment() const final;
  AttentionSwitches attention_switches() const final;
  std::optional<Size> ChooseSize(const SizeQuestion& /*question*/) const final {
    return std::nullopt;
  }
  SymbolTable* symbols() const final { return symbols_; }
  bool grad_enabled() const final { return grad_enabled_; }
  bool Differentiate(const Plan& plan, c10::ArrayRef<Argument> arguments,
                     Results& results) const final;
  const Plan* PlanOf(InnerOperator& op) const final;
  std::string Describe(const Plan& plan,
                       c10::ArrayRef<Argument> arguments) const final;

 private:
  const DeviceProfile& gpu_;
  SymbolTable* const symbols_;
  const bool grad_enabled_;
};

// The usual cases, which spare FitArgument's copy.
inline bool FitsAsItIs(const Slot& slot, const c10::IValue& value) {
  if (value.isNone()) return slot.optional;
  switch (slot.kind) {
    case c10::TypeKind::IntType:
      return value.isInt();
    case c10::TypeKind::SymIntType:
      return value.isInt() || value.isSymInt();
    case c10::TypeKind::BoolType:
      return value.isBool();
    case c10::TypeKind::FloatType:
      return value.isDouble();
    case c10::TypeKind::NumberType:
      return value.isScalar();
    case c10::TypeKind::ListType:
      return slot.type == Slot::Type::kIntegers && slot.flag_count == 0 &&
             value.isIntList();
    default:
      return false;
  }
}

bool AddUnfitArgument(const Plan& plan, size_t index, const c10::IValue& value,
                      ArgumentList& arguments);

// Adds argument `index`, as FitArgument would make it. False if the call needs
// tensors for it, as it does if `value` holds one.
inline bool AddPlainArgument(const Plan& plan, size_t index,
                             const c10::IValue& value,
                             ArgumentList& arguments) {
  if (!FitsAsItIs(plan.arguments[index], value))
    return AddUnfitArgument(plan, index, value, arguments);
  arguments.Add(plan.arguments[index], value);
  return true;
}

bool TakesListOf(c10::TypeKind kind, const Plan& plan, size_t index);
bool AddNumbers(const Plan& plan, size_t index, Values numbers,
                ArgumentList& arguments);

template <typename Item, typename Reader>
bool AddList(const Plan& plan, size_t index, c10::ArrayRef<Item> items,
             Reader& reader, ArgumentList& arguments) {
  const Slot& slot = plan.arguments[index];
  if (slot.type != Slot::Type::kTensors) {
    c10::SmallVector<c10::IValue, 6> numbers;
    const auto keep = [&](const c10::IValue& number) {
      numbers.push_back(number);
      return true;
    };
    for (const Item& item : items) {
      if (reader.IsTensor(item) || !reader.WithPlain(item, keep)) return false;
    }
    return AddNumbers(plan, index, numbers, arguments);
  }
  if (slot.kind != c10::TypeKind::ListType) return false;
  const auto may_be_absent = [&](const c10::IValue& value) {
    return value.isNone() &&
           TakesListOf(c10::TypeKind::OptionalType, plan, index);
  };
  arguments.AddTensorList(items.size());
  return std::ranges::all_of(items, [&](const Item& item) {
    TensorMeta& meta = arguments.AddItem();
    return reader.IsTensor(item) ? reader.Read(item, meta)
                                 : reader.WithPlain(item, may_be_absent);
  });
}

// The same for any argument, in the caller's own form. `reader` has:
//   IsTensor(item)        whether it is one
//   Read(item, meta)      fills in a tensor, or returns false
//   ItemsOf(item)         those of a list, or else nothing
//   WithPlain(item, use)  `use` of it as an IValue, or false if it is none
template <typename Item, typename Reader>
bool AddArgument(const Plan& plan, size_t index, const Item& item,
                 Reader& reader, ArgumentList& arguments) {
  if (reader.IsTensor(item)) {
    return plan.arguments[index].kind == c10::TypeKind::TensorType &&
           reader.Read(item, arguments.AddTensor());
  }
  if (const auto items = reader.ItemsOf(item))
    return AddList(plan, index, *items, reader, arguments);
  return reader.WithPlain(item, [&](const c10::IValue& value) {
    return AddPlainArgument(plan, index, value, arguments);
  });
}

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_METADATA_CALL_H_
