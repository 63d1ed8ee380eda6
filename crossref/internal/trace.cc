#include "crossref/internal/trace.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/check.h"
#include "base/files.h"
#include "c10/util/StringUtil.h"
#include "crossref/internal/call_parser.h"
#include "crossref/internal/compare.h"
#include "crossref/internal/copies.h"
#include "crossref/internal/fake_arguments.h"
#include "crossref/internal/fake_side.h"
#include "fake/dispatch/operator.h"

namespace faux::internal {
namespace {

constexpr int kVersion = 1;
constexpr std::string_view kMagic = "faux-trace";

template <typename Integer>
Integer ParseInteger(std::string_view text) {
  Integer number = 0;
  FAUX_CHECK_VALUE(absl::SimpleAtoi(text, &number), "'", text,
                   "' is not an integer");
  return number;
}

// Like "out 0 -1 2 2 float32[3]".
Item ParseItem(std::string_view text) {
  const std::vector<std::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits(' ', 5));
  FAUX_CHECK_VALUE(parts.size() == 6 && (parts[0] == "in" || parts[0] == "out"),
                   "'", text, "' is not an input or a result");
  Item item = {.is_result = parts[0] == "out",
               .position = ParseInteger<int>(parts[1]),
               .element = ParseInteger<int>(parts[2]),
               .storage = ParseInteger<int>(parts[3]),
               .identity = ParseInteger<int>(parts[4])};
  if (item.identity < 0) {
    item.text = parts[5];
    return item;
  }
  const Literal literal = ParseLiteral(parts[5]);
  const auto* tensor = std::get_if<TensorLiteral>(&literal.value);
  FAUX_CHECK_VALUE(tensor != nullptr && tensor->meta.defined(), "'", parts[5],
                   "' is not a tensor");
  item.tensor = tensor->Meta();
  return item;
}

Outcome ParseOutcome(const Operator& op,
                     c10::ArrayRef<std::string_view> fields) {
  Outcome outcome;
  for (std::string_view field : fields) {
    if (absl::ConsumePrefix(&field, "raises ")) {
      return {.error_type = std::string(field), .error_message = "(recorded)"};
    }
    const Item& item = outcome.items.emplace_back(ParseItem(field));
    FAUX_CHECK_VALUE(
        item.position >= 0 && item.storage < std::ssize(fields) &&
            item.identity < std::ssize(outcome.items) &&
            (item.is_result || item.position < std::ssize(op.plan().arguments)),
        "'", field, "' refers to something that the call does not have");
  }
  const auto whole_results = std::ranges::count_if(
      outcome.items,
      [](const Item& item) { return item.is_result && item.element < 0; });
  FAUX_CHECK_VALUE(whole_results == std::ssize(op.schema().returns()),
                   "the line has ", whole_results, " of the ",
                   op.schema().returns().size(), " results of ", op.name());
  for (const Item& list : outcome.items) {
    std::string_view length = list.text;
    if (!absl::ConsumePrefix(&length, "a list of ")) continue;
    const auto elements =
        std::ranges::count_if(outcome.items, [&](const Item& item) {
          return item.is_result && item.position == list.position &&
                 item.element >= 0;
        });
    FAUX_CHECK_VALUE(elements >= ParseInteger<int>(length), "the line has ",
                     elements, " of the ", length, " elements of a list");
  }
  return outcome;
}

DeviceProfile ReadHeader(const std::string& path,
                         const std::vector<Line>& lines) {
  std::vector<std::string_view> header;
  if (!lines.empty()) {
    header =
        absl::StrSplit(lines[0].text, absl::ByAnyChar(" ="), absl::SkipEmpty());
  }
  FAUX_CHECK_VALUE(header.size() >= 2 && header[0] == kMagic, path,
                   " is not a trace: it does not start with '", kMagic, "'");
  const std::string place = absl::StrCat(path, ":", lines[0].number);
  FAUX_CHECK_VALUE(header[1] == absl::StrCat(kVersion), place,
                   ": it has format version ", header[1],
                   ", and this release reads version ", kVersion);
  DeviceProfile cuda;
  size_t calls = 0;
  FAUX_CHECK_VALUE(header.size() == 8 &&
                       absl::SimpleAtoi(header[3], &cuda.capability) &&
                       absl::SimpleAtoi(header[5], &cuda.cudnn_version) &&
                       absl::SimpleAtoi(header[7], &calls),
                   place, ": the first line is damaged");
  FAUX_CHECK_VALUE(calls == lines.size() - 1, path, ":", lines.back().number,
                   ": it should hold ", calls, " calls, but has ",
                   lines.size() - 1, "; it may be cut short");
  return cuda;
}

void ReplayLine(std::string_view line, const FakeSide& side,
                const CrossRefOptions& options, Report& report) {
  const std::vector<std::string_view> fields = absl::StrSplit(line, '\t');
  const ParsedCall call = ParseCall(fields[0]);
  const Operator& op = *call.op;
  if (options.ignore_op && options.ignore_op(op.handle())) return;
  const Outcome real = ParseOutcome(op, c10::ArrayRef(fields).slice(1));
  Verdict verdict =
      Compare(op, real, side.Answer(op, FakeArguments(call, real)), options);
  for (Finding& finding : verdict.findings) finding.call = fields[0];
  AddToReport(op, std::move(verdict), report);
}

}  // namespace

std::string TraceLine(const std::string& call, const Outcome& real) {
  if (real.raised()) return absl::StrCat(call, "\traises ", real.error_type);
  std::string line = call;
  for (const Item& item : real.items) {
    absl::StrAppend(&line, item.is_result ? "\tout " : "\tin ", item.position,
                    " ", item.element, " ", item.storage, " ", item.identity,
                    " ",
                    item.tensor.defined() ? c10::str(item.tensor) : item.text);
  }
  return line;
}

void WriteTrace(const Trace& trace, const std::string& path) {
  std::string text = absl::StrCat(
      kMagic, " ", kVersion, " capability=", trace.cuda.capability,
      " cudnn=", trace.cuda.cudnn_version, " calls=", trace.lines.size(), "\n");
  for (const std::string& line : trace.lines)
    absl::StrAppend(&text, line, "\n");
  WriteText(path, text);
}

Trace ReadTrace(const std::string& path) {
  const std::string text = ReadText(path);
  const std::vector<Line> lines = LinesOf(text);
  Trace trace = {.cuda = ReadHeader(path, lines)};
  for (size_t i = 1; i < lines.size(); ++i) {
    trace.lines.emplace_hint(trace.lines.end(), lines[i].text);
  }
  return trace;
}

void ReplayFile(const std::string& path, const CrossRefOptions& options,
                Report& report) {
  const std::string text = ReadText(path);
  const std::vector<Line> lines = LinesOf(text);
  const auto side = MakeFakeSide(Subject::kRules, ReadHeader(path, lines));
  // The calls were recorded below autograd.
  const BelowAutograd below;
  for (const Line& line : c10::ArrayRef(lines).slice(1)) {
    const size_t before = report.findings.size();
    const Outcome outcome =
        Attempt([&] { ReplayLine(line.text, *side, options, report); });
    const bool open_ended = line.text.end() == std::string_view(text).end();
    FAUX_CHECK_VALUE(!outcome.raised(), path, ":", line.number, ": ",
                     outcome.error_message,
                     open_ended ? "; the file may be cut short" : "");
    // What is left of a tensor may read as another tensor.
    FAUX_CHECK_VALUE(!open_ended || report.findings.size() == before, path, ":",
                     line.number,
                     ": the line has no end, so the file may be cut short");
  }
}

}  // namespace faux::internal
