// Writes calls and results in the notation of docs/reference/formats.md, which
// errors, findings, samples and traces share.
//
//   aten::add.Tensor(float32[2, 3]{strides=[1, 2]}, float32[3], alpha=2)

#ifndef FAUX_FAKE_TENSOR_CALL_TEXT_H_
#define FAUX_FAKE_TENSOR_CALL_TEXT_H_

#include <ostream>
#include <string>
#include <string_view>

#include "ATen/core/function_schema.h"
#include "absl/container/flat_hash_map.h"
#include "fake/tensor/stack.h"

namespace faux::internal {

// By their numbers in c10.
inline constexpr const char* kMemoryFormatNames[] = {
    "contiguous_format", "preserve_format", "channels_last",
    "channels_last_3d"};
inline constexpr const char* kLayoutNames[] = {
    "strided",    "sparse_coo", "sparse_csr", "mkldnn",
    "sparse_csc", "sparse_bsr", "sparse_bsc", "jagged"};

// Numbers the storages that several of the tensors shown to it share.
class ValuePrinter {
 public:
  void Count(Values values);
  void Print(std::ostream& out, const c10::IValue& value);
  void PrintCall(std::ostream& out, const c10::FunctionSchema& schema,
                 Values arguments);

 private:
  void PrintTensor(std::ostream& out, const at::Tensor& tensor);

  struct Use {
    int count = 0;
    int number = -1;
  };
  absl::flat_hash_map<const void*, Use> storages_;
  int next_number_ = 0;
};

// The arguments are the last of `values`. Those at their default are left out.
std::string DescribeCall(const c10::FunctionSchema& schema, Values values);

// Throws the error that is being handled again, with the call in its message.
[[noreturn]] void RethrowWithCall(const c10::FunctionSchema& schema,
                                  Values values);

// The name of a dtype, layout or memory format, which are boxed as integers.
// Empty for any other argument.
std::string_view EnumName(const c10::Argument& argument,
                          const c10::IValue& value);

bool IsDefault(const c10::Argument& argument, const c10::IValue& value);

std::string DescribeValue(const c10::IValue& value);

}  // namespace faux::internal

#endif  // FAUX_FAKE_TENSOR_CALL_TEXT_H_
