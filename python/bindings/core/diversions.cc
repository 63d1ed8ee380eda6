// Diverts the functions of torch that are written in C. Python's object stays
// the same, so tables that are keyed by it still find it, and a call that is
// not for Faux goes on at once, without running any Python.

#include <array>
#include <cstddef>
#include <span>
#include <unordered_map>
#include <utility>

#include "fake/dispatch/mode.h"
#include "fake/tensor/tensor.h"
#include "python/bindings/bindings.h"
#include "torch/csrc/DynamicTypes.h"
#include "torch/csrc/autograd/python_variable.h"
#include "torch_patches/keys.h"

namespace faux::internal {

namespace {

namespace py = pybind11;

// The flags of fauxtensor._core.diversions.When.
constexpr int kInFakeMode = 1;
constexpr int kInAnyMode = 2;
constexpr int kFakeArgument = 4;
constexpr int kAlways = 8;
constexpr int kFakeArgumentWithoutMode = 16;
constexpr int kUnlessAllFake = 32;

// False while real kernels run. torch.tensor switches off the first key alone,
// and in 2.16 a __torch_dispatch__ runs without the second.
bool IsInFakeMode() {
  return CurrentDeviceProfile() != nullptr &&
         !c10::impl::tls_is_dispatch_keyset_excluded(c10::DispatchKeySet(
             {c10::DispatchKey::Fake, kUnhookedOperatorKey}));
}

bool IsFakeObject(PyObject* object) {
  if (object == nullptr) return false;
  auto* tensor_class = reinterpret_cast<PyTypeObject*>(THPVariableClass);
  if (PyObject_TypeCheck(object, tensor_class)) {
    const at::Tensor& tensor = THPVariable_Unpack(object);
    return tensor.defined() && IsFake(*tensor.unsafeGetTensorImpl());
  }
  return torch::isStorage(object) &&
         FakeStorage::Find(torch::createStorage(object)) != nullptr;
}

using Objects = std::span<PyObject* const>;

// Of a tuple or a list.
Objects ItemsOf(PyObject* items) {
  return {PySequence_Fast_ITEMS(items),
          static_cast<size_t>(PySequence_Fast_GET_SIZE(items))};
}

bool HoldsFakeObject(PyObject* object) {
  if (!PyTuple_CheckExact(object) && !PyList_CheckExact(object))
    return IsFakeObject(object);
  return std::ranges::any_of(ItemsOf(object), IsFakeObject);
}

bool AreAllFake(PyObject* self, Objects arguments) {
  return IsFakeObject(self) &&
         std::ranges::all_of(arguments, [](PyObject* argument) {
           return argument == Py_None || IsFakeObject(argument);
         });
}

bool Holds(int when, PyObject* self, Objects arguments) {
  if ((when & kUnlessAllFake) != 0 && AreAllFake(self, arguments)) return false;
  if ((when & kFakeArgumentWithoutMode) != 0 && !IsInFakeMode())
    when |= kFakeArgument;
  return (when & kAlways) != 0 ||
         ((when & kInFakeMode) != 0 && IsInFakeMode()) ||
         ((when & kInAnyMode) != 0 && CurrentMode() != nullptr) ||
         ((when & kFakeArgument) != 0 &&
          (IsFakeObject(self) ||
           std::ranges::any_of(arguments, HoldsFakeObject)));
}

// All of it lives as long as the process.
struct Diversion {
  int when = 0;
  PyObject* handler = nullptr;
  // Whether the handler's first argument is C's `self`.
  bool takes_self = false;
  PyMethodDef original = {};
  PyGetSetDef accessors = {};

