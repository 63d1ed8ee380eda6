// The timeline of profiles, and their calibration.

#include <string>
#include <string_view>
#include <vector>

#include "profile/recorder/recorder.h"
#include "profile/report/units.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"
#include "torch/csrc/utils/pybind.h"

namespace faux::internal {
namespace {

namespace py = pybind11;

// One for each of this thread's profiles, the outermost first.
using Moments = std::vector<double>;

template <typename Function>
Moments MomentsBy(const Function& function) {
  Moments moments;
  for (Recorder* each : Recorder::OfThisThread())
    moments.push_back(function(*each));
  return moments;
}

template <typename Function>
void ForEachMoment(const Moments& moments, const Function& function) {
  auto moment = moments.begin();
  for (Recorder* each : Recorder::OfThisThread()) {
    if (moment != moments.end()) function(*each, *moment++);
  }
}

void BindTimeline(py::module_& module) {
  module.def("gpu_moments", [] {
    return MomentsBy(
        [](Recorder& each) { return each.time_sheet().timeline().horizon(); });
  });
  module.def("host_moments", [] {
    return MomentsBy(
        [](Recorder& each) { return each.time_sheet().timeline().host(); });
  });
  module.def("stream_moments",
             [](c10::DeviceIndex index, std::optional<int64_t> stream) {
               return MomentsBy([&](Recorder& each) {
                 return each.time_sheet().timeline().Ready(
                     stream ? Lane(index, *stream) : each.CurrentLane(index));
               });
             });
  module.def("wait_on_host", [](const Moments& moments) {
    ForEachMoment(moments, [](Recorder& each, double moment) {
      each.WaitOnHost(moment);
    });
  });
  module.def("wait_on_stream", [](Lane lane, const Moments& moments) {
    ForEachMoment(moments, [&](Recorder& each, double moment) {
      each.time_sheet().timeline().Wait(lane, moment);
    });
  });
  module.def("run_collective",
             [](std::string_view name, Lane lane, double seconds,
                const std::vector<at::Tensor>& outputs) {
               return MomentsBy([&](Recorder& each) {
                 return each.RunCollective(name, lane, seconds, outputs);
               });
             });
  module.def("wait_for_collectives", [](const at::Tensor& tensor) {
    for (Recorder* each : Recorder::OfThisThread())
      each->WaitForCollectives(tensor);
  });
  module.def("spans_of", [](Recorder& recorder) {
    py::list spans;
    for (const auto& [place, lane, period] : recorder.time_sheet().spans())
      spans.append(py::make_tuple(place.op, place.module, lane.first,
                                  lane.second, period.start, period.end));
    return spans;
  });
}

void BindCalibration(py::module_& module) {
  module.def("check_calibration",
             [](std::string_view text) { Calibration::Parse(text); });
  module.def("use_calibration", [](Recorder& recorder, std::string_view text) {
    recorder.time_sheet().times().set_calibration(Calibration::Parse(text));
  });
  module.def("latest_work", [](Recorder& recorder) -> py::object {
    const std::optional<KernelWork>& work = recorder.latest_work();
    if (!work) return py::none();
    return py::make_tuple(
        work->family, work->op, work->features,
        DataSheetSeconds(recorder.time_sheet().times().gpu(), *work));
  });
}

}  // namespace

void BindTimes(py::module_& module) {
  py::class_<TimeShare>(module, "TimeShare")
      .def_readonly("name", &TimeShare::name)
      .def_readonly("seconds", &TimeShare::seconds)
      .def_readonly("calls", &TimeShare::calls)
      .def_readonly("calls_without_estimate",
                    &TimeShare::calls_without_estimate);
  py::class_<StepTime>(module, "StepTime")
      .def_readonly("gpu", &StepTime::gpu)
      .def_readonly("calibrated_on", &StepTime::calibrated_on)
      .def_readwrite("seconds", &StepTime::seconds)
      .def_readonly("kernel_seconds", &StepTime::kernel_seconds)
      .def_readonly("arithmetic_seconds", &StepTime::arithmetic_seconds)
      .def_readonly("communication_seconds", &StepTime::communication_seconds)
      .def_readwrite("bubble_seconds", &StepTime::bubble_seconds)
      .def_readonly("launches", &StepTime::launches)
      .def_readonly("operators", &StepTime::operators)
      .def_readonly("modules", &StepTime::modules);
  module.def("seconds_text", &SecondsText);
  BindTimeline(module);
  BindCalibration(module);
}

}  // namespace faux::internal
