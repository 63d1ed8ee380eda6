// Keeps extra real runs from showing, and makes them repeat.

#ifndef FAUX_CROSSREF_VALUES_REPEATABLE_H_
#define FAUX_CROSSREF_VALUES_REPEATABLE_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "ATen/core/Generator.h"
#include "ATen/core/Tensor.h"

namespace faux::internal {

// The default generators of the CPU and of a device, as they were at its start.
// It puts them back at its end.
class SavedRandomState {
 public:
  explicit SavedRandomState(c10::Device device);
  SavedRandomState(const SavedRandomState&) = delete;
  SavedRandomState& operator=(const SavedRandomState&) = delete;
  ~SavedRandomState() { Restore(); }

  void Restore();
  // Whether anything has been drawn since.
  bool Advanced();

 private:
  std::vector<std::pair<at::Generator, at::Tensor>> states_;
};

// While any lives, new CPU memory holds zeros, so that what a kernel leaves
// unwritten compares equal.
class ZeroedAllocations {
 public:
  // A larger allocation throws.
  explicit ZeroedAllocations(size_t most_bytes = SIZE_MAX);
  ZeroedAllocations(const ZeroedAllocations&) = delete;
  ZeroedAllocations& operator=(const ZeroedAllocations&) = delete;
  ~ZeroedAllocations();
};

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_VALUES_REPEATABLE_H_
