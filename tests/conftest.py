import gc
import os
import sys
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

sys.path.insert(0, str(Path(__file__).parent / "support" / "site"))

import loopback_only  # noqa: F401
from support import probe
from support.homes import Home, shortcuts
from support.recorder import Recorder
from support.servers import Collector, Model
from support.stage import Stage

from otel_hermes import HermesInstrumentor, cli
from otel_hermes.base import guard

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Hypothesis also draws on the literals of whichever modules are loaded, which differ from worker to worker.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(scope="session")
def model():
    return Model()


@pytest.fixture(scope="session", autouse=True)
def own_home(tmp_path_factory, model):
    """Hermes reads its home when it is imported, so this process has one for all its tests."""
    Home.shortcuts = shortcuts(tmp_path_factory.mktemp("tls"))
    gc.set_threshold(100_000)
    home = Home(tmp_path_factory.mktemp("home"), model.url, plugins=())
    variables = home.environment()
    # No setting or key of the developer's is kept.
    kept = {name: value for name, value in os.environ.items() if name.startswith(("PYTEST_", "STACK_"))}
    os.environ.clear()
    os.environ.update(kept | variables)
    time.tzset()
    return home


@pytest.fixture(autouse=True)
def faults():
    """Fails any test in which the error guard fired. A test that injects a fault takes it out."""
    guard.faults.clear()
    guard._said.clear()
    yield guard.faults
    assert not guard.faults


@pytest.fixture
def collectors():
    started = []
    yield lambda **options: started.append(Collector(**options)) or started[-1]
    for each in started:
        each.close()


@pytest.fixture
def collector(collectors):
    return collectors()


@pytest.fixture
def stage(own_home, model, collector, tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_HERMES_ENDPOINT", collector.url)
    monkeypatch.setenv("OTEL_HERMES_LOG", str(tmp_path / "log"))
    monkeypatch.setenv("TERMINAL_CWD", str(own_home.work))
    monkeypatch.chdir(own_home.work)
    model.scripts.clear()
    for kept in (model.requests, model.auxiliary, model.served):
        kept.clear()
    HermesInstrumentor().instrument()
    yield Stage(own_home, model, collector, tmp_path / "log")
    HermesInstrumentor().uninstrument()
    own_home.configure()


@pytest.fixture
def tool(stage):
    """Registers a function as a Hermes tool for one test."""
    import run_agent  # noqa: F401
    from tools.registry import registry

    names = []

    def register(function):
        names.append(name := function.__name__)
        registry.register(
            name=name, toolset="probe", schema=probe.schema(name), handler=lambda args, **_: function(args)
        )
        return function

    yield register
    for name in names:
        registry.deregister(name)


@pytest.fixture
def home(tmp_path, model):
    """A home of its own, for a test that starts real processes."""
    return Home(tmp_path, model.url)


@pytest.fixture
def recorder(tmp_path):
    return Recorder(tmp_path)


@pytest.fixture
def command(capsys):
    """Runs `otel-hermes` in this process, and returns what it printed."""

    def run(*arguments, status=0):
        capsys.readouterr()
        try:
            ended = cli.main(list(map(str, arguments)))
        except SystemExit as exit:
            ended = exit.code
        printed = capsys.readouterr()
        assert ended == status, printed
        return printed

    return run


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"stage", "home"} & set(item.fixturenames):
            item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Hermes logs the lone surrogates that tests feed it, and xdist cannot send those."""
    report = yield
    report.sections = [(title, text.encode("utf-8", "replace").decode()) for title, text in report.sections]
    return report
