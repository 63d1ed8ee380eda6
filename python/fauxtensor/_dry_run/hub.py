"""Reads the weights on the Hugging Face Hub by their headers, with no download.

A file with the true header and a hole for the rest stands in for each. It lies in the run's own
folder, and never in the Hub's cache, where a real run would take it for the weights.
"""

import hashlib
import os
import pathlib
import struct
import sys
from typing import Any

from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._dry_run.simulation import Simulation, current_simulation
from fauxtensor._torch_patches.checkpoints import HOLLOW_FOLDER

# The format allows no longer header.
_MOST_HEADER_BYTES = 100_000_000


def _named(args: tuple[Any, ...], options: dict[str, Any]) -> dict[str, Any]:
    """A decorator hides the names. The Hub's functions take these in the same order."""
    return (
        dict(zip(("repo_id", "filename", "cache_dir", "revision", "repo_type"), args, strict=False))
        | options
    )


def _folder(simulation: Simulation, call: dict[str, Any]) -> pathlib.Path:
    key = call.get("repo_type") or "model", call["repo_id"], call.get("revision") or "main"
    return simulation.folder / HOLLOW_FOLDER / hashlib.sha256(repr(key).encode()).hexdigest()[:16]


def _online_simulation() -> Simulation | None:
    simulation = current_simulation()
    is_offline = sys.modules["huggingface_hub.constants"].HF_HUB_OFFLINE
    return simulation if simulation and simulation.settings.network and not is_offline else None


def _read(url: str, headers: dict[str, str], count: int) -> bytes:
    """The first bytes. A server that ignores the range is left after them."""
    utils: Any = sys.modules["huggingface_hub.utils"]
    session, data = utils.get_session(), bytearray()
    headers = headers | {"Range": f"bytes=0-{count - 1}"}
    # From release 1.0 on, the client is httpx and not requests.
    is_httpx = hasattr(session, "send") and callable(session.stream)
    with (
        session.stream("GET", url, headers=headers, follow_redirects=True)
        if is_httpx
        else session.get(url, headers=headers, stream=True)
    ) as response:
        utils.hf_raise_for_status(response)
        for chunk in response.iter_bytes() if is_httpx else response.iter_content(1 << 16):
            data += chunk
            if len(data) >= count:
                break
    return bytes(data[:count])


def _write_hollow(path: pathlib.Path, name: str, call: dict[str, Any]) -> None:
    hub: Any = sys.modules["huggingface_hub"]
    place = {key: call.get(key) for key in ("repo_type", "revision", "endpoint")}
    url = hub.hf_hub_url(call["repo_id"], name, **place)
    size = hub.get_hf_file_metadata(url, token=call.get("token")).size
    headers = hub.utils.build_hf_headers(token=call.get("token"))
    (length,) = struct.unpack("<Q", _read(url, headers, 8))
    if length > _MOST_HEADER_BYTES:
        raise ValueError(f"{url} has a header of {length} bytes, so it is no safetensors file")
    header = _read(url, headers, 8 + length)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(header)
        file.truncate(size)


def _download(original: Function, /, *args: Any, **options: Any) -> object:
    call, simulation = _named(args, options), _online_simulation()
    name = "/".join(filter(None, (call.get("subfolder"), call["filename"])))
    keeps_files = call.get("local_dir") or call.get("local_files_only") or call.get("dry_run")
    if simulation is None or keeps_files or not name.endswith(".safetensors") or ".." in name:
        return original(*args, **options)
    place = {key: call.get(key) for key in ("cache_dir", "revision", "repo_type")}
    hub: Any = sys.modules["huggingface_hub"]
    if isinstance(cached := hub.try_to_load_from_cache(call["repo_id"], name, **place), str):
        return cached
    _write_hollow(path := _folder(simulation, call) / name.lstrip("/"), name, call)
    simulation.recorder.note(f"of the weights of {call['repo_id']}, only the headers were read")
    return str(path)


def _find_in_cache(original: Function, /, *args: Any, **options: Any) -> object:
    found, call = original(*args, **options), _named(args, options)
    if found is None and (simulation := _online_simulation()) is not None:
        path = _folder(simulation, call) / call["filename"]
        return str(path) if path.exists() else None
    return found


def _download_snapshot(original: Function, /, *args: Any, **options: Any) -> object:
    """Gives a folder with the downloaded files and the hollow ones side by side."""
    snapshot, call = original(*args, **options), _named(args, options)
    if (simulation := _online_simulation()) is None or not isinstance(snapshot, str):
        return snapshot
    folder = _folder(simulation, call | {"revision": os.path.basename(snapshot)})
    if not folder.exists():
        return snapshot
    for path in pathlib.Path(snapshot).rglob("*"):
        link = folder / path.relative_to(snapshot)
        if path.is_file() and not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
    if not (alias := _folder(simulation, call)).exists():
        alias.symlink_to(folder)
    return str(folder)


def declare_patches_of_files() -> None:
    divert(When.IN_FAKE_MODE, "huggingface_hub.file_download:hf_hub_download")(_download)
    divert(When.IN_FAKE_MODE, "huggingface_hub.file_download:try_to_load_from_cache")(
        _find_in_cache
    )


def declare_patch_of_snapshots() -> None:
    target = "huggingface_hub._snapshot_download:snapshot_download"
    divert(When.IN_FAKE_MODE, target)(_download_snapshot)
