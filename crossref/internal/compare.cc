#include "crossref/internal/compare.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "c10/util/StringUtil.h"
#include "fake/dispatch/operator.h"
#include "meta_kernels/core/differences.h"
#include "meta_kernels/core/registry.h"

namespace faux::internal {
namespace {

constexpr const char* kNeedsValues = "depends on values";

std::string DescribeItem(const Item& item) {
  return item.tensor.defined() ? c10::str(item.tensor) : item.text;
}

// Whether the item is a workspace, or the out= tensor that receives one.
bool IsEstimated(const Operator& op, const Item& item) {
  const Plan& plan = op.plan();
  const Rule* rule = plan.rule;
  if (rule == nullptr && plan.out_count > 0) {
    rule = FindRule(absl::StripPrefix(op.schema().name(), "aten::"));
  }
  if (rule == nullptr || rule->traits.estimated_result < 0) return false;
  const size_t first =
      item.is_result ? 0 : plan.arguments.size() - plan.out_count;
  return std::cmp_equal(item.position, first + rule->traits.estimated_result);
}

// With no autograd kernel, the calls inside a real kernel record history, which
// autograd's fallback then replaces on both sides alike.
bool RunsAboveAutograd(const Operator* op) {
  return op != nullptr && op->plan().strategy == Strategy::kThirdParty &&
         !op->HasDerivative();
}

class Comparison {
 public:
  Comparison(const Callee& callee, const Outcome& real, const Outcome& fake,
             const CrossRefOptions& options)
      : callee_(callee), real_(real), fake_(fake), options_(options) {}

  Verdict Run() && {
    if (fake_.error_type == kUnsupported) return NotCompared("unsupported");
    if (fake_.error_type == kDataDependent) return NotCompared(kNeedsValues);
    if (fake_.depends_on_values) verdict_.skip_reason = kNeedsValues;
    if (real_.raised() || fake_.raised()) {
      CompareErrors();
    } else if (SameStructure()) {
      for (size_t i = 0; i < real_.items.size(); ++i) {
        CompareItems(real_.items[i], fake_.items[i]);
      }
    }
    return std::move(verdict_);
  }

 private:
  void Add(std::string subject, const char* field, std::string real,
           std::string fake) {
    verdict_.findings.push_back({.op = std::string(callee_.name),
                                 .subject = std::move(subject),
                                 .field = field,
                                 .real = std::move(real),
                                 .fake = std::move(fake)});
  }

  std::string Name(const Item& item) const { return callee_.NameOf(item); }

  void CompareErrors() {
    if (real_.raised() != fake_.raised() ||
        (options_.exact && real_.error_type != fake_.error_type)) {
      Add("call", "error", DescribeEnding(real_), DescribeEnding(fake_));
    }
  }

  bool SameStructure() {
    const auto place = [](const Item& item) {
      return std::pair(item.position, item.element);
    };
    if (std::ranges::equal(real_.items, fake_.items, {}, place, place)) {
      return true;
    }
    const auto results = [](const Outcome& outcome) {
      std::string text;
      for (const Item& item : outcome.items) {
        if (!item.is_result || item.element >= 0) continue;
        absl::StrAppend(&text, text.empty() ? "" : ", ", DescribeItem(item));
      }
      return text.empty() ? "nothing" : text;
    };
    Add("call", "outputs", results(real_), results(fake_));
    return false;
  }

  void CompareItems(const Item& real, const Item& fake) {
    if (!real.tensor.defined() || !fake.tensor.defined()) {
      if (real.text == fake.text) return;
      const bool same_kind = real.tensor.defined() == fake.tensor.defined();
      Add(Name(real), same_kind ? "value" : "kind", DescribeItem(real),
          DescribeItem(fake));
      return;
    }
    CompareTensors(real, fake);
    if (options_.check_aliasing) CompareAliasing(real, fake);
  }

