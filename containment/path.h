// Text in a buffer that is as long as a path can be.

#ifndef FAUX_CONTAINMENT_PATH_H_
#define FAUX_CONTAINMENT_PATH_H_

#include <linux/limits.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "containment/kernel.h"

namespace faux::containment {

// These are like substr, which would need the C++ library for its exception.
inline std::string_view First(std::string_view text, size_t count) {
  text.remove_suffix(text.size() - std::min(count, text.size()));
  return text;
}

inline std::string_view After(std::string_view text, size_t count) {
  text.remove_prefix(std::min(count, text.size()));
  return text;
}

inline bool HasPrefix(std::string_view text, std::string_view prefix) {
  return First(text, prefix.size()) == prefix;
}

// Also for the folder itself. The root is the empty text.
inline bool IsWithin(std::string_view path, std::string_view folder) {
  return HasPrefix(path, folder) &&
         (path.size() == folder.size() || path[folder.size()] == '/');
}

inline std::string_view ParentOf(std::string_view path) {
  return First(path, path.rfind('/'));
}

template <size_t kCapacity>
class Text {
 public:
  template <typename... Parts>
  explicit Text(const Parts&... parts) {
    Set(parts...);
  }

  template <typename... Parts>
  void Set(const Parts&... parts) {
    Cut(0);
    (Append(parts), ...);
  }

  // What does not fit leaves a name that is too long for the kernel.
  void Append(std::string_view part) {
    const size_t count = std::min(part.size(), kCapacity - size_);
    std::copy_n(part.begin(), count, &letters_[size_]);
    Cut(size_ + count);
  }
  void Append(uint64_t number) {
    if (number >= 10) Append(number / 10);
    Append(std::string_view(&"0123456789"[number % 10], 1));
  }

  void Cut(size_t size) { letters_[size_ = size] = '\0'; }

  // False, and empty, if `link` is no link.
  bool ReadLink(const char* link, int64_t folder = -1) {
    const Result size =
        Kernel(SYS_readlinkat, folder, link, letters_.data(), kCapacity);
    Cut(std::max<Result>(size, 0));
    return size > 0;
  }

  const char* c_str() const { return letters_.data(); }
  std::string_view view() const { return {letters_.data(), size_}; }
  size_t size() const { return size_; }

 private:
  std::array<char, kCapacity + 1> letters_;
  size_t size_;
};

using Path = Text<PATH_MAX>;

// The link that tells what a descriptor has open.
inline Text<40> LinkOf(int descriptor) {
  return Text<40>("/proc/thread-self/fd/", static_cast<unsigned>(descriptor));
}

}  // namespace faux::containment

#endif  // FAUX_CONTAINMENT_PATH_H_
