// Traces: real calls and their outcomes, saved so that rules can be checked
// against them on a machine that cannot run them. See
// docs/reference/formats.md.

#ifndef FAUX_CROSSREF_INTERNAL_TRACE_H_
#define FAUX_CROSSREF_INTERNAL_TRACE_H_

#include <set>
#include <string>

#include "crossref/crossref_mode.h"
#include "crossref/internal/outcome.h"
#include "crossref/report.h"
#include "meta_kernels/device_profile.h"

namespace faux::internal {

struct Trace {
  // The GPU that the CUDA calls ran on.
  DeviceProfile cuda;
  // Sorted, which brings like calls together for the compressor.
  std::set<std::string> lines;
};

std::string TraceLine(const std::string& call, const Outcome& real);

// Compresses if `path` ends in ".gz". An earlier file stays until this one is
// whole.
void WriteTrace(const Trace& trace, const std::string& path);

// Throws c10::ValueError, naming the cause, for what is not a whole trace.
Trace ReadTrace(const std::string& path);

// Runs each call of a file on fake tensors, and adds the comparison to
// `report`. Throws c10::ValueError, naming the line, for what is not a whole
// trace.
void ReplayFile(const std::string& path, const CrossRefOptions& options,
                Report& report);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_INTERNAL_TRACE_H_
