"""What `faux run` lets a script do to the machine, at each level of protection."""

import os
import pathlib
import signal
import socket

import harness
import pytest
import torch

from fauxtensor._dry_run.containment import linux

OVERLAYS = [harness.as_it_is, harness.without_privilege]
with_overlay = pytest.mark.parametrize("kernel", OVERLAYS)
at_each_level = pytest.mark.parametrize("kernel", [*OVERLAYS, harness.as_in_docker])
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can set this up")

ROTATION = """
    import os, shutil, torch
    os.rename("out", "out.old")
    os.mkdir("out")
    torch.save(torch.ones(3, device="cuda"), "out/model.pt")
    assert torch.load("out/model.pt").is_cuda and torch.load("out.old/model.pt").tolist() == [0]
    shutil.rmtree("out.old")
    open("log.txt", "a").write("loss 1.0")
    os.remove("best.pt")
"""


@pytest.fixture
def results(folder):
    os.mkdir("out")
    for name in "out/model.pt", "best.pt":
        torch.save(torch.zeros(1), name)
    pathlib.Path("log.txt").write_text("loss 0.3")


@pytest.fixture
def tracker():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


@with_overlay
def test_changes_work_and_vanish_and_are_named(run, results, kernel):
    ended = run(ROTATION, kernel=kernel)
    assert ended.ran_well, ended.err
    note = (
        "a real run would have overwritten 'log.txt', 'out' and 'out/model.pt'; removed 'best.pt'\n"
    )
    assert note in ended.out


@as_root
def test_the_files_of_another_group_can_be_changed(run, results, folder):
    for path in folder, *folder.rglob("*"):
        os.chown(path, -1, 4321)
    ended = run(ROTATION, kernel=harness.without_privilege)
    assert "overwritten 'log.txt', 'out' and 'out/model.pt'; removed 'best.pt'" in ended.out, (
        ended.err
    )


@as_root
@with_overlay
def test_a_mount_within_another_is_contained(run, kernel):
    os.makedirs("a, b:c/disk")
    script = "open('a, b:c/disk/old', 'a').write('!'); open('a, b:c/new', 'w'); print('!')"

    def body():
        linux.call("unshare", linux.NEW_MOUNTS)
        linux.mount("none", "/", flags=linux.RECURSIVE | linux.PRIVATE)
        linux.mount("tmpfs", "a, b:c/disk", "tmpfs")
        pathlib.Path("a, b:c/disk/old").write_text("real")
        print(run(script, kernel=kernel).out)

    ended = harness.Fork(body).finish()
    assert "overwritten 'a, b:c/disk/old'; created 'a, b:c/new'" in ended.out, ended


@with_overlay
def test_a_file_that_is_only_read_is_not_copied(run, kernel):
    with open("data.bin", "wb") as file:
        file.write(b"\1" * 4096)
    ended = run(
        "import numpy; assert numpy.memmap('data.bin', mode='r').sum() == 4096", kernel=kernel
    )
    assert ended.ran_well and "a real run" not in ended.out, ended


def test_without_an_overlay_a_write_is_denied_by_name(run, results, folder):
    ended = run("open('log.txt', 'w')", kernel=harness.as_in_docker)
    assert "since the script failed" in ended.out
    assert "--writable=DIR lets those in a folder through: 'log.txt'" in ended.err
    ended = run("import torch; torch.save(1, 'out/model.pt')", kernel=harness.as_in_docker)
    assert "faux: writing 'out/model.pt' was refused" in ended.err and "--writable" in ended.err


@at_each_level
def test_a_program_that_escapes_the_interception_changes_nothing(run, results, tracker, kernel):
    port = tracker.getsockname()[1]
    script = f"""
        import contextlib, os, socket
        from fauxtensor._dry_run.containment import interception
        for change in (
            lambda: open("log.txt", "w"), lambda: os.chmod("log.txt", 0), lambda: os.utime("out"),
            lambda: os.truncate("best.pt", 0), lambda: os.remove("best.pt"),
            lambda: socket.create_connection(("127.0.0.1", {port})),
        ):
            with interception.under(None), contextlib.suppress(OSError):
                change()
    """
    assert run(script, kernel=kernel).ran_well
    with pytest.raises(BlockingIOError):
        tracker.accept()


def test_with_no_protection_nothing_runs_until_the_user_asks(run):
    script = "open('made', 'w')"
    ended = run(script, kernel=harness.without_protection)
    assert (ended.status, ended.out) == (2, "")
    assert "was not started" in ended.err and "--writable=/ --network" in ended.err
    assert run(script, "--writable=/", "--network", kernel=harness.without_protection).ran_well
    assert os.path.exists("made")


@at_each_level
def test_temporary_files_and_shared_memory_work(run, kernel):
    script = """
        import multiprocessing, tempfile, torch
        with tempfile.NamedTemporaryFile() as file, multiprocessing.Manager() as manager:
            assert manager.list([1])[0] == 1
        assert len(list(torch.utils.data.DataLoader(range(4), num_workers=2))) == 4
        open("/dev/shm/left_by_a_dry_run", "w")
    """
    ended = run(script, kernel=kernel)
    assert ended.ran_well and not os.path.exists("/dev/shm/left_by_a_dry_run"), ended.err


