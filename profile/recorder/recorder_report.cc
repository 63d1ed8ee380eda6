// The part of the Recorder that sums up.

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "profile/recorder/recorder.h"
#include "profile/report/summaries.h"

namespace faux::internal {

void Recorder::AddNote(const std::string& text) {
  notes_.try_emplace(text, notes_.size());
}

void Recorder::NoteLayerInput(const std::string& module,
                              const at::Tensor& input) {
  int64_t& bytes = layer_inputs_[module];
  bytes = std::max(bytes, estimate_(input.sym_numel()) *
                              static_cast<int64_t>(input.itemsize()));
}

void Recorder::AddCollective(const std::string& name, int64_t bytes,
                             int64_t ranks) {
  Collective& all =
      collectives_.try_emplace(name, Collective{name}).first->second;
  ++all.calls;
  all.bytes += bytes;
  all.ranks = std::max(all.ranks, ranks);
}

void Recorder::HoldOutside(c10::DeviceIndex index, const std::string& holder,
                           int64_t bytes) {
  if (gpus() == nullptr) return;
  const std::string_view source =
      options_.find_source != nullptr ? options_.find_source() : "";
  gpus()->HoldOutside(index, {.call = call_,
                              .op = holder,
                              .source = std::string(source),
                              .requested_bytes = bytes});
}

void Recorder::EndStep() {
  steps_.push_back({call_ - 1, std::exchange(flops_of_step_, 0),
                    time_sheet_.timeline().horizon()});
  time_sheet_.EndStep();
}

ProfileReport Recorder::Report() {
  ForgetEnded();
  ProfileReport report;
  for (const Ledger& ledger : ledgers_) {
    std::vector<Block> live;
    for (const auto& [storage, entry] : entries_) {
      if (entry.ledger == &ledger) live.push_back(entry.block);
    }
    for (const auto& [key, block] : workspaces_) {
      if (std::get<Ledger*>(key) == &ledger) live.push_back(block);
    }
    DeviceMemory memory = ledger.Report(live, call_, ReservedOn(ledger));
    if (gpus_) gpus_->Complete(memory);
    if (memory.peak.total() > 0) report.devices.push_back(std::move(memory));
  }
  report.operators = Operators();
  report.notes = Notes();
  if (gpus_) report.gpu = gpus_->model().name;
  for (const auto& [name, all] : collectives_)
    report.collectives.push_back(all);
  report.steps = steps_;
  report.layer_inputs = layer_inputs_;
  report.kernel_seconds = time_sheet_.kernel_seconds();
  report.seconds = time_sheet_.timeline().horizon();
  report.step_time = time_sheet_.Report();
  SortLists(report);
  return report;
}

std::vector<OperatorCost> Recorder::Operators() const {
  std::vector<OperatorCost> costs;
  costs.reserve(rows_.size());
  for (const auto& [op, row] : rows_) costs.push_back(row.total);
  SortByFlops(costs);
  return costs;
}

std::vector<std::string> Recorder::Notes() const {
  std::set<std::string> assumptions;
  for (const auto& answerer : assuming_)
    assumptions.merge(answerer->assumptions());
  std::vector<std::string> notes(notes_.size());
  for (const auto& [text, index] : notes_) notes[index] = text;
  notes.insert(notes.end(), assumptions.begin(), assumptions.end());
  for (const std::string& option :
       gpus_ ? gpus_->ignored_options() : std::vector<std::string>())
    notes.push_back("the allocator's option " + option + " is not simulated");
  if (estimate_.used_hint()) {
    notes.emplace_back("symbolic sizes count as their hints");
  }
  if (estimate_.used_bound()) {
    notes.emplace_back("sizes with no hint count as their upper bounds");
  }
  if (estimate_.found_no_bound()) {
    notes.emplace_back(
        "sizes with no hint and no bound count as 0, so the figures are too "
        "low");
  }
  return notes;
}

}  // namespace faux::internal
