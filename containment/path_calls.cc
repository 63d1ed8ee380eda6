// The calls that name a file. They run on the shadow.

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cerrno>
#include <span>

#include "containment/calls.h"
#include "containment/shadow.h"

namespace faux::containment {
namespace {

enum class Use : uint8_t { kRead, kSet, kTruncate, kCreate };

// Where a call has its path. The one before it is a folder, if `at` is set.
struct PathArgument {
  int index;
  bool at = false;
  bool follows_link = true;
};

// A call that needs no more than another path.
struct PlainCall {
  int number;
  Use use;
  PathArgument path;
  // The argument that may have AT_SYMLINK_NOFOLLOW, or 0.
  int flags = 0;
};

constexpr PathArgument kTarget = {0};
constexpr PathArgument kName = {0, false, false};
constexpr PathArgument kTargetAt = {1, true};
constexpr PathArgument kNameAt = {1, true, false};

constexpr PlainCall kPlainCalls[] = {
    {SYS_newfstatat, Use::kRead, kTargetAt, 3},
    {SYS_statx, Use::kRead, kTargetAt, 2},
    {SYS_stat, Use::kRead, kTarget},
    {SYS_lstat, Use::kRead, kName},
    {SYS_statfs, Use::kRead, kTarget},
    {SYS_access, Use::kRead, kTarget},
    {SYS_faccessat, Use::kRead, kTargetAt},
    {kFaccessat2, Use::kRead, kTargetAt, 3},
    {SYS_getxattr, Use::kRead, kTarget},
    {SYS_lgetxattr, Use::kRead, kName},
    {SYS_listxattr, Use::kRead, kTarget},
    {SYS_llistxattr, Use::kRead, kName},
    {SYS_inotify_add_watch, Use::kRead, {1}},
    {SYS_chmod, Use::kSet, kTarget},
    {SYS_fchmodat, Use::kSet, kTargetAt},
    {kFchmodat2, Use::kSet, kTargetAt, 3},
    {SYS_chown, Use::kSet, kTarget},
    {SYS_lchown, Use::kSet, kName},
    {SYS_fchownat, Use::kSet, kTargetAt, 4},
    {SYS_utime, Use::kSet, kTarget},
    {SYS_utimes, Use::kSet, kTarget},
    {SYS_futimesat, Use::kSet, kTargetAt},
    {SYS_utimensat, Use::kSet, kTargetAt, 3},
    {SYS_setxattr, Use::kSet, kTarget},
    {SYS_lsetxattr, Use::kSet, kName},
    {SYS_removexattr, Use::kSet, kTarget},
    {SYS_lremovexattr, Use::kSet, kName},
    {SYS_truncate, Use::kTruncate, kTarget},
    {SYS_mkdir, Use::kCreate, kName},
    {SYS_mkdirat, Use::kCreate, kNameAt},
    {SYS_mknod, Use::kCreate, kName},
    {SYS_mknodat, Use::kCreate, kNameAt},
    {SYS_symlink, Use::kCreate, {1, false, false}},
    {SYS_symlinkat, Use::kCreate, {2, true, false}},
};

Result Find(Entry& entry, const Call& call, PathArgument where) {
  const char* path = call.Pointer<const char>(where.index);
  if (path == nullptr) return -EFAULT;
  return entry.Find(where.at ? call.Int(where.index - 1) : AT_FDCWD, path,
                    where.follows_link);
}

Result Read(Entry& entry, const Call& call, PathArgument where) {
  if (entry.policy().HasNoShadowAt(call.Pointer<const char>(where.index)))
    return call.Run();
  Result result = Find(entry, call, where);
  if (result == 0) result = entry.PrepareToRead();
  return result < 0 ? result : call.With(where.index, entry.actual()).Run();
}

Answer RunPlain(const Policy& policy, const Call& call, const PlainCall& form) {
  PathArgument where = form.path;
  const char* path = call.Pointer<const char>(where.index);
  // Such a call may be about its descriptor.
  if (where.at && form.use != Use::kCreate && (path == nullptr || *path == 0))
    return form.use == Use::kSet ? SetThroughDescriptor(policy, call)
                                 : Answer();
  if (form.flags != 0 && (call.Int(form.flags) & AT_SYMLINK_NOFOLLOW) != 0)
    where.follows_link = false;
  Entry entry(policy);
  if (form.use == Use::kRead) return Read(entry, call, where);

  const ShadowLock lock(policy);
  Result result = Find(entry, call, where);
  if (result < 0) return result;
  if (form.use == Use::kCreate) {
    result = entry.PrepareToCreate();
  } else if (form.use == Use::kSet || entry.mode() == 0) {
    result = entry.PrepareToSetAttributes();
  } else {
    result = entry.PrepareToWrite(call.arguments[1] != 0);
  }
  return result < 0 ? result
                    : call.With(where.index, entry.actual()).RunApproved();
}

// Whether a write to it changes no file: a terminal, /dev/null and the like.
bool IsHarmless(const Policy& policy, const Entry& entry) {
  struct stat status;
  if (Kernel(SYS_stat, entry.actual(), &status) != 0) return false;
  const unsigned driver = major(status.st_rdev);
  const unsigned number = minor(status.st_rdev);
  const bool is_empty_or_endless =
      driver == 1 &&
      (number == 3 || number == 5 || (number >= 7 && number <= 9));
  const bool is_terminal = driver == 5 || (driver >= 136 && driver <= 143);
  const bool is_named = policy.Any(
      "device", [&](auto start) { return HasPrefix(entry.seen(), start); });
  return (S_ISCHR(status.st_mode) &&
          (is_empty_or_endless || is_terminal || is_named)) ||
         IsWithin(entry.seen(), Text<32>("/proc/", Kernel(SYS_getpid)).view());
}

bool NamesOutput(const Policy& policy, const Entry& entry, const char* path) {
  struct stat status;
  return (IsWithin(path, "/dev") || IsWithin(path, "/proc")) &&
         Kernel(SYS_stat, entry.actual(), &status) == 0 &&
         policy.IsOutput(status);
}

// A process that loads torch and does not join the run does real work, which
// the verdict must not leave out in silence.
void NoteTorch(const Policy& policy, std::string_view opened) {
  if (After(opened, ParentOf(opened).size()) == "/libc10.so")
    policy.Record(Event::kLoadedTorch, Text<24>(Kernel(SYS_getpid)).view());
}

Result Open(const Policy& policy, const Call& call, PathArgument where) {
  const int flags = call.Int(where.index + 1);
  const bool creates = (flags & O_CREAT) != 0;
  const bool is_exclusive = creates && (flags & O_EXCL) != 0;
  const bool writes = (flags & (O_ACCMODE | O_TRUNC)) != 0;
  where.follows_link = (flags & O_NOFOLLOW) == 0 && !is_exclusive;
  Entry entry(policy);
  if ((flags & O_PATH) != 0 || (!creates && !writes)) {
    const Result opened = Read(entry, call, where);
    if (opened >= 0) NoteTorch(policy, call.Pointer<char>(where.index));
    return opened;
  }

  const auto run = [&] { return call.With(where.index, entry.actual()).Run(); };
  {
    const ShadowLock lock(policy);
    Result result = Find(entry, call, where);
    if (result < 0) return result;
    if (entry.mode() == 0) {
      result = creates ? entry.PrepareToCreate() : -ENOENT;
      return result < 0 ? result : run();
    }
    if (is_exclusive) return -EEXIST;
    if (S_ISLNK(entry.mode())) return -ELOOP;
    if (S_ISDIR(entry.mode()) && (flags & O_TMPFILE) != O_TMPFILE)
      return -EISDIR;
    if (writes && !IsHarmless(policy, entry) &&
        !NamesOutput(policy, entry, call.Pointer<char>(where.index)))
      result = entry.PrepareToWrite((flags & O_TRUNC) == 0);
    if (result < 0) return result;
  }
  // Without the lock, since a named pipe waits for its other end.
  return run();
}

Result Remove(const Policy& policy, const Call& call, PathArgument where,
              bool as_folder) {
  const ShadowLock lock(policy);
  Entry entry(policy);
  if (const Result found = Find(entry, call, where); found < 0) return found;
  return entry.is_let_through() ? call.With(where.index, entry.actual()).Run()
                                : entry.Remove(as_folder);
}

// A rename or a hard link, which cannot cross the edge of a writable folder.
template <typename InShadow>
Result RunOnPair(const Policy& policy, const Call& call, PathArgument from,
                 InShadow in_shadow) {
  const PathArgument to = {from.at ? 3 : 1, from.at, false};
  const ShadowLock lock(policy);
  Entry source(policy);
  Entry target(policy);
  Result result = Find(source, call, from);
  if (result == 0) result = Find(target, call, to);
  if (result < 0) return result;
  if (source.mode() == 0) return -ENOENT;
  if (source.is_let_through() != target.is_let_through() &&
      !source.is_nameless())
    return -EXDEV;
  const auto run = [&] {
    return call.With(from.index, source.actual())
        .With(to.index, target.actual())
        .Run();
  };
  return target.is_let_through() ? run() : in_shadow(source, target, run);
}

Result Rename(const Policy& policy, const Call& call, PathArgument from,
              int flags) {
  return RunOnPair(policy, call, from, [&](Entry& source, Entry& target, auto) {
    return (flags & ~RENAME_NOREPLACE) != 0
               ? -EINVAL
               : source.RenameTo(target, /*replaces=*/flags == 0);
  });
}

Result Link(const Policy& policy, const Call& call, PathArgument from) {
  return RunOnPair(policy, call, from,
                   [](Entry& source, Entry& target, auto run) -> Result {
                     if (target.mode() != 0) return -EEXIST;
                     if (S_ISDIR(source.mode())) return -EPERM;
                     Result result = source.PrepareToSetAttributes();
                     if (result == 0) result = target.PrepareToCreate();
                     return result < 0 ? result : run();
                   });
}

// Takes the shadow's own path off what the kernel has written.
Result AsSeen(const Policy& policy, std::span<char> written) {
  const std::string_view seen = policy.AsSeen({written.data(), written.size()});
  std::ranges::copy(seen, written.data());
  return std::ssize(seen);
}

Answer ReadLink(const Policy& policy, const Call& call, PathArgument where) {
  const char* path = call.Pointer<const char>(where.index);
  if (path == nullptr || *path == '\0') return std::nullopt;
  Entry entry(policy);
  const Result size = Read(entry, call, where);
  return size <= 0 ? size
                   : AsSeen(policy, {call.Pointer<char>(where.index + 1),
                                     static_cast<size_t>(size)});
}

Result CurrentFolder(const Policy& policy, const Call& call) {
  const Result size = call.Run();
  if (size <= 0) return size;
  char* const text = call.Pointer<char>(0);
  const Result length = AsSeen(policy, {text, static_cast<size_t>(size - 1)});
  text[length] = '\0';
  return length + 1;
}

// All threads share it, so it is the real folder wherever there is one.
Result ChangeFolder(const Policy& policy, const Call& call) {
  Entry entry(policy);
  const Result result = Read(entry, call, kTarget);
  if (result == 0 && entry.in_shadow()) {
    const Path real(entry.seen(), "/");
    Path reached;
    if (Kernel(SYS_chdir, real.c_str()) == 0 &&
        reached.ReadLink("/proc/thread-self/cwd") &&
        reached.view() != entry.seen() && !entry.seen().empty())
      Kernel(SYS_chdir, entry.actual());
  }
  return result;
}

}  // namespace

Answer AnswerPathCall(const Policy& policy, const Call& call) {
  switch (call.number) {
    case SYS_open:
      return Open(policy, call, kTarget);
    case SYS_openat:
      return Open(policy, call, kTargetAt);
    case SYS_creat:
      return Open(policy,
                  {SYS_open,
                   {call.arguments[0], O_WRONLY | O_CREAT | O_TRUNC,
                    call.arguments[1]}},
                  kTarget);
    case SYS_unlink:
    case SYS_rmdir:
      return Remove(policy, call, kName, call.number == SYS_rmdir);
    case SYS_unlinkat:
      return Remove(policy, call, kNameAt, (call.Int(2) & AT_REMOVEDIR) != 0);
    case SYS_rename:
      return Rename(policy, call, kName, 0);
    case SYS_renameat:
      return Rename(policy, call, kNameAt, 0);
    case SYS_renameat2:
      return Rename(policy, call, kNameAt, call.Int(4));
    case SYS_link:
      return Link(policy, call, kName);
    case SYS_linkat:
      return Link(policy, call,
                  (call.Int(4) & AT_SYMLINK_FOLLOW) != 0 ? kTargetAt : kNameAt);
    case SYS_readlink:
      return ReadLink(policy, call, kName);
    case SYS_readlinkat:
      return ReadLink(policy, call, kNameAt);
    case SYS_getcwd:
      return CurrentFolder(policy, call);
    case SYS_chdir:
      return ChangeFolder(policy, call);
    default:
      const auto* form =
          std::ranges::find(kPlainCalls, call.number, &PlainCall::number);
      return form == std::end(kPlainCalls) ? Answer()
                                           : RunPlain(policy, call, *form);
  }
}

}  // namespace faux::containment
