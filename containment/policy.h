// What one dry run may do, and the journal of what it has tried.
//
// All of that lies in the run's scratch folder, which its processes share:
//   policy     settings such as "writable=/data", each ended by a zero byte
//   journal    an Event and its subject, ended in the same way
//   files/     the shadow of the file system
//   sockets/   the addresses that the run listens on
//   preload    a link to this library

#ifndef FAUX_CONTAINMENT_POLICY_H_
#define FAUX_CONTAINMENT_POLICY_H_

#include <atomic>
#include <cstdint>
#include <string_view>

#include "containment/kernel.h"
#include "containment/path.h"

namespace faux::containment {

enum class Event : char {
  kChanged = 'c',
  // A write to a file that was open before the run.
  kDropped = 'd',
  kWriteRefused = 'w',
  kConnectionRefused = 'n',
  // The kernel could not confine it.
  kProgramRefused = 'p',
  // It is confined, but its calls are not intercepted.
  kProgramUnreached = 'u',
  // Its subject is the number of the process.
  kLoadedTorch = 't',
};

class Policy {
 public:
  // Null if there is none. It is never freed, since threads may outlast a run.
  static Policy* Load(std::string_view scratch);

  // Whether `holds` is true of a value of that setting. Each value is followed
  // by a zero byte.
  template <typename Test>
  bool Any(std::string_view key, Test holds) const {
    for (std::string_view rest = settings_; !rest.empty();) {
      const std::string_view setting = First(rest, rest.find('\0'));
      if (HasPrefix(setting, key) && setting[key.size()] == '=' &&
          holds(After(setting, key.size() + 1)))
        return true;
      rest = After(rest, setting.size() + 1);
    }
    return false;
  }

  bool Has(std::string_view key) const {
    return Any(key, [](std::string_view /*value*/) { return true; });
  }

  // Of a path with no link in it.
  bool LetsThrough(std::string_view path) const;
  bool Shadows(std::string_view path) const;
  // A quick test of a path as the program gave it, which may be null.
  bool HasNoShadowAt(const char* path) const;
  // Whether it is the standard output or error that the run started with.
  bool IsOutput(const struct stat& file) const;
  bool has_network() const { return has_network_; }

  std::string_view scratch() const { return ParentOf(shadow_.view()); }
  std::string_view shadow() const { return shadow_.view(); }
  // The path that the program knows a file of the shadow by.
  std::string_view AsSeen(std::string_view path) const;

  void Record(Event event, std::string_view subject) const;
  // Records a refusal, and gives the call's result.
  Result Refuse(Event event, std::string_view subject, int error) const;

  // The kernel reads it before each call of a thread that ends its membership
  // with the run.
  std::atomic<bool> is_running = true;

 private:
  Policy() = default;

  Path shadow_;
  std::string_view settings_;
  bool has_network_ = false;
};

// This thread's latest refusal since the last call, or 0.
char TakeRefusal();

}  // namespace faux::containment

#endif  // FAUX_CONTAINMENT_POLICY_H_
