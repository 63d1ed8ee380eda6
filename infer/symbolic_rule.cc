#include "infer/symbolic_rule.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <numeric>
#include <optional>
#include <ranges>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "base/errors.h"
#include "base/silenced_warnings.h"
#include "infer/unknowns.h"
#include "symbolic/cases.h"
#include "symbolic/node.h"
#include "symbolic/symbol_table.h"

namespace faux::internal {
namespace {

// Past the first, a branch is guarded. Past the second, a call is undecided.
constexpr size_t kMostCasesToSpareAGuard = 16;
constexpr size_t kMostCasesWithoutHints = 1024;

struct Answer {
  Results results;
  std::vector<Expr> bounds;
  std::exception_ptr error;
  // The real kernel would fail too; else Faux merely has no answer.
  bool invalid = false;
};

enum class Agreement : uint8_t { kExact, kInShape, kNone };

auto KindOf(const TensorMeta& t) {
  return std::tuple(t.dtype, t.device, t.dim(), t.conj, t.neg, t.zero,
                    t.same_tensor);
}

auto AliasingOf(const TensorMeta& t) {
  return std::tuple(t.origin, t.storage.id, t.storage.group, t.storage.pinned);
}

class SymbolicRun {
 public:
  SymbolicRun(SymbolTable& table, const Caller& caller,
              c10::ArrayRef<Argument> arguments, RuleRun rule)
      : table_(table),
        arguments_(arguments),
        rule_(rule),
        unknowns_(table, caller) {}

  void Run(Results& results) {
    Cases cases(table_, table_.facts(), Cases::Split::kWithoutHints,
                kMostCasesWithoutHints);
    std::deque<Answer> answers;
    while (cases.Next()) {
      answers.push_back(Attempt());
      if (!quiet_) quiet_.emplace();
    }
    const Answer& chosen = Choose(cases, answers);
    for (const Case& taken : std::views::reverse(cases.all())) {
      GuardSteps(taken, chosen);
    }
    if (chosen.error) std::rethrow_exception(chosen.error);
    for (const Expr bound : chosen.bounds) table_.facts().Learn(bound);
    AssertRequirements(cases, answers);
    if (required_) table_.AddGuard(required_, Guard::Kind::kAssertion);
    if (assumed_) table_.AddGuard(assumed_, Guard::Kind::kAssumption);
    results = chosen.results;
    for (TensorMeta& tensor : results.tensors) Simplify(tensor);
  }

 private:
  Answer Attempt() {
    Answer answer;
    try {
      rule_(unknowns_, answer.results);
    } catch (const OwnError&) {
      answer.error = std::current_exception();
    } catch (const c10::Error&) {
      answer.error = std::current_exception();
      answer.invalid = true;
    }
    answer.bounds = unknowns_.TakeBounds();
    return answer;
  }

  // Whether `general` also serves in the case that gave `special`.
  Agreement Compare(const Answer& general, const Answer& special,
                    Facts* facts) {
    if (general.error || special.error) return Agreement::kNone;
    for (size_t i = 0; i < general.bounds.size(); ++i) {
      const Expr bound = facts->Simplify(general.bounds[i]);
      if (bound->is_true()) continue;
      if (bound->is_false() || i < special.bounds.size())
        return Agreement::kNone;
      facts = &facts->Suppose(bound);
    }
    const auto equal = [&](Size a, Size b) {
      return facts->Proves(table_.Compute<&Algebra::Equal>(ExprOf(table_, a),
                                                           ExprOf(table_, b)));
    };
    const Results& a = general.results;
    const Results& b = special.results;
    const bool same_shapes =
        std::ranges::equal(a.values, b.values, equal, &Results::Value::number,
                           &Results::Value::number) &&
        std::ranges::equal(a.tensors, b.tensors, [&](auto& x, auto& y) {
          return KindOf(x) == KindOf(y) &&
                 std::ranges::equal(x.sizes, y.sizes, equal);
        });
    if (!same_shapes) return Agreement::kNone;
    const bool same_layouts =
        std::ranges::equal(a.tensors, b.tensors, [&](auto& x, auto& y) {
          return AliasingOf(x) == AliasingOf(y) && equal(x.offset, y.offset) &&
                 equal(x.storage.nbytes, y.storage.nbytes) &&
                 std::ranges::equal(x.strides, y.strides, equal);
        });
    return same_layouts ? Agreement::kExact : Agreement::kInShape;
  }

