"""Fake tensors and CrossRef for PyTorch, over Faux's C++ engine.

with fauxtensor.FakeMode():
    y = torch.empty(8, 3, 224, 224).permute(0, 2, 3, 1) + 1
"""

# The engine needs the libraries that torch loads, from the release that it was built for.
import torch as _torch  # noqa: F401

from fauxtensor import _torch_release

__path__.append(str(_torch_release.ENGINE_FOLDER))

from fauxtensor import _engine, _torch_patches  # noqa: F401
from fauxtensor._audit.audit import audit
from fauxtensor._audit.bisector import Bisector
from fauxtensor._audit.check_model import check_model
from fauxtensor._audit.decompositions import DecompositionMode
from fauxtensor._audit.derive import derive
from fauxtensor._compilers.arguments import Arguments, Subgraph
from fauxtensor._compilers.infer import Graph, infer
from fauxtensor._compilers.patch_pytorch import PyTorchPatch, patch_pytorch
from fauxtensor._compilers.propagate import propagate
from fauxtensor._core.errors import DataDependentError, MismatchError, UnsupportedOperatorError
from fauxtensor._core.modes import CrossRefMode, FakeMode, is_fake
from fauxtensor._core.profile import Profile, profile
from fauxtensor._core.rules import RuleRegistration, register_rule
from fauxtensor._core.scopes import suspend
from fauxtensor._dry_run.block import DryRun, dry_run
from fauxtensor._engine import (
    Bisection,
    Derivation,
    DeviceProfile,
    Finding,
    GraphValue,
    Guard,
    Note,
    Propagation,
    Report,
    SizeTree,
    Skipped,
    SymbolInfo,
    Symbols,
    TensorInfo,
    UnknownSize,
    bounds,
    evaluate,
    prove,
    substitute,
    tree,
)

__version__ = _engine.VERSION

__all__ = [
    "Arguments",
    "Bisection",
    "Bisector",
    "CrossRefMode",
    "DataDependentError",
    "DecompositionMode",
    "Derivation",
    "DeviceProfile",
    "DryRun",
    "FakeMode",
    "Finding",
    "Graph",
    "GraphValue",
    "Guard",
    "MismatchError",
    "Note",
    "Profile",
    "Propagation",
    "PyTorchPatch",
    "Report",
    "RuleRegistration",
    "SizeTree",
    "Skipped",
    "Subgraph",
    "SymbolInfo",
    "Symbols",
    "TensorInfo",
    "UnknownSize",
    "UnsupportedOperatorError",
    "audit",
    "bounds",
    "check_model",
    "derive",
    "dry_run",
    "evaluate",
    "infer",
    "is_fake",
    "patch_pytorch",
    "profile",
    "propagate",
    "prove",
    "register_rule",
    "substitute",
    "suspend",
    "tree",
]
