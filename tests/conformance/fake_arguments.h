// Makes fake tensors for a call.

#ifndef FAUX_TESTS_CONFORMANCE_FAKE_ARGUMENTS_H_
#define FAUX_TESTS_CONFORMANCE_FAKE_ARGUMENTS_H_

#include "crossref/internal/call_parser.h"

namespace faux::internal {

Stack FakeArguments(const ParsedCall& call);

}  // namespace faux::internal

#endif  // FAUX_TESTS_CONFORMANCE_FAKE_ARGUMENTS_H_
