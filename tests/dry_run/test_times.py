"""How long kernels, collectives and steps take."""

import json
import pathlib

import pytest
import torch
import torch.distributed as dist
from pytest import approx

from fauxtensor import FakeMode, dry_run, profile
from fauxtensor._cli.main import main
from fauxtensor._dry_run.calibration import layers, measuring, table

GIB = 1 << 30


def matrix(side=8192, dtype=torch.bfloat16):
    return torch.empty(side, side, dtype=dtype, device="cuda")


def seconds_of(work, gpu="h200", ranks=0, **options):
    with dry_run(gpu, **options) as run:
        if ranks:
            dist.init_process_group("nccl", rank=0, world_size=ranks)
        work()
    return run.seconds


def multiply(dtype=torch.bfloat16):
    return matrix(dtype=dtype) @ matrix(dtype=dtype)


def reduce_all(**options):
    return dist.all_reduce(torch.empty(GIB, dtype=torch.uint8, device="cuda"), **options)


def test_kernels_come_near_the_data_sheet_and_never_beat_it():
    assert 0.6 < 2 * 8192**3 / 989e12 / seconds_of(multiply) < 1
    assert 0.6 < 2 * 8192**3 / 67e12 / seconds_of(lambda: multiply(torch.float)) < 1
    assert 0.6 < 3 * 2 * 8192**2 / 4.8e12 / seconds_of(lambda: matrix() + matrix()) < 1


def test_views_allocations_and_the_cpu_take_no_time():
    assert seconds_of(lambda: (matrix().T[1:], torch.rand(9) + 1)) == 0


def test_a_plain_profile_has_times_too():
    with FakeMode(cuda="h200"), profile() as p:
        multiply()
        first = p.kernel_seconds
        multiply()
    assert first == approx(seconds_of(multiply))
    assert p.kernel_seconds == p.seconds == approx(2 * first)


def test_the_report_says_when_a_gpu_is_only_scaled():
    with dry_run("a100-80gb") as run:
        multiply()
    assert "scaled from the h200 by the data sheets" in str(run)
    assert run.seconds > 2 * seconds_of(multiply)


def test_a_kernel_with_no_estimate_is_named():
    with dry_run() as run:
        torch.fft.fft(matrix(dtype=torch.cfloat)) + 1
    assert "takes at least" in str(run)
    assert "50% of the calls have no estimate" in str(run)
    assert "_fft_c2c" in str(run).partition("no estimate")[2]


def test_many_small_kernels_get_a_warning_about_the_host():
    with dry_run() as run:
        for _ in range(100):
            matrix(8) + 1
    assert "It launches 100 kernels, which would be the limit" in str(run)


def test_events_read_the_timeline():
    with dry_run("h200"):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        multiply()
        start.record()
        multiply()
        end.record()
    assert start.elapsed_time(end) == approx(1000 * seconds_of(multiply))


def test_streams_share_the_processors():
    def on_two_streams():
        multiply()
        with torch.cuda.stream(torch.cuda.Stream()):
            multiply()

    assert seconds_of(on_two_streams) == approx(2 * seconds_of(multiply))


def test_a_graph_takes_its_time_when_it_is_replayed():
    with dry_run("h200") as run:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            multiply()
        assert run.seconds == 0
        graph.replay()
        graph.replay()
    assert run.seconds == approx(2 * seconds_of(multiply))


def test_a_collective_overlaps_until_the_program_waits():
    def overlap():
        work = reduce_all(async_op=True)
        multiply()
        work.wait()
        multiply()

    alone, product = seconds_of(reduce_all, ranks=8), seconds_of(multiply)
    assert seconds_of(overlap, ranks=8) == approx(alone + product)
    assert seconds_of(lambda: (reduce_all(), multiply(), multiply()), ranks=8) == approx(
        alone + 2 * product
    )


def test_the_links_set_the_time_of_a_collective():
    inside = seconds_of(reduce_all, ranks=4)
    assert seconds_of(reduce_all, ranks=4, link_speed=45) == approx(10 * inside, rel=0.05)
    assert seconds_of(reduce_all, ranks=4, network_speed=1) == inside
    assert seconds_of(reduce_all, ranks=16, network_speed=1) > 10 * inside
    with pytest.raises(ValueError, match=r"link_speed takes GB/s from 0\.001 on, not 0"):
        dry_run(link_speed=0)


def test_an_evaluation_is_no_part_of_a_usual_step():
    with dry_run("h200") as run:
        optimizer = torch.optim.SGD([torch.zeros(1, device="cuda", requires_grad=True)])
        for products in 1, 9, 1:
            for _ in range(products):
                multiply()
            optimizer.step()
    assert run.step_time.seconds == approx(seconds_of(multiply))
    assert "leaves out steps with far more work" in str(run)


@pytest.mark.parametrize(
    "update",
    [
        lambda rows, source: matrix().index_add_(0, rows, source),
        lambda rows, source: matrix().index_copy_(0, rows, source),
        lambda rows, source: matrix().index_put_((rows,), source),
        lambda rows, source: matrix().scatter_(0, rows[:, None], source),
    ],
)
def test_an_update_in_place_takes_the_time_of_what_it_touches(update):
    few = seconds_of(lambda: update(torch.zeros(8, dtype=torch.long, device="cuda"), matrix()[:8]))
    assert few < seconds_of(lambda: matrix().zero_()) / 2


def test_the_time_steps_of_an_rnn_follow_each_other():
    def run():
        torch.nn.LSTM(64, 64, device="cuda")(torch.empty(10_000, 1, 64, device="cuda"))

    assert seconds_of(run) > 10_000 * 1e-6


