// What DistributedDataParallel needs in C++, to run on fake CUDA.

#include <type_traits>

#include "fake/dispatch/mode.h"
#include "python/bindings/bindings.h"
#include "torch/csrc/distributed/c10d/reducer_timer.hpp"
#include "torch_patches/redirect.h"
#include "torch_patches/reducer_members.h"

namespace faux::internal {

namespace {

// DistributedDataParallel times a real GPU with its events.
decltype(c10d::TimerRegistry()) Timers() {
  if (FakedGpu() == nullptr) return Original<Timers>()();
  static auto* const on_host = [] {
    auto* timers = new std::remove_pointer_t<decltype(c10d::TimerRegistry())>;
    for (const c10::DeviceType type : {c10::kCPU, c10::kCUDA}) {
      timers->Register(type, [](c10::Device /*device*/) {
        return Original<Timers>()()->Create(c10::kCPU, c10::kCPU);
      });
    }
    return timers;
  }();
  return on_host;
}

// LibTorch compares the addresses of two buffers here.
void ReduceUsedMap(c10d::Reducer* reducer) {
  if (FakedGpu() == nullptr) return Original<ReduceUsedMap>()(reducer);
  std::vector<at::Tensor> maps = {reducer->*ReducerMembers::UsedMapOnGpu()};
  maps[0].copy_(reducer->*ReducerMembers::UsedMap());
  reducer->*ReducerMembers::UsedWork() =
      (reducer->*ReducerMembers::Group())->allreduce(maps);
}

}  // namespace

void BindDistributed(pybind11::module_& module) {
  module.def("redirect_ddp", [] {
    Redirect<Timers>(c10d::TimerRegistry);
    RedirectMethod<ReduceUsedMap>(UsedMapReduction(), Reach::kLibTorchToo);
    ApplyRedirections();
  });
}

}  // namespace faux::internal
