// Finds the first thing that breaks a failing test: a decomposition, a fake
// kernel, or one application of a pass in your compiler.
//
//   faux::Bisector bisector;
//   bisector.AddStage("optimizer", {"fold", "fuse"});
//   std::cout << bisector.Run([&] { return Compile(model)(x).equal(y); });
//
// And in the compiler:
//
//   if (bisector.Applies("optimizer", "fuse", node.name())) Fuse(node);

#ifndef FAUX_CROSSREF_BISECTOR_H_
#define FAUX_CROSSREF_BISECTOR_H_

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "crossref/crossref_mode.h"
#include "crossref/decomposition_mode.h"

namespace faux {

namespace internal {
class StageSearch;
}  // namespace internal

struct Bisection {
  // "eager", "decompositions", "crossref" or one of yours. Empty if the test
  // passes at every stage.
  std::string stage;
  // Empty if the stage breaks the test with nothing applied.
  std::string subsystem;
  // Which application of the subsystem, counted from 0.
  std::optional<int64_t> number;
  std::string description;
};

std::ostream& operator<<(std::ostream& out, const Bisection& bisection);

// It starts with three stages, each on its own: the test as it is, with
// `decompositions` in place of their operators, and under CrossRefMode. Your
// stages follow in the order of their adding, each on top of those before.
class Bisector {
 public:
  explicit Bisector(const DecompositionTable& decompositions = {},
                    CrossRefOptions crossref = {});
  Bisector(const Bisector&) = delete;
  Bisector& operator=(const Bisector&) = delete;
  ~Bisector();

  void AddStage(std::string_view stage,
                const std::vector<std::string>& subsystems = {});

  // What your compiler asks before it runs a stage, and before each application
  // of a subsystem. Outside Run, both are true.
  bool Enabled(std::string_view stage) const;
  bool Applies(std::string_view stage, std::string_view subsystem,
               std::string_view description = "");

  // `test` fails by returning false or by throwing. It must make the same calls
  // each time, and starts each time from the CPU's present random state.
  Bisection Run(const std::function<bool()>& test);

 private:
  std::unique_ptr<internal::StageSearch> search_;
};

}  // namespace faux

#endif  // FAUX_CROSSREF_BISECTOR_H_
