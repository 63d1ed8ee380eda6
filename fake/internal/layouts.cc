#include "fake/internal/layouts.h"

#include <string_view>

#include "fake/internal/call_text.h"
#include "fake/internal/operator.h"
#include "meta_kernels/core/check.h"

namespace faux::internal {

std::string_view OtherLayoutName(c10::DispatchKeySet keys) {
  using c10::DispatchKey;
  if (keys.has(DispatchKey::NestedTensor)) return "nested";
  if (keys.has(DispatchKey::Quantized)) return "quantized";
  if (keys.has(DispatchKey::MkldnnCPU)) return "mkldnn";
  if (keys.has(DispatchKey::Named)) return "named";
  return "sparse";
}

void RunOtherLayout(const Operator& op, c10::DispatchKeySet keys,
                    Stack& stack) {
  ThrowUnsupported({OtherLayoutName(keys),
                    " tensors are not supported: ", DescribeCall(op, stack)});
}

}  // namespace faux::internal
