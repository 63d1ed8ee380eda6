#include "crossref/audit/process/auditor.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ATen/autocast_mode.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/check.h"
#include "c10/core/InferenceMode.h"
#include "crossref/audit/checks/checks.h"
#include "crossref/audit/process/causes.h"
#include "crossref/audit/process/shrink.h"
#include "crossref/audit/report/reproducer.h"
#include "crossref/audit/variations/edits.h"
#include "crossref/audit/variations/guess_example.h"
#include "crossref/audit/variations/variations.h"
#include "crossref/values/repeatable.h"
#include "fake/dispatch/mode.h"
#include "torch_patches/error_texts.h"

namespace faux::internal {

namespace {

constexpr Check kFake = {"fake", CheckFake};
constexpr Check kSchema = {"schema", CheckSchema};
constexpr Check kLayout = {"layout", CheckLayouts};
constexpr Check kForms = {"forms", CheckForms};
constexpr Check kCompliance = {"compliance", CheckCompliance};
constexpr Check kGradient = {"gradient", CheckGradients};
constexpr Check kReference = {"reference", CheckReference};
constexpr Check kOnTheExample[] = {{"tags", CheckDynamicSizes},
                                   {"dtypes", CheckClaimedDtypes},
                                   {"evidence", CheckEvidence}};

class Auditor {
 public:
  Auditor(const AuditSetup& setup, Journal& journal, bool supervised)
      : setup_(setup),
        journal_(journal),
        context_{.options = setup.options,
                 .side = setup.side ? setup.side
                                    : MakeFakeSide(setup.options.subject),
                 .count_warnings =
                     [this] {
                       return warnings_.count() +
                              (setup_.count_other_warnings
                                   ? setup_.count_other_warnings()
                                   : 0);
                     },
                 .evidence = journal.shared().evidence,
                 .imports = setup.imports},
        runner_(journal, setup.poll, supervised),
        causes_(context_, runner_) {}

  Report Run(Trial example) && {
    example.thorough = true;
    Audit(example);
    if (const auto stray = journal_.Find(Journal::kStrayCrash))
      causes_.AddStrayCrash(example, *stray);
    Report sorted;
    AddAudit(sorted, causes_.report());
    return sorted;
  }

  Report RunOnGuess(const Operator& op, Device device) && {
    const auto works = [&](ParsedCall& call) {
      Pin(call, setup_.options);
      return causes_.Rehearse({.call = call, .name = "a guessed example"}) ==
             "";
    };
    if (std::optional<ParsedCall> guess = GuessExample(op, device, works))
      return std::move(*this).Run({.call = *std::move(guess)});
    causes_.Skip(op, "it has no example, and none could be guessed");
    return causes_.report();
  }

 private:
  void Audit(const Trial& example) {
    const Operator& op = example.op();
    plain_ = !HasOpaqueTensor(example.call);
    const Ending ending = runner_.Rehearse(example);
    if (ending.kind == Ending::Kind::kAssertion) RefuseExample(example, ending);
    if (!ending.done()) {
      causes_.Rehearse(example);
      return causes_.Skip(op, "nothing is varied, since the example is fatal");
    }
    runner_.LearnWhetherCpuHelps(example);
    if (ending.text.empty()) FindDifferentiable(example);
    const bool works = Examine(example);
    if (!ending.text.empty() && causes_.report().ok() &&
        !SaysDtypeIsMissing(ending.text)) {
      RefuseExample(example, ending);
    }
    if (works) CheckValues(example);
    if (!plain_) {
      causes_.Skip(op,
                   "an example with a sparse tensor or a storage is not "
                   "varied, and contracts are not checked");
    } else if (setup_.options.vary) {
      Vary(example.call);
    }
    if (works && Contracts(example)) {
      for (const Check check : kOnTheExample) causes_.Collect(example, check);
    }
    if (!op.HasDerivative())
      causes_.Skip(op, "it has no derivative, so there is no backward pass");
  }

  [[noreturn]] static void RefuseExample(const Trial& example,
                                         const Ending& ending) {
    ThrowValueError({"the real kernel refuses the example ",
                     TextOf(example.call, false), ": it ", ending.text});
  }

  bool Contracts(const Trial& trial) const {
    return setup_.options.contracts && plain_ && !trial.autocast &&
           !trial.no_grad;
  }

