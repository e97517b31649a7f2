import pytest

from monitor.config.project import load_project
from monitor.runner.runner import Runner
from tests.support.temporal import PROGRAM, RemoteWorker, TemporalServer


@pytest.fixture(scope="module")
def temporal(tmp_path_factory):
    if not PROGRAM:
        pytest.skip("Temporal is not installed: `make test` installs it where there is micromamba")
    with TemporalServer(tmp_path_factory.mktemp("temporal") / "temporal.db") as server:
        yield server


@pytest.fixture(scope="module")
def workers(temporal, tmp_path_factory):
    with (
        RemoteWorker(tmp_path_factory.mktemp("north"), "north", temporal.settings) as north,
        RemoteWorker(tmp_path_factory.mktemp("south"), "south", temporal.settings) as south,
    ):
        yield north.ready(), south.ready()


@pytest.fixture
def spread(bench, temporal):
    """Runs the bench's flow, from the north, the south and here unless it names other locations."""
    bench.settings["temporal"] = dict(temporal.settings)

    def run(steps, **flow):
        bench.write(steps, **{"locations": ["north", "south", "local"]} | flow)
        project = load_project(bench.root)
        with Runner(project, pool=_Borrowed(bench.pool)) as runner:
            return runner.run(project.checks()[0])

    return run


class _Borrowed:
    """The tests' one pool, which a runner must not close."""

    def __init__(self, pool):
        self.closed, self.slot, self.attempt, self.close = pool.closed, pool.slot, pool.attempt, lambda: None
