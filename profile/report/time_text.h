// The sentences on time that the text and the page of a report share.

#ifndef FAUX_PROFILE_REPORT_TIME_TEXT_H_
#define FAUX_PROFILE_REPORT_TIME_TEXT_H_

#include <string>
#include <vector>

#include "profile/report/profile_report.h"

namespace faux::internal {

// The first gives the time. There are none if no work reached a GPU.
std::vector<std::string> TimeSentencesOf(const ProfileReport& report);

}  // namespace faux::internal

#endif  // FAUX_PROFILE_REPORT_TIME_TEXT_H_
