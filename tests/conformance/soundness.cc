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
#include <regex>
#include <set>
#include <string>
#include <vector>

#include "ATen/ops/empty.h"
#include "absl/flags/flag.h"
#include "absl/strings/str_join.h"
#include "crossref/internal/compare.h"
#include "crossref/internal/fake_arguments.h"
#include "crossref/internal/fake_side.h"
#include "crossref/internal/forms.h"
#include "crossref/internal/literals.h"
#include "crossref/internal/symbolic_twins.h"
#include "fake/fake_mode.h"
#include "fake/internal/call_text.h"
#include "fake/internal/converter.h"
#include "fake/internal/embedding.h"
#include "fake/internal/layouts.h"
#include "fake/internal/operator.h"
#include "fake/internal/tensor.h"
#include "fake/symbolic/node.h"
#include "tests/conformance/program.h"
#include "tests/conformance/sample.h"
#include "tests/conformance/variations.h"
#include "torch/csrc/autograd/autograd.h"

ABSL_FLAG(bool, layouts, false, "also vary the layouts of the inputs");
ABSL_FLAG(std::string, only, "", "a regular expression for the samples' text");
ABSL_FLAG(bool, verbose, false, "print the guards, and what was not compared");

namespace faux::internal {
namespace {

constexpr int kDraws = 40;
constexpr size_t kMostSizesPerCall = 5;

// The twins with numbers in place of their symbols.
Stack StaticTwins(const SymbolicTwins& symbolic, const SymbolValues& values) {
  Stack stack = symbolic.twins();
  EvaluateNumbers(stack, values);
  std::map<const void*, c10::Storage> storages;
  for (c10::IValue& value : stack) {
    if (value.isStorage()) value = Twins().Of(value.toStorage());
    value = MapTensors(value, [&](const at::Tensor& tensor) {
      const TensorMeta meta = Evaluated(MetaOf(tensor), values);
      const auto storage = storages.try_emplace(
          meta.storage.id, MakeFakeStorage(meta.storage, meta.device));
      return MakeFakeTensorLike(meta, storage.first->second)
          .set_requires_grad(meta.requires_grad);
    });
  }
  return stack;
}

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
      if (!plain.raised()) CheckVariations(call, results);
      return;
    }
    ++counts_["samples with no static answer"];
  }

  int Finish() const {
    for (const auto& [what, count] : counts_) {
      std::cout << count << " " << what << "\n";
    }
    return counts_.contains("FAILED") ? 1 : 0;
  }

 private:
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

  // A symbol that a guard has equated with others follows them.
  SymbolValues Draw(const SymbolicTwins& symbolic) {
    SymbolValues values = symbolic.hints();
    for (auto& [name, value] : values) {
      const int64_t choices[] = {
          value,     value,     0,
          1,         value + 1, value - 1,
          value * 2, value * 3, static_cast<int64_t>(2 + random_() % 40)};
      value = choices[random_() % std::size(choices)];
    }
    SymbolTable& table = *symbolic.symbols().internal_table();
    for (auto& [name, value] : values) {
      Attempt(
          [&] { value = Evaluate(SymIntOf(table, table.Find(name)), values); });
    }
    return values;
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
    const std::string text = DescribeCall(op, pristine.twins());
    ++counts_["calls"];
    if (answer.error_type == kUnsupported ||
        answer.error_type == kDataDependent ||
        symbolic.symbols().list().size() > symbolic.hints().size()) {
      return Note("calls not compared: unsupported, or dependent on values",
                  text, answer.error_message);
    }
    std::set<SymbolValues> chosen = {symbolic.hints()};
    for (int i = 0; i < kDraws && chosen.size() < kMostSizesPerCall; ++i) {
      const SymbolValues values = Draw(symbolic);
      if (symbolic.symbols().Admit(values)) chosen.insert(values);
    }
    const std::string guards = absl::StrJoin(symbolic.symbols().guards(), ", ",
                                             absl::StreamFormatter());
    if (chosen.size() == 1 && !symbolic.hints().empty() && !answer.raised()) {
      Note("calls compared at their own sizes alone", text, guards);
    } else if (absl::GetFlag(FLAGS_verbose) && !answer.raised()) {
      std::cout << "guards: " << text << ": " << guards << "\n";
    }
    for (const SymbolValues& values : chosen) {
      ++counts_["comparisons"];
      const Outcome expected = RunStatic(op, StaticTwins(pristine, values));
      const Verdict verdict = Compare(
          op, expected, Substituted(answer, stack, values), {.exact = true});
      if (verdict.findings.empty()) continue;
      ++counts_["FAILED"];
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
    ++counts_[what];
    if (absl::GetFlag(FLAGS_verbose)) {
      std::cout << what << ": " << call << ": " << detail << "\n";
    }
  }

  std::mt19937 random_{0};  // NOLINT(bugprone-random-generator-seed)
  std::map<std::string, int64_t> counts_;
};

int Main(c10::ArrayRef<char*> paths) {
  std::cout << std::unitbuf;
  const std::regex only(absl::GetFlag(FLAGS_only));
  const SilencedWarnings quiet;
  const FakeMode mode;
  Sweep sweep;
  for (const char* path : paths) {
    for (const Sample& sample : ReadSamples(path)) {
      if (!std::regex_search(sample.text, only)) continue;
      for (const Device device : {Device(c10::kCPU), Device(c10::kCUDA, 0)}) {
        if (sample.only_on.value_or(device.type()) == device.type()) {
          sweep.Check(sample, device);
        }
      }
    }
  }
  return sweep.Finish();
}

}  // namespace
}  // namespace faux::internal

int main(int argc, char** argv) {
  return faux::internal::RunProgram(argc, argv, faux::internal::Main);
}
