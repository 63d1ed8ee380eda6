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
  const Plan* PlanOf(StepOperator& op) const final;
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

// The same for a number of `dtype` that stands for a tensor.
bool AddNumber(const Plan& plan, size_t index, Dtype dtype,
               ArgumentList& arguments);

bool TakesListOf(c10::TypeKind kind, const Plan& plan, size_t index);

// Whether a list for this argument may hold None beside tensors.
inline bool TakesAbsentTensors(const Plan& plan, size_t index) {
  return TakesListOf(c10::TypeKind::OptionalType, plan, index);
}

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_METADATA_CALL_H_
