#include "containment/confine.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <array>
#include <cerrno>
#include <cstddef>

namespace faux::containment {
namespace {

// From linux/landlock.h, which the oldest supported headers lack.
constexpr int kCreateRuleset = 444;
constexpr int kAddRule = 445;
constexpr int kRestrictSelf = 446;
constexpr uint64_t kWriteFile = 1 << 1;
constexpr uint64_t kRemoveAndMake = 0x1ff << 4;
constexpr uint64_t kMoveBetweenFolders = 1 << 13;
constexpr uint64_t kTruncate = 1 << 14;

struct [[gnu::packed]] PathRule {
  uint64_t rights;
  int32_t descriptor;
};

constexpr int kAttributeCalls[] = {
    SYS_chmod,        SYS_fchmod,       SYS_fchmodat,  kFchmodat2,
    SYS_chown,        SYS_fchown,       SYS_lchown,    SYS_fchownat,
    SYS_utime,        SYS_utimes,       SYS_futimesat, SYS_utimensat,
    SYS_setxattr,     SYS_lsetxattr,    SYS_fsetxattr, SYS_removexattr,
    SYS_lremovexattr, SYS_fremovexattr, SYS_truncate};

Result ApplyLandlock(const Policy& policy) {
  const Result version = Kernel(kCreateRuleset, 0, 0, 1);
  if (version < 0) return version;
  const uint64_t on_files = kWriteFile | (version >= 3 ? kTruncate : 0);
  const uint64_t all =
      on_files | kRemoveAndMake | (version >= 2 ? kMoveBetweenFolders : 0);
  const Descriptor rules(Kernel(kCreateRuleset, &all, sizeof(all), 0));
  if (rules.get() < 0) return rules.get();
  const auto allow = [&](const char* path, uint64_t rights) {
    const Descriptor file(Kernel(SYS_open, path, O_PATH | O_CLOEXEC));
    const PathRule rule = {rights, static_cast<int32_t>(file.get())};
    Kernel(kAddRule, rules.get(), 1, &rule, 0);
  };
  allow(Path(policy.scratch()).c_str(), all);
  policy.Any("writable", [&](std::string_view folder) {
    allow(folder.empty() ? "/" : folder.data(), all);
    return false;
  });
  for (const char* device : {"/dev/null", "/dev/zero", "/dev/full", "/dev/tty",
                             "/dev/ptmx", "/dev/pts"})
    allow(device, on_files);
  for (const char* output : {"/dev/stdout", "/dev/stderr"}) {
    struct stat status;
    if (Kernel(SYS_stat, output, &status) == 0 && policy.IsOutput(status))
      allow(output, on_files);
  }
  return Kernel(kRestrictSelf, rules.get(), 0);
}

Result ApplyFilter(const Policy& policy) {
  std::array<sock_filter, 64> code;
  uint16_t size = 0;
  const auto load = [&](uint32_t offset) {
    code[size++] = BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset);
  };
  const auto answer_if = [&](uint16_t test, uint32_t value, uint32_t answer) {
    code[size++] = {static_cast<uint16_t>(BPF_JMP | test), 0, 1, value};
    code[size++] = BPF_STMT(BPF_RET, answer);
  };
  constexpr uint32_t kUnknown = SECCOMP_RET_ERRNO | ENOSYS;
  constexpr uint32_t kDenied = SECCOMP_RET_ERRNO | EACCES;
  load(offsetof(seccomp_data, arch));
  answer_if(BPF_JEQ, AUDIT_ARCH_I386, kUnknown);
  load(offsetof(seccomp_data, args[5]));
  answer_if(BPF_JEQ, kApproved, SECCOMP_RET_ALLOW);
  load(offsetof(seccomp_data, nr));
  answer_if(BPF_JGT, kLastKnownCall, kUnknown);
  answer_if(BPF_JEQ, kIoUringSetup, kUnknown);
  for (const int call : kAttributeCalls) answer_if(BPF_JEQ, call, kDenied);
  if (!policy.has_network()) answer_if(BPF_JEQ, SYS_socket, kDenied);
  code[size++] = BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
  const sock_fprog program = {size, code.data()};
  return Kernel(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

}  // namespace

Result Confine(const Policy& policy) {
  Result result = Kernel(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (result == 0) result = ApplyLandlock(policy);
  return result == 0 ? ApplyFilter(policy) : result;
}

// The kernel alone would say that the descriptor is bad.
bool IsConfined() { return Call{SYS_fchmod, {-1}}.Run() == -EACCES; }

}  // namespace faux::containment
