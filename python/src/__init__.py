"""Fake tensors and CrossRef for PyTorch, over Faux's C++ engine.

with fauxtensor.FakeMode():
    y = torch.empty(8, 3, 224, 224).permute(0, 2, 3, 1) + 1
"""

# The engine needs the libraries that torch loads, from the release that it was built for.
import torch as _torch  # noqa: F401

from fauxtensor import _torch_release  # noqa: F401
from fauxtensor._audit import audit
from fauxtensor._bisector import Bisector
from fauxtensor._check_model import check_model
from fauxtensor._decompositions import DecompositionMode
from fauxtensor._engine import (
    Bisection,
    DeviceProfile,
    Finding,
    Guard,
    Note,
    Report,
    Skipped,
    SymbolInfo,
    Symbols,
    UnknownSize,
    evaluate,
    prove,
)
from fauxtensor._errors import DataDependentError, MismatchError, UnsupportedOperatorError
from fauxtensor._modes import CrossRefMode, FakeMode, is_fake
from fauxtensor._profile import Profile, profile
from fauxtensor._rules import RuleRegistration, register_rule

__all__ = [
    "Bisection",
    "Bisector",
    "CrossRefMode",
    "DataDependentError",
    "DecompositionMode",
    "DeviceProfile",
    "FakeMode",
    "Finding",
    "Guard",
    "MismatchError",
    "Note",
    "Profile",
    "Report",
    "RuleRegistration",
    "Skipped",
    "SymbolInfo",
    "Symbols",
    "UnknownSize",
    "UnsupportedOperatorError",
    "audit",
    "check_model",
    "evaluate",
    "is_fake",
    "profile",
    "prove",
    "register_rule",
]
