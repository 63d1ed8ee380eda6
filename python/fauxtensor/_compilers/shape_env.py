"""Mirrors a ShapeEnv of PyTorch in a set of Faux's symbols, on which rules can run.

shape_env.cc of the bindings calls this. Sizes go in through `own` and come back through `foreign`.
"""

import contextlib
import functools
import operator
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch.fx.experimental import _config
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import (
    ShapeEnv,
    _constrain_range_for_size,
    has_free_unbacked_symbols,
)
from torch.utils._sympy import functions
from torch.utils._sympy.numbers import int_oo

from fauxtensor import _engine
from fauxtensor._compilers import open_extremes
from fauxtensor._core.errors import UnsupportedOperatorError

Integer = int | torch.SymInt
Hint = int | float | bool | None
_LIMIT = 2**63 - 1

_INTEGERS_IN: dict[type, Callable[[Any, Any], Any]] = {
    sympy.Add: operator.add,
    sympy.Mul: operator.mul,
    functions.FloorDiv: operator.floordiv,
    functions.CleanDiv: operator.floordiv,
    functions.Mod: operator.mod,
    functions.PythonMod: operator.mod,
    functions.Min: torch.sym_min,
    functions.Max: torch.sym_max,
}
_RELATIONS_IN = {
    sympy.Eq: operator.eq,
    sympy.Ne: operator.ne,
    sympy.Lt: operator.lt,
    sympy.Le: operator.le,
    sympy.Gt: operator.gt,
    sympy.Ge: operator.ge,
}
_CONNECTIVES_IN = {sympy.And: operator.and_, sympy.Or: operator.or_}


def _modulo(a: sympy.Expr, b: sympy.Expr) -> sympy.Expr:
    return (functions.Mod if a.is_nonnegative and b.is_nonnegative else functions.PythonMod)(a, b)


def _beside_zero(relation: type) -> Callable[[sympy.Expr], sympy.Basic]:
    """The ShapeEnv learns more from `a == b` than from `a - b == 0`."""

    def relate(difference: sympy.Expr) -> sympy.Basic:
        terms = sympy.Add.make_args(difference)
        right = -sympy.Add(*(t for t in terms if t.is_number or t.could_extract_minus_sign()))
        return relation(difference + right, right)

    return relate


def _select(condition: sympy.Basic, a: sympy.Basic, b: sympy.Basic) -> sympy.Basic:
    if isinstance(a, sympy.Expr):
        raise UnsupportedOperatorError(
            f"a ShapeEnv has no form for a size that is {a} where {condition}, and else {b}"
        )
    return (condition & a) | (~condition & b)


_FORMS_OUT: dict[str, Callable[..., sympy.Basic]] = {
    "+": sympy.Add,
    "-": operator.sub,
    "*": sympy.Mul,
    "//": functions.FloorDiv,
    "%": _modulo,
    "/": functions.FloatTrueDiv,
    "**": functions.FloatPow,
    "min": functions.Min,
    "max": functions.Max,
    "select": _select,
    "float": functions.ToFloat,
    "floor": functions.FloorToInt,
    "ceil": functions.CeilToInt,
    "trunc": functions.TruncToInt,
    "round": functions.RoundToInt,
    "== 0": _beside_zero(sympy.Eq),
    "!= 0": _beside_zero(sympy.Ne),
    ">= 0": _beside_zero(sympy.Ge),
    "==": sympy.Eq,
    "<": sympy.Lt,
    "<=": sympy.Le,
    "and": sympy.And,
    "or": sympy.Or,
    "not": sympy.Not,
}


def _finite(end: sympy.Basic) -> int | None:
    return int(end) if isinstance(end, sympy.Integer) and abs(end) < _LIMIT else None


def _fixes_a_symbol(guard: sympy.Basic) -> bool:
    return isinstance(guard, sympy.Eq) and len(guard.free_symbols) == 1 and _is_polynomial(guard)


def _is_polynomial(relation: sympy.Rel) -> bool:
    return bool((relation.lhs - relation.rhs).is_polynomial())


