#include "profile/report/processes.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <tuple>

#include "nlohmann/json.hpp"
#include "profile/report/summaries.h"

template <>
struct nlohmann::adl_serializer<c10::Device> {
  static void to_json(json& out, c10::Device device) { out = device.str(); }
  static void from_json(const json& in, c10::Device& device) {
    device = c10::Device(in.get<std::string>());
  }
};

template <>
struct nlohmann::adl_serializer<std::optional<faux::Shortage>> {
  static void to_json(json& out, const std::optional<faux::Shortage>& shortage);
  static void from_json(const json& in,
                        std::optional<faux::Shortage>& shortage);
};

namespace faux {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MemorySample, call, bytes, reserved)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Allocations, kind, op, module, count, bytes)
NLOHMANN_DEFINE_DERIVED_TYPE_NON_INTRUSIVE(LiveTensors, Allocations, shape,
                                           source)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Shortage, call, op, module, source,
                                   requested_bytes, allocated_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceMemory, device, peak, peak_op,
                                   peak_module, at_peak, peak_tensor_bytes,
                                   live, timeline, tensors_at_peak,
                                   capacity_bytes, peak_reserved_bytes,
                                   shortage, outside_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Collective, name, calls, bytes, ranks)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainingStep, last_call, flops, end_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TimeShare, name, seconds, calls,
                                   calls_without_estimate)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StepTime, gpu, calibrated_on, seconds,
                                   kernel_seconds, arithmetic_seconds,
                                   communication_seconds, bubble_seconds,
                                   launches, operators, modules,
                                   unusual_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OperatorCost, op, forward_calls,
                                   backward_calls, forward_flops,
                                   backward_flops, calls_without_formula)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProfileReport, devices, operators, notes,
                                   gpu, collectives, steps, doubts, forecast,
                                   remarks, process_bytes, kernel_seconds,
                                   seconds, step_time, layer_inputs)

}  // namespace faux

void nlohmann::adl_serializer<std::optional<faux::Shortage>>::to_json(
    json& out, const std::optional<faux::Shortage>& shortage) {
  if (shortage) out = *shortage;
}

void nlohmann::adl_serializer<std::optional<faux::Shortage>>::from_json(
    const json& in, std::optional<faux::Shortage>& shortage) {
  if (!in.is_null()) shortage = in.get<faux::Shortage>();
}

namespace faux::internal {
namespace {

// The item with that key, which is added if there is none.
template <typename Item, typename Key>
Item& ItemWith(std::vector<Item>& items, Key Item::* field, const Key& key) {
  const auto found = std::ranges::find(items, key, field);
  if (found != items.end()) return *found;
  items.emplace_back().*field = key;
  return items.back();
}

}  // namespace

std::string Pack(const ProfileReport& report) {
  std::string packed;
  nlohmann::json::to_cbor(report, packed);
  return packed;
}

ProfileReport Unpack(std::string_view packed) {
  return nlohmann::json::from_cbor(packed).get<ProfileReport>();
}

void AddWork(ProfileReport& report, const ProfileReport& other) {
  for (const OperatorCost& cost : other.operators) {
    OperatorCost& sum = ItemWith(report.operators, &OperatorCost::op, cost.op);
    sum.forward_calls += cost.forward_calls;
    sum.backward_calls += cost.backward_calls;
    sum.forward_flops += cost.forward_flops;
    sum.backward_flops += cost.backward_flops;
    sum.calls_without_formula += cost.calls_without_formula;
  }
  for (const auto& [name, calls, bytes, ranks] : other.collectives) {
    Collective& sum = ItemWith(report.collectives, &Collective::name, name);
    sum.calls += calls;
    sum.bytes += bytes;
    sum.ranks = std::max(sum.ranks, ranks);
  }
  if (std::pair(other.steps.size(), other.seconds) >
      std::pair(report.steps.size(), report.seconds))
    report.step_time = other.step_time;
  report.kernel_seconds = std::max(report.kernel_seconds, other.kernel_seconds);
  report.seconds = std::max(report.seconds, other.seconds);
  report.layer_inputs.insert(other.layer_inputs.begin(),
                             other.layer_inputs.end());
  if (other.steps.size() > report.steps.size()) report.steps = other.steps;
  SortLists(report);
}

void KeepFullest(ProfileReport& report, const ProfileReport& other) {
  const auto fullness = [](const DeviceMemory& memory) {
    return std::tuple(memory.shortage.has_value(), memory.peak_reserved_bytes,
                      memory.peak.total());
  };
  for (const DeviceMemory& memory : other.devices) {
    DeviceMemory& kept =
        ItemWith(report.devices, &DeviceMemory::device, memory.device);
    if (fullness(memory) > fullness(kept)) kept = memory;
  }
  SortLists(report);
}

void ShareGpu(ProfileReport& report, const Gpu& model, c10::DeviceIndex index,
              const std::vector<int64_t>& reserved) {
  DeviceMemory& memory = ItemWith(report.devices, &DeviceMemory::device,
                                  c10::Device(c10::kCUDA, index));
  const int64_t held = std::reduce(reserved.begin(), reserved.end());
  const int64_t total = held + (std::ssize(reserved) - 1) *
                                   (model.total_bytes - model.usable_bytes());
  if (memory.capacity_bytes == 0) memory.capacity_bytes = model.usable_bytes();
  if (total > memory.peak_reserved_bytes) {
    const int64_t others = held - memory.peak_reserved_bytes;
    if (others > 0) {
      memory.peak[MemoryKind::kOther] += others;
      memory.at_peak.push_back({.op = "other processes", .bytes = others});
      std::ranges::stable_sort(memory.at_peak, std::greater(),
                               &Allocations::bytes);
    }
    memory.peak_reserved_bytes = total;
  }
  if (total > model.usable_bytes() && !memory.shortage) {
    const int64_t largest = std::ranges::max(reserved);
    memory.shortage = {.op = "A process",
                       .requested_bytes = largest,
                       .allocated_bytes = total - largest};
  }
  SortLists(report);
}

}  // namespace faux::internal
