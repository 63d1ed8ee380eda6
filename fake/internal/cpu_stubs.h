// A composite may allocate its result and then call a CPU kernel directly,
// through a dispatch stub, where no hook sees it. max_pool1d does so when it
// needs no gradient.

#ifndef FAUX_FAKE_INTERNAL_CPU_STUBS_H_
#define FAUX_FAKE_INTERNAL_CPU_STUBS_H_

namespace faux::internal {

// Makes those stubs skip fake tensors. Call it once.
void InstallCpuStubs();

}  // namespace faux::internal

#endif  // FAUX_FAKE_INTERNAL_CPU_STUBS_H_
