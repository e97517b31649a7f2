import inspect
import shlex
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config.project import load_project
from monitor.export.exporter import Exporter
from monitor.export.render import render
from tests.support.bench import LOOPBACK_ONLY


@pytest.fixture
def export(bench, monkeypatch):
    """The command, for the bench's flow."""
    monkeypatch.chdir(bench.root)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return lambda *flags: CliRunner().invoke(app, ["export", "check", *flags])


@pytest.fixture(scope="session")
def browsers():
    """Holds the first exported file's own browser, which then serves the others too."""
    started = []
    yield started
    for fixture, _ in started:
        next(fixture, None)


@pytest.fixture
def exported(bench, browsers, monkeypatch, tmp_path_factory):
    """Learns a flow, and loads its file in this process. `run` gives the test's failure, or None."""

    def load(steps, page=None, **flow):
        result = bench.run(steps, page, **{"step_timeout": "20s"} | flow)
        assert result.verdict.ok, result.health_description
        project = load_project(bench.root)
        rendered = render(Exporter(project, project.checks(), print).spec(bench.root / "test_x.py", None), {})
        for name, value in (rendered.environment | {"CHROME_ARGS": shlex.join(LOOPBACK_ONLY)}).items():
            monkeypatch.setenv(name, value)
        if not browsers:
            fixture = inspect.unwrap(module_of(rendered.source)["page"])(tmp_path_factory.mktemp("downloads"))
            browsers.append((fixture, next(fixture)))
        return SimpleNamespace(source=rendered.source, run=lambda **how: run(rendered.source, **how))

    def module_of(source):
        module = {"__file__": str(bench.root / "test_x.py")}
        exec(source, module)
        return module

    def run(source, impatient=False):
        browser = browsers[0][1]
        browser.execute_cdp_cmd("Network.clearBrowserCookies", {})
        browser.typed.clear()
        if impatient:
            source = source.replace("TIMEOUT = 20", "TIMEOUT = 1.5").replace("reply_timeout=60", "reply_timeout=1.5")
        try:
            module_of(source)["test_check"](browser)
        except pytest.fail.Exception as failure:
            return str(failure)
        return None

    return load
