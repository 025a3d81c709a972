"""The parent's side: lays out the home, starts the child, and reads its answer."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from otel_hermes.base.errors import Failure

# A git install lives in a folder that cannot be imported by name, so the package finds itself.
_PACKAGE = str(Path(__file__).parents[1] / "__init__.py")
_BOOT = "import runpy, sys; runpy.run_path(sys.argv[1])['_submodule']('offline.child').main(*sys.argv[2:])"
#: Everything that would look up an outside host, or start an agent of its own.
_QUIET = {
    "agent": {"environment_probe": False},
    "auxiliary": {"title_generation": {"enabled": False}},
    "compression": {"enabled": False},
    "curator": {"enabled": False},
    "delegation": {"max_concurrent_children": 1000},
    "lsp": {"enabled": False},
    "memory": {"memory_enabled": False, "user_profile_enabled": False, "nudge_interval": 0},
    "model_catalog": {"enabled": False},
    "security": {"tirith_enabled": False, "allow_lazy_installs": False},
    "skills": {"creation_nudge_interval": 0},
    "tools": {"tool_search": {"enabled": "off"}},
}


@dataclass
class Scratch:
    root: Path

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def log(self) -> Path:
        return self.root / "log"

    def configure(self, config: Mapping[str, Any]) -> None:
        (self.home / "config.yaml").write_text(json.dumps({**_QUIET, **config}))  # JSON is YAML

    def environment(self, variables: Mapping[str, str]) -> dict[str, str]:
        """The user's variables, less those that would point Hermes at their real home or tools."""
        kept = {
            name: value for name, value in variables.items() if not name.startswith(("HERMES_", "TERMINAL_"))
        }
        bypass = ",".join(filter(None, (kept.get("no_proxy") or kept.get("NO_PROXY"), "127.0.0.1")))
        return {
            **kept,
            **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR"), str(self.root)),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), bypass),
            "HERMES_HOME": str(self.home),
            "HERMES_DISABLE_LAZY_INSTALLS": "1",
            "OTEL_HERMES_LOG": str(self.log),
            "OTEL_HERMES_LOG_CAPTURE": "all",
        }

    def call(self, function: str, job: Mapping[str, Any], environment: Mapping[str, str]) -> Any:
        """Calls `module:function` of this package with `job`, in a new process."""
        # Hermes may be a checkout that only this process has on its path.
        hermes = importlib.util.find_spec("run_agent")
        if hermes is None or hermes.origin is None:
            raise Failure(
                f"Hermes is not installed in {sys.executable}; run this with the Python that Hermes uses"
            )
        answer = self.root / "answer.json"
        answer.unlink(missing_ok=True)
        done = subprocess.run(
            [sys.executable, "-c", _BOOT, _PACKAGE, function, os.path.dirname(hermes.origin)],
            input=json.dumps({"job": job, "answer": str(answer)}).encode(),  # a job can hold a key
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=self.work,
            env=environment,
            check=False,
        )
        if not answer.exists():
            last_words = done.stdout.decode(errors="replace").strip().rpartition("\n")[2]
            raise Failure(f"Hermes stopped with status {done.returncode}: {last_words}")
        said = json.loads(answer.read_text())
        if "failure" in said:
            raise Failure(said["failure"])
        return said["result"]


@contextlib.contextmanager
def scratch() -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="otel-hermes-", ignore_cleanup_errors=True) as root:
        place = Scratch(Path(root))
        for folder in (place.home, place.work, place.log):
            folder.mkdir()
        yield place
