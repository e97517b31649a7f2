import gc
import os

import pytest
from hypothesis import settings

from monitor.browser.launch import Browser
from monitor.runner.pool import Pool
from tests.support.bench import LOOPBACK_ONLY, Bench
from tests.support.model_server import ScriptedModel
from tests.support.server import Server

for name in [
    name for name in os.environ if name.startswith(("OPENAI_", "SYNTHMON_", "SNS_", "S3_", "AWS_", "LANGSMITH_"))
]:
    del os.environ[name]
os.environ |= {"SE_OFFLINE": "true", "AWS_EC2_METADATA_DISABLED": "true"}
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # as the command does: the libraries' many objects are slow to go through


@pytest.fixture(scope="session")
def pool():
    """One warm browser for all the tests, as in the daemon."""
    workers = Pool(1)
    yield workers
    workers.close()


@pytest.fixture(scope="module")
def browser():
    """One for a module's tests of our own pages."""
    browser = Browser(args=tuple(LOOPBACK_ONLY))
    yield browser._driver
    browser.close()


@pytest.fixture
def site():
    with Server() as server:
        yield server


@pytest.fixture
def elsewhere():
    """Another origin."""
    with Server(host="localhost") as server:
        yield server


@pytest.fixture
def bench(tmp_path, site, pool):
    return Bench(tmp_path, site, pool)


@pytest.fixture
def model(bench):
    with ScriptedModel() as scripted:
        bench.settings["model"] = {"name": "small", "base_url": f"{scripted.url}/v1", "timeout": "10s"}
        yield scripted
