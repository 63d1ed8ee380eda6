// A compiler runs a fake kernel on symbols. It must read no value there, fix no
// size, and leave no guard that its results do not need.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/errors.h"
#include "base/silenced_warnings.h"
#include "crossref/audit/checks/checks.h"
#include "crossref/audit/variations/edits.h"
#include "crossref/audit/variations/relations.h"
#include "crossref/internal/copies.h"
#include "crossref/internal/symbolic_twins.h"
#include "fake/dispatch/mode_scope.h"
#include "fake/internal/features.h"

namespace faux::internal {
namespace {

constexpr int64_t kMostElements = 1 << 20;

// Tells whether one of Faux's own rules has ended a run, and not the kernel.
class RuleWatcher final : public Answerer {
 public:
  void Answer(const FakeCall& call, Stack& /*stack*/,
              absl::FunctionRef<void()> next) const override {
    try {
      next();
    } catch (const OwnError&) {
      refused |= IsAten(call.op);
      throw;
    }
  }

  mutable bool refused = false;
};

struct SymbolicRun {
  SymbolicRun(const Operator& op, Stack twins, const Symbols& symbols) {
    const auto watcher = std::make_shared<RuleWatcher>();
    const SilencedWarnings quiet;
    const ModeScope scope(
        MakeFakeState({.symbols = &symbols}, ModeOwner::kEngine, watcher));
    const BelowAutograd below;
    outcome =
        Observe(twins, twins.size(), [&] { op.handle().callBoxed(twins); });
    is_kernels_own_question =
        outcome.error_type == kDataDependent && !watcher->refused;
  }

  Outcome outcome;
  bool is_kernels_own_question = false;
};

// Gives each unknown the value that the first size with it asks for.
SymbolValues Solved(const Symbols& symbols, const Outcome& fake,
                    const Outcome& real) {
  SymbolValues values;
  for (size_t i = 0; i < std::min(fake.items.size(), real.items.size()); ++i) {
    const Sizes sizes = fake.items[i].tensor.sizes;
    const Sizes wanted = real.items[i].tensor.sizes;
    for (size_t dim = 0; dim < std::min(sizes.size(), wanted.size()); ++dim) {
      for (const SymbolInfo& symbol : symbols.list()) {
        if (sizes[dim].is_plain() || values.contains(symbol.name)) continue;
        Attempt([&] {
          const auto at = [&](int64_t value) {
            SymbolValues tried = values;
            tried[symbol.name] = value;
            return Evaluate(sizes[dim].sym(), tried);
          };
          const int64_t start = symbol.min.value_or(0);
          const int64_t step = at(start + 1) - at(start);
          if (step != 0 && at(start + 64) == at(start) + 64 * step)
            values[symbol.name] =
                start + (wanted[dim].value() - at(start)) / step;
        });
      }
    }
  }
  return values;
}

class GuardCheck {
 public:
  GuardCheck(const Trial& trial, const AuditContext& context)
      : op_(trial.op()), context_(context), call_(trial.call) {
    SetRequiresGrad(call_, kAllTensors, false);
  }

  Report Run() && {
    const SymbolicTwins twins(Materialize(call_), /*min=*/2, std::nullopt);
    const SymbolicRun run(op_, twins.twins(), twins.symbols());
    if (run.outcome.raised()) {
      JudgeError(run);
      return std::move(report_);
    }
    ++report_.checked;
    for (const auto& [name, size] : twins.hints())
      JudgeGuards(twins, run.outcome, name, size);
    if (report_.ok()) CheckUnbacked();
    return std::move(report_);
  }

 private:
  void Skip(std::string reason) {
    AddSkipped(report_, {op_.name(), std::move(reason), 1});
  }

  void JudgeError(const SymbolicRun& run) {
    // PyTorch's symbols can do more than Faux's, so they have the last word.
    const bool asks_torch = context_.compiler != nullptr;
    const Outcome outcome = asks_torch
                                ? context_.compiler->on_symbols(
                                      op_, Materialize(call_), std::nullopt)
                                : run.outcome;
    const std::string& type = outcome.error_type;
    const bool may_read = !op_.plan().returns_tensors ||
                          op_.handle().hasTag(at::Tag::data_dependent_output) ||
                          !(asks_torch || run.is_kernels_own_question);
    if (!outcome.raised() || type == kUnsupported ||
        run.outcome.error_type == kUnsupported ||
        (type == kDataDependent && may_read))
      return Skip("Faux cannot run its fake kernel on symbols");
    report_.findings.push_back(Breach(
        op_, "symbols", "call", type == kDataDependent ? "values" : "symbols",
        "runs on symbolic sizes, and reads no value", DescribeEnding(outcome)));
  }

  // Another call that both kernels accept, and the fake one's outcome.
  std::optional<std::pair<ParsedCall, Outcome>> WithSize(int64_t from,
                                                         int64_t to) const {
    if (to < 2 || to == from || ElementsOf(call_) / from * to > kMostElements)
      return std::nullopt;
    ParsedCall other = call_;
    const Resizing resizing = ChangeSize(other, from, to);
    if (resizing.doubt == Doubt::kOdd || resizing.changed_number ||
        ElementsOf(other) > kMostElements)
      return std::nullopt;
    Outcome fake = context_.side->Answer(op_, Materialize(other));
    if (fake.raised()) return std::nullopt;
    return std::pair(std::move(other), std::move(fake));
  }

