"""Whole models under patch_pytorch. docs/reference/benchmarks.md has the command."""

import pytest
import torch
from models import MODELS

import fauxtensor

ON_THE_CPU = [
    "bert",
    "convnext_atto",
    "gemma",
    "gpt2",
    "llama",
    "qwen3",
    "resnet18",
    "shufflenet_v2_x0_5",
    "squeezenet1_1",
    "vit_tiny_patch16_224",
]
ON_A_GPU = ["llama", "resnet18", "vit_tiny_patch16_224"]


def ranges(program):
    """Of each size of the input. One that is fixed has just that number."""
    (node,) = (n for n in program.graph.nodes if n.name in program.graph_signature.user_inputs)
    bounds = [
        n.node.shape_env.bound_sympy(n.node.expr) if isinstance(n, torch.SymInt) else None
        for n in node.meta["val"].shape
    ]
    sizes = zip(node.meta["val"].shape, bounds, strict=True)
    return [(n, n) if each is None else (each.lower, each.upper) for n, each in sizes]


@pytest.mark.parametrize("name", MODELS)
def test_exports_with_ranges_no_narrower(name):
    case = MODELS[name]()
    plain = ranges(case.export())
    with fauxtensor.patch_pytorch() as patch:
        program = case.export()
    print(name, plain, ranges(program), patch)
    for (low, high), (own_low, own_high) in zip(plain, ranges(program), strict=True):
        assert own_low <= low
        assert own_high >= high
    assert patch.answered > 20 * patch.fallbacks.total()
    more = torch.cat([case.input, case.input[:1]])
    torch.testing.assert_close(program.module()(more), case.model(more))


@pytest.mark.parametrize(
    ("name", "device"), [(name, "cpu") for name in ON_THE_CPU] + [(n, "cuda") for n in ON_A_GPU]
)
def test_compiles_with_inductor(name, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    case = MODELS[name]()
    model = case.model.to(device)
    # Its rounding would differ between two correct kernels.
    with fauxtensor.patch_pytorch() as patch, torch.backends.cudnn.flags(True, allow_tf32=False):
        report = fauxtensor.check_model(model, torch.compile(model), [case.input.to(device)])
    print(name, patch)
    assert report.ok, report
    assert patch.answered > 0
