// The simulated allocator, and the table of GPUs.

#include "meta_kernels/gpus.h"
#include "profile/allocator/caching_allocator.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"

namespace faux::internal {

namespace {

namespace py = pybind11;

void BindGpus(py::module_& module) {
  py::class_<Gpu>(module, "Gpu")
      .def_static("of", &GpuOf, py::return_value_policy::reference)
      .def_property_readonly("usable_bytes", &Gpu::usable_bytes)
      .def_readonly("name", &Gpu::name)
      .def_readonly("capability", &Gpu::capability)
      .def_readonly("total_bytes", &Gpu::total_bytes)
      .def_readonly("multiprocessors", &Gpu::multiprocessors)
      .def_readonly("memory_megahertz", &Gpu::memory_megahertz)
      .def_readonly("memory_bus_bits", &Gpu::memory_bus_bits)
      .def_readonly("cache_mebibytes", &Gpu::cache_mebibytes)
      .def_readonly("nvlink_gigabytes", &Gpu::nvlink_gigabytes)
      .def_property_readonly("pcie_speed", &Gpu::pcie_speed)
      .def_static("all", [] {
        return std::vector(AllGpus().begin(), AllGpus().end());
      });
}

py::list BlocksOf(const CachingAllocator& allocator) {
  using enum CachingAllocator::Block::State;
  py::list blocks;
  for (const auto& [address, block] : allocator.blocks()) {
    if (block.state == kUnmapped) continue;
    blocks.append(py::make_tuple(
        address, block.size, block.state == kAllocated ? block.requested : 0,
        block.segment, block.stream, block.small, block.source));
  }
  return blocks;
}

py::list HistoryOf(const CachingAllocator& allocator) {
  py::list events;
  for (const auto& [action, address, size, stream, source] :
       allocator.history()) {
    events.append(py::make_tuple(action, address, size, stream, source));
  }
  return events;
}

}  // namespace

void BindAllocator(py::module_& module) {
  BindGpus(module);
  using Level = CachingAllocator::Level;
  py::class_<Level>(module, "Level")
      .def_readonly("current", &Level::current)
      .def_readonly("peak", &Level::peak)
      .def_readonly("recent_peak", &Level::recent_peak)
      .def_readonly("added", &Level::added)
      .def_readonly("removed", &Level::removed);
  py::class_<CachingAllocator>(module, "CachingAllocator")
      .def(py::init([](int64_t capacity, std::string_view settings) {
        return CachingAllocator(capacity, AllocatorSettings().With(settings));
      }))
      .def("allocate",
           [](CachingAllocator& self, int64_t bytes, int64_t stream) {
             return self.Allocate(bytes, stream);
           })
      .def("free", &CachingAllocator::Free)
      .def("release_cached", &CachingAllocator::ReleaseCached)
      .def("reset_peaks", &CachingAllocator::ResetPeaks)
      .def("reset_sums", &CachingAllocator::ResetSums)
      .def_property_readonly("statistics", &CachingAllocator::statistics)
      .def_property_readonly("capacity", &CachingAllocator::capacity)
      .def_property_readonly("last_request_failed",
                             &CachingAllocator::last_request_failed)
      .def_property_readonly(
          "live_blocks",
          [](const CachingAllocator& self) {
            return self.statistics()[CachingAllocator::kAllocations][0].current;
          })
      .def("set_next_segment", &CachingAllocator::set_next_segment)
      .def("blocks", BlocksOf)
      .def("history", HistoryOf)
      .def_property_readonly("expands",
                             [](const CachingAllocator& self) {
                               return self.settings().expandable_segments;
                             })
      .def_property_readonly("allocated", &CachingAllocator::allocated)
      .def_property_readonly("reserved", &CachingAllocator::reserved)
      .def_property_readonly("retries", &CachingAllocator::retries)
      .def_property_readonly("failures", &CachingAllocator::failures);
}

}  // namespace faux::internal
