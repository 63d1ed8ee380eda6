// Runs one node of a graph on metadata alone, where the direct path serves.

#ifndef FAUX_FRONTEND_INTERNAL_DIRECT_NODE_H_
#define FAUX_FRONTEND_INTERNAL_DIRECT_NODE_H_

#include <optional>

#include "c10/util/SmallVector.h"
#include "fake/internal/metadata_call.h"
#include "frontend/internal/program.h"
#include "frontend/internal/variables.h"

namespace faux::internal {

class DirectNode {
 public:
  // `device` takes the place of any that a node names.
  DirectNode(Variables& variables, std::optional<Device> device);

  // False, with nothing changed, if the node needs tensors.
  bool Run(const Node& node, const DeviceProfile& gpu, SymbolTable& table);

  const Results& results() const { return results_; }
  // One for each of the results' tensors; null for an undefined one.
  c10::ArrayRef<LazyTensor*> tensors() const { return tensors_; }

 private:
  Variables& variables_;
  const std::optional<Device> device_;
  ArgumentList arguments_;
  Results results_;
  c10::SmallVector<LazyTensor*, 3> tensors_;
};

}  // namespace faux::internal

#endif  // FAUX_FRONTEND_INTERNAL_DIRECT_NODE_H_
