// The table of rules for ATen operators, by name and overload.
//
//   FAUX_RULES(rules) {
//     rules.Add("mm", Mm);
//     rules.Add({"max.dim", "min.dim"}, ValuesAndIndices);
//   }

#ifndef FAUX_META_KERNELS_CORE_REGISTRY_H_
#define FAUX_META_KERNELS_CORE_REGISTRY_H_

#include <initializer_list>
#include <string_view>
#include <vector>

#include "meta_kernels/core/call.h"
#include "meta_kernels/core/signature.h"
#include "meta_kernels/core/traits.h"

namespace faux::internal {

struct Rule {
  using Function = void (*)(const void* data, const Call&, Results&);

  std::string_view name;
  Function run = nullptr;
  // What `run` needs: a typed function, or a row of a family's table.
  const void* data = nullptr;
  Traits traits;
  // The results depend on values, so `run` raises DataDependentError.
  bool reads_data = false;
};

// Fills the table while the program starts.
class RuleRegistrar {
 public:
  using Names = std::initializer_list<std::string_view>;

  explicit RuleRegistrar(void (*add_rules)(RuleRegistrar&)) {
    add_rules(*this);
  }

  void Add(const Rule& rule);

  template <typename Result, typename... Parameters>
  void Add(std::string_view name, Result (*rule)(Parameters...),
           Traits traits = {}, bool reads_data = false) {
    const auto run = [](const void* data, const Call& call, Results& results) {
      CallTyped(reinterpret_cast<decltype(rule)>(const_cast<void*>(data)), call,
                results);
    };
    Add({name, run, reinterpret_cast<const void*>(rule), traits, reads_data});
  }

  template <typename Function>
  void Add(Names names, Function* rule, Traits traits = {}) {
    for (const std::string_view name : names) Add(name, rule, traits);
  }

  // Declares operators whose results depend on values.
  void ReadsData(Names names);

  // The same for one whose rule knows all but a DynamicSize.
  template <typename Function>
  void ReadsData(std::string_view name, Function* rule) {
    Add(name, rule, {}, /*reads_data=*/true);
  }
};

// `name` is like "add.Tensor", or "mm" for the default overload.
const Rule* FindRule(std::string_view name);

// The rules of all overloads of an operator, such as "add".
std::vector<const Rule*> FindOverloads(std::string_view base_name);

// In the order of their names.
std::vector<const Rule*> AllRules();

}  // namespace faux::internal

// Opens the one block of a file that adds its rules.
#define FAUX_RULES(rules)                                                      \
  void AddRules(::faux::internal::RuleRegistrar& rules);                       \
  [[maybe_unused]] const ::faux::internal::RuleRegistrar kRegistrar(AddRules); \
  void AddRules(::faux::internal::RuleRegistrar& rules)

#endif  // FAUX_META_KERNELS_CORE_REGISTRY_H_
