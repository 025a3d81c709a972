"""Finds Hermes' modules under either of their names, and calls back once one is imported.

Upstream is moving every module into a `hermes_agent` package, and keeps the old names as aliases.
Hermes then imports only the new ones.

wrapt has an import hook, but importing wrapt brings asyncio, which would add some 60 ms to Hermes
commands that never run an agent.
"""

from __future__ import annotations

import importlib
import inspect
import sys
import threading
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from otel_hermes.base import compat, guard

_PACKAGE = "hermes_agent"
_NOT_HERMES = ("acp", "os")

#: By a module's old name.
_waiting: dict[str, Callable[[], None]] = {}
#: What `_Finder` is asking the other finders for.
_searching: set[str] = set()


def _names(name: str) -> tuple[str, ...]:
    return (name,) if name.partition(".")[0] in _NOT_HERMES else (name, f"{_PACKAGE}.{name}")


def loaded(name: str) -> ModuleType | None:
    """The module, if its import has begun."""
    return next(filter(None, map(sys.modules.get, _names(name))), None)


def load(name: str) -> ModuleType:
    """The module that Hermes itself calls into. Waits for another thread that is importing it.

    The old name is asked first, because many a user's own package is named `hermes_agent`.
    """
    new_name = _names(name)[-1]
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError:
        if _PACKAGE not in sys.modules:
            raise
        return importlib.import_module(new_name)
    moved = sys.modules.get(new_name, module)
    return moved if moved is module or _only_re_exports(module) else module


def _only_re_exports(module: ModuleType) -> bool:
    return not any(
        (inspect.isfunction(value) or inspect.isclass(value)) and value.__module__ == module.__name__
        for name, value in vars(module).items()
        if not name.startswith("__")
    )


def when_imported(name: str, callback: Callable[[], None], wait: bool = True) -> None:
    """Without `wait`, an import that is under way is left to a thread: it may be waiting for the caller."""

    def call_back() -> None:
        with guard.Guard(f"patching {name}"):
            load(name)
            callback()

    if module := loaded(name):
        if wait or not compat.is_being_imported(module):
            call_back()
        else:
            threading.Thread(target=call_back, name="otel-hermes-import", daemon=True).start()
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
        old_name = name.removeprefix(f"{_PACKAGE}.")
        if old_name not in _waiting or name in _searching or name not in _names(old_name):
            return None
        _searching.add(name)
        try:
            # Not `importlib.util.find_spec`: it waits for the parent package, and we hold the import lock.
            finders = [each for each in sys.meta_path if hasattr(each, "find_spec")]
            spec = next(filter(None, (each.find_spec(name, path, target) for each in finders)), None)
        finally:
            _searching.discard(name)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, old_name)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any, old_name: str) -> None:
        self._loader, self._old_name = loader, old_name

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        spec: Any = module.__spec__
        if spec.loader is self:  # an alias hands over a module that has a loader of its own
            module.__loader__ = spec.loader = self._loader
        self._loader.exec_module(module)
        if callback := _waiting.pop(self._old_name, None):
            with guard.Guard(f"patching {self._old_name}"):
                callback()
