import json

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app


class Author:
    """Runs `plan` and `generate` on the bench's project, in the tests' one warm browser."""

    def __init__(self, bench):
        self.bench, self.root = bench, bench.root

    def __call__(self, *arguments, typed=None):
        self.write_project()
        return CliRunner().invoke(app, [*arguments, "--project", str(self.root)], input=typed, catch_exceptions=False)

    def write_project(self):
        (self.root / "profiles").mkdir(exist_ok=True)
        (self.root / "profiles/site.yaml").write_text(json.dumps(self.bench.profile))
        (self.root / "synthmon.yaml").write_text(json.dumps(self.bench.settings))

    def generate(self, plan, *options, typed=None):
        (self.root / "shop.md").write_text(plan)
        return self("generate", "shop.md", *options, typed=typed)

    def plan(self, *options):
        result = self("plan", "site", *options)
        assert result.exit_code == 0, result.output
        return (self.root / "specs/site.md").read_text()

    def flows(self):
        return {path.stem: path.read_text() for path in self.root.glob("flows/*")}


@pytest.fixture
def author(bench, pool, monkeypatch):
    class Borrowed:
        closed, slot, attempt = pool.closed, pool.slot, pool.attempt

        def close(self):
            """It outlives the command."""

    monkeypatch.setattr("monitor.cli.authoring.Pool", lambda size: Borrowed())
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return Author(bench)
