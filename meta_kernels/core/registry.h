// The table of what is known of operators: one record for each, with its rules
// by overload. A name with no namespace is ATen's.
//
//   FAUX_RULES(rules) {
//     rules.Add("mm", Mm);
//     rules.Describe("mm", {.flops = SumsOverLast<0>});
//     rules.Add({"max.dim", "min.dim"}, ValuesAndIndices);
//   }

#ifndef FAUX_META_KERNELS_CORE_REGISTRY_H_
#define FAUX_META_KERNELS_CORE_REGISTRY_H_

#include <initializer_list>
#include <string_view>
#include <vector>

#include "meta_kernels/core/call.h"
#include "meta_kernels/core/operator_facts.h"
#include "meta_kernels/core/signature.h"
#include "meta_kernels/core/traits.h"

namespace faux::internal {

enum class Substitute : uint8_t;

struct Rule {
  using Function = void (*)(const void* data, const Call&, Results&);

  std::string_view name;
  Function run = nullptr;
  // What `run` needs: a typed function, or a row of a family's table.
  const void* data = nullptr;
  Traits traits;
  // The results depend on values, so `run` raises DataDependentError.
  bool reads_data = false;
  // It takes DynamicSizes.
  bool dynamic_sizes = false;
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
    Add(RuleOf(name, rule, traits, reads_data));
  }

  template <typename Function>
  void Add(Names names, Function* rule, Traits traits = {}) {
    for (const std::string_view name : names) Add(name, rule, traits);
  }

  // Declares operators whose results depend on values.
  void ReadsData(Names names);

  // The same for one whose rule knows all but its DynamicSizes.
  template <typename Function>
  void ReadsData(std::string_view name, Function* rule) {
    Add(name, rule, {}, /*reads_data=*/true);
  }

  // Says which calls one of LibTorch's composite kernels makes; see
  // inner_calls.h.
  template <typename Function>
  void Decompose(std::string_view name, Function* composite) {
    Decompose(RuleOf(name, composite, {}, /*reads_data=*/false));
  }
  void Decompose(const Rule& composite);

  // See substitute.h.
  void Replace(Names names, Substitute substitute);

  // Declares that a call on symbols fixes a size which its results do not
  // depend on.
  void FixesSizes(Names names);

  // These take names with no overload, each at most once.
  void Describe(std::string_view name, const OperatorFacts& facts);
  void Describe(Names names, const OperatorFacts& facts);
  // The one fact that a family of kernels may state apart from the others.
  void Temporaries(Names names, Formula bytes);

 private:
  template <typename Result, typename... Parameters>
  static Rule RuleOf(std::string_view name, Result (*rule)(Parameters...),
                     Traits traits, bool reads_data) {
    const auto run = [](const void* data, const Call& call, Results& results) {
      CallTyped(reinterpret_cast<decltype(rule)>(const_cast<void*>(data)), call,
                results);
    };
    return {
        name,   run,        reinterpret_cast<const void*>(rule),
        traits, reads_data, (std::is_same_v<Parameters, DynamicSizes> || ...)};
  }
};

// `name` is like "add.Tensor", or "mm" for the default overload.
const Rule* FindRule(std::string_view name);
const Rule* FindComposite(std::string_view name);
Substitute SubstituteOf(std::string_view name);
bool FixesSizes(std::string_view name);
// The defaults, if nothing is known. The name's overload does not matter.
const OperatorFacts& FactsOf(std::string_view name);

// The rules of all overloads of an operator, such as "add".
std::vector<const Rule*> FindOverloads(std::string_view base_name);

// In the order of their names.
std::vector<const Rule*> AllRules();
std::vector<const Rule*> AllComposites();
std::vector<std::string_view> AllDescribed();
std::vector<std::string_view> AllReplaced();

}  // namespace faux::internal

// Opens the one block of a file that adds its rules.
#define FAUX_RULES(rules)                                                      \
  void AddRules(::faux::internal::RuleRegistrar& rules);                       \
  [[maybe_unused]] const ::faux::internal::RuleRegistrar kRegistrar(AddRules); \
  void AddRules(::faux::internal::RuleRegistrar& rules)

#endif  // FAUX_META_KERNELS_CORE_REGISTRY_H_
