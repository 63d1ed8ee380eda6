// Operators that are called for an effect and not for a result: assertions,
// the tokens that order them, and notes to the allocator.

#include "meta_kernels/core/rule.h"

namespace faux::internal {
namespace {

// The value is for the real run to check; nothing here depends on it.
void AssertAsync(const TensorMeta& self) {
  FAUX_CHECK(self.numel() == 1, "self must have one element, but has sizes ",
             Sizes(self.sizes));
  CheckKernelDtype(self, {/*cpu=*/kAnyDtype, /*cuda=*/kNumbers | kBool});
}

void CheckOnCpu(Device device) {
  FAUX_CHECK_IMPLEMENTED(device.is_cpu(), "only the CPU has this kernel, not ",
                         device);
}

TensorMeta FunctionalAssertAsync(const TensorMeta& self, Unused /*assert_msg*/,
                                 const TensorMeta& dep_token) {
  CheckOnCpu(self.device);
  CheckOnCpu(dep_token.device);
  AssertAsync(self);
  return EmptyLike(dep_token);
}

TensorMeta MakeDepToken(const FactoryOptions& options,
                        std::optional<MemoryFormat> memory_format) {
  CheckOnCpu(options.OrDefault().device);
  return Empty({}, options.OrDefault(),
               memory_format.value_or(MemoryFormat::Contiguous));
}

void RecordStream(const TensorMeta& self) {
  FAUX_CHECK_IMPLEMENTED(self.is_cuda(), "only CUDA has streams, not ",
                         self.device);
}

FAUX_RULES(rules) {
  rules.Add({"_assert_async", "_assert_async.msg"}, AssertAsync);
  rules.Add("_functional_assert_async.msg", FunctionalAssertAsync,
            {.devices = Devices::kCheckedByRule});
  rules.Add("_make_dep_token", MakeDepToken);
  rules.Add("record_stream", RecordStream);
}

}  // namespace
}  // namespace faux::internal
