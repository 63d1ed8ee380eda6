// What an operator declares: aliasing, mutation, tags and dtypes.

#include <algorithm>
#include <cstddef>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c10/util/StringUtil.h"
#include "crossref/audit/checks/checks.h"
#include "crossref/audit/variations/edits.h"
#include "crossref/audit/variations/variations.h"
#include "crossref/internal/compare.h"
#include "crossref/internal/copies.h"
#include "crossref/values/repeatable.h"
#include "fake/tensor/tensor.h"

namespace faux::internal {

namespace {

bool ShareAliasSet(const c10::AliasInfo* a, const c10::AliasInfo* b) {
  if (a == nullptr || b == nullptr) return false;
  for (const c10::AliasInfo& inner : a->containedTypes()) {
    if (ShareAliasSet(&inner, b)) return true;
  }
  for (const c10::AliasInfo& inner : b->containedTypes()) {
    if (ShareAliasSet(a, &inner)) return true;
  }
  return std::ranges::any_of(a->beforeSets(), [&](c10::Symbol set) {
    return b->beforeSets().contains(set);
  });
}

class SchemaCheck {
 public:
  SchemaCheck(const Trial& trial, Evidence& evidence)
      : op_(trial.op()),
        callee_(op_),
        device_(DeviceOf(trial.call)),
        thorough_(trial.thorough),
        evidence_(evidence) {
    ParsedCall call = trial.call;
    SetRequiresGrad(call, kAllTensors, false);
    Stack arguments = Materialize(call);
    for (const at::Tensor& tensor : TensorsIn(arguments)) {
      inputs_.push_back({tensor, MetaOf(tensor), tensor.storage(),
                         BytesOf(tensor.storage()).clone()});
    }
    run_ = RunOperator(op_, std::move(arguments));
  }

  Report Finish() && {
    report_.checked = run_.raised() ? 0 : 1;
    const Items& items = run_.outcome.items;
    for (size_t i = 0; i < items.size(); ++i) {
      if (!items[i].tensor.defined()) continue;
      if (items[i].is_result) {
        CheckAliasing(items[i], static_cast<int>(i));
        CheckDevice(items[i]);
      } else {
        CheckInput(items[i], inputs_[i]);
      }
    }
    return std::move(report_);
  }

 private:
  struct Input {
    at::Tensor tensor;
    TensorMeta meta;
    c10::Storage storage;
    at::Tensor bytes;
  };

  void Add(const char* check, const Item& item, const char* field,
           std::string expected, std::string actual) {
    report_.findings.push_back(Breach(op_, check, callee_.NameOf(item), field,
                                      std::move(expected), std::move(actual)));
  }

  // The items of the inputs that had this storage before the call.
  std::vector<const Item*> InputsOver(const void* storage) const {
    std::vector<const Item*> found;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].meta.storage.id == storage)
        found.push_back(&run_.outcome.items[i]);
    }
    return found;
  }

  bool IsWritten(const Item& item) const {
    return op_.plan().arguments[item.position].written;
  }

  void CheckInput(const Item& item, const Input& before) {
    const TensorMeta& now = item.tensor;
    const bool moved = HasMoved(before.meta, now);
    const bool overwritten = !BytesOf(before.storage).equal(before.bytes);
    if (IsWritten(item)) {
      if (moved || overwritten) evidence_.mutated_arguments.set(item.position);
      evidence_.changed_metadata |= moved;
      if (moved && !op_.schema().arguments()[item.position].is_out() &&
          !IsComposite(op_) && !op_.handle().hasTag(at::Tag::inplace_view)) {
        Add("tags", item, "inplace_view",
            "the tag inplace_view, since its metadata changes", "no such tag");
      }
    } else if (const auto sharing = InputsOver(before.meta.storage.id);
               std::ranges::none_of(sharing, [&](const Item* each) {
                 return IsWritten(*each);
               })) {
      // Of aliased inputs, it is not clear which one was written to.
      if (moved || (overwritten && (sharing.size() == 1 || thorough_))) {
        Add("schema", item, "mutation",
            "unchanged, since the schema has no (a!)",
            moved ? c10::str("changed to ", now) : "its values changed");
      }
    }
  }

  void CheckAliasing(const Item& item, int index) {
    const c10::AliasInfo* declared =
        op_.schema().returns()[item.position].alias_info();
    const std::vector<const Item*> sources = InputsOver(item.tensor.storage.id);
    if (!sources.empty()) evidence_.aliasing_results.set(item.position);
    const auto allowed = [&](const Item* source) {
      return ShareAliasSet(
          declared, op_.schema().arguments()[source->position].alias_info());
    };
    if (op_.plan().returns_written[item.position] != 0) {
      if (item.identity >= 0 && item.identity < std::ssize(inputs_)) return;
      Add("schema", item, "aliasing", "the argument that it writes to",
          "another tensor");
    } else if (IsComposite(op_)) {
      // Autograd sees the views inside it, so it need not declare them.
      return;
    } else if (!sources.empty() && std::ranges::none_of(sources, allowed)) {
      Add("schema", item, "aliasing",
          "no alias that the schema does not declare",
          "shares storage with " + callee_.NameOf(*sources[0]));
    } else if (sources.empty() && declared == nullptr &&
               item.storage != index && item.storage >= 0) {
      Add("schema", item, "aliasing", "has its own storage",
          "shares storage with " +
              callee_.NameOf(run_.outcome.items[item.storage]));
    }
  }

  void CheckDevice(const Item& item) {
    const Device device = item.tensor.device;
    const bool as_asked = device.type() == device_.type() &&
                          (!device_.has_index() || device == device_);
    if (as_asked || std::ranges::any_of(inputs_, [&](const Input& input) {
          return input.meta.device == device && !input.meta.is_cpu_scalar();
        })) {
      return;
    }
    Add("device", item, "device", device_.str(), device.str());
  }

  const Operator& op_;
  const Callee callee_;
  const Device device_;
  const bool thorough_;
  Evidence& evidence_;
  std::vector<Input> inputs_;
  Run run_;
  Report report_;
};

