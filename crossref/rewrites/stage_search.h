// The search behind Bisector.

#ifndef FAUX_CROSSREF_REWRITES_STAGE_SEARCH_H_
#define FAUX_CROSSREF_REWRITES_STAGE_SEARCH_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "crossref/bisector.h"
#include "crossref/internal/fake_side.h"
#include "crossref/rewrites/decompositions.h"

namespace faux::internal {

class StageSearch {
 public:
  // A `side` takes the place of the subject in `crossref`.
  StageSearch(Decompositions decompositions, CrossRefOptions crossref,
              std::shared_ptr<const FakeSide> side);

  void AddStage(std::string_view name,
                const std::vector<std::string>& subsystems);
  bool Enabled(std::string_view stage) const;
  bool Applies(std::string_view stage, std::string_view subsystem,
               std::string_view description);
  Bisection Run(const std::function<bool()>& test);

 private:
  struct Stage {
    std::string name;
    std::vector<std::string> subsystems;
  };
  struct Application {
    std::string subsystem;
    std::string description;
  };
  struct Failure {
    std::string error;
    std::vector<Application> applications;
  };

  size_t IndexOf(std::string_view stage) const;
  bool Reaches(size_t stage) const;
  // With the stage's first `limit` applications. Null if the test passes.
  std::optional<Failure> Try(const std::function<bool()>& test, size_t stage,
                             size_t limit);
  Bisection Search(const std::function<bool()>& test, size_t stage,
                   Failure failure);

  const Decompositions decompositions_;
  const CrossRefOptions crossref_;
  const std::shared_ptr<const FakeSide> side_;

  mutable std::mutex mutex_;
  std::vector<Stage> stages_;
  // Of the run in progress.
  std::optional<size_t> stage_;
  size_t limit_ = 0;
  std::vector<Application> applied_;
};

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_REWRITES_STAGE_SEARCH_H_
