"""What `with dry_run()` lets its code do to the machine, and to the objects around it."""

import concurrent.futures
import ctypes
import logging
import multiprocessing
import os
import pathlib
import signal
import socket
import sqlite3
import subprocess
import threading

import harness
import numpy as np
import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
import torch.distributed.fsdp
from torch import nn

from fauxtensor import dry_run, is_fake

pytestmark = pytest.mark.usefixtures("folder")


def on_a_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def on_a_native_thread(path):
    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    libc.pthread_create(ctypes.byref(thread), None, libc.unlink, name := path.encode())
    libc.pthread_join(thread, None)
    return name


def in_a_database(path):
    os.truncate(path, 0)
    with sqlite3.connect(path) as database:
        database.execute("create table losses (loss)")


WRITERS = {
    "torch.save": lambda path: torch.save(torch.empty(3), path),
    "archive": lambda path: torch._C.PyTorchFileWriter(path).write_end_of_file(),
    "numpy": lambda path: np.ones(3).tofile(path),
    "sqlite": in_a_database,
    "thread": lambda path: on_a_thread(lambda: torch.save(1, path)),
    "native thread": on_a_native_thread,
    "system": lambda path: os.system(f"echo > {path}"),
    "no environment": lambda path: subprocess.run(["/bin/rm", path], env={}, check=True),
    "through a link": lambda path: pathlib.Path("link").write_text(""),
}


@pytest.mark.parametrize("kernel", [harness.as_it_is, harness.as_in_docker])
@pytest.mark.parametrize("writer", WRITERS)
def test_any_writer_sees_its_change_and_leaves_none(folder, writer, kernel):
    old = folder / "old.pt"
    old.write_text("real")
    (folder / "link").symlink_to(old)
    before = harness.tree()

    def body():
        with dry_run() as run:
            WRITERS[writer]("old.pt")
            assert not old.exists() or old.read_bytes() != b"real"
        print(run.notes)

    ended = harness.Fork(body, kernel).finish()
    assert "'old.pt'" in ended.out and harness.tree() == before, ended.err


def test_other_threads_and_later_code_write_for_real():
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        go = threading.Event()
        outside = threading.Thread(target=lambda: go.wait() and torch.save(torch.ones(1), "a.pt"))
        outside.start()
        with dry_run():
            go.set()
            outside.join()
            pool.submit(torch.save, 1, "b.pt").result()
        pool.submit(lambda: torch.save(torch.ones(1), "c.pt")).result()
    assert [is_fake(torch.load(name)) for name in sorted(os.listdir())] == [False, False]


def test_a_thread_or_program_that_outlasts_the_block_is_refused():
    go, errors = threading.Event(), []

    def save_late():
        go.wait()
        try:
            pathlib.Path("late").write_text("1.0")
        except OSError as error:
            errors.append(str(error))

    with dry_run() as run:
        (thread := threading.Thread(target=save_late)).start()
        shell = subprocess.Popen("read _; echo > late", shell=True, stdin=subprocess.PIPE)
    # Lightning puts back every handler after a fit.
    signal.signal(signal.SIGSYS, signal.getsignal(signal.SIGSYS))
    go.set()
    thread.join()
    shell.communicate(b"\n")
    assert "faux run" in errors[0] and shell.returncode != 0 and not os.listdir()
    assert any("its later work is not counted" in note for note in run.notes)


def test_files_that_were_open_before_stay_as_they_were(folder):
    log, features = logging.FileHandler("log.txt"), np.memmap("features", mode="w+", shape=4)
    with open("table.csv", "w") as table, sqlite3.connect("runs.db") as database:
        table.write("before,")
        with dry_run() as run:
            log.emit(logging.makeLogRecord({"msg": "loss 1.0"}))
            table.write("1.0,")
            features[:] = 1
            with pytest.raises(sqlite3.OperationalError):
                database.execute("create table losses (loss)")
        table.write("after")
        features[0] = 7
        database.execute("create table losses (loss)")
    log.close()
    texts = [(folder / name).read_bytes() for name in ("log.txt", "table.csv", "features")]
    assert texts == [b"", b"before,after", b"\7\0\0\0"]
    assert any("'log.txt' and 'table.csv', open since before" in note for note in run.notes)


def test_nothing_is_sent_without_the_network():
    with socket.create_server(("127.0.0.1", 0)) as tracker:
        older = socket.create_connection(tracker.getsockname())
        with dry_run():
            with pytest.raises(ConnectionRefusedError, match=r"network=True.*faux run --network"):
                socket.create_connection(tracker.getsockname())
            with pytest.raises(ConnectionRefusedError):
                older.send(b"1.0")
        with dry_run(network=True), older:
            older.send(b"2.0")
        with tracker.accept()[0] as connection:
            assert connection.recv(9) == b"2.0"


def test_a_writable_folder_and_a_saved_report_are_real(folder):
    with dry_run(writable="logs") as run:
        (folder / "logs/loss").write_text("1.0")
        os.mkdir("reports")
        run.save("reports/memory.txt")
    assert sorted(map(str, pathlib.Path().glob("*/*"))) == ["logs/loss", "reports/memory.txt"]
    with pytest.raises(ValueError, match=r"writable takes folders, and 'logs/loss' is none"):
        dry_run(writable=["logs/loss"])


