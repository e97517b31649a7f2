from datetime import UTC, datetime

import pytest

from monitor.config.project import load_project
from monitor.runner.runner import Runner
from monitor.store.history import History


@pytest.fixture
def turn(bench):
    """A scheduled turn of one flow, with the files as they are now."""

    def take(flow="check", due=None):
        project = load_project(bench.root)
        [check] = project.checks([flow])
        return Runner(project, pool=bench.pool).run_scheduled(check, due or datetime.now(UTC))

    return take


@pytest.fixture
def history(bench):
    bench.home.mkdir(mode=0o700, exist_ok=True)
    with History(bench.home / "history.db") as history:
        yield history


@pytest.fixture
def missed(history):
    return lambda check="check/site": list(history.missed([check], datetime(2000, 1, 1, tzinfo=UTC)))
