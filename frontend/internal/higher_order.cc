#include "frontend/internal/higher_order.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "ATen/autocast_mode.h"
#include "absl/cleanup/cleanup.h"
#include "base/check.h"
#include "c10/core/GradMode.h"
#include "fake/dispatch/fit_argument.h"
#include "fake/dispatch/hook.h"
#include "fake/dispatch/operator.h"
#include "fake/internal/either.h"
#include "fake/substitutes/symbolic_composites.h"
#include "fake/tensor/call_text.h"

namespace faux::internal {
namespace {

using Kind = Operand::Kind;

class HigherOrderCall {
 public:
  HigherOrderCall(Interpreter& interpreter, const Node& node)
      : interpreter_(interpreter), node_(node) {}

  Stack Cond() const {
    const c10::IValue predicate = Get(0);
    const Stack operands = Flat(3, 4);
    std::optional<bool> known;
    if (!predicate.isTensor()) known = Prove(AsCondition(predicate));
    if (known) return interpreter_.Run(BodyAt(*known ? 1 : 2), operands);
    const Stack first = RunPerhaps(1, operands);
    return Either(first, RunPerhaps(2, operands));
  }

  Stack WhileLoop() const {
    Stack carried = Flat(2, 3);
    for (c10::IValue& value : carried) {
      const OperatorScope scope(name_);
      if (!value.isTensor()) value = NumberOf(table(), table().NewUnknown({}));
    }
    const Stack operands = Joined(carried, Flat(3, 4));
    interpreter_.Run(BodyAt(0), operands);
    const Stack next = RunPerhaps(1, operands);
    FAUX_CHECK(next.size() == carried.size(), "the body returns ", next.size(),
               " values for the ", carried.size(), " that are carried");
    for (size_t i = 0; i < next.size(); ++i)
      ExpectSameSizes(carried[i], next[i]);
    return Either(next, carried);
  }

  Stack Map() const {
    const Stack xs = Flat(1, 2);
    Stack results =
        interpreter_.Run(BodyAt(0), Joined(FirstSlices(xs), Flat(2, 3)));
    for (c10::IValue& result : results)
      result = Stacked(result, xs, /*by_stack=*/true);
    return results;
  }

  Stack Scan() const {
    const Stack init = Flat(1, 2);
    const Stack xs = Flat(2, 3);
    Stack results = interpreter_.Run(
        BodyAt(0), Joined(Joined(init, FirstSlices(xs)), Flat(3, 4)));
    FAUX_CHECK(results.size() >= init.size(), "the body returns ",
               results.size(), " values for the ", init.size(),
               " that are carried");
    for (size_t i = 0; i < results.size(); ++i) {
      if (i < init.size()) {
        ExpectSameSizes(init[i], results[i]);
      } else {
        results[i] = Stacked(results[i], xs, /*by_stack=*/false);
      }
    }
    return results;
  }

  Stack GradRegion() const {
    const c10::AutoGradMode mode(Get(0).toBool());
    return interpreter_.Run(BodyAt(1), Flat(2, node_.inputs.size()));
  }

  Stack AutocastRegion() const {
    const c10::DeviceType type =
        interpreter_.Retargeted(Device(Get(0).toStringRef())).type();
    const bool was_enabled = at::autocast::is_autocast_enabled(type);
    const Dtype old_dtype = at::autocast::get_autocast_dtype(type);
    const absl::Cleanup restore = [&] {
      at::autocast::set_autocast_enabled(type, was_enabled);
      at::autocast::set_autocast_dtype(type, old_dtype);
      at::autocast::clear_cache();
    };
    if (!Get(1).isNone()) {
      FAUX_CHECK_VALUE(DtypeName(Get(1).toScalarType()) != "undefined",
                       "autocast needs a dtype");
      at::autocast::set_autocast_dtype(type, Get(1).toScalarType());
    }
    at::autocast::set_autocast_enabled(type, Get(2).toBool());
    return interpreter_.Run(BodyAt(4), Flat(5, node_.inputs.size()));
  }

  // The operator writes to views of copies of the bases. The copies follow its
  // results, or a None.
  Stack AutoFunctionalized() const {
    const Operator* op = &OperatorAt(0);
    const Stack bases =
        MapTensors(Keyword("_all_bases"), CopyWithStrides).toListRef().vec();
    const c10::FunctionSchema& schema = op->schema();
    Stack stack;
    for (size_t i = 0; i < schema.arguments().size(); ++i) {
      const std::string& name = schema.arguments()[i].name();
      const c10::IValue given = op->plan().arguments[i].written
                                    ? ViewOfBase("_" + name, bases)
                                    : Keyword(name);
      stack.push_back(given.isNone() && schema.arguments()[i].default_value()
                          ? DefaultArgument(schema, i)
                          : FitArgument(schema, i, given));
    }
    CallBoxed(*op, stack);
    if (stack.empty()) stack.emplace_back();
    return Joined(stack, bases);
  }