  // Autograd refuses some inputs, such as running statistics.
  void FindDifferentiable(const Trial& example) {
    if (!example.op().HasDerivative()) return;
    const auto accepts = [&](Which which) {
      Trial trial = example;
      SetRequiresGrad(trial.call, kAllTensors, false);
      SetRequiresGrad(trial.call, which, true);
      const auto refusal = [&] {
        Stack arguments = Materialize(trial.call);
        const bool refused =
            Attempt([&] { PrepareLeaves(trial.op(), arguments); }).raised() ||
            RunOperator(trial.op(), std::move(arguments)).raised();
        return refused ? "refused" : "";
      };
      // A crash here comes again in a check, which reports it.
      const Ending ending = runner_.Run("differentiable", trial, refusal);
      return !ending.done() || ending.text.empty();
    };
    const bool all = accepts(kAllTensors);
    const std::vector<const TensorLiteral*> tensors = TensorsOf(example.call);
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (all || accepts(i)) differentiable_.push_back(i);
      if (tensors[i]->meta.requires_grad) context_.demanded_gradients.insert(i);
    }
  }

  Trial WithGradients(Trial trial) const {
    for (const size_t i : differentiable_) SetRequiresGrad(trial.call, i, true);
    return trial;
  }

  // Whether the real kernel accepts the trial.
  bool Examine(const Trial& trial) {
    const auto [entry, is_new] = examined_.try_emplace(KeyOf(trial), false);
    if (!is_new) return entry->second;
    const std::optional<std::string> refusal = causes_.Rehearse(trial);
    if (!refusal) return false;
    const bool survives = causes_.Collect(trial, kFake);
    if (!refusal->empty()) return false;
    Trial full = WithGradients(trial);
    // One crash is enough for a trial.
    if (KeyOf(full) != entry->first && !trial.no_grad &&
        !(survives && causes_.Collect(full, kFake))) {
      SetRequiresGrad(full.call, kAllTensors, false);
    }
    if (Contracts(trial)) {
      causes_.Collect(trial, kSchema);
      causes_.Collect(full, kLayout);
      if (trial.thorough) causes_.Collect(trial, kForms);
      if (trial.thorough && survives) causes_.Collect(full, kCompliance);
    }
    return entry->second = true;
  }

  bool ChecksValues(const Trial& trial) const {
    return setup_.options.reference
               ? plain_ && !trial.autocast && !trial.no_grad
               : Contracts(trial) && setup_.options.gradients &&
                     !differentiable_.empty();
  }

  void CheckValues(const Trial& trial) {
    if (!ChecksValues(trial) || !runner_.Accepts(trial)) return;
    causes_.Collect(WithGradients(trial),
                    setup_.options.reference ? kReference : kGradient);
  }

  void Vary(const ParsedCall& example) {
    const Operator& op = *example.op;
    const ParsedCall base = ScaledDown(example, [&](const ParsedCall& call) {
      return runner_.Accepts({.call = call, .other_sizes = true});
    });
    if (DistinctSizes(base) != DistinctSizes(example)) {
      causes_.Note(
          op, "the variations start from the smaller " + TextOf(base, false));
    }
    for (const Trial& trial : GradientVariations(base, setup_.options.seed))
      CheckValues(trial);
    std::vector<Dtype> working;
    std::vector<std::string> refused;
    for (const Trial& trial : SingleVariations(base, setup_.options.seed)) {
      const bool works = Examine(trial);
      if (!trial.uniform_dtype) continue;
      if (works) {
        working.push_back(*trial.uniform_dtype);
      } else if (runner_.Rehearse(trial).done()) {
        refused.emplace_back(DtypeName(*trial.uniform_dtype));
      }
    }
    if (!refused.empty()) {
      causes_.Note(op, absl::StrCat("the real kernel does not implement ",
                                    absl::StrJoin(refused, ", ")));
    }
    for (const Trial& trial :
         CombinedVariations(base, working, setup_.options.seed))
      Examine(trial);
  }

  const AuditSetup& setup_;
  Journal& journal_;
  SilencedWarnings warnings_;
  AuditContext context_;
  TrialRunner runner_;
  Causes causes_;
  bool plain_ = true;
  std::vector<size_t> differentiable_;
  std::map<std::string, bool> examined_;
};

}  // namespace

Report AuditHere(const Example& example, const AuditSetup& setup,
                 Journal& journal, bool supervised) {
  const Device device = example.device;
  // A reproducer sets the modes that its call needs.
  const bool as_it_is = !setup.options.vary;
  Trial trial = {
      .call = example.call,
      .autocast = as_it_is && at::autocast::is_autocast_enabled(
                                  device.is_cuda() ? c10::kCUDA : c10::kCPU),
      .no_grad = as_it_is && !c10::GradMode::is_enabled()};
  const c10::InferenceMode inference(false);
  const RealScope real;
  const TrialScope plain_modes(device, /*autocast=*/false, /*grad=*/true);
  const SavedRandomState random(device);
  const ZeroedAllocations zeroed;
  Auditor auditor(setup, journal, supervised);
  return example.guess ? std::move(auditor).RunOnGuess(trial.op(), device)
                       : std::move(auditor).Run(std::move(trial));
}

}  // namespace faux::internal
