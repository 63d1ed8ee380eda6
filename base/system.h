// All that the engine asks of the operating system beyond standard C++. A port
// replaces system_linux.cc and system_elf.cc. A failure throws c10::Error.

#ifndef FAUX_BASE_SYSTEM_H_
#define FAUX_BASE_SYSTEM_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"

namespace faux::internal {

using ProcessId = int;

ProcessId ThisProcess();
// Zero in the child, and negative if there is none.
ProcessId Fork();
void AroundForks(void (*before)(), void (*in_parent)(), void (*in_child)());
// With the same arguments, and streams as DivertStreams leaves them. Its
// environment gains `assignment`, and lacks the variable `dropped`.
ProcessId StartThisProgram(const std::string& assignment,
                           std::string_view dropped, bool show_output);
// Ends the input, and sends all output to standard error or to nowhere.
void DivertStreams(bool show_output);
// Lets this process die quietly, and with its parent.
void BecomeChild();

struct Death {
  bool interrupted;
  // Like "exited with status 1".
  std::string text;
};

// Empty while the child runs.
std::optional<Death> DeathOf(ProcessId child);
void KillAndReap(ProcessId child);

// A file with no name, whose first bytes are memory that processes share.
class SharedFile {
 public:
  explicit SharedFile(size_t head_bytes);
  // The one whose path() that is, from another process.
  SharedFile(const std::string& path, size_t head_bytes);
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;
  ~SharedFile();

  std::string path() const;
  void* head() const { return head_; }
  void Append(std::string_view bytes) const;
  std::string ReadFrom(int64_t offset) const;
  void Truncate(int64_t size) const;

 private:
  void Map();

  const int file_;
  const size_t head_bytes_;
  void* head_ = nullptr;
};

bool ErrorStreamIsTerminal();
// Whether it is a path such as /dev/stdout.
bool NamesDescriptor(std::string_view path);
// As a shell matches a file's name.
bool MatchesPattern(const std::string& text, const std::string& pattern);
void ReturnFreeMemory();

// These libraries stay loaded. The first may be absent, and lends its symbols
// to later ones. The second throws c10::ValueError.
void OpenLibraryIfPresent(const char* name);
void OpenLibrary(const std::string& path);
// Null if the library or the function is absent.
void* FunctionOf(const char* library, const char* name);

// Empty if no library exports the function.
std::string_view SymbolOf(const void* function);
// How many libraries the process has ever loaded.
uint64_t LibraryCount();
// Visits the imports of each library that is, or needs, a `chosen` one. Calls
// then go to what `replace` returns, unless that is null.
void ReplaceImports(absl::FunctionRef<bool(std::string_view library)> chosen,
                    absl::FunctionRef<const void*(std::string_view library,
                                                  std::string_view symbol)>
                        replace);

}  // namespace faux::internal

#endif  // FAUX_BASE_SYSTEM_H_
