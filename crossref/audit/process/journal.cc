#include "crossref/audit/process/journal.h"

#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"

namespace faux::internal {

namespace {

// Records follow the shared part. Each is this, and then its text.
struct Head {
  uint64_t key;
  uint64_t kind;
  uint64_t size;
};

}  // namespace

Ending Journal::Step(std::string_view name,
                     absl::FunctionRef<std::string()> run) {
  // Unlike Abseil's hash, this one is the same in every process.
  const uint64_t key = std::hash<std::string_view>()(name);
  if (std::optional<Ending> known = Find(key)) return *std::move(known);
  if (shared().winding_up) return {Ending::Kind::kNotRun};
  const uint64_t outer = shared().running.exchange(key);
  ++shared().begun;
  Ending ending = {.text = run()};
  Record(key, ending);
  ++shared().ended;
  shared().running = outer;
  return ending;
}

void Journal::Record(uint64_t key, const Ending& ending) {
  const Head head = {key, static_cast<uint64_t>(ending.kind),
                     ending.text.size()};
  file_.Append(absl::StrCat(
      std::string_view(reinterpret_cast<const char*>(&head), sizeof(head)),
      ending.text));
}

void Journal::Load() {
  const std::string bytes = file_.ReadFrom(loaded_);
  std::string_view rest = bytes;
  for (Head head = {}; rest.size() >= sizeof(head);) {
    std::memcpy(&head, rest.data(), sizeof(head));
    if (head.size > rest.size() - sizeof(head)) break;
    known_[head.key] = {static_cast<Ending::Kind>(head.kind),
                        std::string(rest.substr(sizeof(head), head.size))};
    rest.remove_prefix(sizeof(head) + head.size);
  }
  // A process may have been killed in the middle of a record.
  loaded_ += std::ssize(bytes) - std::ssize(rest);
  if (!rest.empty()) file_.Truncate(loaded_);
}

std::optional<Ending> Journal::Find(uint64_t key) const {
  const auto found = known_.find(key);
  return found == known_.end() ? std::nullopt : std::optional(found->second);
}

void Journal::Finish(const Ending& ending) {
  Record(kWholeAudit, ending);
  shared().finished = true;
}

}  // namespace faux::internal
