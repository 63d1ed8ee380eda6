#include "meta_kernels/core/registry.h"

#include <map>
#include <string_view>
#include <vector>

#include "meta_kernels/core/call.h"
#include "meta_kernels/core/check.h"

namespace faux::internal {
namespace {

// Ordered, so that the overloads of an operator lie together.
std::map<std::string_view, Rule>& Table() {
  static auto* const table = new std::map<std::string_view, Rule>;
  return *table;
}

void RefuseToReadData(const void* /*data*/, const Call& /*call*/,
                      Results& /*results*/) {
  ThrowDataDependent(
      {"the result depends on values, which a fake tensor does not have"});
}

}  // namespace

void RuleRegistrar::Add(const Rule& rule) {
  FAUX_CHECK(Table().emplace(rule.name, rule).second, "two rules for ",
             rule.name);
}

void RuleRegistrar::ReadsData(Names names) {
  for (const std::string_view name : names) {
    Add({.name = name,
         .run = RefuseToReadData,
         .traits = {.devices = Devices::kCheckedByRule},
         .reads_data = true});
  }
}

const Rule* FindRule(std::string_view name) {
  const auto found = Table().find(name);
  return found == Table().end() ? nullptr : &found->second;
}

std::vector<const Rule*> FindOverloads(std::string_view base_name) {
  std::vector<const Rule*> rules;
  for (auto entry = Table().lower_bound(base_name);
       entry != Table().end() &&
       entry->first.substr(0, entry->first.find('.')) == base_name;
       ++entry) {
    rules.push_back(&entry->second);
  }
  return rules;
}

std::vector<const Rule*> AllRules() {
  std::vector<const Rule*> rules;
  for (const auto& [name, rule] : Table()) rules.push_back(&rule);
  return rules;
}

}  // namespace faux::internal
