"""What shares a process with Faux, and how a process ends."""

import os
import pathlib
import shutil
import subprocess
import sys

import pytest
import torch
from torch._subclasses import fake_tensor

import fauxtensor
from fauxtensor import FakeMode, is_fake


def python(code, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=False
    )


def test_another_release_of_torch_is_named(tmp_path):
    shutil.copytree(pathlib.Path(fauxtensor.__file__).parent, tmp_path / "fauxtensor")
    (tmp_path / "fauxtensor/_torch_release.txt").unlink()
    (tmp_path / "fauxtensor/_torch_release.txt").write_text("2.1.0\n")
    done = python(f"import sys; sys.path.insert(0, '{tmp_path}'); import fauxtensor")
    assert done.returncode == 1
    assert f"built for torch 2.1.0, but this is torch {torch.__version__}" in done.stderr


@pytest.fixture(params=["FakeTensorMode", "CppFakeTensorMode"])
def pytorch_mode(request):
    if not hasattr(fake_tensor, request.param):
        pytest.skip(f"this release has no {request.param}")
    return getattr(fake_tensor, request.param)


def test_pytorchs_mode_works_before_and_after(pytorch_mode):
    for _ in range(2):
        with pytorch_mode():
            theirs = torch.empty(2, 3).t().sin()
        with FakeMode():
            ours = torch.empty(2, 3).t().sin()
        assert fake_tensor.is_fake(theirs) and not is_fake(theirs)
        assert not fake_tensor.is_fake(ours)
        assert is_fake(ours) and ours.stride() == theirs.stride()


MIXES = {
    "operands": lambda ours, theirs: ours + theirs,
    "reversed": lambda ours, theirs: theirs + ours,
    "lists": lambda ours, theirs: torch.cat([ours, theirs]),
    "writes": lambda ours, theirs: ours.copy_(theirs),
}


@pytest.mark.parametrize("inside", [False, True])
@pytest.mark.parametrize("name", MIXES)
def test_the_two_kinds_of_fake_tensor_do_not_mix(pytorch_mode, name, inside):
    with pytorch_mode():
        theirs = torch.empty(2, 3)
    with FakeMode() as mode:
        ours = torch.empty(2, 3)
    error, words = RuntimeError, "PyTorch's FakeTensorMode"
    if torch.__version__ >= "2.13" and type(theirs) is not torch.Tensor:
        # There Python's dispatch comes first.
        error, words = AssertionError, r"convert all Tensors to FakeTensors.*fake float32\[2, 3\]"
    with pytest.raises(error, match=words):
        if inside:
            with mode:
                MIXES[name](ours, theirs)
        else:
            MIXES[name](ours, theirs)


def test_an_operator_is_unloaded_and_another_takes_its_name():
    kernels = [
        ("(Tensor x) -> Tensor", lambda x: x.t().clone(), (), (3, 2)),
        ("(Tensor x, int n) -> Tensor", lambda x, n: x.repeat(n, 1), (4,), (8, 3)),
    ]
    with FakeMode():
        x = torch.empty(2, 3)
        for schema, kernel, more, sizes in kernels * 2:
            with torch.library._scoped_library("passing", "DEF") as library:
                library.define("op" + schema)
                library.impl("op", kernel, "Meta")
                result = torch.ops.passing.op(x, *more)
            assert is_fake(result) and (result + 1).shape == sizes


def test_a_process_ends_cleanly_with_all_still_alive():
    done = python("""
import torch, fauxtensor
symbols = fauxtensor.Symbols()
rule = fauxtensor.register_rule(torch.ops.aten.sin.default, lambda x: x.clone())
fauxtensor.FakeMode(size_hint=lambda size: size.max).__enter__()
fauxtensor.profile().__enter__()
model = torch.nn.Linear(3, 4, device="cuda")
loss = model(torch.empty(symbols.new("n", hint=5), 3, device="cuda")).sin().sum()
loss.backward(retain_graph=True)
cycle = [loss, torch.arange(5) + 1, torch.empty(3).nonzero()]
cycle.append(cycle)
""")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("name", ["old.json", "link.json"])
def test_an_interrupted_write_keeps_the_old_file(tmp_path, name):
    (tmp_path / "old.json").write_text("good")
    (tmp_path / "link.json").symlink_to("old.json")
    done = python(f"""
import resource, signal, torch, fauxtensor
with fauxtensor.FakeMode(), fauxtensor.profile() as profile:
    torch.empty(3).sin()
profile.save("{tmp_path}/whole.json")
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
profile.save("{tmp_path}/{name}")
""")
    assert done.returncode < 0 and (tmp_path / "whole.json").stat().st_size > 100
    assert (tmp_path / "old.json").read_text() == "good"
    assert (tmp_path / "link.json").is_symlink()
