// Checks each call that a program makes to some operators against the fake
// kernel, and keeps copies of some as examples for audits. It watches through
// the profiler's hook, so it changes no call.

#ifndef FAUX_CROSSREF_AUDIT_SUITE_COLLECTOR_H_
#define FAUX_CROSSREF_AUDIT_SUITE_COLLECTOR_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "crossref/internal/fake_side.h"
#include "crossref/report.h"
#include "fake/tensor/stack.h"

namespace faux::internal {

// The arguments of a call that returned, as they were before it.
struct Sample {
  // On their devices.
  Stack Arguments() const;

  // What sets it apart from other calls, but for sizes and values.
  std::vector<std::string> traits;
  // Dimensions of size 0 or 1 hide faults. After those, the smaller the better.
  std::pair<int64_t, int64_t> cost;
  Stack on_cpu;
  // Of its storages, in the order of their first use.
  std::vector<c10::Device> devices;
};

struct Collected {
  // The best of each kind, in the order in which the kinds came.
  std::vector<Sample> samples;
  // Why a call was not kept, if one was not.
  std::string trouble;
  // Of the check of each call, with one finding for each cause.
  Report calls;
  // For each of those findings, a call that shows it, if one could be kept.
  std::vector<Sample> failing;
};

struct CollectionSetup {
  std::vector<std::string> namespaces;
  std::shared_ptr<const FakeSide> side;
  // Whether a CUDA graph is being recorded, which forbids a copy.
  std::function<bool()> is_capturing;
  // Runs a fake kernel where torch.compile does not see it.
  std::function<void(absl::FunctionRef<void()>)> unwatched;
};

// There is one collection at a time, for all threads.
void StartCollecting(CollectionSetup setup);

// By operator.
std::map<std::string, Collected> StopCollecting();

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_SUITE_COLLECTOR_H_
