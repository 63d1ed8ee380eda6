// Reads the notation that fake/tensor/call_text.h writes, and the few
// additions that samples use. docs/reference/formats.md describes both.
//
//   const ParsedCall call = ParseCall("mm(float32[2, 3], float32[3, 4])");

#ifndef FAUX_CROSSREF_INTERNAL_CALL_PARSER_H_
#define FAUX_CROSSREF_INTERNAL_CALL_PARSER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "fake/tensor/stack.h"
#include "meta_kernels/core/tensor_meta.h"

namespace faux::internal {

class Operator;

struct TensorLiteral {
  // Its dtype is undefined for a placeholder, and its storage size is 0.
  TensorMeta meta;
  // 'T' or 'R' where the text has that placeholder for a dtype; else 0.
  char placeholder = 0;
  bool names_device = false;
  std::optional<int64_t> nbytes;
  // Tensors of a call with the same number share a storage.
  std::optional<int64_t> storage;
  std::vector<double> values;
  std::vector<double> imag;
  bool eye = false;

  // `meta` with the size of the storage.
  TensorMeta Meta() const;
};

struct Literal {
  // A word such as `float32`, whose meaning the schema decides.
  struct Name {
    std::string text;
  };
  std::variant<c10::IValue, Name, TensorLiteral, std::vector<Literal>> value;
};

struct ParsedCall {
  const Operator* op = nullptr;
  // One for each argument of the schema, with defaults filled in.
  std::vector<Literal> arguments;
  // The positions of the arguments that an audit leaves as they are, and of
  // those that keep their values and sizes, which include the first.
  std::set<size_t> pinned;
  std::set<size_t> pinned_values;
};

// These throw c10::ValueError, which names the trouble and its column.
ParsedCall ParseCall(std::string_view text);
Literal ParseLiteral(std::string_view text);

// Calls `make_tensor` for the tensors in their order.
Stack BuildArguments(
    const ParsedCall& call,
    absl::FunctionRef<at::Tensor(const TensorLiteral&)> make_tensor);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_INTERNAL_CALL_PARSER_H_
