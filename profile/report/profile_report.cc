#include "profile/report/profile_report.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string_view>

#include "base/check.h"

namespace faux {
namespace {

void CheckIsSimulated(const ProfileReport& report) {
  FAUX_CHECK(!report.gpu.empty(),
             "this profile did not simulate the allocator; give its mode a "
             "model of GPU, such as h100");
}

}  // namespace

std::string_view NameOf(MemoryKind kind) {
  constexpr std::array kNames = {"parameters",  "gradients", "optimizer_state",
                                 "activations", "other",     "workspace"};
  return kNames.at(static_cast<size_t>(kind));
}

int64_t MemorySample::total() const {
  return std::reduce(bytes.begin(), bytes.end());
}

const DeviceMemory* ProfileReport::memory(c10::Device device) const {
  const DeviceMemory* highest = nullptr;
  for (const DeviceMemory& each : devices) {
    const bool matches = each.device.type() == device.type() &&
                         (!device.has_index() || !each.device.has_index() ||
                          each.device == device);
    if (matches &&
        (highest == nullptr || each.peak.total() > highest->peak.total())) {
      highest = &each;
    }
  }
  return highest;
}

int64_t ProfileReport::peak_bytes(c10::Device device) const {
  const DeviceMemory* found = memory(device);
  return found != nullptr ? found->peak.total() : 0;
}

int64_t ProfileReport::peak_reserved_bytes(c10::Device device) const {
  CheckIsSimulated(*this);
  int64_t highest = 0;
  for (const DeviceMemory& each : devices) {
    if (device.is_cuda() && (!device.has_index() || each.device == device))
      highest = std::max(highest, each.peak_reserved_bytes);
  }
  return highest;
}

bool ProfileReport::fits() const { return !runs_out() && doubts.empty(); }

bool ProfileReport::runs_out() const {
  CheckIsSimulated(*this);
  return !forecast.empty() ||
         std::ranges::any_of(devices, [](const DeviceMemory& memory) {
           return memory.shortage.has_value();
         });
}

double ProfileReport::forward_flops() const {
  double sum = 0;
  for (const OperatorCost& cost : operators) sum += cost.forward_flops;
  return sum;
}

double ProfileReport::backward_flops() const {
  double sum = 0;
  for (const OperatorCost& cost : operators) sum += cost.backward_flops;
  return sum;
}

}  // namespace faux
