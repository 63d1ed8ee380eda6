#include "profile/allocator/workspace_settings.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/release.h"
#include "c10/util/env.h"

namespace faux::internal {
namespace {

int64_t BytesOfKib(double kib) {
  return static_cast<int64_t>(std::min(kib * 1024, 0x1p62));
}

// Of the digits that it starts with.
std::optional<double> LeadingNumber(const std::string& text) {
  const std::string digits(text.begin(),
                           std::ranges::find_if_not(text, absl::ascii_isdigit));
  if (digits.empty()) return std::nullopt;
  return std::min(std::strtod(digits.c_str(), nullptr), 0x1p62);
}

// Each `:size:count` adds that many blocks of so many KiB.
std::optional<int64_t> SumOfBlocks(const std::string& text) {
  const std::vector<std::string> fields = absl::StrSplit(text, ':');
  std::optional<double> kib;
  for (size_t i = 1; i + 1 < fields.size(); ++i) {
    const std::optional<double> size = LeadingNumber(fields[i]);
    const std::optional<double> count = LeadingNumber(fields[i + 1]);
    if (size && count && std::ranges::all_of(fields[i], absl::ascii_isdigit)) {
      kib = kib.value_or(0) + *size * *count;
      ++i;
    }
  }
  return kib ? std::optional(BytesOfKib(*kib)) : std::nullopt;
}

}  // namespace

WorkspaceSettings WorkspaceSettings::Read() {
  const std::optional<double> kib = LeadingNumber(
      c10::utils::get_env("CUBLASLT_WORKSPACE_SIZE").value_or(""));
  return {
      .blas = SumOfBlocks(
          c10::utils::get_env("CUBLAS_WORKSPACE_CONFIG").value_or("")),
      .blas_lt = kib ? std::optional(BytesOfKib(*kib)) : std::nullopt,
      .are_kept = c10::utils::check_env("TORCH_CUBLAS_WORKSPACE_CACHE")
                      .value_or(false) ||
                  release::kMinor < 16,
      .are_shared = c10::utils::check_env("TORCH_CUBLASLT_UNIFIED_WORKSPACE")
                        .value_or(release::kMinor >= 14)};
}

}  // namespace faux::internal
