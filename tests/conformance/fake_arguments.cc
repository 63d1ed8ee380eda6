#include "tests/conformance/fake_arguments.h"

#include <cstdint>
#include <map>

#include "fake/internal/tensor.h"

namespace faux::internal {

Stack FakeArguments(const ParsedCall& call) {
  std::map<int64_t, c10::Storage> shared;
  return BuildArguments(call, [&](const TensorLiteral& literal) {
    const TensorMeta meta = literal.Meta();
    c10::Storage storage = MakeFakeStorage(meta.storage, meta.device);
    if (literal.storage) {
      storage = shared.try_emplace(*literal.storage, storage).first->second;
    }
    return MakeFakeTensorLike(meta, storage)
        .set_requires_grad(meta.requires_grad);
  });
}

}  // namespace faux::internal
