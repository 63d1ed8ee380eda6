#include "frontend/internal/propagate.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <exception>
#include <optional>
#include <utility>
#include <vector>

#include "ATen/ops/empty.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/check.h"
#include "fake/internal/embedding.h"
#include "fake/internal/tensor_info.h"
#include "fake/tensor/tensor.h"
#include "frontend/internal/bindings.h"
#include "frontend/internal/check_stored.h"
#include "frontend/internal/higher_order.h"
#include "frontend/internal/interpreter.h"
#include "frontend/internal/provenance.h"
#include "infer/direct.h"
#include "symbolic/node.h"
#include "torch/csrc/autograd/autograd.h"

namespace faux::internal {
namespace {

bool IsDifferentiable(Dtype dtype) {
  return c10::isFloatingType(dtype) || c10::isComplexType(dtype);
}

// Where the exporter's trace may depart from an inference run. The file does
// not record whether gradients were on, and some kernels are chosen by that.
struct Tracing {
  bool grad_enabled = false;
  bool dropout_copies = false;
  const char* description = "";
};

constexpr Tracing kOtherTracings[] = {
    {false, true, "takes an inactive dropout for a copy"},
    {true, true, "had gradients on, or takes an inactive dropout for a copy"}};

class Run {
 public:
  Run(const Program& program, const PropagateOptions& options, Tracing tracing,
      Propagation& result)
      : program_(program),
        options_(options),
        result_(result),
        table_(*result.symbols.internal_table()),
        bindings_(program, options.inputs, table_),
        on_tensors_(tracing.grad_enabled || tracing.dropout_copies ||
                    options.profile),
        interpreter_(program, options, bindings_, result, RunHigherOrder,
                     on_tensors_),
        variables_(interpreter_.variables()) {
    interpreter_.set_dropout_copies(tracing.dropout_copies);
  }

  void All() {
    // A model with no parameter to train is differentiated for its inputs.
    const bool inputs_need_grad =
        options_.backward &&
        std::ranges::none_of(program_.inputs, [&](int input) {
          const auto& stored = program_.variables[input].tensor;
          return stored && stored->requires_grad;
        });
    for (const int input : program_.inputs) {
      MakeInput(input, inputs_need_grad);
    }
    std::optional<Profile> profile;
    if (options_.profile) LabelInputs(profile.emplace());
    interpreter_.set_profile(profile ? &*profile : nullptr);
    interpreter_.RunNodes(program_.bodies.front());
    CollectOutputs();
    CollectMutations();
    if (options_.backward) RunBackward();
    if (profile) CollectProfile(*profile);
    if (options_.check) CheckStored(program_, interpreter_, bindings_, result_);
    std::vector<Guard> guards = result_.symbols.guards();
    result_.guards.resize(guards.size());
    for (size_t i = 0; i < guards.size(); ++i) {
      static_cast<Guard&>(result_.guards[i]) = std::move(guards[i]);
    }
    if (program_.python_guards > 0) {
      result_.notes.push_back(absl::StrCat(
          "the exporter's guards in Python source (", program_.python_guards,
          ") were not checked; ExportedProgram.module() may refuse sizes by "
          "them"));
    }
  }

 private:
  Expr Translated(const Variable& input, Expr stored) {
    const Expr value = bindings_.Translate(stored);
    if (value == nullptr) {
      ThrowUnsupported({"the file does not describe the input ", input.name,
                        " in terms that Faux knows"});
    }
    return value;
  }

