#include "meta_kernels/core/registry.h"

#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/check.h"

namespace faux::internal {

namespace {

using Overloads = std::map<std::string_view, Rule>;

struct Record {
  Overloads rules;
  Overloads composites;
  std::map<std::string_view, Substitute> substitutes;
  std::optional<OperatorFacts> facts;
  // By more than its temporaries.
  bool is_described = false;
  bool fixes_sizes = false;
};

std::map<std::string_view, Record>& Records() {
  static auto* const records = new std::map<std::string_view, Record>;
  return *records;
}

std::string_view WithoutOverload(std::string_view name) {
  return name.substr(0, name.find('.'));
}

const Record& RecordOf(std::string_view name) {
  static const Record& empty = *new Record;
  const auto found = Records().find(WithoutOverload(name));
  return found != Records().end() ? found->second : empty;
}

void AddTo(Overloads Record::* table, const Rule& rule) {
  Record& record = Records()[WithoutOverload(rule.name)];
  FAUX_CHECK(!record.rules.contains(rule.name) &&
                 !record.composites.contains(rule.name),
             "two rules for ", rule.name);
  (record.*table).emplace(rule.name, rule);
}

const Rule* FindIn(const Overloads& overloads, std::string_view name) {
  const auto found = overloads.find(name);
  return found != overloads.end() ? &found->second : nullptr;
}

void Append(const Overloads& overloads, std::vector<const Rule*>& rules) {
  for (const auto& [name, rule] : overloads) rules.push_back(&rule);
}

std::vector<const Rule*> AllIn(Overloads Record::* table) {
  std::vector<const Rule*> rules;
  for (const auto& [name, record] : Records()) Append(record.*table, rules);
  return rules;
}

void RefuseToReadData(const void* /*data*/, const Call& /*call*/,
                      Results& /*results*/) {
  ThrowDataDependent(
      {"the result depends on values, which a fake tensor does not have"});
}

}  // namespace

void RuleRegistrar::Add(const Rule& rule) { AddTo(&Record::rules, rule); }

void RuleRegistrar::Decompose(const Rule& composite) {
  AddTo(&Record::composites, composite);
}

void RuleRegistrar::ReadsData(Names names) {
  for (const std::string_view name : names) {
    Add({.name = name,
         .run = RefuseToReadData,
         .traits = {.devices = Devices::kCheckedByRule},
         .reads_data = true});
  }
}

void RuleRegistrar::Replace(Names names, Substitute substitute) {
  for (const std::string_view name : names) {
    FAUX_CHECK(Records()[WithoutOverload(name)]
                   .substitutes.emplace(name, substitute)
                   .second,
               "two substitutes for ", name);
  }
}

void RuleRegistrar::FixesSizes(Names names) {
  for (const std::string_view name : names) Records()[name].fixes_sizes = true;
}

void RuleRegistrar::Describe(std::string_view name,
                             const OperatorFacts& facts) {
  Record& record = Records()[name];
  FAUX_CHECK(!std::exchange(record.is_described, true), "two descriptions of ",
             name);
  const auto earlier = std::exchange(record.facts, facts);
  if (earlier) Temporaries({name}, earlier->temporary_bytes);
}

void RuleRegistrar::Temporaries(Names names, Formula bytes) {
  for (const std::string_view name : names) {
    std::optional<OperatorFacts>& facts = Records()[name].facts;
    if (!facts) facts = OperatorFacts();
    FAUX_CHECK(std::exchange(facts->temporary_bytes, bytes) == nullptr,
               "two formulas for the temporaries of ", name);
  }
}

void RuleRegistrar::Describe(Names names, const OperatorFacts& facts) {
  for (const std::string_view name : names) Describe(name, facts);
}

const Rule* FindRule(std::string_view name) {
  return FindIn(RecordOf(name).rules, name);
}

const Rule* FindComposite(std::string_view name) {
  return FindIn(RecordOf(name).composites, name);
}

Substitute SubstituteOf(std::string_view name) {
  const auto& substitutes = RecordOf(name).substitutes;
  const auto found = substitutes.find(name);
  return found != substitutes.end() ? found->second : Substitute();
}

bool FixesSizes(std::string_view name) { return RecordOf(name).fixes_sizes; }

const OperatorFacts& FactsOf(std::string_view name) {
  static constexpr OperatorFacts kDefaults;
  const Record& record = RecordOf(name);
  return record.facts ? *record.facts : kDefaults;
}

std::vector<const Rule*> FindOverloads(std::string_view base_name) {
  std::vector<const Rule*> rules;
  Append(RecordOf(base_name).rules, rules);
  return rules;
}

std::vector<const Rule*> AllRules() { return AllIn(&Record::rules); }

std::vector<const Rule*> AllComposites() { return AllIn(&Record::composites); }

std::vector<std::string_view> AllDescribed() {
  std::vector<std::string_view> names;
  for (const auto& [name, record] : Records()) {
    if (record.facts) names.push_back(name);
  }
  return names;
}

std::vector<std::string_view> AllReplaced() {
  std::vector<std::string_view> names;
  for (const auto& [base_name, record] : Records()) {
    for (const auto& [name, substitute] : record.substitutes)
      names.push_back(name);
  }
  return names;
}

}  // namespace faux::internal
