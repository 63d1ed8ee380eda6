// The extension module fauxtensor._engine.

#include "python/bindings/bindings.h"

PYBIND11_MODULE(_engine, module) {
  faux::internal::BindCuda(module);
  faux::internal::BindErrors(module);
  faux::internal::BindSymbols(module);
  faux::internal::BindReport(module);
  faux::internal::BindModes(module);
  faux::internal::BindTensors(module);
  faux::internal::BindDiversions(module);
  faux::internal::BindHigherOrder(module);
  faux::internal::BindProfile(module);
  faux::internal::BindRules(module);
  faux::internal::BindAudits(module);
  faux::internal::BindRewrites(module);
  faux::internal::BindCompilers(module);
  faux::internal::BindArrays(module);
  faux::internal::BindAttention(module);
  faux::internal::BindAllocator(module);
  faux::internal::BindDistributed(module);
  faux::internal::BindDryRuns(module);
  faux::internal::BindCommandLine(module);
}