bool SameSizes(const Outcome& a, const Outcome& b) {
  return std::ranges::equal(a.items, b.items, [](const Item& x, const Item& y) {
    return x.tensor.sizes == y.tensor.sizes;
  });
}

// The trial's values may be what a kernel refuses.
bool WorksIn(ParsedCall call, Dtype dtype, std::string& trouble) {
  SetDtype(call, kAllTensors, dtype);
  const Run run = RunPlainly(call);
  trouble = DescribeEnding(run.outcome);
  FlattenValues(call, 1);
  return !run.raised() ||
         (!DeviceOf(call).is_cuda() && !RunPlainly(call).raised());
}

}  // namespace

Report CheckSchema(const Trial& trial, AuditContext& context) {
  return SchemaCheck(trial, context.evidence).Finish();
}

Report CheckEvidence(const Trial& trial, AuditContext& context) {
  const Operator& op = trial.op();
  const Evidence& seen = context.evidence;
  Report report;
  const auto& returns = op.schema().returns();
  const Run run = RunPlainly(trial.call);
  for (size_t i = 0; i < run.results.size() && !IsComposite(op); ++i) {
    if (returns[i].alias_info() == nullptr ||
        op.plan().returns_written[i] != 0 || seen.aliasing_results.test(i) ||
        TensorsIn(run.results[i]).empty()) {
      continue;
    }
    report.findings.push_back(Breach(
        op, "schema", absl::StrCat("output ", i), "aliasing",
        "an alias, as the schema declares", "always has its own storage"));
  }
  const auto positions = PositionsOf(trial.call);
  for (const size_t i : std::set(positions.begin(), positions.end())) {
    if (op.plan().arguments[i].written && !seen.mutated_arguments.test(i)) {
      report.notes.push_back(
          {op.name(), absl::StrCat("the schema says that it writes to ",
                                   op.schema().arguments()[i].name(),
                                   ", but no trial changed that")});
    }
  }
  if (op.handle().hasTag(at::Tag::inplace_view) && !seen.changed_metadata) {
    report.notes.push_back(
        {op.name(),
         "it is tagged inplace_view, but no trial changed metadata"});
  }
  return report;
}

Report CheckDynamicSizes(const Trial& trial, AuditContext& context) {
  const Operator& op = trial.op();
  if (IsComposite(op) || op.handle().hasTag(at::Tag::dynamic_output_shape) ||
      op.handle().hasTag(at::Tag::data_dependent_output)) {
    return {};
  }
  std::vector<ParsedCall> others(DeviceOf(trial.call).is_cuda() ? 1 : 4,
                                 trial.call);
  std::mt19937_64 random(context.options.seed);
  DrawValues(others[0], random);
  for (size_t i = 1; i < others.size(); ++i)
    FlattenValues(others[i], static_cast<double>(i) - 2);
  const Run first = RunPlainly(trial.call);
  Report report = {.checked = 1};
  if (first.raised() ||
      std::ranges::all_of(others, [&](const ParsedCall& other) {
        const Run run = RunPlainly(other);
        return run.raised() || SameSizes(first.outcome, run.outcome);
      })) {
    return report;
  }
  const Outcome fake = context.side->Answer(op, Materialize(trial.call));
  if (fake.depends_on_values || fake.error_type == kDataDependent) {
    report.notes.push_back({op.name(),
                            "its sizes depend on values; the tag "
                            "dynamic_output_shape would say so"});
  } else {
    report.findings.push_back(
        Breach(op, "tags", "call", "dynamic_output_shape",
               "the tag dynamic_output_shape, since sizes depend on values",
               "no such tag"));
  }
  return report;
}

Report CheckClaimedDtypes(const Trial& trial, AuditContext& context) {
  const std::vector<Dtype>& claimed = context.options.claimed_dtypes;
  if (claimed.empty() || !MainDtype(trial.call)) return {};
  std::set<Dtype> dtypes(std::begin(kTriedDtypes), std::end(kTriedDtypes));
  dtypes.insert(claimed.begin(), claimed.end());
  Report report;
  for (const Dtype dtype : dtypes) {
    ++report.checked;
    std::string ending;
    const bool works = WorksIn(trial.call, dtype, ending);
    if (works == (std::ranges::count(claimed, dtype) > 0)) continue;
    report.findings.push_back(
        Breach(trial.op(), "dtypes", std::string(DtypeName(dtype)), "support",
               works ? "refused, since it is not claimed" : "works, as claimed",
               works ? "works" : ending));
  }
  return report;
}

}  // namespace faux::internal
