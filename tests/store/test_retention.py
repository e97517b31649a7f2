import os
from datetime import timedelta

import pytest

from monitor.config.settings import Retention
from monitor.domain.result import Result
from monitor.runner import housekeeping
from monitor.runner.housekeeping import Pruned, prune
from monitor.store.history import History, MissedRun
from monitor.store.home import Home
from monitor.store.store import Marker
from tests.store.results import START, begin, commit, failed, passed

DAY = 24 * 60  # minutes
NOTHING = Retention(passed=0, failed=0, history=0)


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    home.create()
    return home


def kept(home):
    return {folder.name for folder in home.runs.iterdir()}


@pytest.mark.parametrize(
    ("lives", "survivors"), [(Retention(), [0, 2, 3]), (Retention(passed="30d", failed="2d"), [0, 1, 2])]
)
def test_passed_and_failed_evidence_each_have_their_own_life(home, lives, survivors):
    results = [passed(-DAY), passed(-3 * DAY), failed(-DAY), failed(-29 * DAY), failed(-31 * DAY), passed(-31 * DAY)]
    for result in results:
        commit(home, result, alert=False)
    assert prune(home, lives, START).rows == 0
    assert kept(home) == {results[number].run_id for number in survivors}


def test_evidence_that_is_owed_or_still_being_written_stays(home):
    undelivered, going, done = failed(-3), failed(-2), failed(-1)
    commit(home, undelivered, alert=True)
    commit(home, done, alert=False)
    begin(home, Marker(run_id=going.run_id, check=going.check, started_at=START, alert=True))
    home.run_dir(going.run_id).mkdir()
    prune(home, NOTHING, START)
    assert kept(home) == {undelivered.run_id, going.run_id}


def test_a_folder_without_a_result_counts_as_failed_and_a_strangers_is_left(home):
    recent, old = failed(-3 * DAY).run_id, failed(-31 * DAY).run_id
    for name in (recent, old, "notes", "20200101-backup"):
        (home.runs / name).mkdir()
    prune(home, Retention(), START)
    assert kept(home) == {recent, "notes", "20200101-backup"}


def test_old_rows_go_but_each_check_keeps_its_latest(home):
    results = [passed(-402 * DAY), passed(-399 * DAY), passed(-1), passed(-500 * DAY, flow="yearly")]
    with History(home.database) as history:
        for result in results:
            history.add(result)
            history.add_missed(MissedRun(result.check, result.started_at, "late", "busy"))
        prune(home, Retention(), START)
        assert [history.get(result.run_id) for result in results] == [None, *results[1:]]
        assert len(list(history.missed(history.check_names(), START - timedelta(days=999)))) == 2


def test_only_an_abandoned_draft_is_removed(home):
    for name, age in {".old.tmp": 7200, ".new.tmp": 1}.items():
        (home.outbox / name).touch()
        os.utime(home.outbox / name, (0, START.timestamp() - age))
    prune(home, Retention(), START)
    assert [path.name for path in home.outbox.iterdir()] == [".new.tmp"]


def test_odd_files_and_folders_do_not_end_retention(home):
    odd, old = [passed(-3 * DAY) for _ in range(3)], passed(-3 * DAY)
    for result, content in zip(odd, ("[]", "null", "[" * 100_000), strict=True):
        home.run_dir(result.run_id).mkdir()
        (home.run_dir(result.run_id) / "result.json").write_text(content)
    (home.runs / (stray := failed(-99 * DAY).run_id)).touch()
    for folder in (home.outbox / ".draft.tmp", home.outbox / "odd.json"):
        folder.mkdir(parents=True)
        os.utime(folder, (0, 0))
    commit(home, passed(-500 * DAY), alert=False)
    commit(home, old, alert=False)
    assert prune(home, Retention(), START) == Pruned(folders=2, rows=1)
    assert kept(home) == {stray, *(result.run_id for result in odd)}


def test_while_pending_notices_cannot_be_read_a_failure_is_kept_for_a_month(home, monkeypatch, caplog):
    results = [failed(-29 * DAY), failed(-31 * DAY), passed(-1)]
    for result in results:
        commit(home, result, alert=False)
    monkeypatch.setattr(housekeeping, "pending_run_ids", lambda _: Result.model_validate_json("a bad row"))
    assert prune(home, NOTHING, START).rows == 2
    assert kept(home) == {results[0].run_id} and "cannot tell" in caplog.text
