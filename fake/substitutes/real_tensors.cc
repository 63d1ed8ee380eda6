// Keeps real tensors and real code as they are, where LibTorch would let a fake
// tensor into them.

#include "base/check.h"
#include "fake/dispatch/real_inputs.h"
#include "fake/substitutes/substitutes.h"
#include "fake/tensor/call_text.h"
#include "fake/tensor/tensor.h"

namespace faux::internal {

namespace {

const c10::TensorImpl& ImplOf(const c10::IValue& tensor) {
  return *tensor.toTensor().unsafeGetTensorImpl();
}

// set_data asks this before it makes one tensor a copy of another.
MaybeResults CanTakeData(const Operator& /*op*/, Values pair) {
  const c10::TensorImpl& self = ImplOf(pair[0]);
  const c10::TensorImpl& from = ImplOf(pair[1]);
  FAUX_CHECK(!IsPlainReal(self) || !IsFake(from) || self.is_meta(),
             "set_data would replace the data of the real ",
             DescribeValue(pair[0]), " with the fake ", DescribeValue(pair[1]),
             "; convert it with FromTensor (from_tensor in Python) first");
  return Stack{pair[0]
                   .toTensor()
                   .unsafeGetTensorImpl()
                   ->has_compatible_shallow_copy_type(from.key_set())};
}

// torch.tensor switches the hook off while it reads the items of its list.
MaybeResults Item(const Operator& op, Values arguments) {
  c10::impl::LocalDispatchKeySet keys = c10::impl::tls_local_dispatch_key_set();
  if (!keys.excluded_.has(c10::DispatchKey::Fake) ||
      !IsFake(ImplOf(arguments[0]))) {
    return std::nullopt;
  }
  keys.excluded_ = keys.excluded_.remove(c10::DispatchKey::Fake);
  const c10::impl::ForceDispatchKeyGuard hook_on(keys);
  return Called(op.name(), arguments.vec());
}

}  // namespace

SubstituteCode ProtectingRealTensors(Substitute kind) {
  switch (kind) {
    case Substitute::kCanTakeData:
      return CanTakeData;
    case Substitute::kItem:
      return Item;
    default:
      return nullptr;
  }
}

}  // namespace faux::internal
