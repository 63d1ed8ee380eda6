#include "crossref/values/altered_copies.h"

#include <cstddef>
#include <map>
#include <utility>

#include "ATen/ops/arange.h"
#include "c10/core/GradMode.h"
#include "crossref/internal/copies.h"
#include "fake/dispatch/mode.h"
#include "fake/dispatch/operator.h"
#include "fake/tensor/call_text.h"
#include "fake/tensor/tensor.h"

namespace faux::internal {

Stack CastCopies(const Operator* op, Values arguments, Dtype dtype) {
  const RealScope real;
  const Stack copies = CopiesOf(arguments);
  std::map<std::pair<const void*, Dtype>, c10::Storage> storages;
  Stack cast = Rebuilt(
      copies, [](const c10::Storage& storage) { return storage; },
      [&](const at::Tensor& copy, Device /*device*/) {
        TensorMeta meta = MetaOf(copy);
        if (!kFloating.has(meta.dtype)) return copy;
        c10::Storage& storage = storages[{meta.storage.id, meta.dtype}];
        if (!storage) storage = WholeStorage(copy).to(dtype).storage();
        meta.dtype = dtype;
        return TensorOver(storage, meta);
      });
  for (size_t i = 0; op != nullptr && i < cast.size(); ++i) {
    const auto named =
        ParseDtype(EnumName(op->schema().arguments()[i], cast[i]));
    if (named && kFloating.has(*named)) cast[i] = dtype;
  }
  return cast;
}

Stack NudgedCopies(Values arguments) {
  const RealScope real;
  const c10::NoGradGuard no_grad;
  Stack copies = CopiesOf(arguments);
  double phase = 0;
  ForEachTensor(Values(copies), [&](const at::Tensor& copy) {
    const Dtype dtype = c10::toRealValueType(copy.scalar_type());
    if (!kFloating.has(dtype) ||
        copy.unsafeGetTensorImpl()->is_wrapped_number())
      return;
    const double step = dtype == kDouble  ? 1e-12
                        : dtype == kFloat ? 5e-7
                                          : 8e-3;
    const at::Tensor all = WholeStorage(copy);
    const at::Tensor noise =
        at::arange(all.numel(), all.options().dtype(kDouble))
            .mul(2.4)
            .add(++phase)
            .sin();
    const at::Tensor wide = all.to(all.is_complex() ? kComplexDouble : kDouble);
    all.copy_(wide.add(wide.abs().add(step).mul(noise), step));
  });
  return copies;
}

bool HasHalfFloats(Values arguments) {
  bool any = false;
  ForEachTensor(arguments, [&](const at::Tensor& tensor) {
    any |= kHalfFloats.has(tensor.scalar_type());
  });
  return any;
}

}  // namespace faux::internal
