#include "crossref/bisector.h"

#include <memory>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "crossref/rewrites/stage_search.h"

namespace faux {

std::ostream& operator<<(std::ostream& out, const Bisection& bisection) {
  if (bisection.stage.empty()) return out << bisection.description;
  out << "stage " << bisection.stage;
  if (bisection.number) {
    out << ", subsystem " << bisection.subsystem << ", application "
        << *bisection.number;
  }
  return out << ": " << bisection.description;
}

Bisector::Bisector(const DecompositionTable& decompositions,
                   CrossRefOptions crossref)
    : search_(std::make_unique<internal::StageSearch>(
          internal::TableAccess::Resolve(decompositions), std::move(crossref),
          nullptr)) {}

Bisector::~Bisector() = default;

void Bisector::AddStage(std::string_view stage,
                        const std::vector<std::string>& subsystems) {
  search_->AddStage(stage, subsystems);
}

bool Bisector::Enabled(std::string_view stage) const {
  return search_->Enabled(stage);
}

bool Bisector::Applies(std::string_view stage, std::string_view subsystem,
                       std::string_view description) {
  return search_->Applies(stage, subsystem, description);
}

Bisection Bisector::Run(const std::function<bool()>& test) {
  return search_->Run(test);
}

}  // namespace faux
