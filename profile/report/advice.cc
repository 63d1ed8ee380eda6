// What would make a job fit, by its own samples of memory.

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "meta_kernels/gpus.h"
#include "profile/report/profile_report.h"
#include "profile/report/summaries.h"
#include "profile/report/units.h"

namespace faux {
namespace {

using enum MemoryKind;
using internal::BytesText;

constexpr size_t kMostAdvice = 3;
constexpr int64_t kMostRanks = 1024;
// For the error of the figures, and the gaps between blocks.
constexpr double kLeastSlack = 1.1;
// Expandable segments leave next to no gaps.
constexpr double kSlackOfExpandableSegments = 1.01;
// What a first communicator of several ranks takes.
constexpr double kCommunicatorBytes = 1102 << 20;

struct Changes {
  bool checkpoints = false;
  bool halves_weights = false;
  bool halves_state = false;
  // 0 for as many as now.
  int64_t ranks = 0;
};

// Like "model.layers.3", for a module in that one. Empty outside such a list.
std::string_view LayerOf(std::string_view module) {
  for (size_t dot = module.find('.'); dot < module.size() - 1;
       dot = module.find('.', dot + 1)) {
    if (absl::ascii_isdigit(module[dot + 1]))
      return module.substr(0, module.find('.', dot + 1));
  }
  return {};
}

// The bytes of one kind at the peak, by where they lie.
struct Spread {
  Spread(const DeviceMemory& memory, MemoryKind kind) {
    for (const Allocations& group : memory.at_peak) {
      if (group.kind != kind) continue;
      const std::string_view layer = LayerOf(group.module);
      (layer.empty() ? outside : layers[layer]) +=
          static_cast<double>(group.bytes);
    }
    for (const double bytes : std::views::values(layers)) {
      inside += bytes;
      largest = std::max(largest, bytes);
    }
    for (const LiveTensors& tensors : memory.tensors_at_peak) {
      if (tensors.kind != kind) continue;
      const auto bytes = static_cast<double>(tensors.bytes);
      const bool is_cast = tensors.op == "aten::_to_copy";
      // A loss widens its input on purpose.
      const bool is_of_loss = absl::StrContains(tensors.op, "log_softmax") ||
                              absl::StrContains(tensors.op, "nll_loss") ||
                              (is_cast && LayerOf(tensors.module).empty());
      if (!tensors.shape.starts_with("float32")) {
        casts += is_cast ? bytes : 0;
      } else if (kind != kActivations || !is_of_loss) {
        share_of_floats += bytes / (inside + outside);
      }
    }
  }

  std::map<std::string_view, double> layers;
  double inside = 0;
  double outside = 0;
  double largest = 0;
  double share_of_floats = 0;
  // The narrower copies that autocast makes.
  double casts = 0;
};

class Adviser {
 public:
  Adviser(const ProfileReport& report, const DeviceMemory& memory)
      : memory_(memory),
        gpu_(*internal::FindGpu(report.gpu)),
        trains_(memory.peak[kGradients] > 0 || !report.steps.empty()) {
    for (const auto& [layer, bytes] : report.layer_inputs) {
      if (activations_.layers.contains(layer))
        layer_inputs_ += static_cast<double>(bytes);
    }
    for (const std::string_view layer : std::views::keys(activations_.layers))
      lists_.insert(layer.substr(0, layer.rfind('.')));
    for (const Collective& all : report.collectives) {
      if (all.name == "reduce_scatter") shards_ = std::max(shards_, all.ranks);
      group_ = std::max(group_, all.ranks);
    }
    for (const MemorySample& sample :
         memory.timeline | std::views::drop(memory.timeline.size() * 3 / 4)) {
      resting_parameters_ = std::min(resting_parameters_,
                                     static_cast<double>(sample[kParameters]));
      resting_other_ =
          std::min(resting_other_, static_cast<double>(sample[kOther]));
    }
  }

