// The profile's recorder, and its report.

#include <algorithm>
#include <chrono>
#include <fstream>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/check.h"
#include "base/files.h"
#include "fake/dispatch/hook.h"
#include "fake/tensor/locks.h"
#include "profile/recorder/cuda_graph.h"
#include "profile/recorder/recorder.h"
#include "profile/report/processes.h"
#include "profile/report/profile_report.h"
#include "profile/report/units.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"
#include "python/bindings/core/source_lines.h"
#include "torch/csrc/utils/pybind.h"

namespace faux::internal {
namespace {

namespace py = pybind11;

py::int_ Whole(double flops) {
  return py::reinterpret_steal<py::int_>(PyLong_FromDouble(flops));
}

void BindMemory(py::module_& module) {
  py::enum_<MemoryKind> kinds(module, "MemoryKind");
  py::class_<MemorySample> sample(module, "MemorySample",
                                  "The bytes in use at one moment, by kind.");
  sample.def_readonly("call", &MemorySample::call)
      .def_readonly("reserved", &MemorySample::reserved)
      .def_property_readonly("total", &MemorySample::total);
  for (const MemoryKind kind : kMemoryKinds) {
    const std::string name(NameOf(kind));
    kinds.value(name.c_str(), kind);
    sample.def_property_readonly(
        name.c_str(),
        [kind](const MemorySample& bytes) { return bytes[kind]; });
  }
  py::class_<Allocations>(module, "Allocations")
      .def_property_readonly(
          "kind", [](const Allocations& group) { return NameOf(group.kind); })
      .def_readonly("op", &Allocations::op)
      .def_readonly("module", &Allocations::module)
      .def_readonly("count", &Allocations::count)
      .def_readonly("bytes", &Allocations::bytes);
  py::class_<LiveTensors, Allocations>(module, "LiveTensors")
      .def_readonly("shape", &LiveTensors::shape)
      .def_readonly("source", &LiveTensors::source);
  py::class_<Shortage>(module, "Shortage")
      .def_readonly("call", &Shortage::call)
      .def_readonly("op", &Shortage::op)
      .def_readonly("module", &Shortage::module)
      .def_readonly("source", &Shortage::source)
      .def_readonly("requested_bytes", &Shortage::requested_bytes)
      .def_readonly("allocated_bytes", &Shortage::allocated_bytes);
  py::class_<DeviceMemory>(module, "DeviceMemory")
      .def_property_readonly(
          "device", [](const DeviceMemory& memory) { return memory.device; })
      .def_readonly("peak", &DeviceMemory::peak)
      .def_readonly("peak_op", &DeviceMemory::peak_op)
      .def_readonly("peak_module", &DeviceMemory::peak_module)
      .def_readonly("at_peak", &DeviceMemory::at_peak)
      .def_readonly("peak_tensor_bytes", &DeviceMemory::peak_tensor_bytes)
      .def_readonly("tensors_at_peak", &DeviceMemory::tensors_at_peak)
      .def_readonly("capacity_bytes", &DeviceMemory::capacity_bytes)
      .def_readonly("outside_bytes", &DeviceMemory::outside_bytes)
      .def_readonly("shortage", &DeviceMemory::shortage)
      .def_readonly("live", &DeviceMemory::live)
      .def_readonly("timeline", &DeviceMemory::timeline);
}

void BindProfileReport(py::module_& module) {
  py::class_<OperatorCost>(module, "OperatorCost")
      .def_readonly("op", &OperatorCost::op)
      .def_readonly("forward_calls", &OperatorCost::forward_calls)
      .def_readonly("backward_calls", &OperatorCost::backward_calls)
      .def_property_readonly(
          "forward_flops",
          [](const OperatorCost& cost) { return Whole(cost.forward_flops); })
      .def_property_readonly(
          "backward_flops",
          [](const OperatorCost& cost) { return Whole(cost.backward_flops); })
      .def_readonly("calls_without_formula",
                    &OperatorCost::calls_without_formula);
  py::class_<Collective>(module, "Collective")
      .def_readonly("name", &Collective::name)
      .def_readonly("calls", &Collective::calls)
      .def_readonly("bytes", &Collective::bytes);
  py::class_<Advice>(module, "Advice")
      .def_readonly("change", &Advice::change)
      .def_readonly("saved_bytes", &Advice::saved_bytes)
      .def_readonly("text", &Advice::text);
  py::class_<ProfileReport>(module, "ProfileReport")
      .def_property_readonly("fits", &ProfileReport::fits)
      .def("peak_reserved_bytes", &ProfileReport::peak_reserved_bytes)
      .def_readonly("collectives", &ProfileReport::collectives)
      .def_readonly("kernel_seconds", &ProfileReport::kernel_seconds)
      .def_readwrite("seconds", &ProfileReport::seconds)
      .def_readonly("step_time", &ProfileReport::step_time)
      .def_property_readonly("advice", &ProfileReport::advice)
      .def_property_readonly("ends_of_steps",
                             [](const ProfileReport& report) {
                               std::vector<double> ends;
                               ends.reserve(report.steps.size());
                               for (const TrainingStep& step : report.steps)
                                 ends.push_back(step.end_seconds);
                               return ends;
                             })
      .def("memory",
           [](const ProfileReport& report, c10::Device device) {
             const DeviceMemory* found = report.memory(device);
             return found != nullptr ? *found : DeviceMemory{.device = device};
           })
      .def_property_readonly("runs_out", &ProfileReport::runs_out)
      .def_readwrite("doubts", &ProfileReport::doubts)
      .def_readwrite("forecast", &ProfileReport::forecast)
      .def_readwrite("remarks", &ProfileReport::remarks)
      .def_readwrite("process_bytes", &ProfileReport::process_bytes)
      .def("to_summary", &ProfileReport::ToSummary)
      .def("to_text", &ProfileReport::ToText)
      .def("to_json", &ProfileReport::ToJson)
      .def("to_html", &ProfileReport::ToHtml)
      .def_readonly("devices", &ProfileReport::devices)
      .def_readonly("operators", &ProfileReport::operators)
      .def_readwrite("notes", &ProfileReport::notes)
      .def(py::init(
          [](std::string gpu) { return ProfileReport{.gpu = std::move(gpu)}; }))
      .def("add_work", &AddWork)
      .def("keep_fullest", &KeepFullest)
      .def("share_gpu", &ShareGpu)
      .def(py::pickle(
          [](const ProfileReport& report) { return py::bytes(Pack(report)); },
          [](const py::bytes& packed) { return Unpack(packed); }));
}

SimulatedGpus& GpusOf(Recorder& recorder) {
  SimulatedGpus* gpus = recorder.gpus();
  FAUX_CHECK(gpus != nullptr, "this profile does not simulate the allocator");
  return *gpus;
}

// Appends a line for each change, so that a process that is killed still
// counts.
void LogReserved(Recorder& recorder, const std::string& path) {
  GpusOf(recorder).set_listener([path](int index, int64_t reserved) {
    const std::chrono::duration<double> now =
        std::chrono::steady_clock::now().time_since_epoch();
    std::ofstream(path, std::ios::app)
        << absl::StrFormat("%.6f %d %d\n", now.count(), index, reserved);
  });
}

void UseGilAsHostLock() {
  HostLock::Get() = {
      .holding =
          [](absl::FunctionRef<void()> work) {
            const py::gil_scoped_acquire lock;
            work();
          },
      .releasing =
          [](absl::FunctionRef<void()> work) {
            std::optional<py::gil_scoped_release> unlocked;
            if (Py_IsInitialized() != 0 && PyGILState_Check() != 0)
              unlocked.emplace();
            work();
          }};
}

// What Python tells all of this thread's profiles.
void BindNews(py::module_& module) {
  module.def("note_collective",
             [](const std::string& name, int64_t bytes, int64_t ranks) {
               for (Recorder* each : Recorder::OfThisThread())
                 each->AddCollective(name, bytes, ranks);
             });
  module.def("note_stream", [](c10::DeviceIndex index, int64_t stream) {
    for (Recorder* each : Recorder::OfThisThread())
      each->SetStream(index, stream);
  });
  module.def("note_loading", [](bool loading, bool mapping) {
    for (Recorder* each : Recorder::OfThisThread()) {
      each->SetLoading(loading);
      each->SetBorrowing(mapping);
    }
  });
  module.def("pause_profiles", [](bool paused) {
    for (Recorder* each : Recorder::OfThisThread()) each->SetPaused(paused);
  });
  module.def("note_flops",
             [](const std::string& op, std::optional<double> flops) {
               GiveFlops(FindOperator(op), flops);
             });
  module.def("note_pool", [](c10::DeviceIndex index, int64_t pool) {
    for (Recorder* each : Recorder::OfThisThread()) {
      each->SetPool(pool);
      if (pool != 0 && each->gpus() != nullptr)
        (*each->gpus())[index].allocator.KeepPool(pool);
    }
  });
  module.def("give_up_pool", [](int64_t pool) {
    for (Recorder* each : Recorder::OfThisThread()) {
      if (SimulatedGpus* gpus = each->gpus()) {
        for (const int index : gpus->indices())
          (*gpus)[static_cast<c10::DeviceIndex>(index)].allocator.GiveUpPool(
              pool);
      }
    }
  });
  module.def("free_workspaces", [] {
    for (Recorder* each : Recorder::OfThisThread()) each->FreeWorkspaces();
  });
  py::class_<CudaGraph>(module, "CudaGraph")
      .def(py::init<>())
      .def("begin_capture", &CudaGraph::BeginCapture)
      .def("end_capture", &CudaGraph::EndCapture)
      .def("replay", &CudaGraph::Replay);
}

void BindRecorder(py::module_& module) {
  py::class_<Recorder>(module, "Recorder")
      .def(py::init([](bool takes_guests, bool borrows_older) {
             return std::make_unique<Recorder>(Recorder::Options{
                 CurrentSourceLine, takes_guests, borrows_older});
           }),
           py::arg("takes_guests") = false, py::arg("borrows_older") = false)
      .def("add_guest", [](Recorder& recorder) { recorder.AddGuest(); })
      .def("remove_guest", [](Recorder& recorder) { recorder.RemoveGuest(); })
      .def("sees_this_thread",
           [](Recorder& recorder) {
             return std::ranges::count(Recorder::OfThisThread(), &recorder) > 0;
           })
      .def("set_borrowing", &Recorder::SetBorrowing)
      .def("log_reserved", &LogReserved)
      .def("release_cached",
           [](Recorder& recorder) { GpusOf(recorder).ReleaseCached(); })
      .def("set_raises",
           [](Recorder& recorder, bool raises) {
             GpusOf(recorder).set_raises(raises);
           })
      .def("set_margin",
           [](Recorder& recorder, int64_t bytes) {
             GpusOf(recorder).set_margin(bytes);
           })
      .def("change_settings",
           [](Recorder& recorder, std::string_view text) {
             GpusOf(recorder).ChangeSettings(text);
           })
      .def("set_fraction",
           [](Recorder& recorder, c10::DeviceIndex index, double fraction) {
             GpusOf(recorder).SetFraction(index, fraction);
           })
      .def("fraction",
           [](Recorder& recorder, c10::DeviceIndex index) {
             return GpusOf(recorder)[index].fraction;
           })
      .def("outside_bytes",
           [](Recorder& recorder, c10::DeviceIndex index) {
             return GpusOf(recorder)[index].outside_bytes;
           })
      .def("hold_outside", &Recorder::HoldOutside)
      .def_property_readonly("updates", &Recorder::updates)
      .def_property_readonly("backward_flops", &Recorder::backward_flops)
      .def("note", &Recorder::AddNote)
      .def("end_step", &Recorder::EndStep)
      .def("gpu_indices",
           [](Recorder& recorder) { return GpusOf(recorder).indices(); })
      .def(
          "allocator",
          [](Recorder& recorder, c10::DeviceIndex index) {
            return &GpusOf(recorder)[index].allocator;
          },
          py::return_value_policy::reference_internal)
      .def("stop", &Recorder::Stop)
      .def("label", &Recorder::Label)
      .def("enter",
           [](Recorder& recorder, std::string_view name) {
             recorder.modules().Enter(name);
           })
      .def("note_layer_input", &Recorder::NoteLayerInput)
      .def("leave", [](Recorder& recorder) { recorder.modules().Leave(); })
      .def("live_bytes", &Recorder::LiveBytes)
      .def("peak_bytes", &Recorder::PeakBytes)
      .def_property_readonly("operators", &Recorder::Operators)
      .def_property_readonly("notes", &Recorder::Notes)
      .def_property_readonly("kernel_seconds",
                             [](Recorder& recorder) {
                               return recorder.time_sheet().kernel_seconds();
                             })
      .def_property_readonly(
          "seconds",
          [](Recorder& recorder) {
            return recorder.time_sheet().timeline().horizon();
          })
      .def("report", &Recorder::Report);
}

}  // namespace

void BindProfile(py::module_& module) {
  UseGilAsHostLock();
  BindMemory(module);
  BindNews(module);
  BindTimes(module);
  BindProfileReport(module);
  BindRecorder(module);
  module.def("source_line", &CurrentSourceLine);
  module.def("bytes_text", &BytesText);
  module.def("write_text", &WriteText);
}

}  // namespace faux::internal
