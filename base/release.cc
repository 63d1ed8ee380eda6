#include "base/release.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace faux::internal::release {

std::string NoticeFor(int minor) {
  const int followed = *(std::ranges::upper_bound(kTestedMinors, minor) - 1);
  if (followed == minor) return "";
  return absl::StrCat("Faux has not been tested with PyTorch 2.", minor,
                      ". Its rules follow the kernels of 2.", followed,
                      ", and are unchecked where those have changed; "
                      "CrossRefMode shows any difference.",
                      minor > kTestedMinors.back()
                          ? " The direct path is switched off for composites, "
                            "so Infer and graphs are slower."
                          : "");
}

}  // namespace faux::internal::release