  std::vector<Advice> All() const {
    std::vector<Advice> all;
    const int64_t peak = memory_.peak.total();
    if (kSlackOfExpandableSegments * static_cast<double>(peak) <=
            static_cast<double>(memory_.capacity_bytes) &&
        memory_.peak_reserved_bytes > memory_.capacity_bytes) {
      const int64_t gaps = memory_.peak_reserved_bytes - peak;
      all.push_back({"Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
                     gaps,
                     absl::StrCat("That saves ", BytesText(gaps),
                                  " of gaps between tensors.")});
    }
    const Changes ways[] = {{.checkpoints = true},
                            {.halves_weights = true},
                            {.halves_state = true}};
    const size_t before = all.size();
    for (const Changes& changes : ways) AddIfEnough(changes, all);
    if (all.size() == before)
      AddIfEnough({.checkpoints = true, .halves_weights = true}, all);
    std::vector<Advice> hardware;
    AddLargerGpu(hardware);
    AddSharding(hardware, /*may_checkpoint=*/all.empty());
    // One place stays for a way that leaves the training as it is.
    all.resize(std::min(all.size(), kMostAdvice - (hardware.empty() ? 0 : 1)));
    all.insert(all.end(), hardware.begin(), hardware.end());
    all.resize(std::min(all.size(), kMostAdvice));
    for (Advice& each : all)
      each.text = absl::StrCat(each.change, ". ", each.text);
    return all;
  }

 private:
  // Those of the weights.
  double ShareOfNeedlessCasts() const {
    return std::min(activations_.casts,
                    (parameters_.inside + parameters_.outside) / 2) /
           std::max(activations_.inside + activations_.outside, 1.0);
  }

  double BytesAt(const MemorySample& sample, const Changes& changes) const {
    const auto of = [&](MemoryKind kind) {
      return static_cast<double>(sample[kind]);
    };
    const auto halved = [](const Spread& spread, bool halves) {
      return halves ? 1 - spread.share_of_floats / 2 : 1;
    };
    const double width = halved(parameters_, changes.halves_weights);
    const double state_width =
        changes.halves_state ? halved(state_, true) : width;
    double activations = of(kActivations);
    if (changes.checkpoints && activations_.inside > 0) {
      const double inside = std::min(activations, activations_.inside);
      // Where the layers' are all there is, backward is under way.
      const bool recomputes = activations - inside < activations_.outside / 2;
      activations += inside / activations_.inside * layer_inputs_ - inside +
                     (recomputes ? std::min(inside, activations_.largest) : 0);
    }
    const double kept =
        changes.ranks > 0
            ? static_cast<double>(shards_) / static_cast<double>(changes.ranks)
            : 1;
    const auto sharded = [&](double bytes, double most) {
      return bytes - (1 - kept) * std::min(bytes, most);
    };
    // An optimizer's intermediates.
    const double other = std::max(of(kOther) - resting_other_, 0.0);
    double weights = sharded(of(kParameters), resting_parameters_) +
                     sharded(of(kGradients), resting_parameters_);
    if (changes.ranks > 0 && shards_ == 1 && of(kActivations) >= other) {
      const double gathered = parameters_.outside + 2 * parameters_.largest;
      weights += gathered + std::min(of(kGradients), gathered);
    }
    // DDP has a second copy of the gradients.
    const double buckets =
        group_ > 1 && shards_ == 1
            ? std::min({of(kOther), resting_other_, resting_parameters_}) *
                  (changes.ranks > 0 ? 1 : 1 - width)
            : 0;
    return width * weights +
           state_width * kept * (of(kOptimizerState) + other) + of(kOther) -
           other - buckets +
           (halved(activations_, changes.halves_weights) -
            (changes.halves_weights ? ShareOfNeedlessCasts() : 0)) *
               activations +
           of(kWorkspace);
  }

