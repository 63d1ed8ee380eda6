// Finite differences of one output of an operator, along one of its inputs.

#ifndef FAUX_CROSSREF_AUDIT_CHECKS_SLOPES_H_
#define FAUX_CROSSREF_AUDIT_CHECKS_SLOPES_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace faux::internal {

// A tensor's elements in order, with two numbers for each complex one.
using Numbers = std::vector<double>;

// The derivative of the output's weighted sum in one direction.
struct Slope {
  enum class Verdict : uint8_t { kAgrees, kDiffers, kUnclear };

  Verdict verdict = Verdict::kUnclear;
  double measured = 0;
  // What the gradient gives.
  double claimed = 0;
};

class Slopes {
 public:
  // Gives the output for an input, or nothing if the kernel refuses that.
  using Function = std::function<std::optional<Numbers>(const Numbers&)>;

  // `gradient` is what the backward pass made of the incoming `weights`.
  Slopes(Function function, Numbers input, Numbers output, Numbers weights,
         Numbers gradient);

  // It differs only where steps of several lengths, to the left and to the
  // right, agree with each other. So a kink, a jump or noise is unclear.
  Slope Along(const Numbers& direction) const;

 private:
  struct Estimate {
    double slope;
    // Between the slopes on the two sides.
    double bend;
  };

  std::optional<Estimate> WithStep(const Numbers& direction, double step) const;
  std::optional<double> OneSided(const Numbers& direction, double step) const;

  Function function_;
  Numbers input_;
  Numbers output_;
  Numbers weights_;
  Numbers gradient_;
};

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_CHECKS_SLOPES_H_
