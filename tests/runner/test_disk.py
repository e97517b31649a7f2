"""Making room on a disk that runs low, and saying how long it will last."""

import os
from types import SimpleNamespace

import pytest

from monitor.cli.doctor import Growth, forecast, growth_of
from monitor.config.settings import Retention
from monitor.runner import housekeeping
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.store import Marker
from tests.store.results import START, begin, commit, failed, passed

GB, MB = 10**9, 10**6


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    home.create()
    return home


def kept(home):
    return {folder.name for folder in home.runs.iterdir()}


def disk_that_holds(home, monkeypatch, folders, *, short_of="bytes"):
    """A disk of 20 GB that is low while it has more than this many folders."""

    def statvfs(_):
        is_low = len(kept(home)) > folders
        free, files = (GB, 10**6) if short_of == "bytes" else (10 * GB, 5000)
        free, files = (free, files) if is_low else (10 * GB, 10**6)
        return SimpleNamespace(f_frsize=1, f_blocks=20 * GB, f_bavail=free, f_files=10**6, f_favail=files)

    monkeypatch.setattr(os, "statvfs", statvfs)


@pytest.mark.parametrize("short_of", ["bytes", "files"])
def test_the_oldest_passes_go_until_there_is_room(home, monkeypatch, short_of):
    results = [failed(-9), *map(passed, range(-8, -3))]
    for result in results:
        commit(home, result, alert=False)
    disk_that_holds(home, monkeypatch, 4, short_of=short_of)
    assert [housekeeping.make_room(home, set()) for _ in range(2)] == [2, 0]
    assert kept(home) == {result.run_id for result in (results[0], *results[3:])}


def test_what_is_still_needed_stays_however_low_the_disk_is(home, monkeypatch):
    owed, going, spare, last_pass, failure = *map(passed, range(-5, -1)), failed(-1)
    for result in (owed, going, spare, last_pass, failure):
        commit(home, result, alert=result is owed)
    begin(home, Marker(run_id=going.run_id, check=going.check, started_at=START, alert=True))
    (home.runs / "notes").mkdir()
    disk_that_holds(home, monkeypatch, 0)
    failures = set()
    assert housekeeping.make_room(home, failures) == 1
    assert kept(home) == {owed.run_id, going.run_id, last_pass.run_id, failure.run_id, "notes"}
    commit(home, going, alert=False)
    assert housekeeping.make_room(home, failures) == 1
    with History(home.database) as history:
        assert len(history.newest(spare.check)) == 5


def test_room_is_made_beside_a_damaged_database(home, monkeypatch):
    for result in map(passed, range(3)):
        commit(home, result, alert=False)
    home.database.write_bytes(b"not a database" * 500)
    disk_that_holds(home, monkeypatch, 1)
    assert housekeeping.make_room(home, set()) == 2


def test_a_bug_in_one_chore_stops_no_other(home, monkeypatch, caplog):
    for result in map(passed, range(3)):
        commit(home, result, alert=False)
    monkeypatch.setattr(housekeeping, "remove_abandoned_workers", lambda: 1 / 0)
    endless = Retention().model_copy(update=dict.fromkeys(Retention.model_fields, 1e18))  # no date is that long ago
    disk_that_holds(home, monkeypatch, 1)
    housekeeping.clean_up(SimpleNamespace(home=home.path, settings=SimpleNamespace(retention=endless)))
    assert len(kept(home)) == 1 and "ZeroDivisionError" in caplog.text and "OverflowError" in caplog.text


def test_growth_is_measured_from_the_last_day(home):
    assert growth_of(home, Retention(), START) is None
    for minute in range(-720, 0, 30):
        result = failed(minute) if minute % 60 else passed(minute)
        commit(home, result, alert=False)
        (home.run_dir(result.run_id) / "01.png").write_bytes(os.urandom(MB if minute % 60 else 2 * MB))
    history, failures, passes = growth_of(home, Retention(), START)
    assert (failures.a_day, failures.size) == pytest.approx((24 * MB, 12 * MB), rel=0.05)
    assert (passes.a_day, passes.size) == pytest.approx((48 * MB, 24 * MB), rel=0.05)
    assert 48 * 200 < history.a_day < 48 * 4000


@pytest.mark.parametrize(
    ("free", "status", "words"),
    [
        (30 * GB, "ok", "levels off at about 15.0 GB"),
        (13 * GB, "ok", "passed runs will be deleted early"),
        (8.5 * GB, "warn", "about 250 days"),
        (1.7 * GB, "warn", "about 10 days"),
    ],
)
def test_the_forecast_follows_growth_and_retention(free, status, words):
    parts = Growth(0, 20 * MB, 400), Growth(0, 100 * MB, 30), Growth(0, 2 * GB, 2)
    outcome = forecast(*parts, free=free, size=100 * GB)
    assert outcome.status == status and words in outcome.detail
