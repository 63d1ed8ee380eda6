#include "crossref/audit/derive/derive.h"

#include <iostream>
#include <vector>

#include "base/printable.h"
#include "cli/commands.h"
#include "crossref/audit/suite/targets.h"
#include "crossref/audit/variations/trial.h"

namespace faux::internal {

int DeriveKernels(const DeriveFlags& flags) {
  CheckIsOwnModule(flags.output);
  const Device device =
      flags.device == "cuda" ? Device(c10::kCUDA, 0) : Device(c10::kCPU);
  std::vector<Derivation> derivations;
  for (const Target& target : FindTargets({.libraries = flags.libraries,
                                           .example_files = flags.examples,
                                           .device = device})) {
    if (!LacksFakeKernel(*target.op)) continue;
    std::vector<Stack> examples;
    examples.reserve(target.examples.size());
    for (const ParsedCall& call : target.examples)
      examples.push_back(Materialize(call));
    derivations.push_back(
        examples.empty() ? Derivation{target.op->name(), "It has no example.\n"}
                         : Derive(*target.op, examples,
                                  flags.seconds.value_or(kDerivationSeconds)));
    std::cout << Printable(target.op->name() + ": " + derivations.back().report,
                           "\n")
              << std::flush;
  }
  WriteKernels(flags.output, derivations);
  return std::ranges::all_of(derivations, &Derivation::ok) ? 0 : 1;
}

}  // namespace faux::internal
