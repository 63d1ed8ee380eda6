// Sums up blocks of memory for a report.

#ifndef FAUX_PROFILE_TIMELINE_LIVE_TENSORS_H_
#define FAUX_PROFILE_TIMELINE_LIVE_TENSORS_H_

#include <span>
#include <vector>

#include "profile/report/profile_report.h"
#include "profile/timeline/ledger.h"

namespace faux::internal {

// By kind, operator and module. Largest first.
std::vector<Allocations> Grouped(std::span<const Block> blocks);

// Also by shape and source line, but across the numbers in modules' paths.
std::vector<LiveTensors> RolledUp(std::span<const Block> blocks);

}  // namespace faux::internal

#endif  // FAUX_PROFILE_TIMELINE_LIVE_TENSORS_H_
