// Checks symbolic sizes on the sample database, forward and backward, on the
// CPU and on fake CUDA. A call runs once on symbols. For its own sizes and for
// random ones that the guards admit, that answer must equal a static run's.
//
//   soundness [--layouts] [--only=REGEX] [--verbose] SAMPLES...

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "ATen/ops/empty.h"
#include "absl/flags/flag.h"
#include "absl/strings/str_join.h"
#include "base/release.h"
#include "crossref/internal/compare.h"
#include "crossref/internal/fake_arguments.h"
#include "crossref/internal/fake_side.h"
#include "crossref/internal/forms.h"
#include "crossref/internal/literals.h"
#include "crossref/internal/symbolic_twins.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/operator.h"
#include "fake/fake_mode.h"
#include "fake/tensor/call_text.h"
#include "fake/tensor/layouts.h"
#include "fake/tensor/tensor.h"
#include "tests/conformance/program.h"
#include "tests/conformance/sample.h"
#include "tests/conformance/symbolic_calls.h"
#include "tests/conformance/tally.h"
#include "tests/conformance/variations.h"
#include "torch/csrc/autograd/autograd.h"

ABSL_FLAG(bool, layouts, false, "also vary the layouts of the inputs");
ABSL_FLAG(std::string, only, "", "a regular expression for the samples' text");
ABSL_FLAG(int, least_calls, 1, "fail if the samples give fewer calls");
ABSL_FLAG(bool, verbose, false, "print the guards, and what was not compared");

namespace faux::internal {
namespace {

constexpr const char* kNoStaticAnswer = "samples with no static answer";
constexpr const char* kNotCompared =
    "calls not compared: unsupported, or dependent on values";
constexpr const char* kSpecialized = "calls compared at their own sizes alone";

// Leaves the results on the stack, and after them the inputs' gradients.
void CallWithBackward(const Operator& op, Stack& stack) {
  const Stack arguments = stack;
  CallBoxed(op, stack);
  std::vector<at::Tensor> inputs;
  std::vector<at::Tensor> outputs;
  std::vector<at::Tensor> gradients;
  ForEachTensor(Values(arguments), [&](const at::Tensor& input) {
    if (input.requires_grad()) inputs.push_back(input);
  });
  ForEachTensor(Values(stack), [&](const at::Tensor& output) {
    if (!output.requires_grad() || HasOtherLayout(output.key_set())) return;
    outputs.push_back(output);
    gradients.push_back(at::empty_symint(output.sym_sizes(), output.options()));
  });
  if (outputs.empty()) return;
  for (const at::Tensor& gradient :
       torch::autograd::grad(outputs, inputs, gradients, false, false, true)) {
    stack.emplace_back(gradient);
  }
}

Outcome RunStatic(const Operator& op, Stack stack) {
  return Observe(stack, stack.size(), [&] { CallWithBackward(op, stack); });
}

class Sweep {
 public:
  void Check(const Sample& sample, Device device) {
    for (const Dtype dtype : {kFloat, kBFloat16, kLong, kComplexFloat, kDouble,
                              kHalf, kBool, kByte, kInt}) {
      const ParsedCall call = Instantiate(sample.call, dtype, device);
      Stack results = FakeArguments(call);
      const Outcome plain = Attempt([&] { CallBoxed(*call.op, results); });
      if (plain.raised() && !sample.invalid) continue;
      Check(call);
      if (plain.raised()) return;
      NoteFixedSizes(call);
      CheckVariations(call, results);
      return;
    }
    tally_.Count(kNoStaticAnswer);
  }

  int Finish() {
    tally_.ExpectAtMost("differences", 0);
    // A part of the samples may have any mix.
    if (absl::GetFlag(FLAGS_only).empty()) {
      const auto calls = static_cast<double>(tally_["calls"]);
      CompareFixingWithRecords();
      tally_.ExpectAtLeast("calls", absl::GetFlag(FLAGS_least_calls));
      tally_.ExpectAtLeast("comparisons", 3.6 * calls);
      tally_.ExpectAtMost(kSpecialized, 0.1 * calls);
      tally_.ExpectAtMost(kNotCompared, 0.002 * calls);
      tally_.ExpectAtMost(kNoStaticAnswer, 0.01 * calls);
    }
    return tally_.Finish();
  }

