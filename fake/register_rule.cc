#include "fake/register_rule.h"

#include <memory>
#include <string_view>
#include <utility>

#include "ATen/core/dispatch/Dispatcher.h"
#include "c10/util/Exception.h"
#include "fake/internal/hook.h"
#include "fake/internal/operator.h"

namespace faux::internal {

RuleRegistration RegisterKernel(std::string_view op, c10::KernelFunction kernel,
                                const c10::FunctionSchema* inferred) {
  Operator& target = FindOperator(op);
  if (inferred != nullptr) {
    const auto difference =
        c10::findSchemaDifferences(target.schema(), *inferred);
    TORCH_CHECK(!difference, "the rule does not fit ", target.schema(), ": ",
                *difference);
  }
  auto rule = std::make_shared<const c10::KernelFunction>(std::move(kernel));
  target.AddUserRule(rule);
  return RuleRegistration(std::shared_ptr<void>(
      nullptr, [&target, rule](void*) { target.RemoveUserRule(rule); }));
}

}  // namespace faux::internal