  // Which of the cases are usual ones; see LearnUsual.
  static std::vector<bool> UsualCases(const Cases& cases, const Facts& usual) {
    std::vector<bool> found;
    for (const Case& each : cases.all()) {
      Facts facts(&usual);
      found.push_back(
          std::ranges::all_of(each.steps, [&](const Case::Step& step) {
            if (facts.Simplify(step.condition)->is_false()) return false;
            facts.Learn(step.condition);
            return true;
          }));
    }
    return found;
  }

  // The first answer whose shapes hold in all valid cases, or else an error.
  // Where the general case fails, as for two sizes that must broadcast, the
  // usual cases come first, and the others may have other shapes.
  const Answer& Choose(const Cases& cases, const std::deque<Answer>& answers) {
    if (answers.size() == 1) return answers.front();
    const auto invalid = [&](size_t i) { return answers[i].invalid; };
    Facts usual(&table_.facts());
    std::vector<bool> is_usual(answers.size(), true);
    std::vector<size_t> order(answers.size());
    std::iota(order.begin(), order.end(), 0);
    if (invalid(0) && cases.complete()) {
      LearnUsual(table_, SizesOf(table_, arguments_), usual);
      is_usual = UsualCases(cases, usual);
      const auto others = std::ranges::stable_partition(
          order, [&](size_t i) { return is_usual[i]; });
      // The last has passed the most checks that only depend on symbols.
      if (std::ranges::all_of(answers, &Answer::invalid))
        return answers[others.begin() == order.begin() ? 0
                                                       : others.begin()[-1]];
    }
    std::optional<std::pair<size_t, size_t>> dispute;
    // An answer that holds in all cases is better than one that outranks some.
    for (size_t turn = 0; turn < 2 * order.size(); ++turn) {
      const size_t chosen = order[turn % order.size()];
      const bool may_outrank = turn >= order.size();
      if (invalid(chosen) || !cases.complete()) continue;
      std::vector<bool> exact(answers.size(), true);
      size_t other = 0;
      for (; other < answers.size(); ++other) {
        if (other == chosen || invalid(other)) continue;
        const Agreement agreement =
            Compare(answers[chosen], answers[other], cases.all()[other].facts);
        const bool outranks = may_outrank && is_usual[chosen] &&
                              !is_usual[other] && !answers[chosen].error;
        if (agreement == Agreement::kNone && !outranks) break;
        if (agreement != Agreement::kExact && is_usual[other] &&
            !is_usual[chosen])
          break;
        exact[other] = agreement == Agreement::kExact;
      }
      if (other == answers.size()) {
        required_ = cases.Where([&](size_t i) { return !invalid(i); });
        assumed_ = cases.Where([&](size_t i) { return exact[i]; });
        if (invalid(0) && is_usual[chosen] && !assumed_->is_true()) {
          // The same, in a simpler form.
          const Expr usually = usual.Simplify(required_);
          assumed_ = table_.algebra().And(
              usually, table_.facts().Suppose(usually).Simplify(assumed_));
        }
        return answers[chosen];
      }
      if (!dispute) dispute.emplace(chosen, other);
    }
    // Where the general case fails, the first fork is the one to assert.
    if (!dispute || invalid(0)) dispute.emplace(0, answers.size() - 1);
    const auto [first, second] = *dispute;
    table_.ThrowUndecided(std::ranges::mismatch(cases.all()[first].steps,
                                                cases.all()[second].steps, {},
                                                &Case::Step::condition,
                                                &Case::Step::condition)
                              .in1->condition);
  }

  // What only some of the valid cases require is asserted where those apply.
  void AssertRequirements(const Cases& cases,
                          const std::deque<Answer>& answers) {
    absl::flat_hash_set<Expr> asserted;
    Algebra& algebra = table_.algebra();
    for (const Case& each : cases.all()) {
      for (const Expr condition : each.required) {
        if (!asserted.insert(condition).second) continue;
        const Expr spared = cases.Where([&](size_t i) {
          const std::vector<Expr>& own = cases.all()[i].required;
          return !answers[i].invalid &&
                 std::ranges::find(own, condition) == own.end();
        });
        table_.AddGuard(algebra.Or(spared, condition), Guard::Kind::kAssertion);
      }
    }
  }

  // Later steps go first, since their guards may make earlier ones needless.
  void GuardSteps(const Case& taken, const Answer& chosen) {
    for (size_t i = taken.steps.size(); i-- > taken.inherited;) {
      if (taken.steps[i].forks) continue;
      if (chosen.error ||
          Matters(std::span(taken.steps).first(i + 1), chosen)) {
        table_.AddGuard(taken.steps[i].condition, Guard::Kind::kBranch);
      }
    }
  }

