"""Fake kernels that are derived from real ones."""

import itertools
import subprocess
import sys

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from fauxtensor import audit, derive

library = torch.library.Library("underived", "DEF")
numbers = itertools.count()


def define(real, schema="(Tensor x) -> Tensor"):
    name = f"op{next(numbers)}"
    library.define(name + schema)
    library.impl(name, real, "CPU")
    return getattr(torch.ops.underived, name).default


def with_derived_kernel(op, *examples):
    kernel = derive(op, examples)
    assert kernel.ok, kernel
    exec(kernel.python, {})
    return op


def on_symbols(op, *arguments):
    with FakeTensorMode(shape_env=ShapeEnv()) as mode:
        return op(*(mode.from_tensor(a) if torch.is_tensor(a) else a for a in arguments))


def tiled(x):
    return x.new_zeros(x.shape), x.new_zeros((len(x) + 31) // 32 * 32, dtype=torch.int32)


def test_a_rounded_size_is_right_at_the_edges_of_its_tiles():
    op = with_derived_kernel(define(tiled, "(Tensor x) -> (Tensor, Tensor)"), [torch.rand(3, 5)])
    for rows in (31, 32, 33, 4096):
        x = torch.rand(rows, 2)
        assert [t.shape for t in on_symbols(op, x)] == [t.shape for t in tiled(x)]
    assert audit(op, [torch.rand(3, 5)]).ok


def test_layouts_and_floating_dtypes_follow_the_input():
    op = with_derived_kernel(define(torch.sin), [torch.rand(3, 5)])
    result = on_symbols(op, torch.rand(4, 6).bfloat16().T)
    assert (result.dtype, result.stride()) == (torch.bfloat16, (1, 6))


def test_results_share_the_symbol_of_a_size_that_depends_on_values():
    def select(x):
        return x[x > 0.5], (x > 0.5).nonzero()[:, 0].clone()

    op = with_derived_kernel(define(select, "(Tensor x) -> (Tensor, Tensor)"), [torch.rand(9)])
    values, places = on_symbols(op, torch.rand(20))
    assert str(values.size(0)) == str(places.size(0)) == "u0"


def test_a_size_in_bytes_is_right_or_refused_in_another_dtype():
    op = define(lambda x: x.new_zeros((x.nbytes + 255) // 256 * 256, dtype=torch.uint8))
    with_derived_kernel(op, [torch.rand(3, 5)])
    assert on_symbols(op, torch.rand(3, 33)).shape == (512,)
    with pytest.raises(RuntimeError):
        on_symbols(op, torch.rand(3, 33).half())


def test_a_size_that_large_values_exceed_is_dynamic():
    op = define(lambda x, n: x.bincount(minlength=n), "(Tensor x, int n) -> Tensor")
    assert "new_dynamic_size" in derive(op, [[torch.tensor([0, 1, 2, 1]), 10]]).python


@pytest.mark.parametrize(
    "real",
    [
        lambda x: x.new_zeros(min((len(x) + 255) // 256, 1024)),
        lambda x: x.new_zeros(3, dtype=torch.int16 if len(x) < 2**15 else torch.int32),
    ],
    ids=["a cap on a grid", "wider indices"],
)
def test_a_rule_that_changes_at_a_large_size_is_right_or_refused_there(real):
    op = with_derived_kernel(define(real), [torch.rand(700)])
    for length in 2, 5000, 2**15 - 1, 2**15, 2**18, 2**18 + 1, 2**22:
        x = torch.rand(length)
        try:
            fake = on_symbols(op, x)
        except RuntimeError:
            assert length > 5000
        else:
            assert (fake.shape, fake.dtype) == (real(x).shape, real(x).dtype)


def test_offsets_that_look_like_a_permutation_still_give_a_dynamic_size():
    op = define(lambda ends: torch.zeros(max(int(ends[1] - ends[0]), 1)))
    assert "new_dynamic_size" in derive(op, [[torch.tensor([0, 1])]]).python


def test_a_list_of_empty_tensors_that_stands_for_none_is_refused():
    op = define(
        lambda x, weights: x.new_zeros(len(x) * any(map(len, weights))),
        "(Tensor x, Tensor[] weights) -> Tensor",
    )
    with_derived_kernel(op, [torch.rand(5), [torch.rand(3), torch.rand(2)]])
    with FakeTensorMode():
        assert op(torch.rand(7), [torch.rand(0), torch.rand(2)]).shape == (7,)
        with pytest.raises(RuntimeError):
            op(torch.rand(7), [torch.rand(0), torch.rand(0)])


def test_no_kernel_contradicts_one_of_its_examples():
    op = define(lambda x: x.new_zeros(1 if len(x) == 777 else len(x)))
    kernel = derive(op, [[torch.rand(5)], [torch.rand(777)]])
    assert "do not hold for each example" in kernel.report


def test_lengths_may_have_to_reach_the_padded_size():
    def real(x, lengths):
        torch._check(int(lengths.max()) == x.size(1))
        return x.clone()

    op = define(real, "(Tensor x, Tensor lengths) -> Tensor")
    with_derived_kernel(op, [torch.rand(3, 7), torch.tensor([5, 7, 2])])
    assert on_symbols(op, torch.rand(2, 9), torch.tensor([9, 9])).shape == (2, 9)


def test_an_error_of_an_audit_has_the_fix():
    op = define(lambda x: x.new_zeros(2 * len(x)))
    torch.library.register_fake(op, lambda x: x.new_empty(x.size(0)))
    (fix,) = {each.suggested_fix for each in audit(op, [torch.rand(3)]).findings} - {""}
    assert "2 * x.size(0)" in fix


def test_an_unseen_string_is_refused():
    op = define(
        lambda x, how: x.repeat(2 if how == "twice" else 1), "(Tensor x, str how) -> Tensor"
    )
    with_derived_kernel(op, [torch.rand(3), "once"])
    assert on_symbols(op, torch.rand(7), "once").shape == (7,)
    with pytest.raises(RuntimeError):
        on_symbols(op, torch.rand(7), "twice")


def test_the_same_examples_give_the_same_kernel():
    op = define(lambda x, n: x.new_zeros(len(x) * n + 1), "(Tensor x, int n) -> Tensor")
    first, second = (str(derive(op, [[torch.ones(3), 5]])) for _ in range(2))
    assert first == second
    assert "calls in" in first


def test_with_no_formula_the_report_shows_the_calls():
    kernel = derive(define(lambda x: x.new_zeros(x.numel().bit_count())), [[torch.rand(7)]])
    assert (kernel.ok, kernel.python) == (False, "")
    assert "(float32[7]) gives float32[3]" in kernel.report


def test_bad_input_is_refused():
    op = define(torch.clone)
    with pytest.raises(TypeError, match="list of examples"):
        derive(op, [torch.rand(3)])
    with pytest.raises(ValueError, match="above 0, not -1"):
        derive(op, [[torch.rand(3)]], seconds=-1)


SUITE = """
import torch
@torch.library.custom_op("mylib::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    rows, columns = x.shape
    return x.new_zeros(2 * rows, columns)
def test_twice():
    assert len(twice(torch.rand(3, 5))) == 6
"""
USE = """
import torch, test_mylib, fakes, fauxtensor
with fauxtensor.FakeMode():
    assert test_mylib.twice(torch.rand(50, 7)).shape == (100, 7)
"""


@pytest.fixture
def python(tmp_path):
    (tmp_path / "test_mylib.py").write_text(SUITE)
    return lambda *arguments: subprocess.run(
        [sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True, check=False
    )


PYTEST = ["-m", "pytest", "-p", "fauxtensor.pytest_plugin"]


def test_pytest_writes_the_missing_kernels(python):
    done = python(*PYTEST, "--faux-derive=fakes.py")
    assert (done.returncode, "1 of 1 missing kernels" in done.stdout) == (0, True), done.stdout
    assert python("-c", USE).returncode == 0


def test_the_command_writes_them_from_a_file_of_examples(python, tmp_path):
    (tmp_path / "examples.txt").write_text("mylib::twice(float32[3, 5])\n")
    command = "-m", "fauxtensor", "derive", "--import=test_mylib", "--examples=examples.txt"
    done = python(*command, "--output=fakes.py")
    assert done.returncode == 0, done.stderr
    assert python("-c", USE).returncode == 0
    assert python(*command, "--output=test_mylib.py").returncode == 2
    assert (tmp_path / "test_mylib.py").read_text() == SUITE


def test_a_file_of_the_user_is_not_replaced(python, tmp_path):
    done = python(*PYTEST, "--faux-derive=test_mylib.py")
    assert (done.returncode, (tmp_path / "test_mylib.py").read_text()) == (4, SUITE)


def test_an_audit_suggests_the_derived_kernel(python, tmp_path):
    (tmp_path / "test_mylib.py").write_text(SUITE + "twice.register_fake(torch.empty_like)\n")
    done = python(*PYTEST, "--faux-audit=mylib")
    assert 'register_fake("mylib::twice")' in done.stdout.partition("A derived fake kernel")[2]
