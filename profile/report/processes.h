// One report for a job of several processes.

#ifndef FAUX_PROFILE_REPORT_PROCESSES_H_
#define FAUX_PROFILE_REPORT_PROCESSES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "meta_kernels/gpus.h"
#include "profile/report/profile_report.h"

namespace faux::internal {

// For another process of the same build. This is no format for files.
std::string Pack(const ProfileReport& report);
ProfileReport Unpack(std::string_view packed);

// Adds the calls, collectives and steps of `other`. The times are those of the
// slower one.
void AddWork(ProfileReport& report, const ProfileReport& other);

// Each device keeps the memory of the fuller process.
void KeepFullest(ProfileReport& report, const ProfileReport& other);

// Raises a GPU's figures to what some processes reserve on it at one time. Each
// of them has a context of its own.
void ShareGpu(ProfileReport& report, const Gpu& model, c10::DeviceIndex index,
              const std::vector<int64_t>& reserved);

}  // namespace faux::internal

#endif  // FAUX_PROFILE_REPORT_PROCESSES_H_
