// Checks that Infer's direct path gives what its way through tensors gives, in
// results and in errors, on the sample database. Each sample runs on the CPU
// and on CUDA, in many dtypes, layouts and forms, with plain and with symbolic
// sizes.
//
//   agreement [--only=REGEX] [--verbose] SAMPLES...

#include <iostream>
#include <map>
#include <set>

#include "absl/flags/flag.h"
#include "absl/strings/str_join.h"
#include "base/silenced_warnings.h"
#include "crossref/internal/fake_arguments.h"
#include "crossref/internal/forms.h"
#include "crossref/internal/literals.h"
#include "crossref/internal/outcome.h"
#include "fake/fake_mode.h"
#include "fake/tensor/call_text.h"
#include "tests/conformance/both_ways.h"
#include "tests/conformance/program.h"
#include "tests/conformance/sample.h"
#include "tests/conformance/symbolic_calls.h"
#include "tests/conformance/tally.h"
#include "tests/conformance/variations.h"

ABSL_FLAG(std::string, only, "", "a regular expression for the samples' text");
ABSL_FLAG(bool, verbose, false, "print the calls that need tensors");

namespace faux::internal {

namespace {

constexpr Dtype kDtypes[] = {kFloat, kBFloat16, kLong, kComplexFloat, kDouble,
                             kHalf,  kBool,     kByte, kInt};

std::string GuardsOf(const SymbolicTwins& twins) {
  return absl::StrJoin(twins.symbols().guards(), ", ", absl::StreamFormatter());
}

bool HasZeroOrOne(const SymbolValues& values) {
  return std::ranges::any_of(
      values, [](const auto& symbol) { return symbol.second <= 1; });
}

// A sample that asks for a gradient has no form in integers.
bool CanBeMade(const ParsedCall& call) {
  return std::ranges::none_of(TensorsOf(call), [](const TensorLiteral* tensor) {
    return tensor->meta.requires_grad && IsIntegralOrBool(tensor->meta.dtype);
  });
}

// As a model's weights do.
std::vector<ParsedCall> WithGradients(const ParsedCall& call) {
  std::vector<ParsedCall> calls;
  for (size_t i = 0; i < TensorsOf(call).size(); ++i) {
    const TensorMeta& meta = TensorsOf(call)[i]->meta;
    if (meta.is_floating() || meta.is_complex())
      TensorsOf(calls.emplace_back(call))[i]->meta.requires_grad = true;
  }
  return calls;
}

class Sweep {
 public:
  void Check(const Sample& sample, Device device) {
    bool varied = false;
    for (const Dtype dtype : kDtypes) {
      const ParsedCall call = Instantiate(sample.call, dtype, device);
      if (!CanBeMade(call)) continue;
      Stack results = FakeArguments(call);
      const bool valid =
          !Attempt([&] { CallBoxed(*call.op, results); }).raised();
      CheckStatic(call);
      // Fused kernels on CUDA take only half precision.
      const bool is_fused =
          dtype == kBFloat16 && call.op->plan().composite != nullptr;
      if ((valid || sample.invalid) && (!varied || is_fused)) {
        varied = true;
        CheckSymbolic(call);
        if (valid) CheckVariations(call, results);
      }
      if (!HasPlaceholder(sample.call)) return;
    }
  }

  int Finish() {
    tally_.ExpectAtMost("differences", 0);
    if (!absl::GetFlag(FLAGS_only).empty()) return tally_.Finish();
    tally_.ExpectAtLeast("static calls answered directly",
                         0.55 * tally_["static calls"]);
    tally_.ExpectAtLeast("static calls refused directly",
                         0.25 * tally_["static calls"]);
    tally_.ExpectAtLeast("differentiated calls answered directly",
                         0.75 * tally_["differentiated calls"]);
    tally_.ExpectAtLeast("symbolic calls answered directly",
                         0.7 * tally_["symbolic calls"]);
    tally_.ExpectAtMost("static calls with a rule that need tensors",
                        0.05 * tally_["static calls"]);
    for (const Rule* composite : AllComposites()) {
      for (const char* way : {"static", "symbolic"}) {
        if (answered_.contains({composite, way})) continue;
        std::cout << "no " << way << " call of " << composite->name
                  << " is answered directly\n";
        tally_.Count("composites that no sample reaches");
      }
    }
    tally_.ExpectAtMost("composites that no sample reaches", 0);
    return tally_.Finish();
  }

 private:
  void CheckVariations(const ParsedCall& call, Values results) {
    const bool is_composite = call.op->plan().composite != nullptr;
    std::vector<ParsedCall> layouts = LayoutVariations(call);
    for (const ParsedCall& varied : layouts) {
      CheckStatic(varied);
      if (is_composite) CheckSymbolic(varied);
    }
    for (const ParsedCall& varied : MixedVariations(call)) CheckStatic(varied);
    // A composite's choices depend on gradients and layouts together.
    layouts.resize(is_composite ? layouts.size() : 0);
    layouts.push_back(call);
    for (const ParsedCall& layout : layouts) {
      for (const ParsedCall& varied : WithGradients(layout)) {
        CheckStatic(varied);
        // Infer turns gradients off for a call that writes.
        if (!call.op->plan().writes) CheckStatic(varied, /*grad_enabled=*/true);
      }
    }
    if (call.op->plan().writes) return;
    std::vector<ParsedCall> forms = OutForms(call, results);
    if (!forms.empty()) CheckSymbolic(forms.front());
    if (const auto in_place = InPlaceForm(call))
      CheckSymbolic(forms.emplace_back(*in_place));
    for (const ParsedCall& form : forms) CheckStatic(form);
  }