  SymbolValues ValuesIn(const ParsedCall& other, SymbolValues values) const {
    std::map<int64_t, int64_t> changes;
    for (size_t i = 0; i < TensorsOf(call_).size(); ++i) {
      const Sizes before = TensorsOf(call_)[i]->meta.sizes;
      for (size_t dim = 0; dim < before.size(); ++dim)
        changes[before[dim].value()] =
            TensorsOf(other)[i]->meta.sizes[dim].value();
    }
    for (auto& [name, value] : values) value = changes.at(value);
    return values;
  }

  // A guard is needless if the result's formula also holds wherever it fails.
  void JudgeGuards(const SymbolicTwins& twins, const Outcome& outcome,
                   const std::string& name, int64_t size) {
    for (const Guard& guard : twins.symbols().guards()) {
      const std::string text = c10::str(guard.condition);
      if (guard.kind != Guard::Kind::kBranch ||
          text.find(name) == std::string::npos)
        continue;
      const bool fixes = text == c10::str(name, " == ", size);
      std::optional<ParsedCall> witness;
      bool is_needed = false;
      for (const int64_t to : {size + 1, 2 * size, size / 2, int64_t{2},
                               16 * size, int64_t{1025}, int64_t{4099}}) {
        auto other = WithSize(size, to);
        if (!other) continue;
        Attempt([&] {
          const SymbolValues values = ValuesIn(other->first, twins.hints());
          if (Evaluate(guard.condition, values)) return;
          is_needed |=
              fixes
                  ? other->second.items.size() != outcome.items.size()
                  : !Compare(op_, other->second, Evaluated(outcome, values), {})
                         .findings.empty();
          if (!witness) witness = other->first;
        });
      }
      if (is_needed || !witness || RunPlainly(*witness).raised()) continue;
      return Add(size, fixes ? "fixed" : "guard", "holds for other sizes too",
                 fixes ? c10::str("fixes that size at ", size)
                       : c10::str("holds only where ", text, ", and ", name,
                                  " is that size"));
    }
  }

  // The rows of a tensor are what a mask selects.
  void CheckUnbacked() {
    const std::vector<const TensorLiteral*> tensors =
        TensorsOf(std::as_const(call_));
    if (tensors.empty() || tensors[0]->meta.dim() == 0) return;
    const int64_t size = tensors[0]->meta.sizes[0].value();
    if (size < 2)
      return Skip("no size is tried as unbacked, since the first is 0 or 1");
    const SymbolicTwins twins(Materialize(call_), /*min=*/2, size);
    const SymbolicRun run(op_, twins.twins(), twins.symbols());
    ++report_.checked;
    if (run.outcome.error_type != kDataDependent) return;
    const auto other = WithSize(size, size + 1);
    const bool fails =
        context_.compiler != nullptr
            ? context_.compiler->on_symbols(op_, Materialize(call_), size)
                      .error_type == kDataDependent
            : run.is_kernels_own_question;
    if (fails && other && !RunPlainly(other->first).raised())
      Add(size, "unbacked", "takes a size that depends on values",
          DescribeEnding(run.outcome));
  }

  // Programs rarely vary a last size, or that of a weight.
  void Add(int64_t size, const char* field, std::string expected,
           std::string actual) {
    const std::vector<const TensorLiteral*> tensors =
        TensorsOf(std::as_const(call_));
    for (size_t i = 0; i < tensors.size(); ++i) {
      const Sizes sizes = tensors[i]->meta.sizes;
      const int64_t dim = std::ranges::find(sizes, Size(size)) - sizes.begin();
      if (dim == std::ssize(sizes)) continue;
      const std::string& argument =
          op_.schema().arguments()[PositionsOf(call_)[i]].name();
      report_.findings.push_back(Breach(
          op_, "symbols", absl::StrCat("dimension ", dim, " of ", argument),
          field, std::move(expected), std::move(actual)));
      if (i > 0 || (dim > 0 && dim + 1 == std::ssize(sizes)))
        report_.findings.back().severity = Severity::kWarning;
      return;
    }
  }

  const Operator& op_;
  const AuditContext& context_;
  ParsedCall call_;
  Report report_;
};

}  // namespace

Verdict CompareUnknownSizes(const Operator& op, Values arguments,
                            const Outcome& real) {
  const Symbols symbols;
  const SymbolicRun run(op, FakeTwinsOf(arguments), symbols);
  if (run.outcome.raised()) return NotCompared("depends on values");
  const SymbolValues values = Solved(symbols, run.outcome, real);
  for (const SymbolInfo& symbol : symbols.list()) {
    const auto value = values.find(symbol.name);
    if (value == values.end() ||
        (value->second >= symbol.min.value_or(INT64_MIN) &&
         value->second <= symbol.max.value_or(INT64_MAX)))
      continue;
    const std::string most =
        symbol.max ? absl::StrCat(" and at most ", *symbol.max) : "";
    return {{Breach(
        op, "symbols", "call", "bounds",
        absl::StrCat("a size of ", value->second),
        absl::StrCat("a size of at least ", symbol.min.value_or(0), most))}};
  }
  Verdict verdict = NotCompared("depends on values");
  Attempt(
      [&] { verdict = Compare(op, real, Evaluated(run.outcome, values), {}); });
  std::erase_if(verdict.findings, [](const Finding& finding) {
    return finding.field != "sizes" && finding.field != "strides";
  });
  for (Finding& finding : verdict.findings) finding.check = "symbols";
  return verdict;
}

Report CheckSymbols(const Trial& trial, AuditContext& context) {
  if (trial.op().has_user_rules() && context.side->name() != "faux")
    return {.skipped = {{trial.op().name(),
                         "on symbols, a rule hides its fake kernel", 1}}};
  return GuardCheck(trial, context).Run();
}

}  // namespace faux::internal
