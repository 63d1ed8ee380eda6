// Reads and writes whole text files, plain or gzipped.

#ifndef FAUX_CROSSREF_INTERNAL_FILES_H_
#define FAUX_CROSSREF_INTERNAL_FILES_H_

#include <string>
#include <string_view>
#include <vector>

namespace faux::internal {

// Throws c10::ValueError, which names the cause.
std::string ReadText(const std::string& path);

// Compresses if `path` ends in ".gz". An earlier file stays until this one is
// whole.
void WriteText(const std::string& path, std::string_view text);

struct Line {
  int number;
  std::string_view text;
};

// Those that are not blank, trimmed, whatever an editor ended them with.
std::vector<Line> LinesOf(std::string_view text);

}  // namespace faux::internal

#endif  // FAUX_CROSSREF_INTERNAL_FILES_H_