  // The older form has the written tensors themselves among its keywords.
  Stack AutoFunctionalizedByName() const {
    const Operator& op = OperatorAt(0);
    Stack stack = ArgumentsFor(op, 1);
    Stack written;
    for (size_t i = 0; i < stack.size(); ++i) {
      if (op.plan().arguments[i].written)
        written.push_back(stack[i] = MapTensors(stack[i], CopyWithStrides));
    }
    CallBoxed(op, stack);
    if (stack.empty()) stack.emplace_back();
    return Joined(stack, written);
  }

  // A token only keeps the calls in order. A new one comes before the results.
  Stack WithEffects() const {
    const Operator& op = OperatorAt(1);
    Stack stack = ArgumentsFor(op, 2);
    CallBoxed(op, stack);
    if (stack.empty()) stack.emplace_back();
    return Joined({TensorOf(Get(0)).clone()}, stack);
  }

  Stack OutDtype() const {
    const Operator& op = OperatorAt(0);
    const Dtype dtype = Get(1).toScalarType();
    Stack stack = ArgumentsFor(op, 2);
    for (c10::IValue& argument : stack) {
      argument = MapTensors(argument, [&](const at::Tensor& tensor) {
        return tensor.to(c10::promoteTypes(tensor.scalar_type(), dtype));
      });
    }
    CallBoxed(op, stack);
    FAUX_CHECK(stack.size() == 1, op.name(), " must return one tensor");
    return {TensorOf(stack[0]).to(dtype)};
  }

  Stack AssociativeScan() const {
    const Stack xs = Flat(1, 2);
    const Stack slices = FirstSlices(xs);
    Stack results =
        interpreter_.Run(BodyAt(0), Joined(Joined(slices, slices), Flat(2, 3)));
    for (c10::IValue& result : results)
      result = Stacked(result, xs, /*by_stack=*/true);
    return results;
  }

  // For those that only mark a part of the graph.
  template <size_t kFirstOperand>
  Stack Region() const {
    Stack operands;
    for (size_t i = kFirstOperand; i < node_.inputs.size(); ++i) {
      if (At(i).keyword.empty()) operands = Joined(operands, Flat(i, i + 1));
    }
    return interpreter_.Run(BodyAt(0), operands);
  }

 private:
  const Operator& OperatorAt(size_t index) const {
    FAUX_CHECK_TYPE(At(index).op != nullptr, "argument ", index,
                    " must be an operator");
    return *At(index).op;
  }

  // From the node's arguments by position, which start at `first`, and by name.
  Stack ArgumentsFor(const Operator& op, size_t first) const {
    const c10::FunctionSchema& schema = op.schema();
    Stack stack;
    for (size_t i = 0; i < schema.arguments().size(); ++i) {
      const bool by_position =
          first + i < node_.inputs.size() && At(first + i).keyword.empty();
      const auto given =
          by_position
              ? node_.inputs.begin() + static_cast<int64_t>(first + i)
              : std::ranges::find(node_.inputs, schema.arguments()[i].name(),
                                  &Operand::keyword);
      stack.push_back(given == node_.inputs.end()
                          ? DefaultArgument(schema, i)
                          : FitArgument(schema, i, interpreter_.Get(*given)));
    }
    return stack;
  }

  SymbolTable& table() const { return interpreter_.table(); }

  const Operand& At(size_t index) const {
    FAUX_CHECK_TYPE(index < node_.inputs.size(), "argument ", index,
                    " is missing");
    return node_.inputs[index];
  }

  c10::IValue Get(size_t index) const { return interpreter_.Get(At(index)); }

  // None if it is not there.
  c10::IValue Keyword(const std::string& name) const {
    const auto given = std::ranges::find(node_.inputs, name, &Operand::keyword);
    return given == node_.inputs.end() ? c10::IValue()
                                       : interpreter_.Get(*given);
  }

  // A written argument, by the keywords that start with `name`.
  c10::IValue ViewOfBase(const std::string& name, Values bases) const {
    const auto field = [&](const char* suffix) {
      return Keyword(name + suffix);
    };
    if (const c10::IValue length = field("_length"); !length.isNone()) {
      FAUX_CHECK_VALUE(length.toInt() <= std::ssize(node_.inputs), name,
                       " has more tensors than the node has arguments");
      c10::impl::GenericList list(c10::AnyType::get());
      for (int64_t i = 0; i < length.toInt(); ++i) {
        list.push_back(ViewOfBase(name + "_" + std::to_string(i), bases));
      }
      return list;
    }
    if (field("_base_index").isNone()) return {};
    const at::Tensor base = TensorOf(bases.at(field("_base_index").toInt()));
    const auto view = [&](const char* op_name, Stack stack) {
      const Operator& op = FindOperator(op_name);
      for (size_t i = 0; i < stack.size(); ++i)
        stack[i] = FitArgument(op.schema(), i, stack[i]);
      CallBoxed(op, stack);
      return stack.front();
    };
    if (!field("_size").isNone()) {
      return view("as_strided", {base, field("_size"), field("_stride"),
                                 field("_storage_offset")});
    }
    if (field("_slice_dim").isNone()) return base;
    return view("slice.Tensor",
                {base, field("_slice_dim"), field("_slice_start"),
                 field("_slice_end"), 1});
  }

