// Which module a call belongs to. A backward step belongs to the module that
// made its autograd node.

#ifndef FAUX_PROFILE_RECORDER_MODULES_H_
#define FAUX_PROFILE_RECORDER_MODULES_H_

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/node_hash_set.h"

namespace faux::internal {

class Modules {
 public:
  void Enter(std::string_view name);
  void Leave();

  // Empty outside any module.
  std::string_view Current() const;

  // A copy that lives as long as this does.
  std::string_view Keep(std::string_view name);

 private:
  // Autograd numbers a thread's nodes in the order that it makes them.
  struct Change {
    uint64_t first_node;
    std::string_view module;
  };

  void NoteChange();

  absl::node_hash_set<std::string> names_;
  std::vector<std::string_view> open_;
  int opened_in_backward_ = 0;
  std::deque<Change> changes_;
};

}  // namespace faux::internal

#endif  // FAUX_PROFILE_RECORDER_MODULES_H_
