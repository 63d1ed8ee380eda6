"""The threads and processes that a job starts are fake, and their memory counts once."""

import concurrent.futures
import json
import multiprocessing.pool
import os
import pathlib
import subprocess
import sys
import textwrap
import threading

import harness
import pytest
import torch
from torch import nn

from fauxtensor import dry_run, is_fake
from fauxtensor._cli.main import main

GIB = 1 << 30

WORKERS = """
    import os, subprocess, sys, torch, torch.distributed as dist, torch.multiprocessing as mp

    def hold(gib, device="cuda"):
        return torch.empty(gib << 30, dtype=torch.uint8, device=device)

    def train(rank, ranks=None):
        dist.init_process_group("nccl", **({"rank": rank, "world_size": ranks} if ranks else {}))
        print("running as", dist.get_rank(), "of", dist.get_world_size())
        kept = hold(50)
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 4).cuda())
        optimizer = torch.optim.SGD(model.parameters())
        while True:
            model(torch.ones(4, device="cuda")).sum().backward()
            optimizer.step()
            torch.save(model.state_dict(), "model.pt")

    def work(index, sizes, devices):
        hold(sizes[index], devices[index])

    if __name__ == "__main__":
"""


def job(main):
    return textwrap.dedent(WORKERS) + textwrap.indent(textwrap.dedent(main), "    ")


def hold(gib):
    return torch.empty(gib * GIB, dtype=torch.uint8, device="cuda")


def hold_for_a_moment(gib):
    hold(gib)


def test_the_threads_of_a_job_share_its_gpu():
    older = concurrent.futures.ThreadPoolExecutor(1)
    older.submit(int).result()
    with older, dry_run() as run:
        kept = [hold(1), older.submit(hold, 2).result()]
        with multiprocessing.pool.ThreadPool(1) as pool:
            kept += pool.map(hold, [4])
        thread = threading.Thread(target=lambda: kept.append(hold(8)))
        thread.start()
        thread.join()
        assert all(is_fake(each[0]) for each in kept)
        assert torch.cuda.memory_allocated() == 15 * GIB
    assert run.peak_bytes("cuda") >> 30 == 15


def test_threads_that_train_at_once_are_all_counted():
    real = nn.Linear(64, 64, bias=False)

    def train(_):
        model = nn.Sequential(nn.Linear(64, 64, bias=False, device="cuda"))
        for _ in range(100):
            with torch.cuda.stream(torch.cuda.Stream()):
                weight = nn.Parameter(torch.frombuffer(bytearray(256), dtype=torch.float))
                (model(real(torch.ones(1, 64)).cuda()) * weight.cuda()).sum().backward()

    with dry_run() as run, concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(train, range(8)))
    assert run.forward_flops == 8 * 100 * 2 * 2 * 64 * 64
    assert run.memory("cuda").live.total == run.memory("cuda").live.workspace


@pytest.mark.parametrize(("before", "fits"), [(20, True), (50, False)])
def test_a_fork_adds_only_its_own_memory(before, fits):
    with dry_run() as run:
        kept = hold(before)
        for _ in range(2):
            # This ends its worker with a signal.
            with multiprocessing.get_context("fork").Pool(1) as pool:
                pool.map(hold_for_a_moment, [40])
        assert run.peak_bytes("cuda") == kept.nbytes + 40 * GIB
    assert run.fits == fits
    second_context = run.peak_reserved_bytes("cuda") / GIB - before - 40
    assert round(second_context, 2) == 0.82


def test_a_program_of_a_block_joins_it(folder):
    code = (
        "import fauxtensor, torch; x = torch.ones(2**20, 2**15, device=0); x.mT @ x; "
        "assert 'fake' in repr(x); torch.save(x, 'x')"
    )
    with dry_run() as run:
        subprocess.run([sys.executable, "-c", code], check=True)
        assert torch.load("x").shape == (1 << 20, 1 << 15)
    assert (run.fits, run.flops, os.listdir()) == (False, 2 << 50, [])
    assert str(run).startswith("Does not fit on h100. <string>:1: aten::ones")


@pytest.mark.parametrize("kernel", [harness.as_it_is, harness.as_in_docker])
def test_spawn_runs_one_rank(run, kernel):
    ended = run(job("mp.spawn(train, [64], nprocs=64)"), "--writable=.", "--steps=3", kernel=kernel)
    assert ended.out.startswith("Fits on h100. It reserves 50.0"), ended.err
    assert ended.err.count("running as") == 1 and "running as 0 of 64" in ended.err
    assert "stopped after 3 steps" in ended.out and "others are simulated" in ended.out


def test_torchrun_runs_one_rank(run):
    pathlib.Path("worker.py").write_text(job("train(0)"))
    words = "--nnodes=4 --nproc-per-node=8 --rdzv-endpoint=head:29400 worker.py"
    launch = (
        f"import os; assert os.system('{sys.executable} -m torch.distributed.run {words}') == 0"
    )
    ended = run(launch, "--gpu=l4", "--steps=3")
    assert ended.status == 1 and "running as 0 of 32" in ended.err, ended.err
    ended = harness.faux_run("--json=out.json", "--steps=3", "torchrun", *words.split()).finish()
    report = json.loads(pathlib.Path("out.json").read_text())
    assert (report["fits"], len(report["steps"])) == (True, 3), ended.err


