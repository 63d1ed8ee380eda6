// The table of patches, for those that the Python package applies.

#include "torch_patches/patches.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "pybind11/stl.h"
#include "python/bindings/bindings.h"
#include "torch_patches/error_texts.h"

namespace faux::internal {

void BindPatches(pybind11::module_& module) {
  module.def("patch_names", [] {
    std::vector<std::string_view> names;
    for (const Patch* patch : AllPatches()) {
      if (patch->in_python) names.push_back(patch->name);
    }
    return names;
  });
  module.def("refuse_patch", [](std::string_view name, std::string_view why) {
    const auto found = std::ranges::find(AllPatches(), name, &Patch::name);
    FAUX_CHECK_VALUE(found != AllPatches().end(), "there is no patch named '",
                     name, "'");
    ThrowCannotApply(**found, why);
  });
  module.def("says_fake_kernel_is_missing", &SaysFakeKernelIsMissing);
}

}  // namespace faux::internal
