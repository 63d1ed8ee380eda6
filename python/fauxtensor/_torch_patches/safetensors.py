"""Inside a mode, safetensors opens its files for the CPU, and each tensor is then moved.

For the CPU it maps the file as a storage, which checkpoints.py makes fake. For a GPU it would read
the weights through a pointer.
"""

import importlib.util
from typing import Any, Self

from fauxtensor._core.diversions import Function, When, divert
from fauxtensor._core.scopes import in_a_mode
from fauxtensor._torch_patches.storages import read_if_data

# A folder of that name is no package, and has no origin.
_IS_INSTALLED = getattr(importlib.util.find_spec("safetensors"), "origin", None) is not None


class _Moved:
    """An open file or a slice of one, whose tensors go to a device. Any thread may use it."""

    def __init__(self, on_cpu: Any, device: object) -> None:
        self._on_cpu, self._device = on_cpu, device

    def __getattr__(self, name: str) -> Any:
        return getattr(self._on_cpu, name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._on_cpu.__exit__(*exception)

    def __getitem__(self, index: object) -> object:
        with in_a_mode():
            return self._on_cpu[index].to(self._device)

    def get_slice(self, name: str) -> "_Moved":
        return _Moved(self._on_cpu.get_slice(name), self._device)

    def get_tensor(self, name: str) -> object:
        with in_a_mode():
            tensor: Any = read_if_data(self._on_cpu.get_tensor(name))
        return tensor.to(self._device)

    def get_tensors(self) -> dict[str, object]:
        return {name: self.get_tensor(name) for name in self._on_cpu.offset_keys()}


@divert(When.IN_FAKE_MODE, "safetensors:safe_open", only_if=_IS_INSTALLED)
def _open(
    original: Function,
    kind: type,
    filename: object,
    framework: str,
    device: object = "cpu",
    **options: object,
) -> object:
    if framework not in {"pt", "torch", "pytorch"}:
        return original(kind, filename, framework, device, **options)
    return _Moved(original(kind, filename, framework, "cpu"), "cpu" if device is None else device)
