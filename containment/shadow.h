// The file system as a dry run sees it: the real one, with the run's changes
// laid over it. The changes lie in a tree of their own, the shadow.
//
// Besides ordinary files, the shadow has three kinds of symbolic link:
//   named kMark, to /a/b       the rest of its folder's entries are in /a/b
//   to kMark                   the real entry was removed
//   to kMark followed by /a/b  the entry is the real /a/b, perhaps renamed
// So only a file whose contents or attributes change is ever copied.

#ifndef FAUX_CONTAINMENT_SHADOW_H_
#define FAUX_CONTAINMENT_SHADOW_H_

#include <string_view>

#include "containment/kernel.h"
#include "containment/path.h"
#include "containment/policy.h"

namespace faux::containment {

// What a path leads to.
class Entry {
 public:
  explicit Entry(const Policy& policy) : policy_(policy) {}

  // A relative path starts at the descriptor `folder`. It is no error if only
  // the last name is missing.
  Result Find(int folder, std::string_view path, bool follows_link);

  const Policy& policy() const { return policy_; }
  // With no link in it. The root is the empty text.
  std::string_view seen() const {
    return After(shadowed_.view(), policy_.shadow().size());
  }
  // Where the kernel finds it.
  const char* actual() const {
    return in_shadow_ ? shadowed_.c_str() : real_.c_str();
  }
  // 0 if it is missing.
  mode_t mode() const { return mode_; }
  bool in_shadow() const { return in_shadow_; }
  // A pipe, a socket or a removed file, which was reached through /proc.
  bool is_nameless() const { return is_nameless_; }
  // Whether changes are to reach the real file.
  bool is_let_through() const;

  // These three put it in the shadow, unless changes are let through. The call
  // that changes it can then run on `actual()`.
  Result PrepareToCreate();
  Result PrepareToWrite(bool keeps_contents);
  Result PrepareToSetAttributes();
  // So that a descriptor of a renamed folder tells the folder's new path.
  Result PrepareToRead();

  // The rest are not for what is let through.
  Result Remove(bool as_folder);
  Result RenameTo(Entry& target, bool replaces);
  // Makes a missing entry stand for the file at `path`.
  Result ReferTo(std::string_view path);

 private:
  // Sets the members for one more name. If that is a link, `real_` has its
  // target.
  Result Step(std::string_view name, bool follows_link);

  // Takes all the names of `rest` at once, if they exist and none is a link.
  bool Leap(std::string_view rest);

  Result CheckIsShadowed() const;
  Result PrepareParent();
  Result CopyToShadow(bool keeps_contents);
  Result HideRealEntry();

  const Policy& policy_;
  Path shadowed_;
  // Empty if the shadow decides alone.
  Path real_;
  mode_t mode_ = 0;
  bool in_shadow_ = false;
  bool is_nameless_ = false;
};

// Lays the empty shadow over the root.
void StartShadow(const Policy& policy);

// Processes and threads take turns to change the shadow.
class ShadowLock {
 public:
  explicit ShadowLock(const Policy& policy);
  ~ShadowLock();

 private:
  const Descriptor folder_;
};

// Answers getdents64 on a folder of the shadow.
Result ListShadowFolder(const Policy& policy, const Call& call);

}  // namespace faux::containment

#endif  // FAUX_CONTAINMENT_SHADOW_H_
