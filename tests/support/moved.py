"""Gives the real Hermes the layout that upstream is moving to.

Its modules load as `hermes_agent.NAME` and import each other so. An old name is an alias that only
others use.
"""

import builtins
import importlib
import importlib.machinery
import sys
import sysconfig
import types

MOVED = ("acp_adapter", "agent", "model_tools", "run_agent", "tools")


def has_moved(name):
    return name.partition(".")[0] in MOVED


class Aliases:
    """The old name is the very same module or, with `copies`, one that re-exports its names."""

    def __init__(self, copies):
        self.copies = copies

    def find_spec(self, name, path=None, target=None):
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if has_moved(name) else None

    def create_module(self, spec):
        return None

    def exec_module(self, alias):
        real = importlib.import_module(f"hermes_agent.{alias.__name__}")
        if self.copies:
            vars(alias).update({name: value for name, value in vars(real).items() if name[:2] != "__"})
        else:
            sys.modules[alias.__name__] = real


def move(copies):
    package = sys.modules["hermes_agent"] = types.ModuleType("hermes_agent")
    package.__path__ = [sysconfig.get_path("purelib")]
    sys.meta_path.insert(0, Aliases(copies))
    plain_import, import_module = builtins.__import__, importlib.import_module

    def is_rewritten(name, importer):
        return has_moved(name) and not importer.get("__name__", "").startswith(("otel_hermes", __name__))

    def rewriting_import(name, globals=None, locals=None, fromlist=(), level=0):
        if level or not is_rewritten(name, globals or {}):
            return plain_import(name, globals, locals, fromlist, level)
        module = plain_import(f"hermes_agent.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"hermes_agent.{name.partition('.')[0]}"]

    def rewriting_import_module(name, package=None):
        rewritten = is_rewritten(name, sys._getframe(1).f_globals)
        return import_module(f"hermes_agent.{name}" if rewritten else name, package)

    builtins.__import__, importlib.import_module = rewriting_import, rewriting_import_module
