// The functional, in-place and out= forms of an operator agree, and out= keeps
// to PyTorch's conventions.

#include "crossref/internal/forms.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "c10/util/StringUtil.h"
#include "crossref/audit/checks/checks.h"
#include "crossref/audit/report/reproducer.h"
#include "crossref/audit/variations/edits.h"
#include "crossref/values/compare_values.h"
#include "crossref/values/repeatable.h"
#include "fake/tensor/tensor.h"
#include "meta_kernels/core/allocate.h"

namespace faux::internal {

namespace {

using OutChange = absl::FunctionRef<void(TensorMeta&)>;

class FormsCheck {
 public:
  FormsCheck(ParsedCall call, AuditContext& context)
      : call_(std::move(call)), context_(context), random_(DeviceOf(call_)) {}

  Report Finish() && {
    const Plan& plan = call_.op->plan();
    const std::optional<ParsedCall> functional =
        plan.writes ? FunctionalForm(call_) : call_;
    if (!functional && plan.out_count == 0) return {};
    const Run reference = RunPlainly(functional.value_or(call_));
    if (reference.raised()) return {};
    repeats_ = !random_.Advanced();
    expected_ = functional ? reference.results
                           : Values(reference.arguments)
                                 .slice(plan.arguments.size() - plan.out_count)
                                 .vec();
    if (expected_.empty() ||
        !std::ranges::all_of(expected_, [](const c10::IValue& value) {
          return value.isTensor() && value.toTensor().defined() &&
                 value.toTensor().has_storage();
        })) {
      return {};
    }
    if (plan.out_count > 0) {
      call_.arguments.resize(plan.arguments.size() - plan.out_count);
      CheckOut(call_);
    } else if (plan.writes) {
      CheckInPlace(call_);
    } else {
      if (const auto in_place = InPlaceForm(call_)) CheckInPlace(*in_place);
      for (const ParsedCall& out : OutOverloads(call_, expected_.size()))
        CheckOut(out);
    }
    return std::move(report_);
  }

 private:
  Run Start(const ParsedCall& call) {
    current_ = call;
    ++report_.checked;
    random_.Restore();
    const int64_t before = context_.count_warnings();
    Run run = RunPlainly(call);
    warned_ = context_.count_warnings() > before;
    return run;
  }

  void Add(const char* check, std::string subject, const char* field,
           std::string expected, std::string actual) {
    report_.findings.push_back(Breach(*current_.op, check, std::move(subject),
                                      field, std::move(expected),
                                      std::move(actual)));
    report_.findings.back().call = TextOf(current_, /*values=*/false);
  }

  void CompareWithExpected(Values written) {
    Run expected;
    for (size_t i = 0; i < written.size(); ++i) {
      const at::Tensor& wanted = expected_[i].toTensor();
      const at::Tensor& given = written[i].toTensor();
      if (wanted.sizes() != given.sizes()) {
        Add("forms", absl::StrCat("output ", i), "sizes",
            c10::str(wanted.sizes()), c10::str(given.sizes()));
      }
      expected.results.emplace_back(wanted);
    }
    if (!repeats_)
      return AddSkipped(
          report_, {current_.op->name(), "random values are not compared", 1});
    for (Finding& finding :
         CompareValues(*current_.op, expected, {.results = written.vec()})) {
      Add("forms", finding.subject, "values", finding.real, finding.fake);
    }
  }

  void CheckInPlace(const ParsedCall& call) {
    const auto* self = std::get_if<TensorLiteral>(&call.arguments[0].value);
    if (self == nullptr || expected_.size() != 1 ||
        !call.op->plan().arguments[0].written ||
        std::ranges::count(self->meta.strides, Size(0)) > 0) {
      return;
    }
    const TensorMeta result = MetaOf(expected_[0].toTensor());
    const Run run = Start(call);
    const bool fits =
        result.sizes == self->meta.sizes && result.dtype == self->meta.dtype;
    if (run.raised() && fits) {
      Add("forms", "call", "error", "returned, as the functional form does",
          DescribeEnding(run.outcome));
    } else if (!run.raised() && !c10::canCast(result.dtype, self->meta.dtype)) {
      Add("forms", "call", "cast",
          c10::str("an error, since the result is ", DtypeName(result.dtype)),
          "returned");
    } else if (!run.raised()) {
      CompareWithExpected(run.arguments[0]);
    }
  }

