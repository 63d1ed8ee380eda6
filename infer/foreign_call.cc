#include "infer/foreign_call.h"

#include <algorithm>
#include <deque>
#include <vector>

#include "symbolic/cases.h"

namespace faux::internal {
namespace {

using Kind = Argument::Kind;

bool IsForeignScalar(const Scalar& scalar) {
  return scalar.isSymInt() && IsForeign(Size(scalar.toSymInt()));
}

template <typename T, typename Change>
void Copy(Argument& argument, c10::ArrayRef<T> items,
          std::deque<std::vector<T>>& lists, const Change& change) {
  std::vector<T>& copy = lists.emplace_back(items.vec());
  std::ranges::for_each(copy, change);
  argument.data = copy.data();
}

}  // namespace

TranslatedArguments::TranslatedArguments(c10::ArrayRef<Argument> given,
                                         Translation& translation)
    : arguments_(given.vec()) {
  const auto size_in = [&](Size& size) { size = translation.In(size); };
  const auto dim_in = [&](Size& size) {
    translation.NoteSize(size = translation.In(size));
  };
  for (Argument& argument : arguments_) {
    dim_in(argument.integer);
    if (argument.kind == Kind::kIntegerList) {
      Copy(argument, argument.list<Size>(), integers_, dim_in);
    } else if (argument.kind == Kind::kScalar) {
      Copy(argument, {argument.scalar()}, scalars_, [&](Scalar& scalar) {
        if (scalar.isSymInt())
          scalar = translation.In(Size(scalar.toSymInt())).sym();
      });
    } else if (!argument.tensors().empty()) {
      Copy(argument, argument.tensors(), tensors_, [&](TensorMeta& tensor) {
        ForEachSize(tensor, size_in);
        std::ranges::for_each(tensor.sizes, dim_in);
      });
    }
  }
}

bool HasForeignSymbols(const TensorMeta& tensor) {
  bool any = false;
  ForEachSize(tensor, [&](const Size& size) { any |= IsForeign(size); });
  return any && ForeignSolver::IsRegistered();
}

bool FindForeignSymbols(c10::ArrayRef<Argument> arguments) {
  // A tensor gets them only from a call that has made a mirror.
  const bool in_tensors = SymbolTable::AnyAlive();
  return std::ranges::any_of(arguments, [&](const Argument& argument) {
    switch (argument.kind) {
      case Kind::kInteger:
        return IsForeign(argument.integer);
      case Kind::kIntegerList:
        return std::ranges::any_of(argument.list<Size>(), IsForeign);
      case Kind::kScalar:
        return IsForeignScalar(argument.scalar());
      default:
        return in_tensors &&
               std::ranges::any_of(argument.tensors(), [](const auto& tensor) {
                 return HasForeignSymbols(tensor);
               });
    }
  });
}

bool RunTranslated(c10::ArrayRef<Argument> arguments, Results& results,
                   absl::FunctionRef<bool(c10::ArrayRef<Argument>)> run) {
  Translation translation;
  const TranslatedArguments own(arguments, translation);
  if (!run(own.get())) return false;
  const auto size_out = [&](Size& size) { size = translation.Out(size); };
  for (TensorMeta& tensor : results.tensors) {
    for (const Size size : tensor.sizes) translation.NoteSize(size);
    ForEachSize(tensor, size_out);
  }
  for (Results::Value& value : results.values) size_out(value.number);
  translation.Commit();
  return true;
}

c10::SymBool AskTranslated(
    TensorMeta tensor, absl::FunctionRef<bool(const TensorMeta&)> question) {
  Translation translation;
  SymbolTable* table = nullptr;
  ForEachSize(tensor, [&](Size& size) {
    size = translation.In(size);
    if (table == nullptr) table = TableOf(size);
  });
  if (table == nullptr) return question(tensor);
  c10::SymNode answer;
  {
    const auto lock = table->Lock();
    answer =
        table->NodeOf(ConditionOf(*table, [&] { return question(tensor); }));
  }
  const c10::SymBool foreign = translation.Out(SymbolicNode::Of(*answer));
  translation.Commit();
  return foreign;
}

}  // namespace faux::internal
