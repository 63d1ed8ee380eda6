// The environment variables that set the workspaces of cuBLAS and cuBLASLt.

#ifndef FAUX_PROFILE_ALLOCATOR_WORKSPACE_SETTINGS_H_
#define FAUX_PROFILE_ALLOCATOR_WORKSPACE_SETTINGS_H_

#include <cstdint>
#include <optional>

namespace faux::internal {

struct WorkspaceSettings {
  static WorkspaceSettings Read();

  // In bytes. Each is empty if its variable is not set, or makes no sense.
  std::optional<int64_t> blas;
  std::optional<int64_t> blas_lt;
  // If not, each call takes a workspace and gives it back.
  bool are_kept = true;
  // Whether cuBLASLt uses the one that cuBLAS keeps.
  bool are_shared = false;
};

}  // namespace faux::internal

#endif  // FAUX_PROFILE_ALLOCATOR_WORKSPACE_SETTINGS_H_
