"""Puts wrappers in place and takes them away.

There is one wrapper, and it is the only code of ours that calls Hermes' functions. So each runs
exactly once, and its result or exception comes out as it is, whatever our observers do.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from otel_hermes.base import guard
from otel_hermes.hermes import imports

#: Called with what the function returned, and with what it raised.
After = Callable[[Any, BaseException | None], None]
#: Called with the instance, the positional and the keyword arguments, before the function.
Before = Callable[[Any, tuple[Any, ...], dict[str, Any]], After | None]
#: For a coroutine function, which waits until this is done.
AsyncBefore = Callable[[Any, tuple[Any, ...], dict[str, Any]], Awaitable[After | None]]


@dataclass(frozen=True)
class Place:
    """A function of Hermes' that we need."""

    name: str
    #: As `module:attribute`. Releases differ; the first that exists counts.
    targets: tuple[str, ...]
    lost_without: str
    #: Whether this Hermes needs it at all.
    applies: Callable[[], bool] = field(default=lambda: True, kw_only=True)
    #: Whether other modules hold it under its own name, from `from ... import`.
    imported_by_name: bool = field(default=False, kw_only=True)

    @property
    def module(self) -> str:
        return self.targets[0].partition(":")[0]


@dataclass(frozen=True)
class Point(Place):
    """A place that we observe."""

    before: Before | AsyncBefore


@dataclass
class _Patch:
    name: str
    before: Any
    owner: Any
    attribute: str
    inherited: bool
    imported_by_name: bool
    wrapper: Any = None
    live: bool = True


_patches: dict[str, _Patch] = {}
#: What is lost for each place that this Hermes lacks, by its name.
missing: dict[str, str] = {}


def argument(args: tuple[Any, ...], kwargs: dict[str, Any], position: int, name: str) -> Any:
    return args[position] if position < len(args) else kwargs.get(name)


def locate(target: str) -> tuple[Any, str] | None:
    """The module or class that holds the target, and its name there."""
    module, _, path = target.partition(":")
    *owners, attribute = path.split(".")
    try:
        owner: Any = imports.load(module)
        for name in owners:
            owner = getattr(owner, name)
        inspect.getattr_static(owner, attribute)
    except (ImportError, AttributeError):
        return None
    return owner, attribute


def resolve(place: Place) -> tuple[Any, str] | None:
    return next(filter(None, map(locate, place.targets)), None)


def require(place: Place) -> tuple[Any, str] | None:
    """As `resolve`, with one warning if it is missing."""
    if (found := resolve(place)) is None:
        missing[place.name] = f"this Hermes has no {' or '.join(place.targets)}, so {place.lost_without}"
        guard.warn_once(f"point {place.name}", missing[place.name])
    return found


def apply(place: Place, before: Before | AsyncBefore) -> None:
    import wrapt

    if place.name in _patches or not place.applies() or (found := require(place)) is None:
        return
    owner, attribute = found
    original = inspect.getattr_static(owner, attribute)
    patch = _Patch(place.name, before, owner, attribute, attribute not in vars(owner), place.imported_by_name)
    wrap = _wrap_coroutine if inspect.iscoroutinefunction(original) else _wrap_function
    patch.wrapper = wrapt.FunctionWrapper(original, wrap(patch))
    if _patches.setdefault(place.name, patch) is patch:  # else another thread was quicker
        setattr(owner, attribute, patch.wrapper)
        if patch.imported_by_name:
            _rebind(attribute, original, patch.wrapper)


def _rebind(name: str, old: Any, new: Any) -> None:
    for module in sys.modules.copy().values():
        # Any attribute of a module of another type may set off a lazy import.
        if type(module) is ModuleType and module.__dict__.get(name) is old:
            module.__dict__[name] = new


def is_applied(place: Place) -> bool:
    return place.name in _patches


def applied() -> list[str]:
    return list(_patches)


def remove_all() -> None:
    """A wrapper under someone else's stays where it is, and passes straight through."""
    missing.clear()
    while _patches:
        _, patch = _patches.popitem()
        patch.live = False
        if patch.imported_by_name:
            _rebind(patch.attribute, patch.wrapper, patch.wrapper.__wrapped__)
        if vars(patch.owner).get(patch.attribute) is not patch.wrapper:
            continue
        if patch.inherited:
            delattr(patch.owner, patch.attribute)
        else:
            setattr(patch.owner, patch.attribute, patch.wrapper.__wrapped__)


def observe(
    name: str, before: Before, function: Any, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    after = _begin(name, before, instance, args, kwargs)
    if after is None:
        return function(*args, **kwargs)
    try:
        result = function(*args, **kwargs)
    except BaseException as error:
        _end(name, after, None, error)
        raise
    _end(name, after, result, None)
    return result


def _begin(
    name: str, before: Before, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> After | None:
    try:
        return before(instance, args, kwargs)
    except Exception as error:
        guard.fault(f"the {name} wrapper", error)
        return None


def _end(name: str, after: After, result: Any, raised: BaseException | None) -> None:
    try:
        after(result, raised)
    except Exception as error:
        guard.fault(f"the {name} wrapper", error)


def _wrap_function(patch: _Patch) -> Callable[..., Any]:
    def wrapper(wrapped: Any, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not patch.live:
            return wrapped(*args, **kwargs)
        return observe(patch.name, patch.before, wrapped, instance, args, kwargs)

    return wrapper


def _wrap_coroutine(patch: _Patch) -> Callable[..., Any]:
    async def wrapper(wrapped: Any, instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        after: Any = _begin(patch.name, patch.before, instance, args, kwargs) if patch.live else None
        if inspect.isawaitable(after):
            begun, after = after, None
            with guard.Guard(f"the {patch.name} wrapper"):
                after = await begun
        try:
            result = await wrapped(*args, **kwargs)
        except BaseException as error:
            if after:
                _end(patch.name, after, None, error)
            raise
        if after:
            _end(patch.name, after, result, None)
        return result

    return wrapper
