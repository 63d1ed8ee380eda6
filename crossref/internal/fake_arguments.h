// Makes fake tensors for a call that was read from text.

#ifndef FAUX_CROSSREF_INTERNAL_FAKE_ARGUMENTS_H_
#define FAUX_CROSSREF_INTERNAL_FAKE_ARGUMENTS_H_

#include "crossref/internal/call_parser.h"
#include "crossref/internal/outcome.h"

namespace faux::internal {

// `real` tells which arguments were one tensor, which the text cannot.
Stack FakeArguments(const ParsedCall& call, const Outcome& real = {});

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_INTERNAL_FAKE_ARGUMENTS_H_
