// All that can be seen of one call but its data, in a form that is the same for
// real and fake tensors.

#ifndef FAUX_CROSSREF_INTERNAL_OUTCOME_H_
#define FAUX_CROSSREF_INTERNAL_OUTCOME_H_

#include <cstdint>
#include <exception>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "fake/internal/stack.h"
#include "meta_kernels/core/tensor_meta.h"

namespace faux::internal {

// A tensor or another value, among the results or the arguments afterwards.
struct Item {
  bool is_result = false;
  // Which result or argument, and which element if that is a list.
  int position = 0;
  int element = -1;
  TensorMeta tensor;
  // Of all but defined tensors: "None", "3", "a list of 2".
  std::string text;
  // The index of the first item that has this storage, or is this tensor.
  // Arguments count as they were before the call, so a storage that one has
  // newly taken is that of no item: -1.
  int storage = -1;
  int identity = -1;
};

struct Outcome {
  bool raised() const { return !error_type.empty(); }

  // As Python names it, such as "IndexError".
  std::string error_type;
  std::string error_message;
  std::exception_ptr error;
  // The tensor arguments come first. Empty if the call raised.
  std::vector<Item> items;
};

// Watches `run` replace the top `argument_count` values of `stack` with
// results. What it throws becomes part of the outcome.
Outcome Observe(Stack& stack, size_t argument_count,
                absl::FunctionRef<void()> run);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_INTERNAL_OUTCOME_H_
