#include "containment/shadow.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace faux::containment {
namespace {

// Names that start with it are hidden from the program.
constexpr const char* kMark = "\1";
constexpr int kMostLinks = 40;
constexpr int kFolderFlags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;

// The part of a path that is still to be walked. It grows at its front.
class Remainder {
 public:
  bool Prepend(std::string_view text) {
    if (text.size() >= start_) return false;
    if (start_ < letters_.size()) letters_[--start_] = '/';
    start_ -= text.size();
    std::ranges::copy(text, &letters_[start_]);
    return true;
  }

  std::string_view TakeName() {
    while (!empty() && letters_[start_] == '/') ++start_;
    const char* name = letters_.data() + start_;
    while (!empty() && letters_[start_] != '/') ++start_;
    return {name, letters_.data() + start_};
  }

  bool empty() const { return start_ == letters_.size(); }
  std::string_view view() const {
    return {letters_.data() + start_, letters_.size() - start_};
  }

 private:
  std::array<char, PATH_MAX> letters_;
  size_t start_ = PATH_MAX;
};

// The real entry behind a path of the shadow, by the mark of its folder. False
// if the run made that folder.
bool FindRealEntry(const Policy& policy, std::string_view shadowed,
                   Path& real) {
  const std::string_view folder = ParentOf(shadowed);
  if (folder == policy.shadow()) {
    real.Set();
  } else {
    real.Set(folder, "/", kMark);
    if (!real.ReadLink(real.c_str())) return false;
  }
  real.Append(After(shadowed, folder.size()));
  return true;
}

// Whether a link has a mark as its target, which is then taken off.
bool ReadReference(const char* link, Path& real) {
  if (!real.ReadLink(link) || !HasPrefix(real.view(), kMark)) return false;
  real.Set(After(real.view(), 1));
  return true;
}

// A hidden name beside `shadowed`, under which it is built. Readers take no
// lock, so it must appear whole.
Path DraftOf(std::string_view shadowed) {
  return Path(ParentOf(shadowed), "/", kMark, "draft");
}

// Gives the shadow a folder for each name in `seen`.
Result ShadowFolders(const Policy& policy, std::string_view seen) {
  Path folder(policy.shadow());
  Path real;
  while (!seen.empty()) {
    const size_t length = std::min(seen.find('/', 1), seen.size());
    folder.Append(First(seen, length));
    seen = After(seen, length);
    if (S_ISDIR(ModeOf(folder.c_str()))) continue;
    if (!ReadReference(folder.c_str(), real) &&
        !FindRealEntry(policy, folder.view(), real))
      return -ENOENT;
    Path draft = DraftOf(folder.view());
    const size_t size = draft.size();
    if (const Result made = Kernel(SYS_mkdir, draft.c_str(), S_IRWXU); made < 0)
      return made;
    Kernel(SYS_chmod, draft.c_str(), ModeOf(real.c_str()) | S_IRWXU);
    draft.Append("/");
    draft.Append(kMark);
    Result result = Kernel(SYS_symlink, real.c_str(), draft.c_str());
    draft.Cut(size);
    Kernel(SYS_unlink, folder.c_str());
    if (result == 0) result = Kernel(SYS_rename, draft.c_str(), folder.c_str());
    if (result < 0) return result;
  }
  return 0;
}

// `visit` ends the walk with a result other than 0.
template <typename Visit>
Result ForEachName(Result folder, Visit visit) {
  alignas(dirent64) std::array<char, 2048> buffer;
  Kernel(SYS_lseek, folder, 0, SEEK_SET);
  for (;;) {
    const Result size =
        Kernel(SYS_getdents64, folder, buffer.data(), buffer.size());
    if (size <= 0) return size;
    for (Result at = 0; at < size;) {
      const auto* item = reinterpret_cast<const dirent64*>(&buffer[at]);
      at += item->d_reclen;
      const std::string_view name = item->d_name;
      if (name == "." || name == "..") continue;
      if (const Result result = visit(item->d_name); result != 0) return result;
    }
  }
}

// Gives a folder of the shadow a reference to each real entry that it lacks.
Result AddReferences(Result folder) {
  Path real;
  if (!real.ReadLink(kMark, folder)) return 0;
  const Descriptor source(Kernel(SYS_openat, folder, kMark, kFolderFlags));
  if (source.get() < 0) return source.get();
  return ForEachName(source.get(), [&](const char* name) {
    const Path target(kMark, real.size() > 1 ? real.view() : "", "/", name);
    const Result made = Kernel(SYS_symlinkat, target.c_str(), folder, name);
    return made == -EEXIST ? 0 : made;
  });
}

bool IsHidden(Result folder, const char* name) {
  Text<2> target;
  return HasPrefix(name, kMark) ||
         (target.ReadLink(name, folder) && target.view() == kMark);
}

// Fails unless the program sees nothing in it.
Result RemoveFolder(const char* shadowed) {
  const Descriptor folder(Kernel(SYS_open, shadowed, kFolderFlags));
  Result result = folder.get() < 0 ? folder.get() : AddReferences(folder.get());
  if (result == 0) {
    result = ForEachName(folder.get(), [&](const char* name) {
      return IsHidden(folder.get(), name) ? 0 : -ENOTEMPTY;
    });
  }
  if (result < 0) return result;
  ForEachName(folder.get(), [&](const char* name) {
    return Kernel(SYS_unlinkat, folder.get(), name, 0);
  });
  return Kernel(SYS_rmdir, shadowed);
}

Result CopyFile(const char* real, const char* copy, bool keeps_contents) {
  struct stat status;
  if (const Result found = Kernel(SYS_stat, real, &status); found < 0)
    return found;
  const Descriptor target(
      Kernel(SYS_open, copy, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (target.get() < 0) return target.get();
  if (keeps_contents) {
    const Descriptor source(Kernel(SYS_open, real, O_RDONLY | O_CLOEXEC));
    Result sent = source.get() < 0 ? source.get() : 1;
    while (sent > 0 || sent == -EINTR)
      sent = Kernel(SYS_sendfile, target.get(), source.get(), 0, 1 << 30);
    if (sent < 0) return sent;
  }
  const timespec times[] = {status.st_atim, status.st_mtim};
  Kernel(SYS_utimensat, target.get(), 0, times, 0);
  // The copy has another owner, who must keep the right to write.
  const bool is_own = Kernel(SYS_geteuid) == status.st_uid;
  return Kernel(SYS_fchmod, target.get(),
                status.st_mode | (is_own ? 0 : S_IRUSR | S_IWUSR));
}

}  // namespace

Result Entry::Find(int folder, std::string_view path, bool follows_link) {
  if (path.empty()) return -ENOENT;
  Remainder rest;
  if (!rest.Prepend(policy_.AsSeen(path))) return -ENAMETOOLONG;
  if (path.front() != '/') {
    const bool is_open = real_.ReadLink(
        folder == AT_FDCWD ? "/proc/thread-self/cwd" : LinkOf(folder).c_str());
    if (!is_open || !HasPrefix(real_.view(), "/")) return -EBADF;
    if (!rest.Prepend(policy_.AsSeen(real_.view()))) return -ENAMETOOLONG;
  }
  const auto go_to_root = [&] {
    shadowed_.Set(policy_.shadow());
    real_.Set();
    mode_ = S_IFDIR;
    in_shadow_ = true;
  };
  go_to_root();
  for (int links = 0; !rest.empty();) {
    const std::string_view name = rest.TakeName();
    if (mode_ == 0) return name.empty() ? 0 : -ENOENT;
    if (!S_ISDIR(mode_)) return -ENOTDIR;
    if (name.empty() || name == ".") continue;
    if (name != "..") {
      const bool follows = follows_link || !rest.empty();
      const bool was_in_shadow = in_shadow_;
      if (const Result step = Step(name, follows); step < 0) return step;
      const bool left_shadow = was_in_shadow && !in_shadow_;
      if (is_nameless_) return rest.empty() ? 0 : -ENOENT;
      if (left_shadow && S_ISDIR(mode_) && Leap(rest.view())) return 0;
      if (!follows || !S_ISLNK(mode_)) continue;
      if (++links > kMostLinks) return -ELOOP;
      if (!rest.Prepend(policy_.AsSeen(real_.view()))) return -ENAMETOOLONG;
    }
    const bool is_absolute = name != ".." && HasPrefix(real_.view(), "/");
    if (!is_absolute && !rest.Prepend(ParentOf(seen()))) return -ENAMETOOLONG;
    go_to_root();
  }
  if (seen().empty() && ModeOf(shadowed_.c_str()) == 0) {
    real_.Set("/");
    in_shadow_ = false;
  }
  return 0;
}

Result Entry::Step(std::string_view name, bool follows_link) {
  shadowed_.Append("/");
  shadowed_.Append(name);
  if (!in_shadow_) {
    real_.Append("/");
    real_.Append(name);
  } else {
    mode_ = ModeOf(shadowed_.c_str());
    in_shadow_ = mode_ == 0 ? !FindRealEntry(policy_, shadowed_.view(), real_)
                            : !S_ISLNK(mode_) ||
                                  !ReadReference(shadowed_.c_str(), real_);
    if (!in_shadow_ && real_.size() == 0) {
      in_shadow_ = true;
      mode_ = 0;
    }
    if (in_shadow_) return name.size() > NAME_MAX ? -ENAMETOOLONG : 0;
  }
  struct stat status;
  const Result found = Kernel(SYS_lstat, real_.c_str(), &status);
  mode_ = found == 0 ? status.st_mode : 0;
  if (!follows_link || !S_ISLNK(mode_)) return found == -ENOENT ? 0 : found;
  if (!real_.ReadLink(real_.c_str())) return -EACCES;
  // The links of /proc describe such files, and do not name them.
  is_nameless_ = IsWithin(seen(), "/proc") &&
                 (real_.view().find(':') < real_.view().find('/') ||
                  real_.view().rfind(" (deleted)") != std::string_view::npos);
  if (is_nameless_) {
    real_.Set(seen());
    mode_ = S_IFREG;
  }
  return 0;
}

bool Entry::Leap(std::string_view rest) {
  const auto has = [&](std::string_view part) {
    return rest.find(part) != std::string_view::npos;
  };
  if (rest.empty() || rest.back() == '/' || rest.back() == '.' || has("//") ||
      has("./"))
    return false;
  const size_t size = real_.size();
  real_.Append(rest);
  constexpr uint64_t kNoLinks = 4;
  const uint64_t how[] = {O_PATH | O_CLOEXEC, 0, kNoLinks};
  const Descriptor file(
      Kernel(kOpenat2, AT_FDCWD, real_.c_str(), how, sizeof(how)));
  struct stat status;
  if (file.get() < 0 || Kernel(SYS_fstat, file.get(), &status) != 0) {
    real_.Cut(size);
    return false;
  }
  shadowed_.Append(rest);
  mode_ = status.st_mode;
  return true;
}

bool Entry::is_let_through() const {
  return is_nameless_ ||
         (!in_shadow_ && real_.view() == seen() && policy_.LetsThrough(seen()));
}

Result Entry::CheckIsShadowed() const {
  // Once the run has ended, there is no shadow.
  const bool is_shadowed =
      policy_.Shadows(seen()) && ModeOf(Path(policy_.shadow()).c_str()) != 0;
  return is_shadowed ? 0 : policy_.Refuse(Event::kWriteRefused, seen(), EACCES);
}

Result Entry::PrepareParent() {
  Result result = CheckIsShadowed();
  if (result == 0) result = ShadowFolders(policy_, ParentOf(seen()));
  if (result < 0) return result;
  const Path real(ParentOf(shadowed_.view()), "/", kMark);
  result = Kernel(SYS_access, real.c_str(), W_OK);
  return result == -ENOENT ? 0 : result;
}

Result Entry::PrepareToCreate() {
  if (mode_ != 0) return -EEXIST;
  if (is_let_through()) return 0;
  if (const Result result = PrepareParent(); result < 0) return result;
  Kernel(SYS_unlink, shadowed_.c_str());
  in_shadow_ = true;
  policy_.Record(Event::kChanged, seen());
  return 0;
}

Result Entry::PrepareToWrite(bool keeps_contents) {
  if (in_shadow_ || is_let_through()) return 0;
  const Result allowed = Kernel(SYS_access, real_.c_str(), W_OK);
  return allowed < 0 ? allowed : CopyToShadow(keeps_contents);
}

Result Entry::PrepareToSetAttributes() {
  if (mode_ == 0) return -ENOENT;
  return in_shadow_ || is_let_through() ? 0 : CopyToShadow(true);
}

Result Entry::PrepareToRead() {
  if (mode_ == 0) return -ENOENT;
  if (in_shadow_ || !S_ISDIR(mode_) || seen().empty() || real_.view() == seen())
    return 0;
  const ShadowLock lock(policy_);
  in_shadow_ = true;
  return ShadowFolders(policy_, seen());
}

Result Entry::CopyToShadow(bool keeps_contents) {
  if (!S_ISDIR(mode_) && !S_ISREG(mode_) && !S_ISLNK(mode_)) {
    // The run's own sockets lie in its scratch folder.
    return IsWithin(real_.view(), policy_.scratch())
               ? 0
               : policy_.Refuse(Event::kWriteRefused, seen(), EACCES);
  }
  Result result = CheckIsShadowed();
  if (result == 0)
    result = ShadowFolders(policy_, S_ISDIR(mode_) ? seen() : ParentOf(seen()));
  if (result == 0 && !S_ISDIR(mode_)) {
    const Path draft = DraftOf(shadowed_.view());
    result = S_ISLNK(mode_) && real_.ReadLink(real_.c_str())
                 ? Kernel(SYS_symlink, real_.c_str(), draft.c_str())
                 : CopyFile(real_.c_str(), draft.c_str(), keeps_contents);
    if (result == 0)
      result = Kernel(SYS_rename, draft.c_str(), shadowed_.c_str());
    if (result == 0) policy_.Record(Event::kChanged, seen());
    Kernel(SYS_unlink, draft.c_str());
  }
  in_shadow_ = result == 0;
  return result;
}

Result Entry::HideRealEntry() {
  policy_.Record(Event::kChanged, seen());
  mode_ = 0;
  const bool has_real = FindRealEntry(policy_, shadowed_.view(), real_) &&
                        ModeOf(real_.c_str()) != 0;
  const Result result =
      has_real ? Kernel(SYS_symlink, kMark, shadowed_.c_str()) : 0;
  return result == -EEXIST ? 0 : result;
}

Result Entry::Remove(bool as_folder) {
  if (mode_ == 0) return -ENOENT;
  if (seen().empty()) return -EBUSY;
  if (as_folder != S_ISDIR(mode_)) return as_folder ? -ENOTDIR : -EISDIR;
  Result result = PrepareParent();
  if (result == 0 && as_folder) result = ShadowFolders(policy_, seen());
  if (result == 0 && as_folder) result = RemoveFolder(shadowed_.c_str());
  if (result < 0) return result;
  Kernel(SYS_unlink, shadowed_.c_str());
  return HideRealEntry();
}

Result Entry::ReferTo(std::string_view path) {
  return Kernel(SYS_symlink, Path(kMark, path).c_str(), shadowed_.c_str());
}

Result Entry::RenameTo(Entry& target, bool replaces) {
  if (mode_ == 0) return -ENOENT;
  if (target.mode_ != 0 && !replaces) return -EEXIST;
  if (seen() == target.seen()) return 0;
  if (IsWithin(target.seen(), seen())) return -EINVAL;
  if (IsWithin(seen(), target.seen())) return -ENOTEMPTY;
  const bool is_folder = S_ISDIR(mode_);
  if (target.mode_ != 0 && is_folder != S_ISDIR(target.mode_))
    return is_folder ? -ENOTDIR : -EISDIR;
  Result result = PrepareParent();
  if (result == 0) result = target.PrepareParent();
  if (result == 0 && S_ISDIR(target.mode_)) result = target.Remove(true);
  if (result < 0) return result;
  if (!in_shadow_) ReferTo(real_.view());
  // A folder cannot take the place of a link.
  if (is_folder) Kernel(SYS_unlink, target.shadowed_.c_str());
  result = Kernel(SYS_rename, shadowed_.c_str(), target.shadowed_.c_str());
  if (result < 0) return result;
  policy_.Record(Event::kChanged, target.seen());
  return HideRealEntry();
}

void StartShadow(const Policy& policy) {
  Kernel(SYS_symlink, "/", Path(policy.shadow(), "/", kMark).c_str());
}

ShadowLock::ShadowLock(const Policy& policy)
    : folder_(Kernel(SYS_open, Path(policy.shadow()).c_str(), kFolderFlags)) {
  while (Kernel(SYS_flock, folder_.get(), LOCK_EX) == -EINTR) {
  }
}

// Closing would not be enough, since a fork may have copied the descriptor.
ShadowLock::~ShadowLock() { Kernel(SYS_flock, folder_.get(), LOCK_UN); }

Result ListShadowFolder(const Policy& policy, const Call& call) {
  const int folder = call.Int(0);
  if (Kernel(SYS_lseek, folder, 0, SEEK_CUR) == 0) {
    const ShadowLock lock(policy);
    if (const Result result = AddReferences(folder); result < 0) return result;
  }
  char* const buffer = call.Pointer<char>(1);
  Result kept = 0;
  while (kept == 0) {
    const Result size = call.Run();
    if (size <= 0) return size;
    for (Result at = 0; at < size;) {
      auto* item = reinterpret_cast<dirent64*>(buffer + at);
      const size_t length = item->d_reclen;
      at += length;
      if (IsHidden(folder, item->d_name)) continue;
      // The program then asks what a reference stands for.
      if (item->d_type == DT_LNK) item->d_type = DT_UNKNOWN;
      std::memmove(buffer + kept, item, length);
      kept += length;
    }
  }
  return kept;
}

}  // namespace faux::containment
