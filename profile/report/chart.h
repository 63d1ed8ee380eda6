// The picture of a device's memory over time.

#ifndef FAUX_PROFILE_REPORT_CHART_H_
#define FAUX_PROFILE_REPORT_CHART_H_

#include <span>
#include <string>

#include "profile/report/profile_report.h"

namespace faux::internal {

// An SVG element, with stacked areas for the kinds. page_assets.h has its
// style.
std::string ChartOf(const DeviceMemory& memory,
                    std::span<const TrainingStep> steps);

}  // namespace faux::internal

#endif  // FAUX_PROFILE_REPORT_CHART_H_
