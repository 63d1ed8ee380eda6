"""What `faux infer` says to wrong sizes and wrong files."""

import json
import pathlib
import pickle
import zipfile

import pytest
import torch
from infer_command import infer, inferred
from torch.jit._trace import trace

HERE = pathlib.Path(__file__).parent
MODEL = (HERE / "model.json").read_text()


def archive(folder, text=MODEL, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(folder / "m.pt2", "w", compression) as file:
        file.writestr("m/.data/version", "6\n")
        file.writestr("m/models/model.json", text)
        # Unpickling this would fail.
        file.writestr("m/data/weights/model.pt", b"\x80\x02cno_such\nthing\n.")
    return folder / "m.pt2"


def refusal(*arguments):
    done = infer(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    return done.stderr


def test_the_json_of_version_1_keeps_its_members(tmp_path):
    def holds(old, new):
        if isinstance(old, dict):
            return all(key in new and holds(value, new[key]) for key, value in old.items())
        if isinstance(old, list):
            return len(old) == len(new) and all(map(holds, old, new))
        return old == new

    now = inferred(archive(tmp_path), "--backward", "--check")
    assert holds(json.loads((HERE / "infer_v1.json").read_text()), now)


def test_a_difference_from_the_file_exits_with_1(tmp_path):
    model = json.loads(MODEL)
    stored = model["graph_module"]["graph"]["tensor_values"]["linear"]
    stored["dtype"], stored["sizes"][0] = 6, {"as_int": 6}
    done = infer(archive(tmp_path, json.dumps(model)), "--check")
    assert done.returncode == 1
    words = " ".join(done.stdout.split())
    assert "linear dtype stored float16 inferred float32" in words
    assert "linear size 0 stored 6 inferred s" in words


def test_a_shape_error_says_where_it_is(tmp_path):
    error = refusal(archive(tmp_path), "--input", "x=5x4:fp64")
    for part in ("node: linear", "module: head", "source: model.py:", "x = float64[5, 4]"):
        assert part in error


def test_wrong_usage(tmp_path):
    path = archive(tmp_path)
    assert "outside the declared range [3, 50]" in refusal(path, "--input", "x=51x4")
    assert "cpu, cuda or cuda:N" in refusal(path, "--device", "tpu")
    assert "cannot load a library" in refusal(path, "--load", "absent.so")
    assert "one .pt2 file" in refusal()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MODEL.replace('"major": 8', '"major": 9'), "schema version 9.17 is newer"),
        (MODEL[:2000], "malformed"),
        ("[" * 100_000, "nested beyond the limit of 512"),
        (MODEL.replace("Integer(2)", "Add(" * 300 + "1" + ")" * 300), "limit of 200 levels"),
        (MODEL.replace("Integer(2)", "Add(" + "1, " * 100_000 + "1)"), "limit of 256 KiB"),
        (" " * (257 << 20), "limit of 256 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_graph_is_refused_with_its_cause(tmp_path, text, cause):
    assert cause in refusal(archive(tmp_path, text, zipfile.ZIP_DEFLATED))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_other_files_are_named(tmp_path):
    whole = archive(tmp_path).read_bytes()
    path = tmp_path / "other.pt2"
    assert "No such file" in refusal(path)
    assert "directory" in refusal(tmp_path)
    for write, cause in [
        (lambda: path.write_bytes(b""), "empty"),
        (lambda: path.write_bytes(whole[: len(whole) // 2]), "truncated"),
        (lambda: path.write_bytes(pickle.dumps({})), "pickle"),
        (lambda: torch.save({"weight": torch.ones(2)}, path), "checkpoint"),
        (lambda: trace(torch.nn.ReLU(), torch.ones(2)).save(path), "TorchScript"),
    ]:
        write()
        assert cause in refusal(path)
