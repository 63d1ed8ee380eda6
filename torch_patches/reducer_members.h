// The members of DistributedDataParallel's reducer that Faux reaches, though
// they are not public.

#ifndef FAUX_TORCH_PATCHES_REDUCER_MEMBERS_H_
#define FAUX_TORCH_PATCHES_REDUCER_MEMBERS_H_

#include "torch/csrc/distributed/c10d/reducer.hpp"

namespace faux::internal {

struct ReducerMembers : c10d::Reducer {
  static constexpr auto UsedMap() { return &ReducerMembers::local_used_map_; }
  static constexpr auto UsedMapOnGpu() {
    return &ReducerMembers::local_used_map_dev_;
  }
  static constexpr auto UsedWork() { return &ReducerMembers::local_used_work_; }
  static constexpr auto Group() { return &ReducerMembers::process_group_; }
};

using ReducerMethod = void (c10d::Reducer::*)();

// It tells the other ranks which parameters have a gradient.
inline ReducerMethod UsedMapReduction();

// An explicit instantiation may name a private member.
template <ReducerMethod kMethod>
struct ReducerAccess {
  friend ReducerMethod UsedMapReduction() { return kMethod; }
};

template struct ReducerAccess<&c10d::Reducer::all_reduce_local_used_map>;

}  // namespace faux::internal

#endif  // FAUX_TORCH_PATCHES_REDUCER_MEMBERS_H_
