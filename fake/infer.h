// Metadata in, metadata out, for compilers that hold no tensors. It needs no
// mode, is thread-safe, and throws nothing.
//
//   const faux::TensorInfo a = {.sizes = {2, 3}}, b = {.sizes = {3, 4}};
//   const auto results = faux::Infer("aten::mm", {a, b});
//   if (results.ok()) std::cout << results->front();  // float32[2, 4]

#ifndef FAUX_FAKE_INFER_H_
#define FAUX_FAKE_INFER_H_

#include <string_view>
#include <vector>

#include "c10/util/ArrayRef.h"
#include "fake/result.h"                  // IWYU pragma: export
#include "fake/value.h"                   // IWYU pragma: export
#include "meta_kernels/device_profile.h"  // IWYU pragma: export

namespace faux {
namespace internal {
class Operator;
}  // namespace internal

class Symbols;

struct InferOptions {
  DeviceProfile cuda;
  // As in FakeModeOptions.
  const Symbols* symbols = nullptr;
};

// An operator that has been looked up, for hot loops. It is cheap to copy.
class ResolvedOperator {
 public:
  // `name` is like "aten::add.Tensor"; "aten::" may be left out.
  static Result<ResolvedOperator> Find(std::string_view name);

  // `arguments` are in the schema's order, and those with defaults may be left
  // off the end. There is a result for each of the schema's returns.
  Result<std::vector<Value>> Infer(c10::ArrayRef<Value> arguments,
                                   const InferOptions& options = {}) const;

 private:
  explicit ResolvedOperator(const internal::Operator& op) : op_(&op) {}

  const internal::Operator* op_;
};

Result<std::vector<Value>> Infer(std::string_view op,
                                 c10::ArrayRef<Value> arguments,
                                 const InferOptions& options = {});

}  // namespace faux

#endif  // FAUX_FAKE_INFER_H_
