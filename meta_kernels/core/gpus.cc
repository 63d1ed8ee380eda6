#include "meta_kernels/gpus.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"

namespace faux::internal {

namespace {

constexpr int64_t GiB(double count) {
  return static_cast<int64_t>(count * (1 << 30));
}

// The most that an H200 showed once a job's kernels had loaded. It is taken for
// the others too.
constexpr int64_t kContextBytes = int64_t{840} << 20;

// By capability, and the most common one of each last. The sizes differ a
// little between drivers.
constexpr Gpu kGpus[] = {
    {"v100-16gb", 70, GiB(15.77), 80, 877, 4096, 6, 125, 15.7, 150},
    {"v100-32gb", 70, GiB(31.73), 80, 877, 4096, 6, 125, 15.7, 150},
    {"t4", 75, GiB(14.56), 40, 5001, 256, 4, 65, 8.1},
    {"a30", 80, GiB(23.50), 56, 1215, 3072, 24, 165, 10.3},
    {"a100-40gb", 80, GiB(39.49), 108, 1215, 5120, 40, 312, 19.5, 300},
    {"a100-80gb", 80, GiB(79.25), 108, 1593, 5120, 40, 312, 19.5, 300},
    {"rtx3090", 86, GiB(23.56), 82, 9751, 384, 6, 71, 35.6},
    {"a40", 86, GiB(44.35), 84, 7251, 384, 6, 150, 37.4},
    {"a4000", 86, GiB(15.61), 48, 7001, 256, 4, 77, 19.2},
    {"a5000", 86, GiB(23.55), 64, 8001, 384, 6, 111, 27.8},
    {"a6000", 86, GiB(47.40), 84, 8001, 384, 6, 155, 38.7},
    {"a10g", 86, GiB(22.06), 80, 6251, 384, 6, 70, 35},
    {"a10", 86, GiB(22.06), 72, 6251, 384, 6, 125, 31.2},
    {"l4", 89, GiB(22.03), 58, 6251, 192, 48, 121, 30.3},
    {"rtx4090", 89, GiB(23.52), 128, 10501, 384, 72, 165, 82.6},
    {"rtx6000-ada", 89, GiB(47.38), 142, 10001, 384, 96, 364, 91.1},
    {"l40", 89, GiB(44.39), 142, 9001, 384, 96, 181, 90.5},
    {"l40s", 89, GiB(44.39), 142, 9001, 384, 96, 362, 91.6},
    {"h100-pcie", 90, GiB(79.11), 114, 1593, 5120, 50, 756, 51},
    {"h100-nvl", 90, GiB(93.09), 132, 2619, 6016, 60, 835, 60},
    {"gh200", 90, GiB(94.50), 132, 2619, 6144, 60, 989, 67},
    {"h200", 90, 150'109'880'320, 132, 3201, 6016, 60, 989, 67, 450},
    {"h100", 90, GiB(79.18), 132, 2619, 5120, 50, 989, 67, 450},
    {"gb200", 100, GiB(184.31), 152, 3996, 7680, 126, 2500, 80, 900},
    {"b200", 100, GiB(178.35), 148, 3996, 7680, 126, 2250, 75, 900},
    {"b300", 103, GiB(267.69), 148, 3996, 7680, 126, 2250, 75, 900},
    {"rtx-pro-6000", 120, GiB(94.97), 188, 14001, 512, 128, 504, 125},
    {"rtx5090", 120, GiB(31.36), 170, 14001, 512, 96, 210, 105},
};

std::string Squeezed(std::string_view name) {
  std::string letters = absl::AsciiStrToLower(name);
  std::erase_if(letters,
                [](char c) { return c == ' ' || c == '-' || c == '_'; });
  return letters;
}

}  // namespace

int64_t Gpu::usable_bytes() const { return total_bytes - kContextBytes; }

std::span<const Gpu> AllGpus() { return kGpus; }

const Gpu* FindGpu(std::string_view name) {
  const auto* found = std::ranges::find(
      kGpus, Squeezed(name), [](const Gpu& gpu) { return Squeezed(gpu.name); });
  return found != std::end(kGpus) ? found : nullptr;
}

std::string GpuNames() {
  return absl::StrJoin(kGpus, ", ", [](std::string* out, const Gpu& each) {
    out->append(each.name);
  });
}

const Gpu& GpuOf(const DeviceProfile& profile) {
  if (const Gpu* gpu = FindGpu(profile.model)) return *gpu;
  const auto* newer =
      std::ranges::upper_bound(kGpus, profile.capability, {}, &Gpu::capability);
  return newer == kGpus ? *newer : newer[-1];
}

}  // namespace faux::internal
