// Starting a program. It is confined, and its environment makes it load this
// library and join the dry run.

#include <alloca.h>
#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <span>

#include "containment/calls.h"
#include "containment/confine.h"
#include "containment/shadow.h"

namespace faux::containment {
namespace {

constexpr size_t kMostAdditions = 4;

// With its equals sign.
std::string_view NameIn(std::string_view variable) {
  return First(variable, variable.find('=') + 1);
}

// `addition` is like "NAME=item". Makes sure that the list in that variable has
// the item, and uses `room` for its text.
void AddToList(std::string_view addition, const char** variables, char*& room) {
  const std::string_view name = NameIn(addition);
  const std::string_view item = After(addition, name.size());
  while (*variables != nullptr && !HasPrefix(*variables, name)) ++variables;
  const std::string_view list =
      *variables == nullptr ? "" : After(*variables, name.size());
  if (list.find(item) != std::string_view::npos) return;
  *variables = room;
  // A sanitizer's library must load first, and Python takes the first module.
  const bool goes_last = name == "LD_PRELOAD=";
  for (const std::string_view part :
       {name, goes_last ? list : item,
        std::string_view(list.empty() ? "" : ":"), goes_last ? item : list})
    room = std::ranges::copy(part, room).out;
  *room++ = '\0';
}

// Such a program preloads nothing.
bool IsStatic(const char* path) {
  const Descriptor file(Kernel(SYS_open, path, O_RDONLY | O_CLOEXEC));
  const auto read = [&](auto& part, uint64_t offset) {
    return Kernel(SYS_pread64, file.get(), &part, sizeof(part), offset) > 0;
  };
  Elf64_Ehdr header = {};
  if (!read(header, 0) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return false;
  for (int i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment = {};
    read(segment, header.e_phoff + i * sizeof(segment));
    if (segment.p_type == PT_INTERP) return false;
  }
  return true;
}

// `index` is that of the environment.
Result RunWithAdditions(const Policy& policy, const Call& call, int index) {
  const char* const* given = call.Pointer<const char* const>(index);
  size_t count = 0;
  while (given != nullptr && given[count] != nullptr) ++count;
  size_t bytes = 0;
  policy.Any("add", [&](std::string_view addition) {
    bytes += addition.size() + 2;
    for (const std::string_view variable : std::span(given, count)) {
      if (HasPrefix(variable, NameIn(addition))) bytes += variable.size();
    }
    return false;
  });
  const size_t slots = count + kMostAdditions + 1;
  auto* variables = static_cast<const char**>(alloca(slots * sizeof(char*)));
  std::fill(std::copy_n(given, count, variables), variables + slots, nullptr);
  auto* room = static_cast<char*>(alloca(bytes));
  policy.Any("add", [&](std::string_view addition) {
    AddToList(addition, variables, room);
    return false;
  });
  return call.With(index, variables).Run();
}

}  // namespace

Answer AnswerExec(const Policy& policy, const Call& call) {
  if (call.number != SYS_execve && call.number != SYS_execveat)
    return std::nullopt;
  const int index = call.number == SYS_execve ? 0 : 1;
  const char* path = call.Pointer<const char>(index);
  if (path == nullptr) return -EFAULT;
  Entry entry(policy);
  if (*path != '\0' || index == 0) {
    Result result = entry.Find(index == 0 ? AT_FDCWD : call.Int(0), path, true);
    if (result == 0) result = entry.PrepareToRead();
    // Confinement is for good, so a search of PATH must not get that far.
    if (result == 0) result = Kernel(SYS_access, entry.actual(), X_OK);
    if (result < 0) return result;
    if (IsStatic(entry.actual()))
      policy.Record(Event::kProgramUnreached, entry.seen());
    // A script learns the name that it was started by.
    struct stat named, actual;
    if (Kernel(SYS_stat, path, &named) != 0 ||
        Kernel(SYS_stat, entry.actual(), &actual) != 0 ||
        named.st_ino != actual.st_ino || named.st_dev != actual.st_dev)
      path = entry.actual();
  }
  if (policy.Has("confine") && !IsConfined() && Confine(policy) != 0)
    return policy.Refuse(Event::kProgramRefused, entry.seen(), EPERM);
  return RunWithAdditions(policy, call.With(index, path), index + 2);
}

}  // namespace faux::containment