class _Mirror:
    """It declares a symbol when a call first has it, and serves until it falls out of step."""

    def __init__(self, env: ShapeEnv) -> None:
        self._owner = weakref.ref(env)
        self.symbols = _engine.Symbols()
        self._own: dict[sympy.Basic, Integer] = {}
        self._foreign: dict[int, tuple[sympy.Basic, Hint]] = {}
        self._declared: list[sympy.Basic] = []
        self._binds_unknowns = False
        self._settle()

    @property
    def _env(self) -> ShapeEnv:
        env = self._owner()
        assert env is not None, "the sizes of a call keep their ShapeEnv alive"
        return env

    def in_step(self) -> bool:
        counts = _engine.count_symbols_and_guards(self.symbols)
        return counts == self._counts and self._state == self._state_of_env()

    def _state_of_env(self) -> object:
        env = self._env
        ranges = list(map(env.var_to_range.get, self._declared))
        return env.num_deferred_runtime_asserts, len(env.replacements), ranges

    def own(self, node: SymNode) -> Integer:
        if getattr(node, "shape_env", None) is not self._owner():
            raise UnsupportedOperatorError(f"{node} and other sizes are of two ShapeEnvs")
        known = self._own.get(node.expr)
        if known is None:
            if node.is_nested_int():
                raise UnsupportedOperatorError(f"{node} is the size of a nested tensor")
            known = self._integer_in(node.expr)
            self._settle()
        return known

    def _settle(self) -> None:
        self._counts = _engine.count_symbols_and_guards(self.symbols)
        self._state = self._state_of_env()

    def _integer_in(self, expr: sympy.Basic) -> Integer:
        if expr in self._own:
            return self._own[expr]
        combine = _INTEGERS_IN.get(type(expr))
        value: Integer
        if expr.is_Integer:
            value = int(expr)
        elif combine is not None and all(operand.is_integer for operand in expr.args):
            value = functools.reduce(combine, map(self._integer_in, expr.args))
        elif expr.is_Pow and expr.base.is_integer and expr.exp.is_Integer and expr.exp > 0:
            value = functools.reduce(operator.mul, [self._integer_in(expr.base)] * int(expr.exp))
        else:
            return self._declare(expr)
        self._own[expr] = value
        return value

    def _declare(self, expr: sympy.Basic) -> Integer:
        """A symbol for one of the ShapeEnv's, or for a function of them that Faux lacks."""
        bounds = self._env.bound_sympy(expr)
        low, high = _finite(bounds.lower), _finite(bounds.upper)
        hint = SymNode(expr, self._env, int, None).hint
        if hint is not None:
            low = None if low is None else min(low, hint)
            high = None if high is None else max(high, hint)
        decides = None if _config.backed_size_oblivious else hint
        name = str(expr) if expr.is_Symbol else f"part{len(self._own)}"
        symbol = self.symbols.new(
            name, min=-_LIMIT - 1 if low is None else low, max=high, hint=decides
        )
        self._own[expr] = symbol
        self._foreign[_engine.number_of(symbol.node)] = expr, hint
        self._declared += expr.free_symbols
        # A hint decides any branch, so only the others need facts.
        if decides is None:
            for fact in self._env.deferred_runtime_asserts.get(expr, ()):
                self._learn(self._env.replace(fact.expr))
        return symbol

    def _condition_in(self, expr: sympy.Basic) -> Any:
        if type(expr) in _CONNECTIVES_IN:
            return functools.reduce(_CONNECTIVES_IN[type(expr)], map(self._condition_in, expr.args))
        if type(expr) not in _RELATIONS_IN or not all(side.is_integer for side in expr.args):
            raise UnsupportedOperatorError(f"{expr} is no condition on integers")
        return _RELATIONS_IN[type(expr)](*map(self._integer_in, expr.args))

    def _learn(self, fact: sympy.Basic) -> None:
        with contextlib.suppress(UnsupportedOperatorError):
            condition = self._condition_in(fact)
            if isinstance(condition, torch.SymBool):
                condition.node.expect_true("", 0)

    def foreign(
        self, node: _engine.SymbolicNode, for_tracer: bool
    ) -> Integer | bool | torch.SymBool:
        self._binds_unknowns = for_tracer
        expr, hint = self._expression_out(node)
        if not isinstance(expr, sympy.Expr):
            if not expr.free_symbols:
                return bool(expr)
            return torch.SymBool(SymNode(expr, self._env, bool, hint))
        if expr.is_Integer:
            return int(expr)
        made = SymNode(expr, self._env, int, hint)
        if hint is not None:
            open_extremes.note(made)
        return torch.SymInt(made)

    def _expression_out(self, node: _engine.SymbolicNode) -> tuple[sympy.Basic, Hint]:
        number = _engine.number_of(node)
        if number not in self._foreign:
            form, parts, coefficients, hint = _engine.parts_of(node)
            operands = [self._expression_out(part)[0] for part in parts]
            if form == "constant":
                expr = sympy.sympify(hint)
            elif form == "symbol":
                expr = self._new_unbacked(str(node))
            elif form == "sum":
                expr = sympy.Add(*map(operator.mul, coefficients, operands))
            else:
                expr = _FORMS_OUT[form](*operands)
            self._foreign[number] = expr, hint
        return self._foreign[number]

    def _new_unbacked(self, name: str) -> sympy.Basic:
        """For an unknown that a rule has made, such as the length of nonzero's result."""
        (unknown,) = (symbol for symbol in self.symbols.list if symbol.name == name)
        if self._binds_unknowns:
            size = self._env.create_unbacked_symint()
            _constrain_range_for_size(size, min=unknown.min or None, max=unknown.max)
            return size.node.expr
        # No node of a graph is waiting to bind it.
        with self._env.ignore_fresh_unbacked_symbols():
            expr = self._env.create_unbacked_symint().node.expr
        low = -int_oo if unknown.min is None else unknown.min
        self._env.constrain_symbol_range(expr, low, int_oo if unknown.max is None else unknown.max)
        return expr

    def commit(self, conditions: Sequence[_engine.SymbolicNode], for_tracer: bool) -> None:
        """Gives the ShapeEnv the guards of a call."""
        env = self._env
        self._binds_unknowns = for_tracer
        guards = [self._expression_out(condition)[0] for condition in conditions]
        if for_tracer and any(map(_fixes_a_symbol, guards)):
            raise UnsupportedOperatorError("the call would fix the value of a symbol")
        for given in guards:
            # An earlier guard may have replaced one of its symbols.
            guard = env.replace(given)
            if has_free_unbacked_symbols(guard) or _config.backed_size_oblivious:
                holds = env.guard_or_defer_runtime_assert(guard, "a rule of Faux")
            else:
                holds = env.evaluate_expr(guard)
            if not holds:
                raise RuntimeError(f"the call needs {given}, which is false")
        open_extremes.decide(env)
        # A ShapeEnv that drops guards has not learned what the mirror has, and has its own names
        # for the new unknowns.
        no_unknowns = _engine.count_symbols_and_guards(self.symbols)[0] == self._counts[0]
        if no_unknowns and not env._suppress_guards_tls():
            self._counts = _engine.count_symbols_and_guards(self.symbols)


_mirrors: weakref.WeakKeyDictionary[ShapeEnv, _Mirror] = weakref.WeakKeyDictionary()


def mirror_of(env: ShapeEnv | None) -> _Mirror:
    if env is None:
        raise UnsupportedOperatorError("a symbolic size has no ShapeEnv")
    mirror = _mirrors.get(env)
    if mirror is None or not mirror.in_step():
        open_extremes.decide(env)
        mirror = _mirrors[env] = _Mirror(env)
    return mirror


def forget(env: ShapeEnv) -> None:
    """For a ShapeEnv that has lost guards which its mirror may have."""
    _mirrors.pop(env, None)
