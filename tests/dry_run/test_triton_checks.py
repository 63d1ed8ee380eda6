"""A dry run refuses a Triton kernel that the GPU would."""

import pytest
import torch

from fauxtensor import dry_run

triton = pytest.importorskip("triton")
tl = triton.language
SMALL, LARGE = 64, 256


@triton.jit
def square(source, target, depth, tile: tl.constexpr):
    total = tl.zeros((64, 64), tl.float32)
    for step in range(depth):
        left = tl.load(source + step * 16 + tl.arange(0, 64)[:, None] * tile + tl.arange(0, tile))
        right = tl.load(source + step * 32 + tl.arange(0, tile)[:, None] * 64 + tl.arange(0, 64))
        total += tl.dot(left, right)
    tl.store(target + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64), total)


def tuned(*tiles):
    return triton.autotune([triton.Config({"tile": tile}) for tile in tiles], key=[])(square)


def launcher(kernel, **named):
    def launch(x):
        out = torch.empty_like(x)
        kernel[(1,)](x, out, 8, **named)
        return out

    return launch


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.mark.parametrize("backend", [None, "aot_eager", "inductor"])
def test_a_kernel_must_fit_into_shared_memory(backend):
    def run(kernel, **named):
        launch = launcher(kernel, **named)
        torch.compiler.reset()
        with dry_run("a100-80gb"):
            launch = torch.compile(launch, backend=backend, fullgraph=True) if backend else launch
            return launch(torch.empty(256, 256, device="cuda")).shape

    assert run(square, tile=SMALL) == run(tuned(LARGE, SMALL)) == (256, 256)
    for kernel, named in (square, {"tile": LARGE}), (tuned(LARGE, 2 * LARGE), {}):
        with pytest.raises(Exception, match=r"out of resource: shared memory.*limit: 166912"):
            run(kernel, **named)


def test_heuristics_inside_an_autotuner_choose_before_the_check():
    chosen = triton.heuristics({"tile": lambda args: args["source"].size(0)})(square)
    launch = launcher(triton.autotune([triton.Config({})], key=[])(chosen))
    with dry_run("a100-80gb"):
        launch(torch.empty(SMALL, device="cuda"))
        with pytest.raises(triton.CompilationError, match="power of 2"):
            launch(torch.empty(100, device="cuda"))
    assert not square.device_caches
