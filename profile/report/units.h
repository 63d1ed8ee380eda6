// Amounts and names, as the reports print them.

#ifndef FAUX_PROFILE_REPORT_UNITS_H_
#define FAUX_PROFILE_REPORT_UNITS_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"
#include "profile/report/profile_report.h"

namespace faux::internal {

inline std::string Scaled(double amount, double step,
                          std::initializer_list<const char*> units) {
  const auto* unit = units.begin();
  for (; amount >= step && unit + 1 != units.end(); ++unit) amount /= step;
  return absl::StrFormat("%.*f %s", unit == units.begin() ? 0 : 2, amount,
                         *unit);
}

inline std::string BytesText(int64_t bytes) {
  return Scaled(static_cast<double>(bytes), 1024,
                {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"});
}

inline std::string FlopsText(double flops) {
  return Scaled(flops, 1000,
                {"FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP", "EFLOP"});
}

inline std::string SecondsText(double seconds) {
  return Scaled(seconds * 1e6, 1000, {"us", "ms", "s"});
}

inline std::string ShareText(double part, double whole) {
  return absl::StrFormat("%.0f%%", whole > 0 ? 100 * part / whole : 0);
}

inline const char* TitleOf(MemoryKind kind) {
  constexpr const char* kTitles[] = {"parameters",      "gradients",
                                     "optimizer state", "activations",
                                     "other",           "workspace (estimate)"};
  return kTitles[static_cast<size_t>(kind)];
}

}  // namespace faux::internal

#endif  // FAUX_PROFILE_REPORT_UNITS_H_