  void CompareTensors(const Item& real, const Item& fake) {
    const bool estimated =
        callee_.op != nullptr && IsEstimated(*callee_.op, real);
    const bool has_sizes = !estimated && !fake_.depends_on_values;
    if (estimated) {
      verdict_.skip_reason = "the size of a workspace is private to a library";
    } else if (fake_.depends_on_values) {
      CompareFixedSizes(real, fake);
    }
    const ComparedFields fields = {
        .layout = has_sizes && options_.check_strides,
        .idle_strides = options_.exact,
        .idle_offset = true,
        .storage_bytes = options_.exact || options_.check_storage};
    for (MetaDifference& each :
         DifferencesOf(real.tensor, fake.tensor, fields)) {
      if (has_sizes || each.field != std::string_view("sizes"))
        Add(Name(real), each.field, std::move(each.first),
            std::move(each.second));
    }
    const bool gradient = real.tensor.requires_grad;
    if (gradient != fake.tensor.requires_grad &&
        !RunsAboveAutograd(callee_.op)) {
      Add(Name(real), "requires_grad", gradient ? "true" : "false",
          gradient ? "false" : "true");
    }
  }

  void CompareFixedSizes(const Item& real, const Item& fake) {
    bool same = real.tensor.dim() == fake.tensor.dim();
    std::vector<std::string> sizes;
    for (int64_t dim = 0; dim < fake.tensor.dim(); ++dim) {
      const bool fixed = !fake.dynamic_dims[dim];
      sizes.push_back(fixed ? c10::str(fake.tensor.sizes[dim]) : "?");
      same =
          same && (!fixed || real.tensor.sizes[dim] == fake.tensor.sizes[dim]);
    }
    if (same) return;
    Add(Name(real), "sizes", c10::str(Sizes(real.tensor.sizes)),
        "[" + c10::Join(", ", sizes) + "]");
  }

  void CompareAliasing(const Item& real, const Item& fake) {
    const int own = static_cast<int>(&real - real_.items.data());
    const auto describe = [&](int first, const char* shared,
                              const char* alone) {
      if (first < 0) return std::string("has taken a new storage");
      return first == own ? alone : shared + Name(real_.items[first]);
    };
    const auto storage = [&](const Item& item) {
      return describe(item.storage, "shares storage with ",
                      "has its own storage");
    };
    const auto identity = [&](const Item& item) {
      return describe(item.identity, "is the same tensor as ",
                      "is a tensor of its own");
    };
    if (real.storage != fake.storage) {
      Add(Name(real), "aliasing", storage(real), storage(fake));
    } else if (real.identity != fake.identity) {
      Add(Name(real), "identity", identity(real), identity(fake));
    }
  }

  const Callee& callee_;
  const Outcome& real_;
  const Outcome& fake_;
  const CrossRefOptions& options_;
  Verdict verdict_;
};

}  // namespace

Callee::Callee(const Operator& op) : name(op.name()), op(&op) {}

std::string Callee::NameOf(const Item& item) const {
  if (!item.is_result && item.position < std::ssize(input_names)) {
    return "input " + input_names[item.position];
  }
  return absl::StrCat(
      item.is_result ? "output " : "input ",
      item.is_result || op == nullptr
          ? absl::StrCat(item.position)
          : op->schema().arguments()[item.position].name(),
      item.element < 0 ? "" : absl::StrCat("[", item.element, "]"));
}

std::string DescribeEnding(const Outcome& outcome) {
  if (!outcome.raised()) return "returned";
  const std::string_view message = outcome.error_message;
  return absl::StrCat("raised ", outcome.error_type, ": ",
                      message.substr(0, message.find('\n')));
}

Verdict Compare(const Callee& callee, const Outcome& real, const Outcome& fake,
                const CrossRefOptions& options) {
  return Comparison(callee, real, fake, options).Run();
}

void AddToReport(const Callee& callee, Verdict verdict, Report& report) {
  report.checked += verdict.compared ? 1 : 0;
  std::ranges::move(verdict.findings, std::back_inserter(report.findings));
  if (verdict.skip_reason.empty()) return;
  AddSkipped(report, {std::string(callee.name), verdict.skip_reason, 1});
}

}  // namespace faux::internal
