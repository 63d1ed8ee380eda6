// An operator at one set of arguments: its outputs there, its
// gradients, and its outputs nearby.

#ifndef FAUX_CROSSREF_AUDIT_CHECKS_GRADIENT_POINT_H_
#define FAUX_CROSSREF_AUDIT_CHECKS_GRADIENT_POINT_H_

#include <cstddef>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "crossref/audit/checks/slopes.h"
#include "crossref/internal/call_parser.h"
#include "crossref/values/run.h"

namespace faux::internal {

Numbers NumbersOf(const at::Tensor& tensor);

// With the sizes, dtype and device of `like`.
at::Tensor TensorOf(const Numbers& numbers, const at::Tensor& like);

// Each number moves in proportion to its size.
Numbers RandomDirection(const Numbers& point, std::mt19937_64& random);

// The tensors that require gradients are off by about 1%, which breaks ties.
Stack NearbyCopies(Values arguments);

// Dense and apart, with all that is inexact in that precision, if one is given.
Stack DenseArguments(ParsedCall call, std::optional<Dtype> precision);

bool AllUndefined(const std::vector<at::Tensor>& gradients);

class GradientPoint {
 public:
  struct Named {
    // Like "input x" or "output 0".
    std::string name;
    // Among all the tensors of its kind.
    size_t index;
    at::Tensor tensor;
  };

  // The tensors of `arguments` are dense and apart.
  GradientPoint(const Operator& op, Stack arguments);

  const Stack& arguments() const { return arguments_; }
  bool raised() const { return forward_.raised(); }
  // Those that require gradients. Written inputs count as outputs too.
  const std::vector<Named>& inputs() const { return inputs_; }
  const std::vector<Named>& outputs() const { return outputs_; }

  // As LAPACK does, in a result named `info`.
  bool ReportsFailure() const;

  // Whether a second run gives the same outputs.
  bool Repeats() const;

  // For each input, the gradient of one output, or an undefined tensor. Nothing
  // if the backward pass fails.
  std::optional<std::vector<at::Tensor>> Gradients(size_t output) const;

  // The sum of an output under the weights that Gradients takes, with other
  // numbers in one input. Nothing if the kernel refuses them.
  std::optional<double> WeightedSum(size_t output, size_t input,
                                    const Numbers& numbers) const;

  Slopes SlopesOf(size_t output, size_t input,
                  const at::Tensor& gradient) const;

 private:
  std::vector<Named> AllOutputs(const Run& run) const;
  // Without autograd, and with other numbers in one input.
  std::vector<Named> OutputsWith(const Named& input,
                                 const Numbers& numbers) const;

  const Operator& op_;
  Stack arguments_;
  std::vector<at::Tensor> leaves_;
  Run forward_;
  std::vector<Named> inputs_;
  std::vector<Named> outputs_;
};

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_AUDIT_CHECKS_GRADIENT_POINT_H_
