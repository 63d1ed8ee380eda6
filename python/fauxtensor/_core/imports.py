"""Acts once a module has been imported.

A dry run's startup.py uses it too, so it imports no part of Faux.
"""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Loader:
    def __init__(self, spec: ModuleSpec, action: Callable[[], None]) -> None:
        self._spec, self._loader, self._action = spec, spec.loader, action

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        loader: Any = self._loader
        module.__loader__ = self._spec.loader = loader
        loader.exec_module(module)
        self._action()


class AfterImport:
    """A finder for sys.meta_path, with an action for each of some modules."""

    def __init__(self, actions: "dict[str, Callable[[], None]]") -> None:
        self._actions = actions
        self._searching: set[str] = set()

    def start(self) -> None:
        sys.meta_path.insert(0, self)
        for name in self._actions.keys() & sys.modules.keys():
            self._actions[name]()

    def stop(self) -> None:
        sys.meta_path.remove(self)

    def __enter__(self) -> None:
        try:
            self.start()
        except BaseException:
            self.stop()
            raise

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def find_spec(self, name: str, *_where: object) -> "ModuleSpec | None":
        if name not in self._actions or name in self._searching:
            return None
        self._searching.add(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._searching.remove(name)
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec, self._actions[name])
        return spec  # type: ignore[no-any-return]
