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
#include "absl/strings/str_split.h"
#include "base/check.h"
#include "c10/core/InferenceMode.h"
#include "crossref/audit/checks/checks.h"
#include "crossref/audit/process/causes.h"
#include "crossref/audit/process/children.h"
#include "crossref/audit/process/plausibility.h"
#include "crossref/audit/process/shrink.h"
#include "crossref/audit/report/reproducer.h"
#include "crossref/audit/variations/edits.h"
#include "crossref/audit/variations/guess_example.h"
#include "crossref/audit/variations/relations.h"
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
constexpr Check kSymbols = {"symbols", CheckSymbols};
constexpr Check kDevice = {"device", CheckOnFakeGpu};
constexpr Check kCompile = {"compile", CheckCompiled};
// Each crash costs a new process, and after one the others tell little.
constexpr int kMostOddDeaths = 4;
// All variations of a larger example would take minutes.
constexpr int64_t kMostElementsToVary = 1 << 20;
constexpr int64_t kMostElementsForLayouts = 1 << 24;
constexpr size_t kMostWords = 64;

constexpr Check kOnTheExample[] = {{"tags", CheckDynamicSizes},
                                   {"dtypes", CheckClaimedDtypes},
                                   {"evidence", CheckEvidence}};

bool HasLazyBit(const ParsedCall& call) {
  return std::ranges::any_of(TensorsOf(call), [](const TensorLiteral* tensor) {
    return tensor->meta.conj || tensor->meta.neg;
  });
}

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
                 .imports = setup.imports,
                 .compiler = CurrentHost().compiler},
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
    } else {
      const ParsedCall base =
          setup_.options.vary ? Smaller(example.call) : example.call;
      if (works) CheckForCompilers({.call = base});
      if (setup_.options.vary) Vary(example.call, base);
    }
    if (works && Contracts(example)) {
      for (const Check check : kOnTheExample) {
        // Wrong sizes already say that.
        if (check.run != CheckDynamicSizes || !HasError("fake", "sizes"))
          causes_.Collect(example, check);
      }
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
    if (trial.light || trial.doubt == Doubt::kOdd) {
      if (Contracts(trial) && HasLazyBit(trial.call))
        causes_.Collect(WithGradients(trial), kLayout);
      return entry->second = true;
    }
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

  // An empty `field` stands for any.
  bool HasError(std::string_view check, std::string_view field = "") const {
    return std::ranges::any_of(
        causes_.report().findings, [&](const Finding& finding) {
          return IsError(finding) && finding.check == check &&
                 (field.empty() || finding.field == field);
        });
  }

  // A fake kernel that is wrong for the example would fail all of these again.
  void CheckForCompilers(const Trial& trial) {
    const Operator& op = trial.op();
    if (IsAten(op) || IsFunction(op)) return;
    constexpr char kNotCompiled[] =
        "it is not compiled, since tracing it already goes wrong";
    if (HasError("fake") || HasError("compliance"))
      return causes_.Skip(op, kNotCompiled);
    // These try other sizes too.
    Trial resized = trial;
    resized.doubt = Doubt::kGuessed;
    causes_.Collect(resized, kSymbols);
    causes_.Collect(trial, kDevice);
    if (!Contracts(trial)) return;
    if (HasError("schema") || HasError("symbols") || HasError("backward"))
      return causes_.Skip(op, kNotCompiled);
    causes_.Collect(trial.op().HasDerivative() ? WithGradients(trial) : trial,
                    kCompile);
  }

  ParsedCall Smaller(const ParsedCall& example) {
    ParsedCall base = ScaledDown(example, [&](const ParsedCall& call) {
      return runner_.Accepts({.call = call, .other_sizes = true});
    });
    if (DistinctSizes(base) != DistinctSizes(example)) {
      causes_.Note(*example.op, "the variations start from the smaller " +
                                    TextOf(base, false));
    }
    return base;
  }

  // From the kernels' code, and from the real one's error for another string.
  std::vector<std::string> WordsFor(const ParsedCall& example) {
    const auto of_host = CurrentHost().words;
    std::vector<std::string> words =
        of_host != nullptr ? of_host(*example.op) : std::vector<std::string>();
    for (const Trial& trial : ArgumentVariations(example, {})) {
      if (trial.name.find(kUnknownWord) == std::string::npos) continue;
      const std::string refusal = runner_.Rehearse(trial).text;
      const std::vector<std::string> named = absl::StrSplit(
          refusal.substr(std::min(refusal.find(':'), refusal.size())),
          absl::ByAnyChar(" ,.:;'\"`()[]{}|="), absl::SkipEmpty());
      words.insert(words.end(), named.begin(), named.end());
    }
    std::erase(words, kUnknownWord);
    words.resize(std::min(words.size(), kMostWords));
    return words;
  }

  // Odd calls come last, since one may damage the process's memory unseen.
  void ExamineAll(std::vector<Trial> trials) {
    for (Trial& trial : trials) {
      if (trial.doubt == Doubt::kOdd) {
        odd_.push_back(std::move(trial));
      } else if (MayRun(trial)) {
        NoteDtype(trial, Examine(trial));
      }
    }
  }

  bool MayRun(const Trial& trial) {
    if (trial.doubt == Doubt::kNone || causes_.odd_deaths() < kMostOddDeaths)
      return true;
    causes_.Skip(
        trial.op(),
        "a doubtful call is not run, since several others have crashed");
    return false;
  }

  void ExamineOdd(const ParsedCall& base) {
    std::ranges::stable_partition(
        odd_, [](const Trial& trial) { return trial.proof != Proof::kNone; });
    for (Trial& trial : odd_) {
      if (!MayRun(trial)) continue;
      const auto proves = [&] { return IsProven(trial, base) ? "yes" : ""; };
      if (trial.proof != Proof::kNone && runner_.Accepts(trial) &&
          runner_.Run("proof", trial, proves).text == "yes")
        trial.doubt = Doubt::kGuessed;
      NoteDtype(trial, Examine(trial));
    }
  }

  void NoteDtype(const Trial& trial, bool works) {
    if (!trial.uniform_dtype) return;
    if (works && trial.doubt != Doubt::kOdd)
      working_.push_back(*trial.uniform_dtype);
    if (!works && runner_.Rehearse(trial).done())
      refused_.emplace_back(DtypeName(*trial.uniform_dtype));
  }

  void Vary(const ParsedCall& example, const ParsedCall& base) {
    const Operator& op = *example.op;
    const uint64_t seed = setup_.options.seed;
    const bool is_large = ElementsOf(base) > kMostElementsToVary;
    // A kernel may take another path at the example's own size.
    if ((is_large || DistinctSizes(base) != DistinctSizes(example)) &&
        ElementsOf(example) <= kMostElementsForLayouts)
      ExamineAll(LayoutVariationsOfLarge(example));
    if (is_large) {
      return causes_.Skip(
          op, "little is varied, since no smaller call is known to be valid");
    }
    for (const Trial& trial : GradientVariations(base, seed))
      CheckValues(trial);
    ExamineAll(SingleVariations(base, seed));
    ExamineAll(ArgumentVariations(base, WordsFor(base)));
    ExamineAll(CombinedVariations(base, working_, seed));
    ExamineOdd(base);
    if (!refused_.empty()) {
      causes_.Note(op, absl::StrCat("the real kernel does not implement ",
                                    absl::StrJoin(refused_, ", ")));
    }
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
  std::vector<Trial> odd_;
  // The plausible dtypes that the real kernel takes, and all that it refuses.
  std::vector<Dtype> working_;
  std::vector<std::string> refused_;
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
