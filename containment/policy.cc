#include "containment/policy.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include <new>
#include <utility>

namespace faux::containment {
namespace {

constinit thread_local char latest_refusal = 0;

}  // namespace

Policy* Policy::Load(std::string_view scratch) {
  const Descriptor file(
      Kernel(SYS_open, Path(scratch, "/policy").c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status;
  if (Kernel(SYS_fstat, file.get(), &status) != 0) return nullptr;
  void* memory = mmap(nullptr, sizeof(Policy) + status.st_size + 1,
                      PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  char* settings = static_cast<char*>(memory) + sizeof(Policy);
  if (Kernel(SYS_read, file.get(), settings, status.st_size) != status.st_size)
    return nullptr;
  auto* policy = new (memory) Policy;
  policy->shadow_.Set(scratch, "/files");
  policy->settings_ = {settings, static_cast<size_t>(status.st_size)};
  policy->has_network_ = policy->Has("network");
  return policy;
}

bool Policy::LetsThrough(std::string_view path) const {
  return IsWithin(path, scratch()) ||
         Any("writable", [&](auto folder) { return IsWithin(path, folder); });
}

bool Policy::Shadows(std::string_view path) const {
  const bool is_the_kernels =
      IsWithin(path, "/proc") || IsWithin(path, "/sys") ||
      (IsWithin(path, "/dev") && !IsWithin(path, "/dev/shm"));
  return !is_the_kernels &&
         Any("shadowed", [&](auto folder) { return IsWithin(path, folder); });
}

bool Policy::HasNoShadowAt(const char* path) const {
  return path != nullptr && *path == '/' &&
         !Any("shadowed", [&](auto folder) { return IsWithin(path, folder); });
}

bool Policy::IsOutput(const struct stat& file) const {
  const Text<48> identity(file.st_dev, ":", file.st_ino);
  return Any("output", [&](auto output) { return output == identity.view(); });
}

std::string_view Policy::AsSeen(std::string_view path) const {
  if (!IsWithin(path, shadow())) return path;
  return path == shadow() ? "/" : After(path, shadow().size());
}

void Policy::Record(Event event, std::string_view subject) const {
  const Descriptor journal(Kernel(SYS_open, Path(scratch(), "/journal").c_str(),
                                  O_WRONLY | O_APPEND | O_CLOEXEC));
  char end = '\0';
  const iovec parts[] = {{&event, 1},
                         {const_cast<char*>(subject.data()), subject.size()},
                         {&end, 1}};
  Kernel(SYS_writev, journal.get(), parts, 3);
}

Result Policy::Refuse(Event event, std::string_view subject, int error) const {
  Record(event, subject);
  latest_refusal = static_cast<char>(event);
  return -error;
}

char TakeRefusal() { return std::exchange(latest_refusal, 0); }

}  // namespace faux::containment
