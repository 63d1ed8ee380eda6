// Processes and files on Linux.

#include <fcntl.h>
#include <fnmatch.h>
#include <malloc.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/check.h"
#include "base/system.h"

namespace faux::internal {
namespace {

std::vector<char*> PointersTo(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

void Require(bool works) {
  FAUX_CHECK(works,
             "cannot share a file between processes: ", std::strerror(errno));
}

}  // namespace

ProcessId ThisProcess() { return getpid(); }

ProcessId Fork() { return fork(); }

void AroundForks(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

ProcessId StartThisProgram(const std::string& assignment,
                           std::string_view dropped, bool show_output) {
  std::vector<std::string> words;
  std::ifstream command("/proc/self/cmdline");
  for (std::string word; std::getline(command, word, '\0');)
    words.push_back(word);
  std::vector<std::string> variables = {assignment};
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with(absl::StrCat(dropped, "=")))
      variables.emplace_back(*variable);
  }
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDWR,
                                   0);
  if (!show_output)
    posix_spawn_file_actions_adddup2(&streams, STDIN_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&streams, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, "/proc/self/exe", &streams, nullptr,
                  PointersTo(words).data(), PointersTo(variables).data());
  posix_spawn_file_actions_destroy(&streams);
  FAUX_CHECK(error == 0, "cannot start a process: ", std::strerror(error));
  return child;
}

void DivertStreams(bool show_output) {
  const int nothing = open("/dev/null", O_RDWR);
  dup2(nothing, STDIN_FILENO);
  if (!show_output) dup2(nothing, STDERR_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  std::ignore = std::setvbuf(stdout, nullptr, _IONBF, 0);
}

void BecomeChild() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  // The parent's handlers would print a stack, or put the signal off.
  for (const int number : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGINT, SIGSEGV})
    std::ignore = std::signal(number, SIG_DFL);
}

std::optional<Death> DeathOf(ProcessId child) {
  int status = 0;
  if (waitpid(child, &status, WNOHANG) == 0) return std::nullopt;
  if (!WIFSIGNALED(status))
    return {{false, absl::StrCat("exited with status ", WEXITSTATUS(status))}};
  return {{WTERMSIG(status) == SIGINT,
           absl::StrCat("died: ", strsignal(WTERMSIG(status)))}};
}

void KillAndReap(ProcessId child) {
  kill(child, SIGKILL);
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

SharedFile::SharedFile(size_t head_bytes)
    : file_(memfd_create("faux", MFD_CLOEXEC)), head_bytes_(head_bytes) {
  Require(file_ >= 0);
  Truncate(static_cast<int64_t>(head_bytes));
  Map();
}

SharedFile::SharedFile(const std::string& path, size_t head_bytes)
    : file_(open(path.c_str(), O_RDWR | O_CLOEXEC)), head_bytes_(head_bytes) {
  Require(file_ >= 0);
  Map();
}

SharedFile::~SharedFile() {
  munmap(head_, head_bytes_);
  close(file_);
}

void SharedFile::Map() {
  head_ =
      mmap(nullptr, head_bytes_, PROT_READ | PROT_WRITE, MAP_SHARED, file_, 0);
  Require(head_ != MAP_FAILED);
}

std::string SharedFile::path() const {
  return absl::StrCat("/proc/", getpid(), "/fd/", file_);
}

void SharedFile::Append(std::string_view bytes) const {
  Require(pwrite(file_, bytes.data(), bytes.size(),
                 lseek(file_, 0, SEEK_END)) == std::ssize(bytes));
}

std::string SharedFile::ReadFrom(int64_t offset) const {
  std::string bytes(lseek(file_, 0, SEEK_END) - offset, '\0');
  Require(pread(file_, bytes.data(), bytes.size(), offset) ==
          std::ssize(bytes));
  return bytes;
}

void SharedFile::Truncate(int64_t size) const {
  Require(ftruncate(file_, size) == 0);
}

bool ErrorStreamIsTerminal() { return isatty(STDERR_FILENO) != 0; }

bool NamesDescriptor(std::string_view path) {
  return path.starts_with("/dev/") || path.starts_with("/proc/");
}

bool MatchesPattern(const std::string& text, const std::string& pattern) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

void ReturnFreeMemory() { malloc_trim(0); }

}  // namespace faux::internal
