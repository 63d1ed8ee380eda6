// Reads and writes whole text files, plain or gzipped.

#ifndef FAUX_BASE_FILES_H_
#define FAUX_BASE_FILES_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace faux::internal {

// Throws c10::ValueError, which names the cause.
std::string ReadText(const std::string& path);

// Compresses if `path` ends in ".gz". An earlier file stays until this one is
// whole.
void WriteText(const std::string& path, std::string_view text);

// Under any of their names, whether or not it exists yet.
bool AreOneFile(const std::string& a, const std::string& b);

// Refuses to write to a file that is to be read, under any of its names.
void CheckNotAnInput(const std::optional<std::string>& output,
                     const std::vector<std::string>& inputs);

struct Line {
  int number;
  std::string_view text;
};

// Those that are not blank, trimmed, whatever an editor ended them with.
std::vector<Line> LinesOf(std::string_view text);

}  // namespace faux::internal

#endif  // FAUX_BASE_FILES_H_
