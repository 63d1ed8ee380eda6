// Has the kernel send a thread's system calls to a signal handler, with
// "syscall user dispatch". That needs no privilege and reaches any writer.
// Unlike Landlock and seccomp, it can be undone.

#include <dlfcn.h>
#include <sched.h>
#include <sys/prctl.h>
#include <ucontext.h>

#include <cerrno>
#include <csignal>
#include <utility>

#include "containment/calls.h"
#include "containment/confine.h"
#include "containment/shadow.h"

namespace faux::containment {

struct Membership {
  // Null for a thread that is not contained.
  Policy* policy = nullptr;
  // Else it ends with the run, since a native pool of threads serves real work
  // afterwards.
  bool lasts = false;
};

// What a new thread finds below its stack.
struct NewTask {
  Policy* policy;
  greg_t resume_at;
};

namespace {

constexpr int kSetDispatch = 59;
constexpr int kCauseIsDispatch = 2;
constexpr uint64_t kHasRestorer = 0x04000000;
// The kernel kills a thread that has it blocked.
constexpr uint64_t kOwnSignal = uint64_t{1} << (SIGSYS - 1);

// The kernel's form of struct sigaction.
struct Action {
  const void* handler;
  uint64_t flags;
  const void* restorer;
  uint64_t mask;
};

constinit thread_local Membership membership;

Result Apply(Membership wanted) {
  if (wanted.policy == nullptr)
    return Kernel(SYS_prctl, kSetDispatch, 0, 0, 0, 0);
  return Kernel(SYS_prctl, kSetDispatch, 1, faux_exempt_begin,
                faux_exempt_end - faux_exempt_begin,
                wanted.lasts ? nullptr : &wanted.policy->is_running);
}

Result SetMask(const Call& call, uint64_t& mask) {
  const uint64_t old = mask;
  if (const auto* given = call.Pointer<const uint64_t>(1)) {
    const int how = call.Int(0);
    if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
      return -EINVAL;
    mask = how == SIG_UNBLOCK ? old & ~*given
                              : *given | (how == SIG_BLOCK ? old : 0);
    mask &= ~kOwnSignal;
  }
  if (auto* wanted = call.Pointer<uint64_t>(2)) *wanted = old;
  return 0;
}

Answer SetAction(const Call& call) {
  if (call.arguments[1] == 0) return std::nullopt;
  Action action = *call.Pointer<const Action>(1);
  if (call.Int(0) != SIGSYS) {
    action.mask &= ~kOwnSignal;
    return call.With(1, &action).Run();
  }
  // Go does this. Its stacks are too small for a handler, so it is left to the
  // kernel.
  if ((action.flags & SA_ONSTACK) != 0 && (action.flags & SA_SIGINFO) != 0 &&
      (IsConfined() || !membership.policy->Has("confine"))) {
    Path program;
    program.ReadLink("/proc/self/exe");
    membership.policy->Record(Event::kProgramUnreached, program.view());
    Apply({});
    return std::nullopt;
  }
  return call.With(1, 0).Run();
}

// The child of vfork would overwrite the handler's frame, so it gets a copy.
Result Fork(const Call& call) {
  const Call clone = call.number == SYS_clone
                         ? call.With(0, call.arguments[0] & ~CLONE_VM)
                         : Call{SYS_clone, {SIGCHLD}};
  const Result child = clone.Run();
  if (child == 0) Apply(membership = {membership.policy, /*lasts=*/true});
  return child;
}

Answer AnswerCall(const Policy& policy, const Call& call, ucontext_t& context) {
  switch (call.number) {
    case SYS_rt_sigprocmask:
      return SetMask(call, reinterpret_cast<uint64_t&>(context.uc_sigmask));
    case SYS_rt_sigaction:
      return SetAction(call);
    case SYS_clone:
      return call.arguments[1] == 0 ? Fork(call) : Answer();
    case SYS_fork:
    case SYS_vfork:
      return Fork(call);
    // Programs then take the older calls.
    case kClone3:
    case kOpenat2:
    case kIoUringSetup:
      return -ENOSYS;
    case SYS_mount:
    case SYS_umount2:
    case kOpenTree ... kOpenTree + 5:
    case kMountSetattr:
    case SYS_chroot:
    case SYS_pivot_root:
    case SYS_setns:
    case SYS_open_by_handle_at:
    case SYS_swapon:
    case SYS_acct:
      return -EPERM;
    default:
      if (call.number > kLastKnownCall) return -ENOSYS;
  }
  for (const auto family :
       {AnswerDescriptorCall, AnswerPathCall, AnswerSocketCall, AnswerExec}) {
    if (const Answer answer = family(policy, call)) return answer;
  }
  return std::nullopt;
}

void OnSignal(int /*signal*/, siginfo_t* info, void* raw_context) {
  if (info->si_code != kCauseIsDispatch) {
    const Action fatal = {};
    Kernel(SYS_rt_sigaction, SIGSYS, &fatal, 0, sizeof(fatal.mask));
    Kernel(SYS_tkill, Kernel(SYS_gettid), SIGSYS);
    return;
  }
  auto& context = *static_cast<ucontext_t*>(raw_context);
  greg_t* registers = context.uc_mcontext.gregs;
  const Call call = {
      registers[REG_RAX],
      {registers[REG_RDI], registers[REG_RSI], registers[REG_RDX],
       registers[REG_R10], registers[REG_R8], registers[REG_R9]}};
  if (const Answer answer = AnswerCall(*membership.policy, call, context)) {
    registers[REG_RAX] = *answer;
    return;
  }
  // The rest run outside the handler, as if nothing had happened.
  const char* next = faux_resume;
  if (call.number == SYS_rt_sigreturn) next = faux_return_from_signal;
  if (call.number == SYS_clone) {
    call.Pointer<NewTask>(1)[-1] = {membership.policy, registers[REG_RIP]};
    next = faux_resume_clone;
  }
  registers[REG_RCX] = std::exchange(registers[REG_RIP], AsWord(next));
}

void InstallHandler() {
  for (int signal = 1; signal < NSIG; ++signal) {
    Action action = {};
    Kernel(SYS_rt_sigaction, signal, 0, &action, sizeof(action.mask));
    if ((action.mask & kOwnSignal) == 0) continue;
    action.mask &= ~kOwnSignal;
    Kernel(SYS_rt_sigaction, signal, &action, 0, sizeof(action.mask));
  }
  const Action own = {reinterpret_cast<const void*>(OnSignal),
                      SA_SIGINFO | SA_NODEFER | kHasRestorer,
                      faux_return_from_signal, 0};
  Kernel(SYS_rt_sigaction, SIGSYS, &own, 0, sizeof(own.mask));
}

}  // namespace

// The child of posix_spawn shares its parent's variables, and so must keep
// them.
extern "C" [[gnu::used]] void FauxStartTask(const NewTask* task) {
  if (membership.policy == nullptr) membership.policy = task->policy;
  Apply(membership);
}

// What Python calls. Each error is a negated number.
#pragma GCC visibility push(default)
extern "C" {

Policy* FauxLoadPolicy(const char* scratch) {
  Policy* policy = Policy::Load(scratch);
  if (policy == nullptr) return nullptr;
  StartShadow(*policy);
  InstallHandler();
  return policy;
}

// Gives this thread that membership, and puts the earlier one in its place.
int FauxExchangeMembership(Membership* other) {
  Kernel(SYS_rt_sigprocmask, SIG_UNBLOCK, &kOwnSignal, 0, sizeof(kOwnSignal));
  Apply({});
  std::swap(membership, *other);
  const Result result = Apply(membership);
  if (result == 0 || membership.policy == nullptr) return 0;
  std::swap(membership, *other);
  return static_cast<int>(result);
}

Policy* FauxCurrentPolicy() {
  const auto [policy, lasts] = membership;
  return policy != nullptr && (lasts || policy->is_running) ? policy : nullptr;
}

int FauxHandlesSignal() {
  Action action = {};
  Kernel(SYS_rt_sigaction, SIGSYS, 0, &action, sizeof(action.mask));
  return action.handler == reinterpret_cast<const void*>(OnSignal) ? 1 : 0;
}

void FauxEndRun(Policy* policy) { policy->is_running = false; }

int FauxConfine(const Policy* policy) {
  return static_cast<int>(Confine(*policy));
}

char FauxTakeRefusal() { return TakeRefusal(); }

}  // extern "C"
#pragma GCC visibility pop

namespace {

// In a program that a dry run has started, this library has its name from the
// run's scratch folder.
[[gnu::constructor]] void ContainIfPreloaded() {
  Dl_info library = {};
  dladdr(faux_resume, &library);
  const std::string_view path = library.dli_fname;
  if (After(path, ParentOf(path).size()) != "/preload") return;
  Membership own = {FauxLoadPolicy(Path(ParentOf(path)).c_str()), true};
  if (own.policy != nullptr) FauxExchangeMembership(&own);
}

}  // namespace
}  // namespace faux::containment
