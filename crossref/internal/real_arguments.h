// Makes real tensors, with harmless values, for a call.

#ifndef FAUX_CROSSREF_INTERNAL_REAL_ARGUMENTS_H_
#define FAUX_CROSSREF_INTERNAL_REAL_ARGUMENTS_H_

#include "crossref/internal/call_parser.h"

namespace faux::internal {

// Tensors are filled with their `values`, repeated. Without any, floats lie
// between 0.1 and 0.9, a T of integers is 1, and other integers are 0. Each
// storage has zeros past its end, for kernels that do not check their input.
Stack RealArguments(const ParsedCall& call);

at::Tensor RealTensor(const TensorLiteral& literal);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_INTERNAL_REAL_ARGUMENTS_H_
