// Runs the real kernel for a derivation, and keeps the count.

#ifndef FAUX_CROSSREF_AUDIT_DERIVE_LAB_H_
#define FAUX_CROSSREF_AUDIT_DERIVE_LAB_H_

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "crossref/audit/derive/draft.h"
#include "crossref/audit/process/journal.h"

namespace faux::internal::derivation {

// One tensor, integer or None among the results.
struct Returned {
  enum class Kind : uint8_t { kNone, kTensor, kNumber, kUnfit };

  Kind kind = Kind::kNone;
  // Of the return that is it, or holds it.
  size_t position = 0;
  Dtype dtype = c10::kFloat;
  bool is_cuda = false;
  // The index of the input tensor whose storage it has, or -1.
  int64_t base = -1;
  // Whether it is that tensor itself.
  bool is_base = false;
  int64_t offset = 0;
  // An integer is the one size.
  std::vector<int64_t> sizes = {};
  std::vector<int64_t> strides = {};
};

struct Sample {
  Draft draft;
  std::vector<Returned> results;
  // How long the real kernel took.
  double seconds = 0;
};

// Like "(float32[3, 4], 2) gives int64[3]".
std::string TextOf(const Sample& sample);

// It ends the whole derivation.
struct GivingUp : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Lab {
 public:
  using Clock = std::chrono::steady_clock;

  Lab(const Operator& op, Journal& journal, Clock::time_point deadline)
      : op_(op), journal_(journal), deadline_(deadline) {}

  const Operator& op() const { return op_; }

  // Nothing if the kernel refuses, crashes or hangs, or if the call is too
  // large. Throws GivingUp.
  std::optional<Sample> Run(const Draft& draft);
  bool has_crashed() const { return has_crashed_; }
  // Why the latest gave nothing.
  const std::string& refusal() const { return refusal_; }

  // Counts work by about the seconds that it takes. The count is the same in
  // every run, unlike the clock, so a search may decide by it. Throws GivingUp
  // at the deadline.
  void Spend(double seconds);
  double effort() const { return effort_; }
  // Runs `search`, unless one of that name has failed before, also in a process
  // that has crashed since.
  void SearchOnce(const std::string& name, absl::FunctionRef<bool()> search);

  // From 0 up to `count`, which it leaves out. The same on every machine.
  int64_t Pick(int64_t count) {
    return static_cast<int64_t>(random_() % static_cast<uint64_t>(count));
  }

  int64_t refused() const { return refused_; }
  int64_t fatal() const { return fatal_; }

 private:
  const Operator& op_;
  Journal& journal_;
  const Clock::time_point deadline_;
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a search repeats.
  std::mt19937_64 random_{0};
  std::map<std::string, Ending> endings_;
  std::string refusal_;
  bool has_crashed_ = false;
  int64_t refused_ = 0;
  int64_t fatal_ = 0;
  double effort_ = 0;
  std::set<std::string> failed_searches_;
};

}  // namespace faux::internal::derivation

#endif  // FAUX_CROSSREF_AUDIT_DERIVE_LAB_H_
