#include "crossref/audit/derive/lab.h"

#include <algorithm>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "crossref/internal/outcome.h"
#include "meta_kernels/core/dtypes.h"

namespace faux::internal::derivation {
namespace {

constexpr double kMostElements = 3 << 24;
constexpr double kEffortOfCall = 1e-4;
constexpr double kEffortOfElement = 3e-9;
constexpr double kEffortOfCrash = 0.1;
constexpr char kRefusalMark = '!';

struct Input {
  at::Tensor tensor;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
};

Returned ResultOf(const c10::IValue& value, const std::vector<Input>& inputs,
                  std::vector<at::Tensor>& earlier) {
  using enum Returned::Kind;
  if (value.isNone() || (value.isTensor() && !value.toTensor().defined()))
    return {};
  if (value.isInt()) return {.kind = kNumber, .sizes = {value.toInt()}};
  if (!value.isTensor()) return {.kind = kUnfit};
  const at::Tensor& tensor = value.toTensor();
  if (tensor.layout() != c10::kStrided || tensor.is_nested() ||
      tensor.is_quantized() || tensor.is_conj() || tensor.is_neg())
    return {.kind = kUnfit};
  Returned result = {.kind = kTensor,
                     .dtype = tensor.scalar_type(),
                     .is_cuda = tensor.is_cuda(),
                     .offset = tensor.storage_offset(),
                     .sizes = tensor.sizes().vec(),
                     .strides = tensor.strides().vec()};
  const auto shares = [&](const at::Tensor& other) {
    return other.is_alias_of(tensor);
  };
  if (const auto base = std::ranges::find_if(inputs, shares, &Input::tensor);
      base != inputs.end()) {
    result.base = base - inputs.begin();
    result.is_base = base->tensor.is_same(tensor);
  } else if (std::ranges::any_of(earlier, shares)) {
    result.kind = kUnfit;
  }
  earlier.push_back(tensor);
  return result;
}

// A line with the seconds, and one for each result.
std::string Observed(const Operator& op, const Draft& draft) {
  Stack stack = Materialize(draft);
  std::vector<Input> inputs;
  ForEachTensor(Values(stack), [&](const at::Tensor& tensor) {
    inputs.push_back({tensor, tensor.sizes().vec(), tensor.strides().vec()});
  });
  const Lab::Clock::time_point start = Lab::Clock::now();
  op.handle().callBoxed(stack);
  const std::chrono::duration<double> time = Lab::Clock::now() - start;
  std::string lines = absl::StrCat(time.count(), "\n");
  std::vector<at::Tensor> earlier;
  const auto add = [&](size_t position, const Returned& result) {
    absl::StrAppend(&lines, static_cast<int>(result.kind), " ", position, " ",
                    static_cast<int>(result.dtype), " ", result.is_cuda, " ",
                    result.base, " ", result.is_base);
    absl::StrAppend(&lines, " ", result.offset, " ", result.sizes.size(), " ",
                    absl::StrJoin(result.sizes, " "), " ",
                    absl::StrJoin(result.strides, " "), "\n");
  };
  for (size_t i = 0; i < stack.size(); ++i) {
    for (const c10::IValue& value :
         stack[i].isList() ? stack[i].toListRef() : Values(stack[i]))
      add(i, ResultOf(value, inputs, earlier));
  }
  for (const auto& [tensor, sizes, strides] : inputs) {
    if (tensor.sizes() != sizes || tensor.strides() != strides)
      add(0, {.kind = Returned::Kind::kUnfit});
  }
  return lines;
}

Returned Parsed(const std::string& line) {
  std::istringstream words(line);
  Returned result;
  int kind = 0;
  int dtype = 0;
  size_t rank = 0;
  words >> kind >> result.position >> dtype >> result.is_cuda >> result.base >>
      result.is_base >> result.offset >> rank;
  result.kind = static_cast<Returned::Kind>(kind);
  result.dtype = static_cast<Dtype>(dtype);
  for (int64_t number = 0; words >> number;)
    (result.sizes.size() < rank ? result.sizes : result.strides)
        .push_back(number);
  return result;
}

}  // namespace

std::string TextOf(const Sample& sample) {
  const auto add = [](std::string* text, const Returned& result) {
    if (result.kind == Returned::Kind::kTensor) {
      absl::StrAppend(text, DtypeName(result.dtype), "[",
                      absl::StrJoin(result.sizes, ", "), "]");
    } else {
      absl::StrAppend(text, result.kind == Returned::Kind::kNumber
                                ? absl::StrCat(result.sizes[0])
                                : "another value");
    }
  };
  return absl::StrCat(TextOf(sample.draft), " gives ",
                      absl::StrJoin(sample.results, ", ", add));
}

void Lab::Spend(double seconds) {
  effort_ += seconds;
  if (Clock::now() > deadline_)
    throw GivingUp("the search has reached its limit of time");
}

void Lab::SearchOnce(const std::string& name,
                     absl::FunctionRef<bool()> search) {
  if (failed_searches_.contains(name)) return;
  const uint64_t key = std::hash<std::string>()(name);
  if (const std::optional<Ending> failure = journal_.Find(key)) {
    effort_ = std::stod(failure->text);
  } else if (search()) {
    return;
  } else {
    journal_.Record(key, {.text = absl::StrFormat("%a", effort_)});
  }
  failed_searches_.insert(name);
}

std::optional<Sample> Lab::Run(const Draft& draft) {
  Spend(0);
  has_crashed_ = false;
  refusal_ = "is too large to try";
  if (draft.Elements() > kMostElements) return std::nullopt;
  const auto [entry, is_new] = endings_.try_emplace(KeyOf(draft));
  Ending& ending = entry->second;
  if (is_new) {
    // The example itself may take long.
    journal_.shared().is_doubtful = draft.style != Style::kGiven;
    ending = journal_.Step(entry->first, [&] {
      std::string lines;
      const Outcome outcome = Attempt([&] { lines = Observed(op_, draft); });
      const std::string& message = outcome.error_message;
      return outcome.raised()
                 ? absl::StrCat(std::string(1, kRefusalMark), "raises ",
                                outcome.error_type, ": ",
                                message.substr(0, message.find('\n')))
                 : lines;
    });
    effort_ += ending.done()
                   ? kEffortOfCall + kEffortOfElement * draft.Elements()
                   : kEffortOfCrash;
    fatal_ += ending.done() ? 0 : 1;
    refused_ += ending.text.starts_with(kRefusalMark) ? 1 : 0;
  }
  if (ending.kind == Ending::Kind::kNotRun)
    throw GivingUp("the real kernel has crashed or hung too often");
  has_crashed_ = !ending.done();
  if (!ending.done() || ending.text.starts_with(kRefusalMark)) {
    refusal_ = ending.text.substr(ending.done() ? 1 : 0);
    return std::nullopt;
  }
  const std::vector<std::string> lines =
      absl::StrSplit(ending.text, '\n', absl::SkipEmpty());
  Sample sample = {draft, {}, std::stod(lines[0])};
  for (size_t i = 1; i < lines.size(); ++i)
    sample.results.push_back(Parsed(lines[i]));
  return sample;
}

}  // namespace faux::internal::derivation
