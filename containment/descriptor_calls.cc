// The calls that write through a descriptor, which may be older than the run.

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include <cerrno>
#include <span>

#include "containment/calls.h"
#include "containment/shadow.h"

namespace faux::containment {
namespace {

// Whether a change through `descriptor` would reach a real file, and its path.
bool ReachesRealFile(const Policy& policy, int descriptor,
                     const struct stat& status, Path& path) {
  const bool is_file = S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ||
                       S_ISBLK(status.st_mode) || S_ISLNK(status.st_mode);
  if (!is_file || status.st_nlink == 0 || policy.IsOutput(status)) return false;
  path.ReadLink(LinkOf(descriptor).c_str());
  return !policy.LetsThrough(path.view()) && !IsWithin(path.view(), "/proc");
}

// `on_real_file` gets the file's path.
template <typename OnRealFile>
Answer Check(const Policy& policy, int descriptor, OnRealFile on_real_file) {
  struct stat status;
  if (Kernel(SYS_fstat, descriptor, &status) != 0) return std::nullopt;
  if (S_ISSOCK(status.st_mode)) return CheckConnection(policy, descriptor);
  Path path;
  if (!ReachesRealFile(policy, descriptor, status, path)) return std::nullopt;
  return on_real_file(path.view());
}

// A database must learn that its pages were not written.
Answer RefuseOnRealFile(const Policy& policy, int descriptor) {
  return Check(policy, descriptor, [&](std::string_view path) {
    return policy.Refuse(Event::kWriteRefused, path, EACCES);
  });
}

// A buffer would keep what was refused, and write it after the run.
Answer DropOnRealFile(const Policy& policy, const Call& call) {
  return Check(policy, call.Int(0), [&](std::string_view path) {
    policy.Record(Event::kDropped, path);
    if (call.number == SYS_write) return call.arguments[2];
    Result total = 0;
    for (const iovec& part : std::span(call.Pointer<iovec>(1), call.Int(2)))
      total += static_cast<Result>(part.iov_len);
    return total;
  });
}

Answer Map(const Policy& policy, const Call& call) {
  const int flags = call.Int(3);
  if ((call.Int(2) & PROT_WRITE) == 0 || (flags & MAP_SHARED) == 0 ||
      (flags & MAP_ANONYMOUS) != 0)
    return std::nullopt;
  return Check(policy, call.Int(4), [&](std::string_view path) {
    policy.Record(Event::kDropped, path);
    return call.With(3, (flags & ~MAP_TYPE) | MAP_PRIVATE).Run();
  });
}

Answer List(const Policy& policy, const Call& call) {
  Path path;
  path.ReadLink(LinkOf(call.Int(0)).c_str());
  if (!IsWithin(path.view(), policy.shadow())) return std::nullopt;
  return call.number == SYS_getdents64 ? ListShadowFolder(policy, call)
                                       : -ENOSYS;
}

}  // namespace

Result SetThroughDescriptor(const Policy& policy, const Call& call) {
  if (call.Int(0) < 0) return -ENOENT;
  const Answer refusal = RefuseOnRealFile(policy, call.Int(0));
  return refusal ? *refusal : call.RunApproved();
}

Answer AnswerDescriptorCall(const Policy& policy, const Call& call) {
  switch (call.number) {
    case SYS_write:
    case SYS_writev:
      return DropOnRealFile(policy, call);
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
    case SYS_ftruncate:
    case SYS_fallocate:
    case SYS_sendfile:
      return RefuseOnRealFile(policy, call.Int(0));
    case SYS_splice:
    case SYS_copy_file_range:
      return RefuseOnRealFile(policy, call.Int(2));
    case SYS_ioctl:
      for (const unsigned request : {FICLONE, FICLONERANGE, FS_IOC_SETFLAGS}) {
        if (static_cast<unsigned>(call.Int(1)) == request)
          return RefuseOnRealFile(policy, call.Int(0));
      }
      return std::nullopt;
    case SYS_fchmod:
    case SYS_fchown:
    case SYS_fsetxattr:
    case SYS_fremovexattr:
      return SetThroughDescriptor(policy, call);
    case SYS_mmap:
      return Map(policy, call);
    case SYS_getdents:
    case SYS_getdents64:
      return List(policy, call);
    default:
      return std::nullopt;
  }
}

}  // namespace faux::containment