  bool AddIfEnough(const Changes& changes, std::vector<Advice>& all) const {
    if ((changes.checkpoints &&
         (!trains_ || activations_.inside < 2 * activations_.largest ||
          activations_.inside == 0)) ||
        (changes.halves_weights && parameters_.share_of_floats < 0.5) ||
        (changes.halves_state && state_.share_of_floats < 0.5))
      return false;
    double peak = 0;
    for (const MemorySample& sample : memory_.timeline)
      peak = std::max(peak, BytesAt(sample, changes));
    const double outside =
        changes.ranks > 0 && group_ == 0 ? kCommunicatorBytes : 0;
    const auto saved = memory_.peak.total() - static_cast<int64_t>(peak);
    if (kLeastSlack * peak + outside >
            static_cast<double>(memory_.capacity_bytes) ||
        saved <= memory_.peak.total() / 20)
      return false;
    std::vector<std::string> parts;
    if (changes.ranks > 0)
      parts.push_back(absl::StrCat("shard each layer over ", changes.ranks,
                                   " ranks with FSDP"));
    if (changes.halves_weights)
      parts.push_back(
          absl::StrCat("create the weights in ",
                       gpu_.capability < 80 ? "float16" : "bfloat16"));
    if (changes.halves_state)
      parts.emplace_back("keep the optimizer's state in 16 bits");
    if (changes.checkpoints)
      parts.push_back(absl::StrCat("checkpoint each layer of ",
                                   absl::StrJoin(lists_, " and ")));
    std::string change = absl::StrJoin(parts, ", and ");
    change[0] = absl::ascii_toupper(change[0]);
    all.push_back(
        {change, saved,
         absl::StrCat("That saves ", BytesText(saved), ", so tensors take ",
                      BytesText(static_cast<int64_t>(peak)), ".")});
    return true;
  }

  void AddSharding(std::vector<Advice>& all, bool may_checkpoint) const {
    for (const bool checkpoints : {false, may_checkpoint}) {
      for (int64_t ranks = std::max(2 * shards_, group_); ranks <= kMostRanks;
           ranks *= 2) {
        if (AddIfEnough({.checkpoints = checkpoints, .ranks = ranks}, all))
          return;
      }
    }
  }

  void AddLargerGpu(std::vector<Advice>& all) const {
    const auto rank = [&](const internal::Gpu& gpu) {
      return std::tuple(
          std::lround(static_cast<double>(gpu.total_bytes) / 0x1p33),
          std::abs(gpu.capability - gpu_.capability), -gpu.memory_speed());
    };
    const internal::Gpu* best = nullptr;
    const int64_t lack = memory_.peak_reserved_bytes - memory_.capacity_bytes;
    for (const internal::Gpu& gpu : internal::AllGpus()) {
      // An older one may lack the job's kernels.
      const bool is_enough =
          gpu.capability >= std::min(gpu_.capability, 80) &&
          static_cast<double>(gpu.total_bytes - gpu_.total_bytes - lack) >
              0.02 * static_cast<double>(gpu.total_bytes);
      if (is_enough && gpu.total_bytes > gpu_.total_bytes &&
          (best == nullptr || rank(gpu) < rank(*best)))
        best = &gpu;
    }
    if (best == nullptr) return;
    all.push_back({absl::StrCat("Use the GPU ", best->name), 0,
                   absl::StrCat("It is the smallest that is enough, with ",
                                BytesText(best->total_bytes - gpu_.total_bytes),
                                " more.")});
  }

  const DeviceMemory& memory_;
  const internal::Gpu& gpu_;
  const bool trains_;
  const Spread parameters_ = {memory_, kParameters};
  const Spread state_ = {memory_, kOptimizerState};
  const Spread activations_ = {memory_, kActivations};
  double layer_inputs_ = 0;
  // Like "model.layers".
  std::set<std::string_view> lists_;
  int64_t shards_ = 1;
  int64_t group_ = 0;
  // The least in the last part of the run.
  double resting_parameters_ = HUGE_VAL;
  double resting_other_ = HUGE_VAL;
};

}  // namespace

std::vector<Advice> ProfileReport::advice() const {
  const DeviceMemory* memory = internal::FullestGpu(*this);
  // The samples say too little of memory that grows.
  if (memory == nullptr || !memory->shortage || memory->timeline.empty() ||
      !forecast.empty())
    return {};
  return Adviser(*this, *memory).All();
}

}  // namespace faux
