// The extension module fauxtensor._engine.

#include <string_view>
#include <vector>

#include "cli/commands.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"

PYBIND11_MODULE(_engine, module) {
  faux::internal::BindCuda(module);
  faux::internal::BindErrors(module);
  faux::internal::BindSymbols(module);
  faux::internal::BindReport(module);
  faux::internal::BindModes(module);
  faux::internal::BindTensors(module);
  faux::internal::BindDiversions(module);
  faux::internal::BindPatches(module);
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
  module.def("run_command", [](const std::vector<std::string_view>& words) {
    // Autograd's engine refuses a caller that holds the lock.
    const pybind11::gil_scoped_release unlocked;
    return faux::internal::RunCommand(words);
  });
}