 private:
  // A size is fixed for no need if the call has as many results with it one
  // larger.
  void NoteFixedSizes(const ParsedCall& call) {
    const Operator& op = *call.op;
    if (op.plan().out_count > 0) return;
    const Stack arguments = FakeArguments(call);
    const SymbolicTwins pristine(op, arguments, /*min=*/0);
    const SymbolicTwins symbolic(op, arguments, /*min=*/0);
    const auto run = [&](Stack stack) {
      return Observe(stack, stack.size(), [&] { CallBoxed(op, stack); });
    };
    const FakeMode mode({.symbols = &symbolic.symbols()});
    const Outcome answer = run(symbolic.twins());
    for (const auto& [name, hint] : symbolic.hints()) {
      const auto fixes_it =
          [&, text = c10::str(name, " == ", hint)](const Guard& guard) {
            return guard.kind == Guard::Kind::kBranch &&
                   c10::str(guard.condition) == text;
          };
      if (answer.raised() ||
          std::ranges::none_of(symbolic.symbols().guards(), fixes_it))
        continue;
      SymbolValues values = symbolic.hints();
      ++values[name];
      const Outcome larger = run(StaticTwins(pristine, values));
      if (!larger.raised() && larger.items.size() == answer.items.size())
        fixing_.insert(op.schema().name());
    }
  }

  // Later releases have other composites.
  void CompareFixingWithRecords() {
    if (release::kMinor > 11) return;
    std::set<std::string> wrong;
    for (const Operator* op : AllOperators()) {
      const std::string& name = op->schema().name();
      if (name.starts_with("aten::") &&
          FixesSizes(name.substr(6)) != fixing_.contains(name))
        wrong.insert(name);
    }
    for (const std::string& name : wrong) {
      std::cout << "fixed_sizes.cc must "
                << (fixing_.contains(name) ? "list " : "not list ") << name
                << "\n";
      tally_.Count("wrong records");
    }
    tally_.ExpectAtMost("wrong records", 0);
  }

  void CheckVariations(ParsedCall call, Values results) {
    if (!call.op->plan().writes) {
      if (const auto in_place = InPlaceForm(call)) Check(*in_place);
      const std::vector<ParsedCall> outs = OutForms(call, results);
      if (!outs.empty()) Check(outs.front());
      ParsedCall differentiable = call;
      for (TensorLiteral* tensor : TensorsOf(differentiable)) {
        tensor->meta.requires_grad |=
            tensor->placeholder != 0 &&
            (tensor->meta.is_floating() || tensor->meta.is_complex());
      }
      if (!RunStatic(*call.op, FakeArguments(differentiable)).raised()) {
        Check(call = differentiable);
      }
    }
    if (!absl::GetFlag(FLAGS_layouts)) return;
    for (const ParsedCall& varied : LayoutVariations(call)) Check(varied);
  }

  void Check(const ParsedCall& call) {
    const Operator& op = *call.op;
    const Stack arguments = FakeArguments(call);
    const SymbolicTwins pristine(op, arguments, /*min=*/0);
    const SymbolicTwins symbolic(op, arguments, /*min=*/0);
    Stack stack = symbolic.twins();
    const Outcome answer = Observe(stack, stack.size(), [&] {
      const FakeMode mode({.symbols = &symbolic.symbols()});
      CallWithBackward(op, stack);
    });
    const std::string text = DescribeCall(op.schema(), pristine.twins());
    tally_.Count("calls");
    if (answer.error_type == kUnsupported ||
        answer.error_type == kDataDependent ||
        symbolic.symbols().list().size() > symbolic.hints().size()) {
      return Note(kNotCompared, text, answer.error_message);
    }
    const std::set<SymbolValues> chosen = AdmittedValues(symbolic, random_);
    const std::string guards = absl::StrJoin(symbolic.symbols().guards(), ", ",
                                             absl::StreamFormatter());
    if (chosen.size() == 1 && !symbolic.hints().empty() && !answer.raised()) {
      Note(kSpecialized, text, guards);
    } else if (absl::GetFlag(FLAGS_verbose) && !answer.raised()) {
      std::cout << "guards: " << text << ": " << guards << "\n";
    }
    for (const SymbolValues& values : chosen) {
      tally_.Count("comparisons");
      const Outcome expected = RunStatic(op, StaticTwins(pristine, values));
      const Verdict verdict = Compare(
          op, expected, Substituted(answer, stack, values), {.exact = true});
      if (verdict.findings.empty()) continue;
      tally_.Count("differences");
      std::cout << "FAILED " << text << " at "
                << absl::StrJoin(values, ", ", absl::PairFormatter("=")) << "\n"
                << verdict.findings.front() << "\n  guards: " << guards << "\n";
      return;
    }
  }

  static Outcome Substituted(Outcome answer, Stack results,
                             const SymbolValues& values) {
    if (answer.raised()) return answer;
    EvaluateNumbers(results, values);
    for (Item& item : answer.items) {
      if (item.is_result && item.element < 0 &&
          results[item.position].isScalar()) {
        item.text = DescribeValue(results[item.position]);
      }
    }
    return Evaluated(answer, values);
  }

  void Note(const char* what, const std::string& call,
            const std::string& detail) {
    tally_.Count(what);
    if (absl::GetFlag(FLAGS_verbose)) {
      std::cout << what << ": " << call << ": " << detail << "\n";
    }
  }

  std::mt19937 random_{0};  // NOLINT(bugprone-random-generator-seed)
  std::set<std::string> fixing_;
  Tally tally_;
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
