#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/internal/report.h"
#include "meta_kernels/core/dtypes.h"
#include "nlohmann/json.hpp"

namespace faux::internal {
namespace {

using OrderedJson = nlohmann::ordered_json;

constexpr int kVersion = 1;

OrderedJson Number(const c10::SymInt& size) {
  const std::optional<int64_t> known = size.maybe_as_int();
  return known ? OrderedJson(*known) : OrderedJson(c10::str(size));
}

OrderedJson Number(std::optional<int64_t> number) {
  return number ? OrderedJson(*number) : OrderedJson();
}

OrderedJson Numbers(const c10::SymDimVector& sizes) {
  OrderedJson list = OrderedJson::array();
  for (const c10::SymInt& size : sizes) list.push_back(Number(size));
  return list;
}

std::pair<const char*, OrderedJson> KindAndValue(const Value& value) {
  const c10::IValue other = value.other() ? *value.other() : c10::IValue("");
  const OrderedJson text = c10::str(value);
  if (other.isNone()) return {"none", OrderedJson()};
  if (other.isInt() || other.isSymInt())
    return {"int", Number(other.toSymInt())};
  if (other.isBool()) return {"bool", other.toBool()};
  if (other.isSymBool()) return {"bool", text};
  if (other.isDouble() && std::isfinite(other.toDouble()))
    return {"float", other.toDouble()};
  return {other.isDouble() || other.isSymFloat() ? "float" : "other", text};
}

// The file counts storages from 0.
using StorageNumbers = std::map<uint64_t, size_t>;

StorageNumbers NumberStorages(const Propagation& propagation) {
  StorageNumbers numbers;
  for (const auto* values : {&propagation.values, &propagation.outputs,
                             &propagation.mutations, &propagation.gradients}) {
    for (const GraphValue& value : *values) {
      if (const TensorInfo* tensor = value.value.tensor())
        numbers.try_emplace(tensor->storage, numbers.size());
    }
  }
  return numbers;
}

OrderedJson Described(const std::vector<GraphValue>& values,
                      const StorageNumbers& numbers) {
  OrderedJson list = OrderedJson::array();
  for (const GraphValue& value : values) {
    OrderedJson& entry = list.emplace_back();
    entry["name"] = value.name;
    entry["op"] = value.op;
    entry["module"] = value.module;
    const TensorInfo* tensor = value.value.tensor();
    if (tensor == nullptr) {
      auto [kind, held] = KindAndValue(value.value);
      entry["kind"] = kind;
      entry["value"] = std::move(held);
      continue;
    }
    entry["kind"] = "tensor";
    entry["size"] = Numbers(tensor->sizes);
    entry["stride"] = Numbers(tensor->strides);
    entry["offset"] = Number(tensor->offset);
    entry["dtype"] = DtypeName(tensor->dtype);
    entry["device"] = tensor->device.str();
    entry["storage"] = numbers.at(tensor->storage);
  }
  return list;
}

OrderedJson AliasGroups(const std::vector<GraphValue>& values) {
  std::map<uint64_t, std::vector<std::string_view>> by_storage;
  for (const GraphValue& value : values) {
    if (const TensorInfo* tensor = value.value.tensor()) {
      by_storage[tensor->storage].push_back(value.name);
    }
  }
  OrderedJson groups = OrderedJson::array();
  for (const auto& [storage, names] : by_storage) {
    if (names.size() > 1) groups.push_back(names);
  }
  return groups;
}

OrderedJson Check(const Propagation& propagation) {
  OrderedJson differences = OrderedJson::array();
  for (const auto& [value, field, stored, inferred] : propagation.differences) {
    differences.push_back({{"value", value},
                           {"field", field},
                           {"stored", stored},
                           {"inferred", inferred}});
  }
  return {{"checked", propagation.checked},
          {"unchecked", propagation.unchecked},
          {"differences", std::move(differences)}};
}

// A member on each line, and each item of a list on its own.
std::string Dumped(const OrderedJson& root) {
  const auto dump = [](const OrderedJson& json) {
    return json.dump(-1, ' ', /*ensure_ascii=*/true,
                     OrderedJson::error_handler_t::replace);
  };
  std::string text;
  for (const auto& [key, member] : root.items()) {
    text += (text.empty() ? "{\n  \"" : ",\n  \"") + key + "\": ";
    if (!member.is_array() || member.empty()) {
      text += dump(member);
      continue;
    }
    for (const OrderedJson& item : member) {
      text += (&item == &member.front() ? "[\n    " : ",\n    ") + dump(item);
    }
    text += "\n  ]";
  }
  return text + "\n}\n";
}

}  // namespace

std::string JsonOf(const Propagation& propagation, bool checked) {
  const StorageNumbers numbers = NumberStorages(propagation);
  OrderedJson symbols = OrderedJson::array();
  for (const auto& [name, min, max, hint, origin] :
       propagation.symbols.list()) {
    symbols.push_back({{"name", name},
                       {"min", Number(min)},
                       {"max", Number(max)},
                       {"hint", Number(hint)},
                       {"origin", origin}});
  }
  OrderedJson guards = OrderedJson::array();
  for (const GraphGuard& guard : propagation.guards) {
    guards.push_back({{"condition", c10::str(guard.condition)},
                      {"kind", KindName(guard.kind)},
                      {"op", guard.op},
                      {"node", guard.node}});
  }
  return Dumped(
      {{"format", "faux-infer"},
       {"version", kVersion},
       {"outputs", Described(propagation.outputs, numbers)},
       {"mutations", Described(propagation.mutations, numbers)},
       {"gradients", Described(propagation.gradients, numbers)},
       {"symbols", std::move(symbols)},
       {"guards", std::move(guards)},
       {"check", checked ? Check(propagation) : OrderedJson()},
       {"notes", propagation.notes},
       {"profile", propagation.profile
                       ? OrderedJson::parse(propagation.profile->ToJson())
                       : OrderedJson()},
       {"values", Described(propagation.values, numbers)},
       {"alias_groups", AliasGroups(propagation.values)}});
}

}  // namespace faux::internal
