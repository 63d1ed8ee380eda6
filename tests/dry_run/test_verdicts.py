"""What the verdict of `faux run` covers, and when it cannot tell."""

import json
import textwrap

import pytest

from fauxtensor._dry_run.progress import Step, growth_of

MODEL = """
import torch
model = torch.nn.Linear(1024, 1024, bias=False).cuda()
optimizer = torch.optim.SGD(model.parameters())
def gibs(count):
    return torch.empty(count << 18, 1024, device="cuda")
def step(batch):
    model(batch).sum().backward()
    optimizer.step()
small = torch.empty(4, 1024, device="cuda")
"""


@pytest.fixture
def verdict(run):
    """The status and the first line, for a script that goes on from MODEL."""

    def verdict(script, *options):
        done = run(MODEL + textwrap.dedent(script), "--gpu=t4", *options)
        return done.status, done.out.partition("\n")[0] or done.err

    return verdict


def test_a_late_step_counts(verdict):
    status, line = verdict("for i in range(9): step(gibs(10) if i == 5 else small)")
    assert status == 1
    assert "in step 6. The job would reserve 20." in line
    assert line.endswith("The script ran to its end, in 9 steps.")


def test_growth_names_the_step_that_runs_out(verdict):
    status, line = verdict("kept = []\nwhile True: kept.append(gibs(1)); step(small)", "--steps=5")
    assert status == 1
    assert "grows by 1.00 GiB in each step, so it would run out in step 14." in line


def test_batches_of_several_sizes_are_no_growth():
    sizes = [5, 9, 2, 7, 3, 4, 6, 8]
    assert growth_of([Step(size << 20, 10, 0) for size in sizes]) == 0
    assert growth_of([Step((s << 20) + (i << 30), 10 + i, 0) for i, s in enumerate(sizes)]) > 1e9


def test_batches_that_still_vary_are_named(verdict):
    status, line = verdict("for i in range(99): step(small[: 1 + i % 4])", "--steps=6")
    assert (status, "Its batches vary in size" in line) == (0, True), line


def test_an_endless_script_stops_in_time(verdict):
    status, line = verdict("while True: step(small)", "--seconds=0.2")
    assert (status, "The script was stopped after" in line) == (0, True), line


@pytest.mark.parametrize(
    "script",
    [
        "while True:\n    try: step(small)\n    except: pass",
        "step(small); optimizer = torch.optim.Adam(model.parameters())\nwhile True: step(small)",
    ],
)
def test_steps_stop_any_loop(verdict, script):
    assert verdict(script, "--steps=3")[0] == 0


def test_steps_count_an_update_by_hand(run):
    script = """
        import torch
        weight = torch.ones(4, device="cuda", requires_grad=True)
        while True:
            weight.sum().backward()
            with torch.no_grad(): weight -= weight.grad
    """
    assert "stopped after 3 steps" in run(script, "--steps=3").out


def test_each_optimizer_gets_its_steps(verdict):
    script = """
        other = torch.nn.Parameter(gibs(4))
        rare = torch.optim.Adam([other])
        while True:
            for _ in range(5): step(small)
            other.sum().backward(); rare.step()
    """
    assert verdict(script, "--steps=2")[0] == 1


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("model(small)", "it made an optimizer, and no training step"),
        (
            "step(small); raise OSError",
            "the script failed with OSError at train.py:11. So far it reserves",
        ),
        (
            "try: torch.nested.nested_tensor([small, small[:2]])\nexcept RuntimeError: step(small)",
            "the job caught Faux's refusal at train.py:11",
        ),
        ("step(small[: small.long().max().item()])", "train.py:11 reads the largest of unknown"),
    ],
)
def test_it_cannot_tell(verdict, script, cause, tmp_path):
    status, line = verdict(script, "--json=out.json")
    assert status == 2
    assert line.startswith(f"Cannot tell whether it fits on t4, since {cause}")
    assert json.loads((tmp_path / "out.json").read_text())["fits"] is None


def test_work_on_the_cpu_is_no_fit(run):
    done = run("import torch; torch.ones(3)")
    assert (done.status, "no work reached a GPU" in done.out) == (2, True)


def test_a_script_can_halve_its_batch(verdict):
    script = """
        for count in 32, 16, 8, 4:
            try: step(gibs(count)); break
            except torch.OutOfMemoryError: pass
        assert count == 4
    """
    status, line = verdict(script)
    assert (status, "It ran out of memory 3 times" in line) == (0, True), line


def test_a_script_that_skips_what_does_not_fit_gets_no_fit(verdict):
    script = """
        step(small)
        try: step(gibs(20))
        except RuntimeError: pass
    """
    assert verdict(script)[0] == 1


def test_offloaded_weights_are_named(verdict):
    script = """
        class Offloaded(torch.nn.Linear):
            def forward(self, x): return x @ self.weight.cuda()
        step(Offloaded(1024, 1024, bias=False)(small))
    """
    assert verdict(script)[1].endswith("4.00 MiB of its weights are offloaded from the GPU.")


def test_the_report_fits_on_a_screen_unless_it_is_verbose(run):
    script = MODEL + "step(small)\n" + "small.nonzero()\n" * 40
    brief, whole = run(script).out, run(script, "-v").out
    assert len(brief.splitlines()) <= 24
    assert "parameters            float32" in brief
    assert whole.count("as long as it can be") == 40


def test_a_setup_file_runs_first(run, folder):
    (folder / "stand_ins.py").write_text("import math; math.kernel = lambda x: x.repeat(2)")
    script = "import math, torch; math.kernel(torch.ones(256, device='cuda'))"
    assert "allocates 3.00 KiB" in run(script, "--setup=stand_ins.py").out


def test_the_functions_of_a_setup_file_compile(run, folder):
    (folder / "stand_ins.py").write_text("import math, torch; math.kernel = lambda x: torch.abs(x)")
    script = "import math, torch; torch.compile(math.kernel, backend='eager')(torch.ones(2).cuda())"
    assert run(script, "--setup=stand_ins.py").status == 0
