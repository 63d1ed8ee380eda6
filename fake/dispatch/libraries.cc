#include "fake/dispatch/libraries.h"

#include <filesystem>
#include <string>

#include "base/system.h"

namespace faux::internal {

void LoadBackends() { OpenLibraryIfPresent("libtorch.so"); }

void LoadLibrary(const std::string& path) {
  LoadBackends();
  OpenLibrary(std::filesystem::absolute(path));
}

}  // namespace faux::internal
