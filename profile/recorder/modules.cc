#include "profile/recorder/modules.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string_view>

#include "ATen/SequenceNumber.h"
#include "fake/dispatch/autograd_engine.h"

namespace faux::internal {
namespace {

// Many times those of one step of a large model.
constexpr size_t kMostChanges = size_t{1} << 16;

}  // namespace

void Modules::Enter(std::string_view name) {
  open_.push_back(Keep(name));
  if (IsInBackward()) ++opened_in_backward_;
  NoteChange();
}

void Modules::Leave() {
  if (open_.empty()) return;
  open_.pop_back();
  if (opened_in_backward_ > 0) --opened_in_backward_;
  NoteChange();
}

std::string_view Modules::Current() const {
  const std::optional<BackwardStep> step = CurrentBackwardStep();
  // A checkpoint enters its modules again in the course of backward.
  if (!step || opened_in_backward_ > 0) {
    return open_.empty() ? std::string_view() : open_.back();
  }
  const auto after =
      std::ranges::upper_bound(changes_, step->number, {}, &Change::first_node);
  return after == changes_.begin() ? std::string_view()
                                   : std::prev(after)->module;
}

std::string_view Modules::Keep(std::string_view name) {
  return *names_.emplace(name).first;
}

void Modules::NoteChange() {
  const uint64_t next_node = at::sequence_number::peek();
  if (!changes_.empty() && changes_.back().first_node == next_node) {
    changes_.pop_back();
  }
  if (changes_.size() == kMostChanges) changes_.pop_front();
  changes_.push_back(
      {next_node, open_.empty() ? std::string_view() : open_.back()});
}

}  // namespace faux::internal
