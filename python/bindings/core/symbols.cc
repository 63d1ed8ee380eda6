// Symbols, and the methods that torch.SymInt and its kin call on their node.

#include "fake/symbols.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/check.h"
#include "c10/util/StringUtil.h"
#include "fake/dispatch/hook.h"
#include "frontend/internal/functions.h"
#include "pybind11/stl.h"
#include "python/bindings/bindings.h"
#include "symbolic/node.h"
#include "torch/csrc/utils/pybind.h"
#include "torch/csrc/utils/python_symnode.h"
#include "torch_patches/redirect.h"

namespace faux::internal {
namespace {

namespace py = pybind11;
using Node = c10::SymNode;

Node PowerOfTwo(SymbolicNode& node, const Node& bits) {
  return node.wrap_int(2)->pow(bits);
}

auto Bitwise(const char* name) {
  return [function = FindFunction(name)](SymbolicNode& a, const Node& b) {
    SymbolTable& table = a.table();
    const auto lock = table.Lock();
    return table.NodeOf(ApplyInTable(*function, table,
                                     std::array{a.expr(), ExprOf(table, *b)}));
  };
}

// torch takes a C++ node behind a SymInt, but fails on one behind these.
template <typename Symbolic>
py::handle ToPython(const Symbolic& value, py::return_value_policy policy,
                    py::handle parent) {
  c10::SymNodeImpl* node = value.toSymNodeImplUnowned();
  if (node == nullptr || SymbolicNode::Find(*node) == nullptr) {
    return Original<ToPython<Symbolic>>()(value, policy, parent);
  }
  const py::handle type = node->is_bool() ? torch::get_symbool_class()
                                          : torch::get_symfloat_class();
  return type(py::cast(Node::reclaim_copy(node))).release();
}

c10::SymBool ConditionFrom(const py::object& condition) {
  if (torch::is_symbool(condition)) {
    return c10::SymBool(condition.attr("node").cast<Node>());
  }
  FAUX_CHECK_TYPE(py::isinstance<py::bool_>(condition),
                  py::repr(condition).cast<std::string>(),
                  " is not a condition");
  return condition.cast<bool>();
}

// torch binds the rest of c10::SymNodeImpl.
void BindNode(py::module_& module) {
  using Self = SymbolicNode;
  py::class_<Self, c10::SymNodeImpl, c10::intrusive_ptr<Self>>(module,
                                                               "SymbolicNode")
      .def("_graph_repr", &Self::str)
      .def("int_floordiv", &Self::int_floordiv)
      .def("int_truediv", &Self::int_truediv)
      .def("float_truediv", &Self::float_truediv)
      .def("float_pow", &Self::float_pow)
      .def("pow_by_natural", &Self::pow_by_natural)
      .def("pos", &Self::clone)
      .def("abs", [](Self& a) { return a.sym_max(a.neg()); })
      .def("trunc", [](Self& a) { return a.ToInteger(Form::kTrunc); })
      .def("sym_sqrt", [](Self& a) { return a.pow(a.wrap_float(0.5)); })
      .def("lshift",
           [](Self& a, const Node& b) { return a.mul(PowerOfTwo(a, b)); })
      .def("rshift",
           [](Self& a, const Node& b) { return a.floordiv(PowerOfTwo(a, b)); })
      .def("bitwise_and", Bitwise("_operator.and_"))
      .def("bitwise_or", Bitwise("_operator.or_"))
      .def("bitwise_xor", Bitwise("_operator.xor"))
      .def("is_integer",
           [](Self& a) { return a.eq(a.ToInteger(Form::kFloor)); })
      .def("round",
           [](Self& a, std::optional<int> digits) {
             if (digits)
               ThrowUnsupported({"round takes no digits for a symbol"});
             return a.ToInteger(Form::kRound);
           })
      .def("sym_sum", [](Self& a, const std::vector<Node>& terms) {
        Node sum = a.wrap_int(0);
        for (const Node& term : terms) sum = sum->add(term);
        return sum;
      });
}

void BindTrees(py::module_& module) {
  py::class_<SizeTree>(module, "SizeTree",
                       "A size or a condition, part by part.")
      .def_readonly("op", &SizeTree::op)
      .def_readonly("value", &SizeTree::value)
      .def_readonly("name", &SizeTree::name)
      .def_readonly("operands", &SizeTree::operands);
  module.def(
      "tree",
      [](const py::object& expression) {
        const bool is_size =
            torch::is_symint(expression) || PyLong_CheckExact(expression.ptr());
        return is_size ? TreeOf(expression.cast<c10::SymInt>())
                       : TreeOf(ConditionFrom(expression));
      },
      py::arg("expression"), "The parts of a size or a condition.");
  module.def(
      "bounds",
      [](const c10::SymInt& size) {
        const auto [min, max] = BoundsOf(size);
        return std::pair(min, max);
      },
      py::arg("size"),
      "The least and the greatest value by the ranges and guards, or None.");
  module.def("substitute", &faux::Substitute, py::arg("size"),
             py::arg("values"),
             "The size with numbers or other sizes in place of some symbols.");
}

}  // namespace

void BindSymbols(py::module_& module) {
  BindNode(module);
  Redirect<ToPython<c10::SymBool>>(py::detail::type_caster<c10::SymBool>::cast,
                                   Reach::kLibTorchToo);
  Redirect<ToPython<c10::SymFloat>>(
      py::detail::type_caster<c10::SymFloat>::cast, Reach::kLibTorchToo);
  py::class_<Guard>(module, "Guard")
      .def_readonly("condition", &Guard::condition)
      .def_property_readonly(
          "kind", [](const Guard& guard) { return KindName(guard.kind); })
      .def_readonly("op", &Guard::op)
      .def("__repr__", [](const Guard& guard) { return c10::str(guard); });
  py::class_<SymbolInfo>(module, "SymbolInfo")
      .def_readonly("name", &SymbolInfo::name)
      .def_readonly("min", &SymbolInfo::min)
      .def_readonly("max", &SymbolInfo::max)
      .def_readonly("hint", &SymbolInfo::hint)
      .def_readonly("origin", &SymbolInfo::origin)
      .def("__repr__", [](const SymbolInfo& info) {
        return c10::str(info.name, " in ",
                        Interval::Between(info.min, info.max));
      });
  const py::class_<Symbols::Checkpoint> checkpoint(module, "Checkpoint");
  py::class_<Symbols>(module, "Symbols",
                      "Symbolic sizes, and the guards on them.")
      .def(py::init([] {
        // For the redirections, which a guard needs outside any mode.
        InstallHook();
        return Symbols();
      }))
      .def(
          "new",
          [](Symbols& symbols, const std::string& name, int64_t min,
             std::optional<int64_t> max, std::optional<int64_t> hint) {
            return symbols.New(name, {min, max, hint});
          },
          py::arg("name"), py::kw_only(), py::arg("min") = 1,
          py::arg("max") = py::none(), py::arg("hint") = py::none())
      .def_property_readonly("list", &Symbols::list)
      .def_property_readonly("guards", &Symbols::guards)
      .def("admit", &Symbols::Admit, py::arg("values"))
      .def("checkpoint", &Symbols::Save, "A point among the guards.")
      .def("roll_back", &Symbols::RollBack, py::arg("checkpoint"),
           "Takes back the guards since then.");
  BindTrees(module);
  module.def(
      "prove",
      [](const py::object& condition) {
        return Prove(ConditionFrom(condition));
      },
      py::arg("condition"),
      "True or False by the ranges and guards; None if it is unknown.");
  module.def(
      "evaluate",
      [](const py::object& expression,
         const SymbolValues& values) -> py::object {
        if (torch::is_symint(expression) ||
            PyLong_CheckExact(expression.ptr())) {
          return py::cast(Evaluate(expression.cast<c10::SymInt>(), values));
        }
        return py::cast(Evaluate(ConditionFrom(expression), values));
      },
      py::arg("expression"), py::arg("values"),
      "A size or a condition, for these values of its symbols.");
}

}  // namespace faux::internal
