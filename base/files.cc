#include "base/files.h"

#include <zlib.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/check.h"
#include "base/system.h"

namespace faux::internal {
namespace {

constexpr size_t kMaxBytes = size_t{1} << 31;

using File = std::unique_ptr<gzFile_s, decltype(&gzclose)>;

bool Write(const std::string& path, std::string_view text, bool compress) {
  File file(gzopen(path.c_str(), compress ? "wb9" : "wbT"), gzclose);
  return file != nullptr &&
         gzfwrite(text.data(), 1, text.size(), file.get()) == text.size() &&
         gzclose(file.release()) == Z_OK;
}

// The file behind a link. /dev/stdout and its like name a descriptor instead.
std::string Followed(const std::string& path) {
  if (NamesDescriptor(path)) return path;
  std::error_code absent;
  const std::string file = std::filesystem::canonical(path, absent);
  return absent ? path : file;
}

}  // namespace

std::string ReadText(const std::string& path) {
  const File file(gzopen(path.c_str(), "rb"), gzclose);
  FAUX_CHECK_VALUE(file != nullptr, "cannot open ", path, ": ",
                   std::strerror(errno));
  std::string text;
  std::vector<char> chunk(1 << 16);
  for (int count = 1; count > 0;) {
    count = gzread(file.get(), chunk.data(), chunk.size());
    // The next read would clear the error of a file that is cut short.
    int status = Z_OK;
    const char* trouble = gzerror(file.get(), &status);
    FAUX_CHECK_VALUE(status == Z_OK, "cannot read ", trouble);
    text.append(chunk.data(), count);
    FAUX_CHECK_VALUE(text.size() <= kMaxBytes, path,
                     " is above the limit of 2 GiB of text");
  }
  FAUX_CHECK_VALUE(!absl::StrContains(text, '\0'), path,
                   " is binary or UTF-16, not UTF-8 text");
  return text;
}

void WriteText(const std::string& path, std::string_view text) {
  const bool compress = path.ends_with(".gz");
  std::error_code absent;
  const std::string file = Followed(path);
  const auto status = std::filesystem::symlink_status(file, absent);
  // Renaming would replace a link or a device, such as /dev/stdout.
  const bool direct = is_symlink(status) || is_other(status);
  const std::string partial =
      absl::StrCat(file, ".", ThisProcess(), ".partial");
  if (direct ? Write(path, text, compress)
             : Write(partial, text, compress) &&
                   std::rename(partial.c_str(), file.c_str()) == 0) {
    return;
  }
  const std::string trouble = std::strerror(errno);
  std::ignore = std::remove(partial.c_str());
  ThrowRuntimeError({"cannot write ", path, ": ", trouble});
}

bool AreOneFile(const std::string& a, const std::string& b) {
  namespace fs = std::filesystem;
  std::error_code absent;
  return fs::equivalent(a, b, absent) ||
         (!a.empty() && !b.empty() &&
          fs::absolute(a).lexically_normal() ==
              fs::absolute(b).lexically_normal());
}

void CheckNotAnInput(const std::optional<std::string>& output,
                     const std::vector<std::string>& inputs) {
  if (!output) return;
  for (const std::string& input : inputs) {
    FAUX_CHECK_VALUE(!AreOneFile(*output, input), "writing ", *output,
                     " would replace the input ", input);
  }
}

std::vector<Line> LinesOf(std::string_view text) {
  std::vector<Line> lines;
  int number = 0;
  for (const std::string_view line :
       absl::StrSplit(absl::StripPrefix(text, "\xEF\xBB\xBF"),
                      absl::StrContains(text, '\n') ? '\n' : '\r')) {
    lines.push_back({++number, absl::StripAsciiWhitespace(line)});
    if (lines.back().text.empty()) lines.pop_back();
  }
  return lines;
}

}  // namespace faux::internal
