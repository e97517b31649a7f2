"""Runs that no schedule asked for. The checks are requests, so no browser starts."""

import threading
from datetime import UTC, datetime

import pytest

from benchmarks.rig import wait_until
from monitor.config.live_project import LiveProject
from monitor.runner.daemon import serve
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.signals import ask_for_run


@pytest.fixture
def home(tmp_path, site):
    files = {
        "synthmon.yaml": "retries: 0",
        "profiles/site.yaml": f"url: {site.url}",
        "flows/api.yaml": "profile: site\nschedule: '@yearly'\nsteps: [{request: /api}]",
        "flows/shop.yaml": "profile: site\ndepends_on: api\nsteps: [{request: /shop}]",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    (home := Home(tmp_path / ".synthmon")).create()
    stop = threading.Event()
    daemon = threading.Thread(target=serve, args=(LiveProject(tmp_path), stop))
    daemon.start()
    yield home
    stop.set()
    daemon.join()


def test_a_check_runs_when_asked_and_its_first_failure_tries_its_dependency(home, site):
    site.routes |= {"/api": "ok", "/shop": 500}

    def runs(check):
        with History(home.database) as history:
            return len(history.newest(check))

    for number in (1, 2):
        ask_for_run(home, "shop/site", datetime.now(UTC))
        wait_until(lambda number=number: runs("shop/site") == number and runs("api/site"), "the runs", 60)
    assert [hit.path for hit in site.hits] == ["/shop", "/api", "/shop"]
