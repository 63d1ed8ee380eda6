// The mode of a dry run, which asks Python what to assume for unknown values.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "fake/dispatch/fake_state.h"
#include "fake/dispatch/operator.h"
#include "fake/dispatch/wiring.h"
#include "fake/internal/features.h"
#include "fake/tensor/tensor.h"
#include "fake/values/follow_call.h"
#include "fake/values/known_values.h"
#include "python/bindings/bindings.h"
#include "python/bindings/core/calls.h"
#include "symbolic/operator_scope.h"

namespace faux::internal {

namespace {

namespace py = pybind11;

// The length of the first argument of this thread's call, for a size that has
// no bound.
constinit thread_local int64_t input_length = 0;

py::list ToPython(Values values) {
  py::list list;
  for (const c10::IValue& value : values) {
    if (value.isTensor()) {
      list.append(value.toTensor());
    } else if (value.isInt()) {
      list.append(value.toInt());
    } else if (value.isDouble()) {
      list.append(value.toDouble());
    } else if (value.isString()) {
      list.append(py::bytes(value.toStringRef()));
    } else {
      list.append(py::none());
    }
  }
  return list;
}

c10::IValue NumberOf(const py::object& number) {
  if (py::isinstance<py::bool_>(number)) return number.cast<bool>();
  if (py::isinstance<py::int_>(number)) return number.cast<int64_t>();
  if (py::isinstance<py::float_>(number)) return number.cast<double>();
  return c10::complex<double>(PyComplex_RealAsDouble(number.ptr()), 0);
}

// Those of an operator that matter, by their first argument.
enum class Calls : uint8_t { kAll, kOnIntegers, kOnOneInteger };

// Its object is a fauxtensor._dry_run.assumptions.Assumptions.
class Assumer final : public Answerer {
 public:
  Assumer(py::object object, const std::map<std::string, Calls>& watched)
      : object_(Share(std::move(object))),
        watched_(watched.begin(), watched.end()) {}

  void Answer(const FakeCall& call, Stack& stack,
              absl::FunctionRef<void()> next) const override {
    const Plan& plan = call.op.plan();
    const size_t first = stack.size() - plan.arguments.size();
    if (first < stack.size() && stack[first].isTensor()) {
      const at::Tensor& input = stack[first].toTensor();
      if (input.defined() && input.dim() > 0 && !input.is_nested())
        input_length = input.sym_size(0).maybe_as_int().value_or(0);
    }
    const std::string& name = call.op.schema().name();
    const auto watched = watched_.find(name);
    if (call.route != FakeCall::Route::kRule || watched == watched_.end() ||
        !IsAmong(watched->second, stack[first]) ||
        (!stack[first].isString() && AreKnown(Values(stack).slice(first)))) {
      return next();
    }

    const Stack arguments = Values(stack).slice(first).vec();
    if (plan.returns_tensors) next();
    const py::gil_scoped_acquire lock;
    // No profile sees this mode, and it assumes nothing.
    const InnerModeScope aside(
        Wiring::Get().make_mode(ModeOwner::kCall, /*allow_real_inputs=*/true));
    const py::handle object = object_.get();
    if (plan.returns_tensors) {
      object.attr("fill")(name, ToPython(arguments),
                          ToPython(Values(stack).slice(first)));
    } else {
      stack.resize(first);
      stack.push_back(NumberOf(object.attr("read")(name, ToPython(arguments))));
    }
  }

  std::optional<Size> ChooseSize(const SizeQuestion& question) const override {
    if (const auto size =
            ValuesAnswerer(KnownValues::kAll).ChooseSize(question))
      return size;
    const auto& [low, high, mask] = question;
    const py::gil_scoped_acquire lock;
    return py::handle(object_.get())
        .attr("size")(OperatorScope::OutermostName(), low.value(),
                      high ? std::optional(high->value()) : std::nullopt,
                      input_length)
        .cast<int64_t>();
  }

 private:
  static bool IsAmong(Calls calls, const c10::IValue& value) {
    if (calls == Calls::kAll) return true;
    if (!value.isTensor()) return false;
    const bool takes_many = calls == Calls::kOnIntegers;
    return (takes_many || value.toTensor().dim() == 0) &&
           c10::isIntegralType(value.toTensor().scalar_type(),
                               /*includeBool=*/takes_many);
  }

  static bool AreKnown(Values arguments) {
    bool known = true;
    ForEachTensor(arguments, [&](const at::Tensor& tensor) {
      const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
      known &= !IsFake(impl) || HasKnownValues(impl);
    });
    return known;
  }

  const SharedObject object_;
  const absl::flat_hash_map<std::string, Calls> watched_;
};

}  // namespace

void BindDryRuns(py::module_& module) {
  py::enum_<Calls>(module, "Calls")
      .value("all", Calls::kAll)
      .value("on_integers", Calls::kOnIntegers)
      .value("on_one_integer", Calls::kOnOneInteger);
  module.def("lenient_state",
             [](const DeviceProfile& cuda, py::object assumptions,
                const std::map<std::string, Calls>& watched) {
               return MakeFakeState(
                   {.allow_real_inputs = true, .cuda = cuda}, ModeOwner::kUser,
                   std::make_shared<Assumer>(std::move(assumptions), watched),
                   /*keeps_data=*/true);
             });
}

}  // namespace faux::internal