@at_each_level
def test_a_writable_folder_takes_writes_but_no_fake_weights(run, results, kernel):
    script = """
        import os, tempfile, torch
        file = open("out/log.txt", "w")
        file.write("unflushed")
        with tempfile.NamedTemporaryFile("w", delete=False) as draft:
            draft.write("moved")
        os.replace(draft.name, "new/moved.txt")
        torch.save(torch.ones(3), "out/model.pt")
    """
    ended = run(script, "--writable=out", "--writable=new", "--writable=unused", kernel=kernel)
    assert "'model.pt' is not replaced with fake tensors" in ended.out, ended.err
    texts = [pathlib.Path(name).read_text() for name in ("out/log.txt", "new/moved.txt")]
    assert texts == ["unflushed", "moved"] and not os.path.exists("unused")
    assert torch.load("out/model.pt").tolist() == [0]


@with_overlay
def test_the_only_copy_cannot_leave_a_writable_folder(run, results, kernel):
    ended = run("import os; os.rename('out/model.pt', 'gone.pt')", "--writable=out", kernel=kernel)
    assert "would leave a writable folder" in ended.err and os.path.exists("out/model.pt")


@at_each_level
def test_no_connection_leaves_and_the_flag_is_named(run, tracker, kernel):
    script = f"import socket; socket.create_connection({tracker.getsockname()}).send(b'1.0')"
    ended = run(script, kernel=kernel)
    assert not ended.ran_well and ended.err.count("--network gives it one") == 2, ended.err
    native = f"exec 3<>/dev/tcp/127.0.0.1/{tracker.getsockname()[1]}"
    ended = run(
        f"import subprocess; subprocess.check_call(['bash', '-c', {native!r}])", kernel=kernel
    )
    assert "--network gives it one" in ended.err
    with pytest.raises(BlockingIOError):
        tracker.accept()
    assert run(script, "--network", kernel=kernel).ran_well
    with tracker.accept()[0] as connection:
        assert connection.recv(9) == b"1.0"


@at_each_level
def test_a_run_reaches_its_own_sockets_and_no_local_one(run, kernel):
    script = """
        import socket
        with socket.create_server(("", 0)) as own:
            socket.create_connection(("localhost", own.getsockname()[1])).send(b"1")
            assert own.accept()[0].recv(1) == b"1"
        assert socket.socket(socket.AF_UNIX).connect_ex("service") != 0
    """
    with socket.create_server("service", family=socket.AF_UNIX):
        ended = run(script, kernel=kernel)
    assert ended.ran_well, ended.err


@at_each_level
def test_with_the_network_only_the_caches_of_the_hubs_stay(folder, monkeypatch, kernel):
    monkeypatch.setenv("HF_HOME", str(folder / "hf"))
    monkeypatch.setenv("TORCH_HOME", str(folder / "torch"))
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    (folder / "train.py").write_text(
        "import contextlib, os\n"
        "for name in 'hf/hub/a', 'torch/hub/checkpoints', 'hf/datasets':\n"
        "    with contextlib.suppress(OSError): os.makedirs(name)"
    )
    assert harness.faux_run("--network", "train.py", kernel=kernel).finish().ran_well
    made = sorted(str(path.relative_to(folder)) for path in folder.glob("*/*/*"))
    assert made == ["hf/hub/a", "torch/hub/checkpoints"] and not os.path.exists("hf/datasets")


@at_each_level
def test_only_harmless_devices_can_be_opened(run, kernel):
    script = """
        import glob, os, stat
        def opens(path):
            try:
                return stat.S_ISCHR(os.stat(path).st_mode) and os.open(path, os.O_RDWR) >= 0
            except OSError:
                return False
        print("opened:", *filter(opens, ["/dev/null", "/dev/fuse", *glob.glob("/dev/nvidia*")]))
    """
    assert "opened: /dev/null\n" in run(script, kernel=kernel).err


@at_each_level
def test_a_file_that_the_caller_left_open_is_not_written(run, results, kernel):
    with open("log.txt", "a") as log:
        os.set_inheritable(log.fileno(), True)
        assert run(f"import os; os.write({log.fileno()}, b'1.0')", kernel=kernel).ran_well


@at_each_level
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL, None])
def test_ending_the_command_ends_all_that_it_started(folder, kernel, ending):
    (folder / "train.py").write_text(
        "import subprocess, time\n"
        "subprocess.run('setsid sleep 500 &', shell=True)\n"
        f"print('started', flush=True); time.sleep({500 if ending else 0})"
    )
    command = harness.faux_run("train.py", kernel=kernel)
    if ending:
        command.wait_for_text("started")
        assert len(harness.processes_in(folder)) >= 4
        os.kill(command.pid, ending)
    command.finish()
    if ending == signal.SIGKILL:
        harness.wait_until(lambda: not harness.processes_in(folder))
    assert not harness.processes_in(folder)


@pytest.mark.parametrize("is_pipe", [False, True])
def test_each_try_starts_with_the_same_files_and_input(run, is_pipe):
    script = """
        import sys, torch
        open("first", "x")
        count = int(sys.argv[1].split("=")[1]) * int(sys.stdin.read())
        torch.empty(count << 30, dtype=torch.uint8, device="cuda")
    """
    pathlib.Path("input").write_text("25")
    source, sink = os.pipe()
    os.write(sink, b"25")
    os.close(sink)
    with open(source) as pipe, open("input") as file:
        ended = run(script, "--largest=-n", stdin=(pipe if is_pipe else file).fileno())
    assert ended.out.startswith("The largest that fits is -n=3."), ended.err
