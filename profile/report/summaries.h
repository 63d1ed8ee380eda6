// The sentences that the text and the page of a report share.

#ifndef FAUX_PROFILE_REPORT_SUMMARIES_H_
#define FAUX_PROFILE_REPORT_SUMMARIES_H_

#include <string>
#include <vector>

#include "profile/report/profile_report.h"

namespace faux::internal {

// Into the orders that ProfileReport promises.
void SortByFlops(std::vector<OperatorCost>& costs);
void SortLists(ProfileReport& report);

// Null if nothing was on one.
const DeviceMemory* FullestGpu(const ProfileReport& report);

// Like "Fits on h100. It reserves ...". Empty if the report has no GPU.
std::string VerdictOf(const ProfileReport& report);

// Like "at call 12, aten::mm in model.head".
std::string PlaceOfPeak(const DeviceMemory& memory);

// Like "2.00 TFLOP in step 3, the last". Empty if there were none.
std::string StepsText(const ProfileReport& report);

// Whether it is the CPU's, and next to nothing beside that of a GPU.
bool IsNegligible(const DeviceMemory& memory, const ProfileReport& report);

}  // namespace faux::internal

#endif  // FAUX_PROFILE_REPORT_SUMMARIES_H_
