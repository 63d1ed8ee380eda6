#include "python/bindings/compilers/shape_env.h"

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/check.h"
#include "fake/symbols.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"
#include "torch/csrc/utils/pybind.h"
#include "torch/csrc/utils/python_symnode.h"

namespace faux::internal {
namespace {

namespace py = pybind11;

class ShapeEnv final : public ForeignSolver {
 public:
  explicit ShapeEnv(py::handle tracer) : tracer_(tracer) {}
  ShapeEnv(const ShapeEnv&) = delete;
  ShapeEnv& operator=(const ShapeEnv&) = delete;
  ~ShapeEnv() override {
    if (!mirror_) return;
    const PyGILState_STATE state = PyGILState_Ensure();
    mirror_.release().dec_ref();
    PyGILState_Release(state);
  }

  SymbolTable& Mirror() override {
    if (symbols_) return *symbols_->internal_table();
    symbols_ = InPython<Symbols>([&] {
      if (!mirror_) mirror_ = FindMirror()(tracer_.attr("shape_env"));
      return py::object(mirror_.attr("symbols"));
    });
    return *symbols_->internal_table();
  }
  c10::SymInt Import(c10::SymNodeImpl& foreign) override {
    const auto* node = dynamic_cast<torch::impl::PythonSymNodeImpl*>(&foreign);
    if (node == nullptr)
      ThrowUnsupported({foreign.str(), " is no symbol of Faux or of PyTorch"});
    return InPython<c10::SymInt>([&] {
      if (!mirror_)
        mirror_ = FindMirror()(
            py::getattr(node->getPyObj(), "shape_env", py::none()));
      return mirror_.attr("own")(node->getPyObj());
    });
  }
  c10::SymInt ExportInteger(SymbolicNode& own) override {
    return Export<c10::SymInt>(own);
  }
  c10::SymBool ExportCondition(SymbolicNode& own) override {
    return Export<c10::SymBool>(own);
  }
  void Commit(const std::vector<c10::SymNode>& conditions) override {
    InPython<void>(
        [&] { return mirror_.attr("commit")(conditions, bool{tracer_}); });
  }

 private:
  // The module loads SymPy, which few programs need.
  static py::handle FindMirror() {
    static py::handle find;
    if (!find) {
      find = py::object(py::module_::import("fauxtensor._compilers.shape_env")
                            .attr("mirror_of"))
                 .release();
    }
    return find;
  }

  template <typename Result, typename Run>
  static Result InPython(const Run& run) {
    const py::gil_scoped_acquire lock;
    try {
      return run().template cast<Result>();
    } catch (const py::error_already_set& error) {
      RethrowIfOwn(error);
      throw;
    }
  }

  template <typename Result>
  Result Export(SymbolicNode& own) {
    return InPython<Result>(
        [&] { return mirror_.attr("foreign")(own.clone(), bool{tracer_}); });
  }

  const py::handle tracer_;
  py::object mirror_;
  std::optional<Symbols> symbols_;
};

py::object ValueOf(Expr constant) {
  if (constant == nullptr) return py::none();
  if (constant->sort == Sort::kCondition) return py::bool_(constant->is_true());
  if (constant->sort == Sort::kReal) return py::float_(constant->real());
  return py::int_(constant->value);
}

py::tuple PartsOf(SymbolicNode& node) {
  const Expr expr = node.expr();
  SymbolTable& table = node.table();
  const auto lock = table.Lock();
  std::vector<c10::SymNode> operands;
  for (const Expr operand : expr->operands)
    operands.push_back(table.NodeOf(operand));
  return py::make_tuple(
      NameOf(expr->form), operands,
      std::vector(expr->coefficients.begin(), expr->coefficients.end()),
      ValueOf(table.Hint(expr)));
}

}  // namespace

std::unique_ptr<ForeignSolver> OpenShapeEnv(py::handle tracer) {
  return std::make_unique<ShapeEnv>(tracer);
}

void BindShapeEnv(py::module_& module) {
  ForeignSolver::Register([] { return OpenShapeEnv(/*tracer=*/nullptr); });
  module.def("parts_of", &PartsOf);
  module.def("number_of", [](SymbolicNode& node) { return node.expr()->id; });
  module.def("count_symbols_and_guards", [](const Symbols& symbols) {
    SymbolTable& table = *symbols.internal_table();
    const auto lock = table.Lock();
    return std::pair(table.symbols().size(), table.guards().size());
  });
}

}  // namespace faux::internal
