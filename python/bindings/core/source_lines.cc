#include "python/bindings/core/source_lines.h"

#include <string>
#include <utility>

#include "absl/container/node_hash_map.h"
#include "pybind11/pybind11.h"

namespace faux::internal {

namespace py = pybind11;

std::string_view CurrentSourceLine() {
  const py::gil_scoped_acquire lock;
  // By a code object, which it keeps alive, and an instruction in that.
  static auto& lines =
      *new absl::node_hash_map<std::pair<const void*, int>, std::string>;
  for (auto frame = py::reinterpret_borrow<py::object>(
           reinterpret_cast<PyObject*>(PyEval_GetFrame()));
       frame;) {
    auto* raw = reinterpret_cast<PyFrameObject*>(frame.ptr());
    auto code = py::reinterpret_steal<py::object>(
        reinterpret_cast<PyObject*>(PyFrame_GetCode(raw)));
    const std::pair<const void*, int> key(code.ptr(), PyFrame_GetLasti(raw));
    auto found = lines.find(key);
    if (found == lines.end()) {
      auto text = py::module_::import("fauxtensor._core.source_lines")
                      .attr("text_of")(frame)
                      .cast<std::string>();
      found = lines.emplace(key, std::move(text)).first;
      code.release();
    }
    if (!found->second.empty()) return found->second;
    frame = py::reinterpret_steal<py::object>(
        reinterpret_cast<PyObject*>(PyFrame_GetBack(raw)));
  }
  return {};
}

}  // namespace faux::internal