  ParsedCall WithOuts(ParsedCall call, OutChange change) const {
    for (const c10::IValue& result : expected_) {
      const TensorMeta meta = MetaOf(result.toTensor());
      TensorLiteral out = {.meta = Empty(meta.sizes, meta.options()),
                           .values = {19}};
      change(out.meta);
      call.arguments.push_back({std::move(out)});
    }
    return call;
  }

  void ExpectWritten(const ParsedCall& inputs, OutChange change, bool fits,
                     bool warns) {
    const ParsedCall call = WithOuts(inputs, change);
    const Run run = Start(call);
    if (run.raised()) {
      return Add("out", "call", fits ? "error" : "resize",
                 fits ? "returned" : "resizes out",
                 DescribeEnding(run.outcome));
    }
    const Values outs = Values(run.arguments).slice(inputs.arguments.size());
    CompareWithExpected(outs);
    if (warned_ != warns && !always_warns_) {
      Add("out", "call", "warning",
          warns ? "a warning, since out had other elements" : "none",
          warns ? "none" : "a warning");
    }
    for (const Item& item : run.outcome.items) {
      if (!fits || item.is_result ||
          item.position < std::ssize(inputs.arguments))
        continue;
      const TensorMeta& before =
          std::get<TensorLiteral>(call.arguments[item.position].value).meta;
      const std::string name = Callee(*call.op).NameOf(item);
      if (item.storage != &item - run.outcome.items.data())
        Add("out", name, "aliasing", "keeps its storage",
            "has taken a new one");
      if (!before.empty() && (item.tensor.strides != before.strides ||
                              item.tensor.offset != before.offset)) {
        Add("out", name, "strides", c10::str("stays ", before),
            c10::str(item.tensor));
      }
    }
  }

  void ExpectRefused(const ParsedCall& inputs, OutChange change,
                     const char* field) {
    if (!Start(WithOuts(inputs, change)).raised())
      Add("out", "call", field, "an error", "returned");
  }

  void CheckOut(const ParsedCall& inputs) {
    Start(WithOuts(inputs, [](TensorMeta&) {}));
    always_warns_ = warned_;
    for (const Layout layout : {Layout::kGapped, Layout::kTransposed}) {
      ExpectWritten(
          inputs, [&](TensorMeta& out) { Relayout(out, layout); }, true, false);
    }
    ExpectWritten(
        inputs, [](TensorMeta& out) { out = Empty({0}, out.options()); }, false,
        false);
    ExpectWritten(
        inputs,
        [](TensorMeta& out) { out = Empty({out.numel() + 1}, out.options()); },
        false, true);
    // A factory takes its dtype and device from out, and so does a `dtype` of
    // None.
    if (TensorsOf(inputs).empty()) return;
    const TensorMeta first = MetaOf(expected_[0].toTensor());
    if (!IsIntegralOrBool(first.dtype) &&
        !inputs.op->schema().argumentIndexWithName("dtype")) {
      ExpectRefused(inputs, [](TensorMeta& out) { out.dtype = kLong; }, "cast");
    }
    if (!first.is_cuda() && !CanUseGpu({c10::kCUDA, 0})) {
      AddSkipped(report_,
                 {inputs.op->name(), "out on another device needs a GPU", 1});
    } else if (first.dim() > 0) {
      ExpectRefused(
          inputs,
          [](TensorMeta& out) {
            out.device =
                out.is_cuda() ? Device(c10::kCPU) : Device(c10::kCUDA, 0);
          },
          "device");
    }
  }

  ParsedCall call_;
  AuditContext& context_;
  SavedRandomState random_;
  Stack expected_;
  bool repeats_ = true;
  ParsedCall current_;
  bool warned_ = false;
  bool always_warns_ = false;
  Report report_;
};

}  // namespace

Report CheckForms(const Trial& trial, AuditContext& context) {
  ParsedCall call = trial.call;
  SetRequiresGrad(call, kAllTensors, false);
  for (TensorLiteral* tensor : TensorsOf(call)) tensor->storage.reset();
  return FormsCheck(std::move(call), context).Finish();
}

}  // namespace faux::internal
