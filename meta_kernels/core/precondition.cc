#include "meta_kernels/core/precondition.h"

#include <algorithm>

#include "base/check.h"
#include "meta_kernels/core/piece_count.h"

namespace faux::internal {

namespace {

NamedCall::Number IfPlain(Size size) { return size.sym().maybe_as_int(); }

}  // namespace

const Argument& NamedCall::operator[](std::string_view name) const {
  static const Argument kAbsent;
  const auto* found = std::ranges::find(names_, name);
  return found != names_.end() ? arguments_[found - names_.begin()] : kAbsent;
}

const TensorMeta& NamedCall::tensor(std::string_view name) const {
  const Argument& argument = (*this)[name];
  FAUX_CHECK(argument.kind == Argument::Kind::kTensor, name,
             " must be a defined tensor");
  return argument.tensor();
}

NamedCall::Number NamedCall::number(std::string_view name) const {
  const Argument& argument = (*this)[name];
  if (argument.kind != Argument::Kind::kInteger) return std::nullopt;
  return IfPlain(argument.integer);
}

NamedCall::Number NamedCall::size(std::string_view name, Number dim) const {
  const Argument& argument = (*this)[name];
  if (argument.kind != Argument::Kind::kTensor || !dim) return std::nullopt;
  return SizeOf(argument.tensor(), *dim);
}

NamedCall::Number NamedCall::SizeOf(const TensorMeta& tensor, int64_t dim) {
  if (tensor.layout == c10::kJagged || dim < -tensor.dim() ||
      dim >= tensor.dim()) {
    return std::nullopt;
  }
  return IfPlain(tensor.size(dim));
}

void NamedCall::CheckBetween(std::string_view name, int64_t low,
                             int64_t high) const {
  const int64_t value = number(name).value_or(low);
  FAUX_CHECK(low <= value && value <= high, name, " must lie between ", low,
             " and ", high, ", but is ", value);
}

void CheckRepeats(NamedCall::Number count) { PieceCount(count.value_or(0)); }

}  // namespace faux::internal
