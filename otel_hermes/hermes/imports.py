"""Calls back once a module is imported.

wrapt has such a hook, but importing wrapt brings asyncio, which would add some 60 ms to Hermes
commands that never run an agent.
"""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from otel_hermes.base import guard

_waiting: dict[str, Callable[[], None]] = {}


def when_imported(name: str, callback: Callable[[], None]) -> None:
    if name in sys.modules:
        importlib.import_module(name)  # waits for another thread that is in the middle of it
        callback()
        return
    _waiting[name] = callback
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


def forget_all() -> None:
    _waiting.clear()
    if _Finder in sys.meta_path:
        sys.meta_path.remove(_Finder)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        callback = _waiting.pop(name, None)  # so that the search below passes over this finder
        if callback is None:
            return None
        try:
            spec = importlib.util.find_spec(name)
        finally:
            _waiting[name] = callback
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        if callback := _waiting.pop(module.__name__, None):
            with guard.Guard(f"patching {module.__name__}"):
                callback()
