"""A dry run refuses a Triton kernel that the GPU would."""

import pytest
import torch

from fauxtensor import DataDependentError, FakeMode, UnsupportedOperatorError, dry_run

triton = pytest.importorskip("triton")
tl = triton.language
Descriptor = pytest.importorskip("triton.tools.tensor_descriptor").TensorDescriptor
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


@triton.jit
def copy(source, target, size: tl.constexpr = 2):
    places = tl.arange(0, size)
    tl.store(target + places, tl.load(source + places))


@triton.jit
def fill(pointers, described):
    tl.store(pointers[0], 7)
    described.store([0], tl.full(described.block_shape, 7, tl.int32))


def zeros(size=4):
    return torch.zeros(size, dtype=torch.int32, device="cuda")


def test_only_what_a_kernel_may_write_becomes_unknown():
    with dry_run() as run:
        source, target = zeros() + 5, zeros()
        copy[(1,)](triton.reinterpret(source, tl.uint32), target)
        assert source[0].item() == 5
        assert not [note for note in run.notes if "assumed" in note]
        target[0].item()
    assert [note for note in run.notes if "assumed" in note]


def test_writes_through_tuples_and_descriptors_count():
    with FakeMode():
        first, second = zeros(), zeros()
        fill[(1,)]((first,), Descriptor.from_tensor(second, [4]))
        for tensor in first, second:
            with pytest.raises(DataDependentError):
                tensor[0].item()


def test_a_configuration_prepares_its_arguments():
    config = triton.Config({}, pre_hook=lambda args: setattr(args["described"], "block_shape", [4]))
    kernel = triton.autotune([config], key=[])(fill)
    with dry_run():
        described = Descriptor.from_tensor(zeros(), [1])
        kernel[(1,)]((zeros(),), described)
    assert (described.block_shape, kernel.best_config) == ([4], config)


@pytest.mark.parametrize(
    ("launch", "error", "words"),
    [
        (lambda x: copy[(1, 70000)](x, x), RuntimeError, "grid"),
        (lambda x: copy[(0.5,)](x, x), TypeError, "float"),
        (lambda x: copy[lambda args: (args["block"],)](x, x), KeyError, "block"),
        (lambda x: copy[(1,)](x.cpu(), x), ValueError, "source, on cpu"),
        (lambda x: copy[(1,)](x, x, num_warps=64), triton.OutOfResources, "threads"),
        (lambda x: copy[(1,)](x, x).n_regs, UnsupportedOperatorError, "n_regs"),
    ],
)
def test_a_launch_that_cannot_work_is_refused(launch, error, words):
    with pytest.raises(error, match=words), dry_run():
        launch(zeros())


def test_a_kernel_that_reads_little_of_a_table_adds_little_to_the_least_time():
    with dry_run() as run:
        copy[(1,)](torch.empty(1 << 32, device="cuda"), torch.empty(2, device="cuda"))
    assert 0 < run.kernel_seconds < 1e-5
    assert "100% of the calls have no estimate" in str(run)
