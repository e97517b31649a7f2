import json
import textwrap

import pytest
import yaml
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.config.envfile import own_variables
from monitor.config.project import load_project
from monitor.runner.runner import Runner
from tests.support.bench import LOOPBACK_ONLY


class Importer:
    """A project into which files are imported. After each import, all of it must load."""

    def __init__(self, folder, request):
        self.folder, self.root, self.output, self._request = folder, folder / "project", "", request
        self.root.mkdir()
        (self.root / "synthmon.yaml").write_text(json.dumps({"retries": 0, "browser": {"args": LOOPBACK_ONLY}}))

    def __call__(self, name, content, *options, exit_code=0):
        text = textwrap.dedent(content).lstrip("\n") if isinstance(content, str) else json.dumps(content, indent=2)
        (self.folder / name).write_text(text, encoding="utf-8")
        words = ["import", str(self.folder / name), "--project", str(self.root), *options]
        outcome = CliRunner().invoke(app, words, catch_exceptions=False)
        self.output = outcome.output
        assert outcome.exit_code == exit_code, outcome.output
        if not exit_code:
            load_project(self.root)
        return self

    def text(self, name="*"):
        [path] = self.root.glob(f"flows/{name}.yaml")
        return path.read_text(encoding="utf-8")

    def flow(self, name="*"):
        return yaml.safe_load(self.text(name))

    def steps(self, name="*"):
        """Of a flow that came over whole."""
        assert "enabled" not in self.flow(name), self.output
        return self.flow(name)["steps"]

    def profile(self, name="*"):
        [path] = self.root.glob(f"profiles/{name}.yaml")
        return yaml.safe_load(path.read_text(encoding="utf-8"))

    @property
    def env(self):
        return own_variables(self.root)

    @property
    def public(self):
        """All that was printed, and all that git would take."""
        files = self.root.glob("*/*.yaml")
        return self.output + "".join(f"{path.name}\n{path.read_text(encoding='utf-8')}" for path in files)

    def is_listed(self, line, name="*"):
        in_the_flow = f"# NOT IMPORTED, line {line}: " in self.text(name) and self.flow(name)["enabled"] is False
        return in_the_flow and f":{line}: not imported: " in self.output

    def run(self, name=None, step_timeout=None):
        project = load_project(self.root)
        [check] = project.checks([name] if name else [])
        if step_timeout:
            check = check.model_copy(update={"flow": check.flow.model_copy(update={"step_timeout": step_timeout})})
        return Runner(project, pool=self._request.getfixturevalue("pool")).run(check)


@pytest.fixture
def imported(tmp_path, request, monkeypatch):
    monkeypatch.setattr("monitor.cli.importing.unwind_on_sigterm", lambda: None)  # which is for a process of its own
    return Importer(tmp_path, request)
