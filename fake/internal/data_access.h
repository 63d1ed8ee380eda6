// Some functions of LibTorch reach for data without going through the
// dispatcher. Their replacements serve fake tensors, and pass real ones on.

#ifndef FAUX_FAKE_INTERNAL_DATA_ACCESS_H_
#define FAUX_FAKE_INTERNAL_DATA_ACCESS_H_

namespace faux::internal {

// The reason of the DataDependentError for a kernel that asks for raw data.
inline constexpr const char* kNoData =
    "a fake tensor has no data to read or write";

// Called once, before the first mode starts.
void RedirectDataAccess();

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_DATA_ACCESS_H_
