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


def zipped(folder, files):
    with zipfile.ZipFile(folder / "m.pt2", "w", zipfile.ZIP_DEFLATED) as file:
        for name, text in files.items():
            file.writestr(name, text)
    return folder / "m.pt2"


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
    assert "MODEL.pt2 is required" in refusal()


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


def test_a_changed_graph_fails_its_checksum(tmp_path):
    path = archive(tmp_path)
    path.write_bytes(path.read_bytes().replace(b"aten.linear", b"aten.matmul"))
    assert "the checksum of models/model.json is wrong" in refusal(path)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (("models/model.json", ".data/version"), "it has the graph as models/model.json"),
        (("a/m/models/model.json", "a/m/.data/version"), "it has the graph as a/m/models"),
        (("m/models/model.json", "m/.data/version", "__MACOSX/._m"), "__MACOSX/._m is not in m/"),
        (("m/models/model.json",), "it lacks the hidden file .data/version"),
    ],
)
def test_an_archive_that_was_zipped_again_is_named(tmp_path, names, cause):
    files = dict.fromkeys(names, "6\n") | {names[0]: MODEL}
    assert f"unpacked and zipped again: {cause}" in refusal(zipped(tmp_path, files))


def test_a_package_with_several_graphs(tmp_path):
    graphs = {"m/models/a.json": MODEL, "m/models/b.json": MODEL.replace('"linear"', '"other"')}
    path = zipped(tmp_path, {"m/": "", "m/.data/version": "6\n"} | graphs)
    assert "several graphs; choose one with --model: a, b" in refusal(path)
    assert "no graph named 'c'" in refusal(path, "--model=c")
    for model, name in ("a", "linear"), ("b", "other"):
        assert name in [value["name"] for value in inferred(path, "--model", model)["values"]]


def test_no_output_replaces_the_model(tmp_path):
    path = archive(tmp_path)
    before = path.read_bytes()
    (tmp_path / "link.html").symlink_to(path)
    for page in path, tmp_path / "link.html":
        assert "would replace the input" in refusal(path, "--html", page)
    assert path.read_bytes() == before


def test_control_characters_in_names_reach_no_output(tmp_path):
    path = archive(tmp_path, MODEL.replace("head", r"h\u001b[31m\u009b\u007f\rd"))
    page = tmp_path / "page.html"
    for flags in (), ("--json",), ("--html", page), ("--input", "x=5x4:fp64"):
        done = infer(path, *flags)
        text = done.stdout + done.stderr + (page.read_text() if page in flags else "")
        assert "[31m" in text
        assert not {*"\x1b\x9b\x7f"} & {*text}


def test_the_advice_for_a_missing_operator_fits_its_library(tmp_path):
    def advice(name):
        return refusal(archive(tmp_path, MODEL.replace("aten.linear", name)))

    assert "--import torchvision" in advice("torchvision.nms")
    assert "--load" not in advice("torchvision.nms") + advice("aten.no_such")
    assert "--import MODULE" in advice("mylib.op")
    assert "python -m fauxtensor" in refusal(archive(tmp_path), "--import", "mylib")


@pytest.mark.parametrize(
    ("number", "dtype"), [(33, "float8_e8m0fnu"), (34, "uint32"), (35, "uint64")]
)
def test_the_dtypes_of_later_releases(tmp_path, number, dtype):
    model = json.loads(MODEL)
    model["graph_module"]["graph"]["tensor_values"]["linear"]["dtype"] = number
    assert f"stored {dtype}" in infer(archive(tmp_path, json.dumps(model)), "--check").stdout
