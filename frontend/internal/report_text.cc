#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/printable.h"
#include "frontend/internal/report.h"
#include "meta_kernels/core/dtypes.h"
#include "profile/report/units.h"
#include "symbolic/interval.h"

namespace faux::internal {
namespace {

using Row = std::vector<std::string>;

// A longer cell pushes the rest of its own row aside.
constexpr size_t kWidestColumn = 44;

std::string Section(std::string_view title, const std::vector<Row>& rows) {
  if (rows.empty()) return "";
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      if (row[i].size() <= kWidestColumn)
        widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::string text = absl::StrCat(title, "\n");
  for (const Row& row : rows) {
    std::string line;
    size_t column = 2;
    for (size_t i = 0; i < row.size(); ++i) {
      if (widths[i] == 0 && row[i].empty()) continue;
      line.resize(std::max(column, line.size() + 2), ' ');
      line += row[i];
      column += widths[i] + 2;
    }
    // Names come from the file, and must not steer a terminal.
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(Printable(line)),
                    "\n");
  }
  return text + "\n";
}

std::string Listed(const c10::SymDimVector& sizes) {
  return absl::StrCat("[", absl::StrJoin(sizes, ", ", absl::StreamFormatter()),
                      "]");
}

std::string Notes(const Propagation& propagation) {
  std::vector<Row> rows;
  rows.reserve(propagation.notes.size());
  for (const std::string& note : propagation.notes) rows.push_back({note});
  return Section("notes", rows);
}

class ValueRows {
 public:
  explicit ValueRows(const Propagation& propagation) {
    for (const GraphValue& value : propagation.values) {
      if (const TensorInfo* tensor = value.value.tensor()) {
        owners_.try_emplace(tensor->storage, value.name);
      }
    }
  }

  std::vector<Row> Of(const std::vector<GraphValue>& values) const {
    std::vector<Row> rows;
    if (values.empty()) return rows;
    rows.push_back({"name", "operator", "dtype and sizes", "strides", "offset",
                    "device", "view of", "module"});
    for (const GraphValue& value : values) rows.push_back(Of(value));
    return rows;
  }

 private:
  Row Of(const GraphValue& value) const {
    Row row = {std::string(value.name),
               std::string(absl::StripSuffix(value.op, ".default"))};
    if (const TensorInfo* tensor = value.value.tensor()) {
      const auto owner = owners_.find(tensor->storage);
      const bool is_view =
          owner != owners_.end() && owner->second != value.name;
      row.insert(
          row.end(),
          {absl::StrCat(DtypeName(tensor->dtype), Listed(tensor->sizes)),
           Listed(tensor->strides), c10::str(tensor->offset),
           tensor->device.str(), std::string(is_view ? owner->second : "")});
    } else {
      row.insert(row.end(), {c10::str(value.value), "", "", "", ""});
    }
    row.emplace_back(value.module);
    return row;
  }

  // The first value with each storage.
  absl::flat_hash_map<uint64_t, std::string_view> owners_;
};

}  // namespace

std::string TableOfValues(const Propagation& propagation) {
  std::vector<Row> symbols;
  for (const auto& [name, min, max, hint, origin] :
       propagation.symbols.list()) {
    symbols.push_back({name, c10::str(Interval::Between(min, max)),
                       hint             ? absl::StrCat("exported as ", *hint)
                       : origin.empty() ? ""
                                        : "depends on values in " + origin});
  }
  std::vector<Row> guards;
  guards.reserve(propagation.guards.size());
  for (const GraphGuard& guard : propagation.guards) {
    guards.push_back({c10::str(guard.condition), KindName(guard.kind), guard.op,
                      std::string(guard.node)});
  }
  const ValueRows rows(propagation);
  std::string text = absl::StrCat(
      Section("values", rows.Of(propagation.values)),
      Section("symbols", symbols), Section("guards", guards),
      Notes(propagation), Section("mutations", rows.Of(propagation.mutations)),
      Section("gradients", rows.Of(propagation.gradients)),
      Section("outputs", rows.Of(propagation.outputs)));
  if (!text.empty()) text.pop_back();
  return text;
}

std::string SummaryOfCheck(const Propagation& propagation) {
  std::vector<Row> rows;
  rows.reserve(propagation.differences.size());
  for (const auto& [value, field, stored, inferred] : propagation.differences) {
    rows.push_back({std::string(value), field, "stored " + stored,
                    "inferred " + inferred});
  }
  return absl::StrCat(Notes(propagation), Section("differences", rows),
                      propagation.checked, " values checked, ",
                      propagation.unchecked, " not in full, ",
                      propagation.differences.size(), " differences\n");
}

}  // namespace faux::internal
