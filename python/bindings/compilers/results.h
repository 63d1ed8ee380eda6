// The results of Infer and of graphs, as Python has them.

#ifndef FAUX_PYTHON_BINDINGS_COMPILERS_RESULTS_H_
#define FAUX_PYTHON_BINDINGS_COMPILERS_RESULTS_H_

#include <utility>

#include "base/check.h"
#include "fake/result.h"
#include "fake/value.h"
#include "pybind11/pybind11.h"

namespace faux::internal {

template <typename T>
T ValueOrThrow(Result<T> result) {
  if (result.ok()) return std::move(result).value();
  const auto& [kind, message, condition] = result.error();
  if (kind == Error::Kind::kUnsupported) ThrowUnsupported({message});
  if (kind == Error::Kind::kDataDependent)
    Throw({ErrorKind::kDataDependent, message, condition});
  ThrowRuntimeError({message});
}

pybind11::object ToPython(const Value& value);

}  // namespace faux::internal

#endif  // FAUX_PYTHON_BINDINGS_COMPILERS_RESULTS_H_
