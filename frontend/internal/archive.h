// Takes the graph's JSON out of a .pt2 archive, and reads nothing else of it.

#ifndef FAUX_FRONTEND_INTERNAL_ARCHIVE_H_
#define FAUX_FRONTEND_INTERNAL_ARCHIVE_H_

#include <cstddef>
#include <string>

namespace faux::internal {

inline constexpr size_t kMostModelBytes = size_t{256} << 20;

// Throws c10::ValueError, which says what else the file is if it can tell.
std::string ReadModelJson(const std::string& path);

}  // namespace faux::internal

#endif  // FAUX_FRONTEND_INTERNAL_ARCHIVE_H_