  const Body& BodyAt(size_t index) const {
    FAUX_CHECK_TYPE(At(index).body != nullptr, "argument ", index,
                    " must be a graph");
    return *At(index).body;
  }

  // The arguments in a range, with lists spelled out.
  Stack Flat(size_t first, size_t end) const {
    Stack values;
    for (size_t i = first; i < end; ++i) {
      const c10::IValue value = Get(i);
      values = Joined(std::move(values), ItemsOf(value));
    }
    return values;
  }

  Stack RunPerhaps(size_t index, Values operands) const {
    Stack results;
    table().RunConditionally(
        [&] { results = interpreter_.Run(BodyAt(index), operands); });
    return results;
  }

  Stack Either(Values first, Values second) const {
    const OperatorScope scope(name_);
    return EitherOf(&table(), first, second);
  }

  static Stack Joined(Stack first, Values second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  }

  static c10::SymBool AsCondition(const c10::IValue& number) {
    return number.isInt() || number.isSymInt() ? number.toSymInt().sym_ne(0)
                                               : number.toSymBool();
  }

  static at::Tensor TensorOf(const c10::IValue& value) {
    FAUX_CHECK_TYPE(value.isTensor() && value.toTensor().defined(),
                    DescribeValue(value), " is not a tensor");
    return value.toTensor();
  }

  static void ExpectSameSizes(const c10::IValue& before,
                              const c10::IValue& after) {
    if (!before.isTensor() && !after.isTensor()) return;
    const at::Tensor a = TensorOf(before);
    const at::Tensor b = TensorOf(after);
    FAUX_CHECK(a.dtype() == b.dtype() && AreEqual(a.sym_sizes(), b.sym_sizes()),
               "a carried value changes from ", DescribeValue(before), " to ",
               DescribeValue(after));
  }

  static Stack FirstSlices(Values xs) {
    FAUX_CHECK_VALUE(!xs.empty(), "there is no tensor to go over");
    Stack slices;
    for (const c10::IValue& x : xs) {
      const c10::SymInt length = TensorOf(x).sym_size(0);
      TORCH_SYM_CHECK(
          length.sym_eq(TensorOf(xs[0]).sym_size(0)) & length.sym_gt(0),
          "the tensors to go over must have one length above 0");
      slices.emplace_back(TensorOf(x).select(0, 0));
    }
    return slices;
  }

  // torch.stack keeps a channels-last layout, and scan fills a new tensor.
  static c10::IValue Stacked(const c10::IValue& item, Values xs,
                             bool by_stack) {
    if (item.isNone()) return item;
    const at::Tensor slice = TensorOf(item);
    c10::SymDimVector sizes(slice.sym_sizes());
    sizes.insert(sizes.begin(), TensorOf(xs[0]).sym_size(0));
    const at::Tensor all =
        slice.expand_symint(sizes).clone(MemoryFormat::Contiguous);
    const MemoryFormat format = slice.suggest_memory_format();
    if (!by_stack || format == MemoryFormat::Contiguous) return all;
    return all.flatten(0, 1).clone(format).view_symint(sizes);
  }

  Interpreter& interpreter_;
  const Node& node_;
  const c10::OperatorName name_{node_.target, ""};
};

constexpr std::pair<std::string_view, Stack (HigherOrderCall::*)() const>
    kOperators[] = {
        {"higher_order.associative_scan", &HigherOrderCall::AssociativeScan},
        {"higher_order.auto_functionalized",
         &HigherOrderCall::AutoFunctionalizedByName},
        {"higher_order.auto_functionalized_v2",
         &HigherOrderCall::AutoFunctionalized},
        {"higher_order.cond", &HigherOrderCall::Cond},
        {"higher_order.hints_wrapper", &HigherOrderCall::Region<1>},
        {"higher_order.invoke_subgraph", &HigherOrderCall::Region<2>},
        {"higher_order.map_impl", &HigherOrderCall::Map},
        {"higher_order.out_dtype", &HigherOrderCall::OutDtype},
        {"higher_order.scan", &HigherOrderCall::Scan},
        {"higher_order.tag_activation_checkpoint", &HigherOrderCall::Region<1>},
        {"higher_order.while_loop", &HigherOrderCall::WhileLoop},
        {"higher_order.with_effects", &HigherOrderCall::WithEffects},
        {"higher_order.wrap", &HigherOrderCall::Region<1>},
        {"higher_order.wrap_with_autocast", &HigherOrderCall::AutocastRegion},
        {"higher_order.wrap_with_set_grad_enabled",
         &HigherOrderCall::GradRegion}};

}  // namespace

Stack RunHigherOrder(Interpreter& interpreter, const Node& node) {
  for (const auto& [target, run] : kOperators) {
    if (target == node.target)
      return (HigherOrderCall(interpreter, node).*run)();
  }
  ThrowUnsupported({node.target, " is not supported"});
}

}  // namespace faux::internal
