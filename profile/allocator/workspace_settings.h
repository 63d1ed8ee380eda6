// The environment variables that set the workspaces of cuBLAS and cuBLASLt.

#ifndef FAUX_PROFILE_ALLOCATOR_WORKSPACE_SETTINGS_H_
#define FAUX_PROFILE_ALLOCATOR_WORKSPACE_SETTINGS_H_

#include <cstdint>
#include <optional>

namespace faux::internal {

// In bytes. Each is empty if its variable is not set, or makes no sense.
struct WorkspaceSettings {
  static WorkspaceSettings Read();

  std::optional<int64_t> blas;
  std::optional<int64_t> blas_lt;
};

}  // namespace faux::internal

#endif  // FAUX_PROFILE_ALLOCATOR_WORKSPACE_SETTINGS_H_