def test_older_gpus_have_their_own_strengths():
    def attend():
        x = torch.empty(4, 32, 4096, 128, dtype=torch.half, device="cuda")
        torch.nn.functional.scaled_dot_product_attention(x, x, x)

    assert seconds_of(multiply, "t4") > 5 * seconds_of(lambda: multiply(torch.half), "t4")
    # The paper on FlashAttention-2 gives about 220 TFLOP/s.
    assert 4 * 4 * 32 * 4096**2 * 128 / seconds_of(attend, "a100-80gb") == approx(220e12, rel=0.25)


def test_a_step_is_the_mean_of_those_after_the_first():
    with dry_run() as run:
        model = torch.nn.Sequential(torch.nn.Linear(4096, 4096)).cuda()
        optimizer, ends = torch.optim.AdamW(model.parameters()), []
        for _ in range(3):
            model(matrix(4096, torch.float)).sum().backward()
            optimizer.zero_grad(set_to_none=False)
            optimizer.step()
            ends.append(run.seconds)
    assert run.step_time.seconds == approx((ends[2] - ends[0]) / 2)
    assert {each.name for each in run.step_time.operators[:2]} == {"aten::mm", "aten::addmm"}


PIPELINE = """
import sys, torch, torch.distributed as dist
from torch.distributed import pipelining
dist.init_process_group("nccl")
rank = dist.get_rank()
model = torch.nn.Sequential(*(torch.nn.Linear(8192, 8192) for _ in range(4))).cuda()
stage = pipelining.PipelineStage(model, rank, 3, torch.device("cuda"))
schedule = getattr(pipelining, sys.argv[1])(stage, 4, loss_fn=torch.nn.functional.mse_loss)
optimizer = torch.optim.SGD(model.parameters())
x = torch.randn(8192, 8192, device="cuda")
for _ in range(3):
    schedule.step(*[x] * (rank == 0), target=x if rank == 2 else None)
    optimizer.step()
"""


@pytest.mark.parametrize("schedule", ["ScheduleGPipe", "Schedule1F1B"])
def test_a_pipeline_has_the_bubbles_of_its_schedule(run, schedule):
    done = run(PIPELINE, "--ranks=3", "--json=out.json", arguments=[schedule])
    assert "for the others of its pipeline" in done.out, done.out + done.err
    time = json.loads(pathlib.Path("out.json").read_text())["step_time"]
    assert time["seconds"] == approx((4 + 3 - 1) / 4 * time["kernel_seconds"], rel=0.08)


PRODUCTS = """
import torch
x = torch.empty(2**16, 2**16, device="cuda")
x @ x, x + 1
"""


def test_a_list_of_gpus_gives_a_table(run):
    done = run(PRODUCTS, "--gpu=l4,h200")
    _, small, large, _ = done.out.splitlines()
    assert done.status == 1
    assert (small.split()[:4], large.split()[:2]) == (
        ["l4", "Does", "not", "fit"],
        ["h200", "Fits"],
    )
    assert run(PRODUCTS, "--gpu=l4,h200", "--html=a.html").status == 2


def test_a_trace_has_the_kernels_in_their_order(run):
    run(PRODUCTS, "--writable=.", "--trace=step.json")
    events = json.loads(pathlib.Path("step.json").read_text())["traceEvents"]
    product, addition = (each for each in events if each["ph"] == "X")
    assert (product["name"], addition["name"]) == ("aten::mm", "aten::add.Tensor")
    assert addition["ts"] == approx(product["ts"] + product["dur"])


def test_a_calibration_gives_the_times_that_it_measured(tmp_path):
    with FakeMode():
        blank = measuring.Blank.of(matrix())
    call = measuring.Measured("aten::mm", None, ((blank, blank), {}), False, 0.25, 1)
    (tmp_path / "own.json").write_text(table.text_of([call], "l4"))
    assert seconds_of(multiply, "l4", calibration=tmp_path / "own.json") == approx(0.25, rel=1e-3)


@pytest.mark.skipif(torch.cuda.is_available(), reason="it would measure this GPU")
def test_calibrating_needs_a_gpu_and_replaces_no_file(folder, capsys):
    (folder / "old.json").write_text("mine")
    assert [main(["calibrate", f"--output={name}.json"]) for name in ("old", "new")] == [2, 2]
    assert [each.read_text() for each in folder.iterdir()] == ["mine"]
    assert "needs a real GPU" in capsys.readouterr().err


def test_a_calibration_of_version_1_opens():
    path = pathlib.Path(__file__).with_name("calibration_v1.json")
    assert seconds_of(multiply, "l4", calibration=path) == approx(0.25, rel=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        "",
        '{"format": "faux-profile"}',
        '{"format": "faux-calibration", "version": 2}',
        '{"format": "faux-calibration", "version": 1, "gpu": "", '
        '"families": {"a": {"b": [[0, 1]]}}}',
    ],
)
def test_a_bad_calibration_is_refused(tmp_path, text):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(ValueError, match=r"bad\.json: .*calibration"):
        dry_run(calibration=tmp_path / "bad.json")


def test_each_kind_of_layer_that_a_calibration_measures_has_an_estimate():
    with dry_run("h200", eager=True) as run:
        for set_up in dict.fromkeys(layers.Sampler().all()):
            set_up()()
    missing = [each.name for each in run.step_time.operators if each.calls_without_estimate]
    assert missing == []
