#include <cstdint>
#include <string>
#include <vector>

#include "nlohmann/json.hpp"
#include "profile/report/profile_report.h"
#include "profile/report/summaries.h"

namespace faux {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersion = 1;

Json Whole(double flops) {
  return flops < 0x1p63 ? Json(static_cast<int64_t>(flops)) : Json(flops);
}

Json Described(const MemorySample& sample) {
  Json object = {{"call", sample.call}, {"total", sample.total()}};
  for (const MemoryKind kind : kMemoryKinds)
    object[NameOf(kind)] = sample[kind];
  object["reserved"] = sample.reserved;
  return object;
}

Json Described(const Allocations& group) {
  return {{"kind", NameOf(group.kind)},
          {"op", group.op},
          {"module", group.module},
          {"count", group.count},
          {"bytes", group.bytes}};
}

Json Described(const LiveTensors& tensors) {
  Json object = Described(static_cast<const Allocations&>(tensors));
  object["shape"] = tensors.shape;
  object["source"] = tensors.source;
  return object;
}

Json Described(const Shortage& shortage) {
  return {{"call", shortage.call},
          {"op", shortage.op},
          {"module", shortage.module},
          {"source", shortage.source},
          {"requested_bytes", shortage.requested_bytes},
          {"allocated_bytes", shortage.allocated_bytes}};
}

Json Described(const Collective& all) {
  return {{"name", all.name},
          {"calls", all.calls},
          {"bytes", all.bytes},
          {"ranks", all.ranks}};
}

Json Described(const TrainingStep& step) {
  return {{"last_call", step.last_call},
          {"flops", Whole(step.flops)},
          {"end_seconds", step.end_seconds}};
}

Json Described(const TimeShare& share) {
  return {{"name", share.name},
          {"seconds", share.seconds},
          {"calls", share.calls},
          {"calls_without_estimate", share.calls_without_estimate}};
}

Json Described(const Advice& advice) {
  return {{"change", advice.change},
          {"saved_bytes", advice.saved_bytes},
          {"text", advice.text}};
}

Json Described(const OperatorCost& cost) {
  return {{"op", cost.op},
          {"forward_calls", cost.forward_calls},
          {"backward_calls", cost.backward_calls},
          {"forward_flops", Whole(cost.forward_flops)},
          {"backward_flops", Whole(cost.backward_flops)},
          {"calls_without_formula", cost.calls_without_formula}};
}

Json Described(const DeviceMemory& memory);

template <typename Item>
Json Described(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(Described(item));
  return list;
}

Json Described(const DeviceMemory& memory) {
  Json object = {{"device", memory.device.str()},
                 {"peak_bytes", memory.peak.total()},
                 {"peak_tensor_bytes", memory.peak_tensor_bytes},
                 {"peak_op", memory.peak_op},
                 {"peak_module", memory.peak_module},
                 {"peak", Described(memory.peak)},
                 {"live", Described(memory.live)},
                 {"at_peak", Described(memory.at_peak)},
                 {"tensors_at_peak", Described(memory.tensors_at_peak)},
                 {"timeline", Described(memory.timeline)}};
  if (memory.capacity_bytes > 0) {
    object["capacity_bytes"] = memory.capacity_bytes;
    object["outside_bytes"] = memory.outside_bytes;
    object["peak_reserved_bytes"] = memory.peak_reserved_bytes;
    object["shortage"] = memory.shortage ? Described(*memory.shortage) : Json();
  }
  return object;
}

Json Described(const StepTime& time) {
  if (time.gpu.empty()) return {};
  return {{"gpu", time.gpu},
          {"calibrated_on", time.calibrated_on},
          {"seconds", time.seconds},
          {"kernel_seconds", time.kernel_seconds},
          {"arithmetic_seconds", time.arithmetic_seconds},
          {"communication_seconds", time.communication_seconds},
          {"bubble_seconds", time.bubble_seconds},
          {"unusual_seconds", time.unusual_seconds},
          {"launches", time.launches},
          {"operators", Described(time.operators)},
          {"modules", Described(time.modules)}};
}

}  // namespace

std::string ProfileReport::ToJson() const {
  const Json report = {
      {"format", "faux-profile"},
      {"version", kVersion},
      {"gpu", gpu.empty() ? Json() : Json(gpu)},
      {"fits", gpu.empty() || fits() == runs_out() ? Json() : Json(fits())},
      {"verdict", internal::VerdictOf(*this)},
      {"doubts", doubts},
      {"process_bytes", process_bytes},
      {"flops", Whole(flops())},
      {"forward_flops", Whole(forward_flops())},
      {"backward_flops", Whole(backward_flops())},
      {"kernel_seconds", kernel_seconds},
      {"seconds", seconds},
      {"step_time", Described(step_time)},
      {"advice", Described(advice())},
      {"notes", notes},
      {"steps", Described(steps)},
      {"collectives", Described(collectives)},
      {"operators", Described(operators)},
      {"devices", Described(devices)}};
  return report.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace faux
