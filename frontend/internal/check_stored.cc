#include "frontend/internal/check_stored.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "fake/internal/tensor_info.h"
#include "meta_kernels/core/differences.h"
#include "symbolic/node.h"

namespace faux::internal {
namespace {

bool IsPolynomial(Expr expr) {
  if (expr->form != Form::kSum && expr->form != Form::kProduct) {
    return expr->operands.empty();
  }
  return std::ranges::all_of(expr->operands, IsPolynomial);
}

class Comparison {
 public:
  Comparison(const Interpreter& interpreter, Bindings& bindings,
             Propagation& propagation, std::string_view name)
      : interpreter_(interpreter),
        table_(interpreter.table()),
        bindings_(bindings),
        propagation_(propagation),
        name_(name) {}

  // Whether all that is stored could be compared.
  bool Run(const Variable& stored, const Value& value) {
    // PyTorch's rules make up results that the kernel leaves undefined.
    const bool is_unused = absl::StrContains(name_, "_unused_");
    if (stored.tensor && value.tensor() != nullptr) {
      CompareTensor(*stored.tensor, MetaOf(*value.tensor()));
    } else if (stored.tensor && !is_unused) {
      Add("type", "a tensor", c10::str(value));
    } else if (value.other() != nullptr && value.other()->isScalar()) {
      const Expr inferred = ExprOfNumber(table_, *value.other());
      const Expr number = Translated(stored.number, inferred);
      if (!Agree(number, inferred)) Add("value", Text(number), Text(inferred));
    } else {
      complete_ = false;
    }
    return complete_;
  }

 private:
  void Add(std::string field, std::string stored, std::string inferred) {
    propagation_.differences.push_back(
        {name_, std::move(field), std::move(stored), std::move(inferred)});
  }

  std::string Text(Expr expr) {
    return ToString(table_.facts().Simplify(expr));
  }

  // What cannot be compared counts as unchecked, and stands as `inferred`.
  Expr Translated(Expr stored, Expr inferred) {
    stored = bindings_.Translate(stored);
    const bool comparable = stored != nullptr && stored->sort == inferred->sort;
    complete_ &= comparable;
    return comparable ? stored : inferred;
  }

  // The exporter simplifies divisions and extremes by guards of its own, which
  // are sure to hold only for the exported sizes.
  bool Agree(Expr stored, Expr inferred) {
    Facts& facts = table_.facts();
    stored = facts.Simplify(stored);
    inferred = facts.Simplify(inferred);
    if (stored == inferred) return true;
    const Expr equal = facts.Simplify(table_.algebra().Equal(stored, inferred));
    const Expr at_hints = table_.Hint(equal);
    complete_ &= at_hints != nullptr;
    return equal->is_true() ||
           (!(IsPolynomial(stored) && IsPolynomial(inferred)) &&
            (at_hints == nullptr || at_hints->is_true()));
  }

  void CompareTensor(const StoredTensor& stored, const TensorMeta& inferred) {
    TensorMeta meta = inferred;
    meta.dtype = stored.dtype;
    meta.device = interpreter_.Retargeted(stored.device);
    const auto take = [&](Expr given, Size& size) {
      size = Size(SymIntOf(table_, table_.facts().Simplify(Translated(
                                       given, ExprOf(table_, size)))));
    };
    if (stored.sizes.size() != inferred.sizes.size()) {
      Add("rank", absl::StrCat(stored.sizes.size()),
          absl::StrCat(inferred.dim()));
    } else if (stored.strided) {
      for (int64_t dim = 0; dim < meta.dim(); ++dim) {
        take(stored.sizes[dim], meta.sizes[dim]);
        take(stored.strides[dim], meta.strides[dim]);
      }
      take(stored.offset, meta.offset);
    }
    const auto agree = [&](Size a, Size b) {
      return Agree(ExprOf(table_, a), ExprOf(table_, b));
    };
    // The exporter's idle strides are often wrong.
    for (const auto& [field, first, second, dims] :
         DifferencesOf(meta, inferred, {}, agree)) {
      if (dims.empty()) Add(field, first, second);
      const bool is_size = field == std::string_view("sizes");
      const auto list = is_size ? &TensorMeta::sizes : &TensorMeta::strides;
      for (const int64_t dim : dims) {
        Add(absl::StrCat(is_size ? "size " : "stride ", dim),
            c10::str((meta.*list)[dim]), c10::str((inferred.*list)[dim]));
      }
    }
  }

  const Interpreter& interpreter_;
  SymbolTable& table_;
  Bindings& bindings_;
  Propagation& propagation_;
  const std::string_view name_;
  bool complete_ = true;
};

}  // namespace

void CheckStored(const Program& program, const Interpreter& interpreter,
                 Bindings& bindings, Propagation& propagation) {
  for (size_t i = 0; i < propagation.values.size(); ++i) {
    const Variable& stored =
        program.variables[interpreter.variables().recorded()[i]];
    const bool complete =
        Comparison(interpreter, bindings, propagation, stored.name)
            .Run(stored, propagation.values[i].value);
    ++(complete ? propagation.checked : propagation.unchecked);
  }
}

}  // namespace faux::internal