@pytest.mark.parametrize(
    ("sizes", "devices", "status"),
    [([50, 50], [0, 1], 0), ([50, 50], [0, 0], 1), ([1, 90], [0, 1], 1)],
)
def test_workers_with_no_group_all_run(run, sizes, devices, status):
    ended = run(job(f"mp.start_processes(work, ({sizes}, {devices}), 2, start_method='fork')"))
    assert ended.status == status, ended


def test_a_tensor_that_is_sent_to_a_worker_counts_once(run):
    ended = run(job("kept = hold(50); mp.spawn(torch.mul, [kept[:1]])"))
    assert ended.out.startswith("Fits on h100. It reserves 50.8"), ended


def test_a_program_joins_with_an_environment_of_its_own_and_is_waited_for(run, folder):
    (folder / "site").mkdir()
    (folder / "site/sitecustomize.py").write_text("print('its own start')")
    code = "import torch; torch.empty(1 << 40, device='cuda')"
    ended = run(
        job(f"subprocess.Popen([sys.executable, '-uc', {code!r}], env={{'PYTHONPATH': 'site'}})")
    )
    assert ended.status == 1 and "its own start" in ended.err, ended


@pytest.mark.parametrize("kernel", [harness.without_privilege, harness.as_in_docker])
def test_a_shell_cannot_keep_a_program_from_joining(run, kernel):
    line = f"PYTHONPATH=. {sys.executable} -c 'import torch; torch.empty(1 << 40, device=0)'"
    ended = run(f"import os; os.system({line!r})", kernel=kernel)
    assert ended.status == 1, ended


@pytest.mark.parametrize(("kernel", "status"), [(harness.as_it_is, 1), (harness.as_in_docker, 2)])
def test_an_isolated_python_joins_or_leaves_no_verdict(run, kernel, status):
    code = "import torch; torch.cuda.is_available() and torch.empty(1 << 40, device=0)"
    ended = run(
        f"import subprocess; subprocess.run({[sys.executable, '-Ic', code]})", kernel=kernel
    )
    assert (ended.status, "could not join" in ended.out) == (status, status == 2), ended


def test_a_worker_that_is_stopped_does_not_hang_up_the_callers_session(folder):
    (folder / "train.py").write_text(job("mp.start_processes(train, [1], start_method='fork')"))

    def in_a_session():
        if leader := os.fork():
            return os.waitstatus_to_exitcode(os.waitpid(leader, 0)[1])
        os.setsid()
        return main(["run", "--steps=3", "--writable=.", "train.py"])

    assert harness.Fork(in_a_session, harness.as_in_docker).finish().status == 0


def test_a_fork_works_while_other_threads_do():
    stop = threading.Event()

    def keep_busy():
        while not stop.is_set():
            (torch.ones(4) * real).cuda().sum()

    real = torch.ones(4)
    with dry_run(), concurrent.futures.ThreadPoolExecutor() as pool:
        busy = [pool.submit(keep_busy) for _ in range(3)]
        try:
            for _ in range(60):
                fork = harness.Fork(lambda: int((torch.ones(4) * real).sum()))
                assert fork.finish().status == 4
        finally:
            stop.set()
    assert not any(each.exception() for each in busy)


def test_values_reach_a_worker_and_stay_in_the_sender():
    real = torch.arange(1.0, 4.0)

    def check(received):
        state, copy, lengths = received.get()
        torch.set_rng_state(state)
        sys.exit((copy.tolist(), lengths[-1].item()) != ([1, 2, 3], 9999))

    with dry_run():
        context = torch.multiprocessing.get_context("fork")
        (worker := context.Process(target=check, args=[queue := context.SimpleQueue()])).start()
        queue.put((torch.get_rng_state(), real, torch.arange(10000)))
        worker.join()
    assert (worker.exitcode, real.tolist()) == (0, [1, 2, 3])


def test_the_stop_waits_for_a_thread_that_is_still_at_work(run):
    script = job("""
        import threading, time
        def work_after_the_model_is_made():
            while not torch.cuda.memory_allocated():
                time.sleep(0.01)
            sum(i for i in range(10**7))
            hold(50)
        threading.Thread(target=work_after_the_model_is_made).start()
        train(0, 1)
    """)
    assert run(script, "--steps=3").status == 1


def test_steps_on_a_thread_stop_the_script(run):
    ended = run(
        job("import threading; threading.Thread(target=train, args=[0, 1]).start()"), "--steps=3"
    )
    assert ended.out.startswith("Fits on h100. It reserves 50.0"), ended.err


@pytest.mark.parametrize(
    "worker", ["__import__('threading').Thread", "mp.get_context('fork').Process"]
)
def test_a_worker_that_fails_unseen_gives_no_verdict(run, worker):
    ended = run(job(f"(worker := {worker}(target=lambda: hold(1).view(7))).start(); worker.join()"))
    assert ended.status == 2 and ended.out.startswith(
        "Cannot tell whether it fits on h100, since a"
    )
