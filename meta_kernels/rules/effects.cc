// Operators that are called for an effect and not for a result: assertions,
// the tokens that order them, and notes to the allocator.

#include "meta_kernels/core/rule.h"

namespace faux::internal {
namespace {

// The value is for the real run to check; nothing here depends on it.
void AssertAsync(const TensorMeta& self) {
  CheckOneElement("self", self);
  CheckKernelDtype(self, {/*cpu=*/kAnyDtype, /*cuda=*/kNumbers | kBool});
}

TensorMeta FunctionalAssertAsync(const TensorMeta& self, Unused /*assert_msg*/,
                                 const TensorMeta& dep_token) {
  CheckKernelDevice(self.device, c10::kCPU);
  CheckKernelDevice(dep_token.device, c10::kCPU);
  AssertAsync(self);
  return EmptyLike(dep_token);
}

TensorMeta MakeDepToken(const FactoryOptions& options,
                        std::optional<MemoryFormat> memory_format) {
  CheckKernelDevice(options.OrDefault().device, c10::kCPU);
  return Empty({}, options.OrDefault(),
               memory_format.value_or(MemoryFormat::Contiguous));
}

void RecordStream(const TensorMeta& self) {
  CheckKernelDevice(self.device, c10::kCUDA);
}

FAUX_RULES(rules) {
  rules.Add({"_assert_async", "_assert_async.msg"}, AssertAsync);
  rules.Add("_functional_assert_async.msg", FunctionalAssertAsync,
            {.devices = Devices::kCheckedByRule});
  rules.Add("_make_dep_token", MakeDepToken);
  rules.Add("record_stream", RecordStream);

  rules.Describe("record_stream", {.values = ValueEffect::kKeeps});
  rules.Describe("_backward", {.runs_backward = true});
  rules.Describe({"_index_put_impl_", "index_copy_", "index_fill_",
                  "masked_fill_", "masked_scatter_", "put_", "scatter_"},
                 {.values = ValueEffect::kWritesSelectively});
}

}  // namespace
}  // namespace faux::internal
