"""What all processes of a dry run are told."""

import contextlib
import dataclasses
import math
import os
import pathlib
import pickle
from collections.abc import Iterable, Iterator, Mapping
from typing import Self

import torch

from fauxtensor import _engine
from fauxtensor._dry_run.containment.changes import is_within
from fauxtensor._torch_patches import compiler_caches

_HERE = pathlib.Path(__file__).parent
_MOST_CALIBRATION_BYTES = 1 << 24
Folders = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def _download_caches() -> list[str]:
    """Those of the Hugging Face Hub and torch.hub. Beside them lie results, such as data sets."""
    variable = os.environ.get
    caches = variable("XDG_CACHE_HOME", "~/.cache")
    home = variable("HF_HOME", f"{caches}/huggingface")
    folders = (
        variable("HF_HUB_CACHE") or variable("HUGGINGFACE_HUB_CACHE") or f"{home}/hub",
        variable("HF_XET_CACHE", f"{home}/xet"),
        torch.hub.get_dir(),
    )
    return [os.path.expanduser(os.path.expandvars(folder)) for folder in folders]


@dataclasses.dataclass(frozen=True)
class Settings:
    gpu: str
    assume: Mapping[str, bool | int | float]
    network: bool
    # With no link in them.
    writable: tuple[str, ...]
    # Whether torch.compile has no effect.
    eager: bool = False
    # A file's contents.
    calibration: bytes = b""
    # In GB/s.
    link_speed: float | None = None
    network_speed: float | None = None
    is_command: bool = False
    # The rest is for `faux run`.
    steps: int | None = None
    seconds: float | None = None
    # Whether running out of memory raises an error. If not, the job goes on as if it fitted.
    raises: bool = False
    # The share of each GPU that must stay free.
    margin: float = 0
    # The script's option whose value is to be recorded.
    option: str | None = None
    # A Python file that each process runs first.
    setup: str | None = None
    # The one that a launcher runs.
    rank: int = 0
    wants_snapshot: bool = False
    wants_trace: bool = False
    # What each rank has sent to each other one so far, as pickles.
    sent_objects: Mapping[tuple[int, int], list[bytes]] = dataclasses.field(default_factory=dict)

    @classmethod
    def checked(
        cls, gpu: str, assume: Mapping[str, bool | int | float], network: bool, writable: Folders
    ) -> Self:
        for place, value in assume.items():
            if not (isinstance(value, int | float) and str(place).rpartition(":")[2].isdigit()):
                raise ValueError(
                    f"assume takes numbers by lines such as 'train.py:12', not {place!r}: {value!r}"
                )
        given = [writable] if isinstance(writable, str | os.PathLike) else writable
        folders = [os.path.expanduser(os.fsdecode(each)) for each in given]
        for folder in folders:
            if not folder or (os.path.lexists(folder) and not os.path.isdir(folder)):
                raise ValueError(f"writable takes folders, and {folder!r} is none")
        folders += [compiler_caches.folder(), *(_download_caches() if network else ())]
        # An architecture stands for its most common model.
        model = _engine.Gpu.of(profile := _engine.DeviceProfile.named(gpu))
        if model.capability != profile.capability:
            raise ValueError(f"a dry run needs a model of GPU, and knows none for {gpu!r}")
        return cls(model.name, dict(assume), network, tuple(sorted(map(os.path.realpath, folders))))

    def with_timing(
        self,
        calibration: str | os.PathLike[str] | None,
        link_speed: float | None,
        network_speed: float | None,
    ) -> Self:
        for name, speed in ("link_speed", link_speed), ("network_speed", network_speed):
            if speed is not None and not 0.001 <= speed < math.inf:
                raise ValueError(f"{name} takes GB/s from 0.001 on, not {speed}")
        text = b""
        if calibration is not None:
            with open(calibration, "rb") as file:
                text = file.read(_MOST_CALIBRATION_BYTES)
            try:
                _engine.check_calibration(text)
            except ValueError as error:
                raise ValueError(f"{os.fspath(calibration)}: {error}") from None
        return dataclasses.replace(
            self, calibration=text, link_speed=link_speed, network_speed=network_speed
        )

    @property
    def lets_all_through(self) -> bool:
        return self.network and "/" in self.writable

    def lets_through(self, path: str | os.PathLike[str]) -> bool:
        return is_within(os.path.realpath(path), self.writable)

    @contextlib.contextmanager
    def writable_folders(self) -> Iterator[None]:
        """Makes those that are missing, and takes them away again if they stay empty."""
        missing = {
            folder
            for writable in self.writable
            for folder in pathlib.Path(writable, "_").parents
            if not os.path.lexists(folder)
        }
        try:
            for folder in sorted(missing):
                # A cache may lie in a home that is read-only.
                with contextlib.suppress(OSError):
                    folder.mkdir()
            yield
        finally:
            for folder in sorted(missing, reverse=True):
                with contextlib.suppress(OSError):
                    folder.rmdir()

    def publish(self, folder: pathlib.Path) -> None:
        """Makes the folder in which the run's processes meet. Python joins by finding it."""
        (folder / "processes").mkdir(parents=True)
        (folder / "settings").write_bytes(pickle.dumps(self))
        (folder / "sitecustomize.py").symlink_to(_HERE / "startup.py")
        (folder / "_faux_imports.py").symlink_to(_HERE.parent / "_core/imports.py")
        (folder / "packages").symlink_to(_HERE.parents[1])

    @staticmethod
    def read(folder: pathlib.Path) -> "Settings":
        settings: Settings = pickle.loads((folder / "settings").read_bytes())
        return settings