def test_what_cannot_be_redirected_is_refused():
    os.mkfifo("pipe")
    with dry_run(), pytest.raises(PermissionError, match=r"use `faux run`.*'pipe'"):
        open("pipe", "w")  # noqa: SIM115

    def start_a_program():
        with dry_run():
            subprocess.run(["true"], check=True)

    ended = harness.Fork(start_a_program, harness.without_protection).finish()
    assert "cannot contain another program; use `faux run`" in ended.err
    ended = harness.Fork(start_a_program, harness.without_dispatch).finish()
    assert "RuntimeError: this kernel cannot contain a block" in ended.err


@pytest.mark.skipif(not os.path.exists("/sbin/ldconfig"), reason="it is the static program at hand")
def test_a_static_program_is_denied_its_writes_and_named():
    with pytest.raises(subprocess.CalledProcessError) as raised, dry_run():
        subprocess.run(["/sbin/ldconfig", "-X", "-C", os.path.abspath("cache")], check=True)
    assert "ldconfig' was denied any write" in raised.value.__notes__[0] and not os.listdir()


def test_the_block_ends_in_a_real_folder_and_keeps_signals_working(folder):
    seen = []
    earlier = signal.signal(signal.SIGUSR1, lambda *_: seen.append(os.getcwd()))
    with dry_run():
        os.mkdir("new")
        os.chdir("new")
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        signal.raise_signal(signal.SIGUSR1)
        assert not seen
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
    signal.signal(signal.SIGUSR1, earlier)
    assert (seen, os.getcwd()) == ([str(folder / "new")], str(folder))


def test_a_dry_run_within_another_is_contained_too():
    with dry_run():
        with dry_run() as inner:
            torch.save(torch.empty(1 << 20, device="cuda"), "model.pt")
        assert inner.peak_bytes("cuda") == 4 << 20
    assert not os.listdir()


def test_blocks_may_end_in_any_order():
    first = dry_run().__enter__()
    with dry_run():
        first.__exit__(None, None, None)
        torch.save(torch.empty(3), "model.pt")
    assert not os.listdir() and not is_fake(torch.empty(3))


@pytest.mark.parametrize("rank", [None, 0, 3])
def test_a_distributed_checkpoint_saves_and_loads(rank):
    dcp.save({"0.weight": torch.ones(64, 64)}, checkpoint_id="old")
    before = harness.tree()
    with dry_run():
        model = nn.Sequential(nn.Linear(64, 64, bias=False, device="cuda"))
        if rank is not None:
            dist.init_process_group("cpu:gloo,cuda:nccl", rank=rank, world_size=4)
            torch.cuda.set_device(0)
            dist.fsdp.fully_shard(model)
        dcp.load(model.state_dict(), checkpoint_id="old")
        dcp.save(model.state_dict(), checkpoint_id="old")
        dcp.load(model.state_dict(), checkpoint_id="old")
        saving = dcp.async_save(model.state_dict(), checkpoint_id="new")
    saving.result()
    assert harness.tree() == before


class Cached(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))
        self.register_buffer("table", None)
        self.length, self.seen = 0, []

    def forward(self, x):
        if len(x) > self.length:
            self.length, self.table = len(x), torch.arange(len(x))[:, None]
        self.seen.append(x)
        return self.layers(x) * self.table[: len(x)]


@pytest.mark.parametrize("earlier_steps", [0, 2])
def test_real_training_goes_on_as_if_there_had_been_no_dry_run(earlier_steps):
    def weights_after(interlude):
        torch.manual_seed(0)
        model = Cached()
        optimizer = torch.optim.Adam(model.parameters())
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)

        def train(steps, rows=3):
            for _ in range(steps):
                model(torch.arange(4.0 * rows).view(rows, 4)).square().sum().backward()
                optimizer.step()
                optimizer.zero_grad()
                schedule.step()

        train(earlier_steps)
        if interlude:
            with dry_run():
                train(3, rows=8)
        train(2)
        return [len(model.seen), *(each.tolist() for each in model.state_dict().values())]

    assert weights_after(interlude=True) == weights_after(interlude=False)


def test_overlapping_dry_runs_leave_compile_on():
    entered, first_ended = threading.Barrier(2), threading.Event()

    def second():
        entered.wait()
        with dry_run():
            entered.wait()
            first_ended.wait()

    (thread := threading.Thread(target=second)).start()
    with dry_run():
        entered.wait()
        entered.wait()
    first_ended.set()
    thread.join()
    graphs = []
    torch.compile(lambda x: x + 1, backend=lambda graph, _: graphs.append(graph) or graph)(
        torch.ones(1)
    )
    assert len(graphs) == 1


def test_multiprocessing_serves_real_work_afterwards():
    def write_in_a_worker(name):
        worker = multiprocessing.get_context("forkserver").Process(target=os.mkdir, args=[name])
        worker.start()
        worker.join()
        assert len(list(torch.utils.data.DataLoader(range(2), num_workers=1, timeout=60))) == 2

    def body():
        with dry_run():
            write_in_a_worker("dry")
        write_in_a_worker("real")

    ended = harness.Fork(body).finish()
    assert (ended.status, os.listdir()) == (0, ["real"]), ended.err