  // Counts the call, and returns whether it was answered or refused directly.
  bool Note(const char* way, const Operator& op, Values arguments,
            const std::optional<Result<std::vector<Value>>>& direct) {
    tally_.Count(c10::str(way, " calls"));
    const char* how =
        direct ? (direct->ok() ? "answered directly" : "refused directly")
        : op.plan().composite != nullptr ? "that a composite declines"
        : op.plan().follows_rule()       ? "with a rule that need tensors"
                                         : "with no rule";
    tally_.Count(c10::str(way, " calls ", how));
    if (direct && direct->ok()) answered_.insert({op.plan().composite, way});
    if (!direct && absl::GetFlag(FLAGS_verbose))
      std::cout << how << ": " << DescribeCall(op.schema(), arguments) << "\n";
    return direct.has_value();
  }

  void Compare(const Operator& op, Values arguments, const std::string& direct,
               const std::string& on_tensors) {
    tally_.Count("comparisons");
    if (direct == on_tensors) return;
    tally_.Count("differences");
    if (++shown_[&op] > 2) return;
    std::cout << "FAILED " << DescribeCall(op.schema(), arguments)
              << "\n  directly:   " << direct
              << "\n  on tensors: " << on_tensors << "\n";
  }

  void CheckStatic(const ParsedCall& call, bool grad_enabled = false) {
    if (!CanBeMade(call)) return;
    const Operator& op = *call.op;
    const Stack arguments = FakeArguments(call);
    const Question question(op, arguments, grad_enabled);
    const auto direct = question.Directly();
    if (Note(grad_enabled ? "differentiated" : "static", op, arguments, direct))
      Compare(op, arguments, InWords(*direct), InWords(question.OnTensors()));
  }

  // A rule must give the same expressions and guards. A composite asks its own
  // questions, so it must be right wherever its guards hold. Above 1, they must
  // admit all the sizes that the guards on tensors do.
  void CheckSymbolic(const ParsedCall& call) {
    const Operator& op = *call.op;
    const Stack arguments = FakeArguments(call);
    const SymbolicTwins ours(op, arguments, /*min=*/0);
    const SymbolicTwins theirs(op, arguments, /*min=*/0);
    const auto ask = [&](const SymbolicTwins& twins) {
      return Question(op, twins.twins(), /*grad_enabled=*/false,
                      {.symbols = &twins.symbols()});
    };
    const auto direct = ask(ours).Directly();
    if (!Note("symbolic", op, theirs.twins(), direct)) return;
    if (op.plan().composite == nullptr) {
      const std::string on_tensors = InWords(ask(theirs).OnTensors());
      return Compare(op, arguments, InWords(*direct) + GuardsOf(ours),
                     on_tensors + GuardsOf(theirs));
    }
    for (const SymbolValues& values : direct->ok()
                                          ? AdmittedValues(ours, random_)
                                          : std::set<SymbolValues>()) {
      const Stack plain = StaticTwins(theirs, values);
      Compare(op, plain, InWords(*direct, &values),
              InWords(Question(op, plain, /*grad_enabled=*/false).OnTensors()));
    }
    const SymbolValues hints = ours.hints();
    const auto on_tensors = ask(theirs).OnTensors();
    // The messages spell sizes by the guards so far.
    const auto words = [&](const Result<std::vector<Value>>& answer) {
      return answer.ok()
                 ? InWords(answer, &hints)
                 : c10::str("error ", static_cast<int>(answer.error().kind));
    };
    Compare(op, arguments, words(*direct), words(on_tensors));
    if (!direct->ok() || !on_tensors.ok()) return;
    if (!std::ranges::all_of(
            AdmittedValues(theirs, random_), [&](const SymbolValues& values) {
              return HasZeroOrOne(values) || ours.symbols().Admit(values);
            }))
      Compare(op, theirs.twins(), GuardsOf(ours), GuardsOf(theirs));
  }

  std::mt19937 random_{0};  // NOLINT(bugprone-random-generator-seed)
  Tally tally_;
  std::set<std::pair<const Rule*, std::string>> answered_;
  std::map<const Operator*, int> shown_;
};

int Main(c10::ArrayRef<char*> paths) {
  std::cout << std::unitbuf;
  const SilencedWarnings quiet;
  const FakeMode mode;
  Sweep sweep;
  ForEachSample(paths, absl::GetFlag(FLAGS_only),
                [&](const Sample& sample, Device device) {
                  sweep.Check(sample, device);
                });
  return sweep.Finish();
}

}  // namespace

}  // namespace faux::internal

int main(int argc, char** argv) {
  return faux::internal::RunProgram(argc, argv, faux::internal::Main);
}
