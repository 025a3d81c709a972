"""A scratch Hermes home, and real processes that use it."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import textwrap
import venv
from importlib.metadata import distributions
from pathlib import Path
from typing import ClassVar

import certifi

from support.servers import MODEL

SUPPORT = Path(__file__).parent
PROJECT = SUPPORT.parents[1]
FIXTURES = PROJECT / "tests" / "fixtures"
BIN = Path(sys.executable).parent
#: None in the fast tier.
HERMES = next((each for each in distributions() if each.name.startswith("hermes-agent")), None)
RELEASE = tuple(map(int, re.findall(r"\d+", HERMES.version)[:2])) if HERMES else ()
TOOLSETS = ["terminal", "file", "todo", "delegation", "code_execution", "probe"]
TODO = "todo_list" if RELEASE >= (0, 21) else "todo"
#: Starts each script that `Home.python` runs.
PRELUDE = f"""
import json, os, sys

def new_agent(**options):
    from run_agent import AIAgent
    return AIAgent(**{{
        "base_url": os.environ["MODEL_URL"], "api_key": "unused", "model": {MODEL!r}, "tool_delay": 0,
        "quiet_mode": True, "skip_memory": True, "skip_context_files": True, "enabled_toolsets": {TOOLSETS},
        **options,
    }})
"""


def read_lines(folder, kind):
    """Strictly, and without the product's own reader."""

    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    lines = [
        line
        for path in sorted(Path(folder).glob(f"{kind}-*.jsonl"))
        for line in path.read_bytes().splitlines()
    ]
    return [json.loads(line.decode(), parse_constant=refuse) for line in lines]


def shortcuts(folder):
    """Variables that make Hermes quicker."""
    # It loads every root certificate for each request. No test uses TLS, so one will do.
    first, end, _ = Path(certifi.where()).read_bytes().partition(b"-----END CERTIFICATE-----\n")
    (certificate := folder / "one.pem").write_bytes(first + end)
    return {"SSL_CERT_FILE": str(certificate), "HERMES_SKIP_SSL_GUARD": "1", "COLLECT_RARELY": "1"}


class Home:
    #: The tests take them, and the benchmarks of speed do not.
    shortcuts: ClassVar = {}

    def __init__(self, root, model_url, plugins=("otel-hermes",)):
        # Not ~/.hermes: under pytest, newer releases take that for the developer's own and refuse it.
        self.root, self.path, self.work = root, root / "hermes", root / "work"
        self.log = self.path / "otel-hermes"
        self.model_url, self.plugins, self.bin = f"{model_url}/v1", plugins, BIN
        probe = self.path / "plugins" / "probe"
        probe.mkdir(parents=True)
        self.work.mkdir()
        shutil.copy(SUPPORT / "probe.py", probe / "__init__.py")
        (probe / "plugin.yaml").write_text("name: probe\n")
        self.configure()

    def configure(self, **sections):
        model = {"default": MODEL, "provider": "custom", "base_url": self.model_url, "api_key": "unused"}
        config = {
            "model": {**model, "context_length": 2_000_000},
            "plugins": {"enabled": ["probe", *self.plugins]},
            "security": {"tirith_enabled": False, "allow_lazy_installs": False},
            "model_catalog": {"enabled": False},
            "compression": {"enabled": False},
            "tools": {"tool_search": {"enabled": "off"}},
            "auxiliary": {"title_generation": {"enabled": False}},
            "agent": {"environment_probe": False},
            "curator": {"enabled": False},
            "lsp": {"enabled": False},
            "memory": {"nudge_interval": 0},
            "skills": {"creation_nudge_interval": 0},
        }
        (self.path / "config.yaml").write_text(json.dumps(config | sections))

    def environment(self, **more):
        return {
            "PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "HOME": str(self.root),
            "HERMES_HOME": str(self.path),
            "HERMES_DISABLE_LAZY_INSTALLS": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "PYTHONPATH": str(SUPPORT / "site"),
            "MODEL_URL": self.model_url,
            **self.shortcuts,
            **{name: str(value) for name, value in more.items()},
        }

    def start(self, *command, **variables):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        environment = self.environment(**variables)
        return subprocess.Popen(list(map(str, command)), cwd=self.work, env=environment, text=True, **pipes)

    def run(self, *command, status=0, **variables):
        with self.start(*command, **variables) as process:
            try:
                stdout, stderr = process.communicate(timeout=180)
            finally:
                process.kill()
        assert status is None or process.returncode == status, f"{process.returncode}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def python(self, script, *arguments, **options):
        return self.run("python", "-c", PRELUDE + textwrap.dedent(script), *arguments, **options)

    def use_python_without(self, *prefixes):
        """Gives the home an interpreter with this one's packages, less some."""
        root = self.root / f"python-{len(prefixes)}"
        venv.create(root, symlinks=True)
        packages = Path(sysconfig.get_path("purelib"))
        hermes_own = {file.parts[0] for file in HERMES.files}
        for entry in packages.iterdir():
            copy = root / packages.relative_to(sys.prefix) / entry.name
            if any(prefix in entry.name for prefix in prefixes):
                continue
            if (
                entry.name in hermes_own
            ):  # Hermes would follow a link, and put its target's folder on the path
                (shutil.copytree if entry.is_dir() else shutil.copy2)(entry, copy)
            else:
                copy.symlink_to(entry)
        self.bin = root / "bin"
        (self.bin / "hermes").write_text(f"#!{self.bin}/python\nfrom hermes_cli.main import main\nmain()\n")
        (self.bin / "hermes").chmod(0o700)

    def lines(self, kind):
        return read_lines(self.log, kind)
