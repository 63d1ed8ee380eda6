#include "frontend/internal/variables.h"

#include <memory>
#include <utility>

#include "fake/internal/tensor_info.h"
#include "frontend/internal/vmap.h"

namespace faux::internal {

Variables::Variables(const Program& program, std::vector<GraphValue>& record)
    : program_(program),
      record_(record),
      values_(program.variables.size()),
      lazy_(program.variables.size()) {
  record_.reserve(values_.size());
  recorded_.reserve(values_.size());
}

const c10::IValue& Variables::Get(int variable) {
  if (lazy_[variable] != nullptr && values_[variable].isNone())
    values_[variable] = tensors_.Materialize(*lazy_[variable]);
  return values_[variable];
}

LazyTensor* Variables::FindLazy(int variable) {
  if (lazy_[variable] == nullptr && values_[variable].isTensor())
    lazy_[variable] = tensors_.Find(values_[variable].toTensor());
  return lazy_[variable];
}

bool Variables::WasWritten(int variable) const {
  if (lazy_[variable] != nullptr)
    return lazy_[variable]->version.current_version() > 0;
  return values_[variable].isTensor() &&
         values_[variable].toTensor()._version() > 0;
}

GraphValue Variables::Describe(int variable, const c10::IValue& value) {
  const Variable& named = program_.variables[variable];
  return {named.name, named.op, named.module,
          ValueOf(MapTensors(value, OneExample),
                  [&](const c10::Storage& storage) {
                    return tensors_.NumberOf(storage);
                  }),
          &named};
}

void Variables::Set(int variable, c10::IValue value) {
  record_.push_back(Describe(variable, value));
  recorded_.push_back(variable);
  values_[variable] = std::move(value);
  lazy_[variable] = nullptr;
}

void Variables::Set(int variable, LazyTensor& tensor) {
  const Variable& named = program_.variables[variable];
  TensorMeta meta;
  tensors_.Read(tensor, meta);
  // The None that it replaces owns nothing.
  std::construct_at(
      &record_.emplace_back(named.name, named.op, named.module).value,
      InfoMaker{meta, tensors_.NumberOf(meta.storage.id)});
  record_.back().internal_variable = &named;
  recorded_.push_back(variable);
  values_[variable] = c10::IValue();
  lazy_[variable] = &tensor;
}

}  // namespace faux::internal