  void MakeInput(int variable, bool inputs_need_grad) {
    const Variable& input = program_.variables[variable];
    if (!input.tensor)
      return variables_.Set(variable,
                            NumberOf(table_, Translated(input, input.number)));
    const StoredTensor& stored = *input.tensor;
    if (!stored.strided)
      ThrowUnsupported({"the input ", input.name, " is not strided"});
    const auto size = [&](Expr expr) {
      return expr != nullptr && expr->is_constant()
                 ? c10::SymInt(expr->value)
                 : SymIntOf(table_, Translated(input, expr));
    };
    TensorInfo info = {.offset = size(stored.offset),
                       .dtype = stored.dtype,
                       .device = interpreter_.Retargeted(stored.device)};
    for (const Expr expr : stored.sizes) info.sizes.push_back(size(expr));
    for (const Expr expr : stored.strides) info.strides.push_back(size(expr));
    for (const InputSpec& spec : options_.inputs) {
      if (spec.name != input.name) continue;
      info.dtype = spec.dtype.value_or(info.dtype);
      if (!spec.strides) continue;
      FAUX_CHECK_VALUE(spec.strides->size() == info.sizes.size(), input.name,
                       " has ", info.sizes.size(), " dimensions, but ",
                       spec.strides->size(), " strides are given");
      info.strides.assign(spec.strides->begin(), spec.strides->end());
    }
    try {
      info.requires_grad =
          IsDifferentiable(info.dtype) &&
          (stored.requires_grad || (inputs_need_grad && input.op == "input"));
      const TensorMeta meta = MetaOf(info);
      if (input.shared) {
        variables_.Set(variable, SharedWeight(*input.shared, meta));
      } else if (on_tensors_ || !CanBeFake(meta)) {
        variables_.Set(variable, MakeFakeTensorLike(meta).set_requires_grad(
                                     meta.requires_grad));
      } else {
        variables_.Set(variable, variables_.tensors().AddInput(meta));
      }
    } catch (const std::exception&) {
      RethrowAt(
          {.name = input.name, .target = input.op, .module = input.module}, "");
    }
  }

  // Names that are tied have one tensor, and so one gradient.
  at::Tensor SharedWeight(size_t index, TensorMeta meta) {
    std::vector<at::Tensor>& others = shared_[index];
    for (const at::Tensor& other : others) {
      const TensorMeta known = MetaOf(other);
      if (known.dtype == meta.dtype && known.sizes == meta.sizes &&
          known.strides == meta.strides && known.offset == meta.offset &&
          known.requires_grad == meta.requires_grad)
        return other;
    }
    meta.storage.nbytes =
        Max(meta.storage.nbytes, program_.shared_bytes[index]);
    const bool fits = !others.empty() && others[0].device() == meta.device &&
                      MetaOf(others[0]).storage.nbytes == meta.storage.nbytes;
    const at::Tensor weight =
        fits ? MakeFakeTensorLike(meta, others[0].storage())
             : MakeFakeTensorLike(meta);
    return others.emplace_back(weight.set_requires_grad(meta.requires_grad));
  }

  void LabelInputs(Profile& profile) const {
    for (const int input : program_.inputs) {
      const Variable& variable = program_.variables[input];
      ForEachTensor(variables_.Get(input), [&](const at::Tensor& tensor) {
        profile.Label(
            tensor,
            variable.op == "parameter" ? MemoryKind::kParameters
                                       : MemoryKind::kOther,
            variable.module.empty() ? variable.name : variable.module);
      });
    }
  }

  void CollectProfile(const Profile& profile) {
    ProfileReport& report = result_.profile.emplace(profile.report());
    const bool branches = std::ranges::any_of(program_.bodies, [](auto& body) {
      return std::ranges::any_of(body.nodes, [](const Node& node) {
        return std::ranges::any_of(
            std::array{".cond", ".while_loop", ".map_impl", ".scan"},
            [&](const char* name) { return node.target.ends_with(name); });
      });
    });
    if (branches) {
      report.notes.emplace_back(
          "a loop's body counts once, and both sides of an undecided cond "
          "count");
    }
  }

  void CollectOutputs() {
    for (const Operand& output : program_.outputs) {
      FAUX_CHECK_VALUE(output.kind != Operand::Kind::kList,
                       "an output is a list");
      const c10::IValue value = interpreter_.Get(output);
      result_.outputs.push_back(
          output.kind == Operand::Kind::kVariable
              ? variables_.Describe(output.variable, value)
              : GraphValue{.op = "constant", .value = value});
    }
  }

  void CollectMutations() {
    for (const auto& [input, value] : program_.mutations) {
      result_.mutations.push_back(
          variables_.Describe(input, interpreter_.Get(value)));
    }
    for (const int input : program_.inputs) {
      if (variables_.WasWritten(input))
        result_.mutations.push_back(
            variables_.Describe(input, variables_.Get(input)));
    }
  }