  // Whether the answer may change if the last step goes the other way.
  bool Matters(std::span<const Case::Step> steps, const Answer& chosen) {
    Facts* facts = &table_.facts();
    for (const Case::Step& step : steps) {
      const Expr condition = facts->Simplify(
          &step == &steps.back() ? table_.algebra().Not(step.condition)
                                 : step.condition);
      if (condition->is_false()) return false;
      if (!condition->is_true()) facts = &facts->Suppose(condition);
    }
    Cases cases(table_, *facts, Cases::Split::kAll, kMostCasesToSpareAGuard);
    while (cases.Next()) {
      const Answer other = Attempt();
      if (Compare(chosen, other, cases.current().facts) != Agreement::kExact) {
        return true;
      }
    }
    return !cases.complete();
  }

  void Simplify(Size& size) {
    if (size.is_plain()) return;
    const Expr given = ExprOf(table_, size);
    const Expr simple = table_.facts().Simplify(given);
    if (simple != given || simple->is_constant()) {
      size = Size(SymIntOf(table_, simple));
    }
  }

  void Simplify(TensorMeta& tensor) {
    for (Size& size : tensor.sizes) Simplify(size);
    for (Size& stride : tensor.strides) Simplify(stride);
    Simplify(tensor.offset);
    Simplify(tensor.storage.nbytes);
  }

  SymbolTable& table_;
  const c10::ArrayRef<Argument> arguments_;
  const RuleRun rule_;
  UnknownsOfCall unknowns_;
  // Only the first case may warn.
  std::optional<SilencedWarnings> quiet_;
  Expr required_ = nullptr;
  Expr assumed_ = nullptr;
};

SymbolTable* FirstTable(Sizes sizes) {
  for (const Size size : sizes) {
    if (size.is_plain()) [[likely]]
      continue;
    if (SymbolTable* table = TableOf(size)) return table;
  }
  return nullptr;
}

SymbolTable* TableOfScalar(const Scalar& scalar) {
  if (!scalar.isSymbolic()) return nullptr;
  const c10::SymNode node = scalar.isSymInt() ? scalar.toSymInt().toSymNode()
                            : scalar.isSymFloat()
                                ? scalar.toSymFloat().toSymNodeImpl()
                                : scalar.toSymBool().toSymNodeImpl();
  const SymbolicNode* own = SymbolicNode::Find(*node);
  return own != nullptr ? &own->table() : nullptr;
}

SymbolTable* TableOfArgument(const Argument& argument) {
  for (const TensorMeta& tensor : argument.tensors()) {
    if (SymbolTable* table = TableOf(tensor)) return table;
  }
  switch (argument.kind) {
    case Argument::Kind::kInteger:
      return TableOf(argument.integer);
    case Argument::Kind::kIntegerList:
      return FirstTable(argument.list<Size>());
    case Argument::Kind::kScalar:
      return TableOfScalar(argument.scalar());
    default:
      return nullptr;
  }
}

}  // namespace

SymbolTable* TableOf(const TensorMeta& tensor) {
  SymbolTable* table = FirstTable(tensor.sizes);
  if (table == nullptr) table = FirstTable(tensor.strides);
  return table != nullptr ? table
                          : FirstTable({tensor.offset, tensor.storage.nbytes});
}

[[gnu::flatten]] SymbolTable* TableOf(c10::ArrayRef<Argument> arguments) {
  for (const Argument& argument : arguments) {
    if (SymbolTable* table = TableOfArgument(argument)) return table;
  }
  return nullptr;
}

std::vector<Expr> SizesOf(SymbolTable& table,
                          c10::ArrayRef<Argument> arguments) {
  std::vector<Expr> found;
  const auto add = [&](Sizes sizes) {
    for (const Size size : sizes) {
      if (TableOf(size) == &table) found.push_back(ExprOf(table, size));
    }
  };
  for (const Argument& argument : arguments) {
    for (const TensorMeta& tensor : argument.tensors()) add(tensor.sizes);
    if (argument.kind == Argument::Kind::kInteger) add(argument.integer);
    if (argument.kind == Argument::Kind::kIntegerList)
      add(argument.list<Size>());
  }
  return found;
}

void RunOnSymbols(SymbolTable& table, const Caller& caller,
                  c10::ArrayRef<Argument> arguments, RuleRun rule,
                  Results& results) {
  const auto lock = table.Lock();
  SymbolicRun(table, caller, arguments, rule).Run(results);
}

}  // namespace faux::internal