  PyObject* Handle(PyObject* self, Objects arguments,
                   PyObject* keywords) const {
    py::list all;
    if (takes_self) all.append(self);
    for (PyObject* argument : arguments) all.append(argument);
    return PyObject_Call(handler, py::tuple(all).ptr(), keywords);
  }
};

constexpr size_t kMostDiversions = 128;
std::array<Diversion, kMostDiversions> diversions;
size_t diversion_count = 0;

template <typename To, typename From>
To FunctionCast(From function) {
  return reinterpret_cast<To>(reinterpret_cast<void (*)()>(function));
}

using FastFunction = PyObject* (*)(PyObject*, PyObject* const*, Py_ssize_t,
                                   PyObject*);
using PositionalFunction = PyObject* (*)(PyObject*, PyObject* const*,
                                         Py_ssize_t);

[[gnu::noinline]] PyObject* CallPlain(const Diversion& diversion,
                                      PyObject* self, PyObject* argument) {
  const Objects arguments = (diversion.original.ml_flags & METH_VARARGS) != 0
                                ? ItemsOf(argument)
                                : Objects(&argument, argument != nullptr);
  return Holds(diversion.when, self, arguments)
             ? diversion.Handle(self, arguments, nullptr)
             : diversion.original.ml_meth(self, argument);
}

[[gnu::noinline]] PyObject* CallWithKeywords(const Diversion& diversion,
                                             PyObject* self, PyObject* tuple,
                                             PyObject* keywords) {
  return Holds(diversion.when, self, ItemsOf(tuple))
             ? diversion.Handle(self, ItemsOf(tuple), keywords)
             : FunctionCast<PyCFunctionWithKeywords>(
                   diversion.original.ml_meth)(self, tuple, keywords);
}

[[gnu::noinline]] PyObject* CallFast(const Diversion& diversion, PyObject* self,
                                     PyObject* const* items, Py_ssize_t count,
                                     PyObject* names) {
  const Objects arguments(items, count);
  if (!Holds(diversion.when, self, arguments)) {
    return FunctionCast<FastFunction>(diversion.original.ml_meth)(self, items,
                                                                  count, names);
  }
  const py::dict keywords;
  for (PyObject* name : names != nullptr ? ItemsOf(names) : Objects())
    keywords[name] = py::handle(items[count++]);
  return diversion.Handle(self, arguments, keywords.ptr());
}

[[gnu::noinline]] PyObject* CallPositional(const Diversion& diversion,
                                           PyObject* self,
                                           PyObject* const* items,
                                           Py_ssize_t count) {
  const Objects arguments(items, count);
  return Holds(diversion.when, self, arguments)
             ? diversion.Handle(self, arguments, nullptr)
             : FunctionCast<PositionalFunction>(diversion.original.ml_meth)(
                   self, items, count);
}

[[gnu::noinline]] int CallSetter(const Diversion& diversion, PyObject* self,
                                 PyObject* value) {
  // Deleting sets None, as it does for the attributes of a tensor.
  PyObject* given = value != nullptr ? value : Py_None;
  if (!Holds(diversion.when, self, {&given, 1}))
    return diversion.accessors.set(self, value, diversion.accessors.closure);
  const auto result = py::reinterpret_steal<py::object>(
      diversion.Handle(self, {&given, 1}, nullptr));
  return result ? 0 : -1;
}

// C passes no context, so each diversion has entries of its own.
struct Entries {
  PyCFunction plain;
  PyCFunctionWithKeywords with_keywords;
  FastFunction fast;
  PositionalFunction positional;
  getter get;
  setter set;
};

template <size_t kIndex>
constexpr Entries kEntriesOf = {
    [](PyObject* self, PyObject* argument) {
      return CallPlain(diversions[kIndex], self, argument);
    },
    [](PyObject* self, PyObject* tuple, PyObject* keywords) {
      return CallWithKeywords(diversions[kIndex], self, tuple, keywords);
    },
    [](PyObject* self, PyObject* const* items, Py_ssize_t count,
       PyObject* names) {
      return CallFast(diversions[kIndex], self, items, count, names);
    },
    [](PyObject* self, PyObject* const* items, Py_ssize_t count) {
      return CallPositional(diversions[kIndex], self, items, count);
    },
    [](PyObject* self, void* closure) {
      const Diversion& diversion = diversions[kIndex];
      return Holds(diversion.when, self, {})
                 ? diversion.Handle(self, {}, nullptr)
                 : diversion.accessors.get(self, closure);
    },
    [](PyObject* self, PyObject* value, void* /*closure*/) {
      return CallSetter(diversions[kIndex], self, value);
    }};

constexpr auto kEntries = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
  return std::array{kEntriesOf<kIndex>...};
}(std::make_index_sequence<kMostDiversions>());

constexpr int kConvention =
    METH_NOARGS | METH_O | METH_VARARGS | METH_KEYWORDS | METH_FASTCALL;

// Null for a convention that torch does not use.
PyCFunction EntryFor(int convention, const Entries& entries) {
  switch (convention) {
    case METH_NOARGS:
    case METH_O:
    case METH_VARARGS:
      return entries.plain;
    case METH_VARARGS | METH_KEYWORDS:
      return FunctionCast<PyCFunction>(entries.with_keywords);
    case METH_FASTCALL | METH_KEYWORDS:
      return FunctionCast<PyCFunction>(entries.fast);
    case METH_FASTCALL:
      return FunctionCast<PyCFunction>(entries.positional);
    default:
      return nullptr;
  }
}

py::object Checked(PyObject* result) {
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

// The original of a function whose `self` comes with each call.
py::object Unbound(PyMethodDef* original) {
  return py::cpp_function([original](py::handle self, const py::args& arguments,
                                     const py::kwargs& keywords) {
    const py::object bound = Checked(PyCFunction_New(original, self.ptr()));
    return Checked(PyObject_Call(bound.ptr(), arguments.ptr(), keywords.ptr()));
  });
}

std::unordered_map<PyObject*, PyObject*>& Substitutes() {
  static auto* substitutes = new std::unordered_map<PyObject*, PyObject*>;
  return *substitutes;
}

PyObject* CallSubstitute(PyObject* function, PyObject* const* items,
                         size_t count, PyObject* names) {
  return PyObject_Vectorcall(Substitutes().at(function), items, count, names);
}

// A function hashes by its definition's pointer to code, so tables would lose
// it if that changed. One that takes a tuple can pass its calls to a copy.
PyMethodDef* DefinitionToChange(PyObject* object) {
  auto* function = reinterpret_cast<PyCFunctionObject*>(object);
  if ((function->m_ml->ml_flags & METH_VARARGS) == 0) return function->m_ml;
  PyObject*& substitute = Substitutes()[object];
  if (substitute == nullptr) {
    substitute =
        PyCFunction_New(new PyMethodDef(*function->m_ml), function->m_self);
    if (substitute == nullptr) throw py::error_already_set();
    Py_INCREF(object);
    function->vectorcall = CallSubstitute;
  }
  return reinterpret_cast<PyCFunctionObject*>(substitute)->m_ml;
}

// `handler_for` gets the original, and gives what is to run in its place. False
// if `target` is nothing that can be diverted.
bool Divert(py::handle target, int when, const py::function& handler_for) {
  if (diversion_count == kMostDiversions) return false;
  Diversion& diversion = diversions[diversion_count];
  const Entries& entries = kEntries[diversion_count];
  PyObject* object = target.ptr();
  const auto begin = [&](const py::object& original, bool takes_self) {
    diversion.when = when;
    diversion.takes_self = takes_self;
    diversion.handler = handler_for(original).release().ptr();
    ++diversion_count;
  };

  if (PyType_Check(object)) {
    auto* type = reinterpret_cast<PyTypeObject*>(object);
    diversion.original = {"__new__", FunctionCast<PyCFunction>(type->tp_new),
                          METH_VARARGS | METH_KEYWORDS, nullptr};
    begin(Unbound(&diversion.original), /*takes_self=*/true);
    // Python refuses `__new__` if it differs from that of the base in C.
    for (const newfunc shared = type->tp_new; type->tp_new == shared;
         type = type->tp_base)
      type->tp_new = FunctionCast<newfunc>(entries.with_keywords);
    return true;
  }
  if (Py_IS_TYPE(object, &PyGetSetDescr_Type)) {
    auto* descriptor = reinterpret_cast<PyGetSetDescrObject*>(object);
    diversion.accessors = *descriptor->d_getset;
    begin(
        Checked(PyDescr_NewGetSet(PyDescr_TYPE(object), &diversion.accessors)),
        /*takes_self=*/true);
    descriptor->d_getset->get = entries.get;
    descriptor->d_getset->set = entries.set;
    return true;
  }

  const bool is_method = Py_IS_TYPE(object, &PyMethodDescr_Type) ||
                         Py_IS_TYPE(object, &PyClassMethodDescr_Type);
  if (!is_method && !PyCFunction_Check(object)) return false;
  PyMethodDef* definition =
      is_method ? reinterpret_cast<PyMethodDescrObject*>(object)->d_method
                : DefinitionToChange(object);
  diversion.original = *definition;
  diversion.original.ml_flags &= kConvention;
  const PyCFunction entry = EntryFor(diversion.original.ml_flags, entries);
  if (entry == nullptr) return false;
  begin(is_method ? Unbound(&diversion.original)
                  : Checked(PyCFunction_New(&diversion.original,
                                            PyCFunction_GetSelf(object))),
        is_method);
  definition->ml_meth = entry;
  return true;
}

}  // namespace

void BindDiversions(py::module_& module) {
  module.def("in_fake_mode", &IsInFakeMode);
  module.def("divert", &Divert);
  module.def("holds", [](int when, const py::tuple& arguments) {
    return Holds(when, nullptr, ItemsOf(arguments.ptr()));
  });
  module.def("is_fake_object",
             [](py::handle object) { return IsFakeObject(object.ptr()); });
}

}  // namespace faux::internal
