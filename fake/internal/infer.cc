#include "fake/infer.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "base/check.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/operator.h"
#include "fake/internal/embedding.h"
#include "fake/internal/infer_ways.h"
#include "symbolic/node.h"

namespace faux {
namespace {

using internal::SymbolTable;

SymbolTable* TableOf(const c10::SymInt& size) {
  if (!size.is_heap_allocated()) return nullptr;
  const auto* node = internal::SymbolicNode::Find(*size.toSymNodeImplUnowned());
  return node != nullptr ? &node->table() : nullptr;
}

SymbolTable* TableOf(const c10::IValue& value);
SymbolTable* TableOf(const Value& value);

template <typename T>
SymbolTable* FirstTable(c10::ArrayRef<T> items) {
  for (const T& item : items) {
    if (SymbolTable* table = TableOf(item)) return table;
  }
  return nullptr;
}

SymbolTable* TableOf(const c10::IValue& value) {
  if (value.isList()) return FirstTable(value.toListRef());
  return value.isSymInt() ? TableOf(value.toSymInt()) : nullptr;
}

SymbolTable* TableOf(const Value& value) {
  if (value.other() != nullptr) return TableOf(*value.other());
  if (value.list() != nullptr) return FirstTable<Value>(*value.list());
  const TensorInfo& tensor = *value.tensor();
  SymbolTable* table = FirstTable<c10::SymInt>(tensor.sizes);
  if (table == nullptr) table = FirstTable<c10::SymInt>(tensor.strides);
  return table != nullptr ? table : TableOf(tensor.offset);
}

// The guards of a call, which a failure takes back.
class Attempt {
 public:
  Attempt(const internal::Operator& op, SymbolTable& table)
      : table_(table), lock_(table.Lock()), mark_(table.Now()) {
    // A kernel in Python would wait for the GIL under this lock.
    if (op.has_user_rules() ||
        op.plan().strategy == internal::Strategy::kThirdParty)
      lock_.unlock();
  }

  void Undo() {
    const auto lock = table_.Lock();
    table_.RollBack(mark_);
  }

 private:
  SymbolTable& table_;
  std::unique_lock<std::recursive_mutex> lock_;
  const SymbolTable::Mark mark_;
};

}  // namespace

Result<ResolvedOperator> ResolvedOperator::Find(std::string_view name) {
  return internal::Caught(
      [&] { return ResolvedOperator(internal::FindOperatorAlone(name)); });
}

Result<std::vector<Value>> ResolvedOperator::Infer(
    c10::ArrayRef<Value> arguments, const InferOptions& options) const {
  // Filled in where the caller will find it.
  Result<std::vector<Value>> answer = std::vector<Value>();
  auto& results = const_cast<std::vector<Value>&>(*answer);
  std::optional<Attempt> attempt;
  try {
    FAUX_CHECK_VALUE(op_->handle().hasSchema(), op_->name(),
                     " has been unloaded");
    const c10::FunctionSchema& schema = op_->schema();
    FAUX_CHECK_TYPE(arguments.size() <= schema.arguments().size(),
                    arguments.size(), " arguments are too many for ", schema);
    if (SymbolTable::AnyAlive()) [[unlikely]] {
      if (SymbolTable* table = FirstTable(arguments))
        attempt.emplace(*op_, *table);
    }
    // Autograd would refuse to write to an argument, since each is a leaf.
    const bool grad_enabled = !op_->plan().writes;
    if (!internal::InferDirectly(*op_, arguments, options, grad_enabled,
                                 results)) {
      results =
          internal::InferOnTensors(*op_, arguments, options, grad_enabled);
    }
  } catch (const std::exception&) {
    answer = internal::CurrentError();
    if (attempt) attempt->Undo();
  }
  return answer;
}

Result<std::vector<Value>> Infer(std::string_view op,
                                 c10::ArrayRef<Value> arguments,
                                 const InferOptions& options) {
  const Result<ResolvedOperator> resolved = ResolvedOperator::Find(op);
  if (!resolved.ok()) return resolved.error();
  return resolved->Infer(arguments, options);
}

}  // namespace faux