  void RunBackward() {
    std::vector<at::Tensor> outputs;
    std::vector<at::Tensor> gradients;
    for (const Operand& output : program_.outputs) {
      ForEachTensor(interpreter_.Get(output), [&](const at::Tensor& tensor) {
        if (!tensor.requires_grad()) return;
        outputs.push_back(tensor);
        gradients.push_back(
            at::empty_symint(tensor.sym_sizes(), tensor.options()));
      });
    }
    FAUX_CHECK(!outputs.empty(),
               "there is no backward: no output depends on a "
               "tensor that requires a gradient");
    torch::autograd::backward(outputs, gradients);
    for (const int input : program_.inputs) {
      ForEachTensor(variables_.Get(input), [&](const at::Tensor& tensor) {
        if (!tensor.is_leaf() || !tensor.grad().defined()) return;
        result_.gradients.push_back(variables_.Describe(input, tensor.grad()));
      });
    }
  }

  const Program& program_;
  const PropagateOptions& options_;
  Propagation& result_;
  SymbolTable& table_;
  Bindings bindings_;
  // Autograd and profiles see only tensors.
  const bool on_tensors_;
  Interpreter interpreter_;
  Variables& variables_;
  absl::flat_hash_map<size_t, std::vector<at::Tensor>> shared_;
};

// Those of the inputs, or else new ones.
Symbols SymbolsOf(const PropagateOptions& options) {
  std::vector<c10::SymInt> given;
  for (const InputSpec& input : options.inputs) {
    if (input.strides)
      given.insert(given.end(), input.strides->begin(), input.strides->end());
    for (const InputSpec::Dim& dim :
         input.sizes.value_or(std::vector<InputSpec::Dim>())) {
      if (const auto* size = std::get_if<c10::SymInt>(&dim))
        given.push_back(*size);
    }
  }
  for (const Size size : AsSizes(given)) {
    if (SymbolTable* table = TableOf(size))
      return Symbols(table->shared_from_this());
  }
  return {};
}

// With `keeps_guards` off, and after a failure, the caller's symbols are left
// as they were.
Propagation RunAs(const Program& program, const PropagateOptions& options,
                  Tracing tracing, bool keeps_guards) {
  Propagation result = {.symbols = SymbolsOf(options)};
  const IsolatedMode mode({.cuda = options.cuda, .symbols = &result.symbols},
                          tracing.grad_enabled, options.profile);
  const std::shared_ptr<SymbolTable> table = result.symbols.internal_table();
  const auto lock = table->Lock();
  absl::Cleanup undo = [&, mark = table->Now()] { table->RollBack(mark); };
  result.guards.resize(table->guards().size());
  Run(program, options, tracing, result).All();
  if (keeps_guards) std::move(undo).Cancel();
  return result;
}

// Leaves the differences that remain in a run as the exporter made it.
void ExplainDifferences(const Program& program, PropagateOptions options,
                        Propagation& result) {
  options.backward = options.profile = false;
  std::vector<Difference> fewest = result.differences;
  const char* reason = nullptr;
  for (const Tracing& tracing : kOtherTracings) {
    if (fewest.empty()) break;
    const Result<Propagation> other = Caught([&] {
      return RunAs(program, options, tracing, /*keeps_guards=*/false);
    });
    if (!other.ok() || other->differences.size() >= fewest.size()) continue;
    fewest = other->differences;
    reason = tracing.description;
  }
  if (reason == nullptr) return;
  result.notes.push_back(
      absl::StrCat("stored fields (", result.differences.size() - fewest.size(),
                   "), from ", result.differences.front().value,
                   " on, differ only because the exporter ", reason));
  result.differences = std::move(fewest);
}

}  // namespace

Propagation Propagate(const Program& program, const PropagateOptions& options) {
  Propagation result =
      RunAs(program, options, {.grad_enabled = options.backward},
            /*keeps_guards=*/true);
  ExplainDifferences(program, options, result);
  return result;
}

}  // namespace faux::internal
