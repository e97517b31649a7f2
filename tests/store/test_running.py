"""A process can be killed between any two writes of a commit."""

import pytest

from monitor.store.fallback import Fallback
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.store import Marker, Store, backlog, markers
from tests.store.results import START, begin, failed

RESULT = failed()


def killed_after(tmp_path, *writes, alert=True):
    home = Home(tmp_path)
    home.create()
    begin(home, Marker(run_id=RESULT.run_id, check=RESULT.check, started_at=START, alert=alert))
    home.run_dir(RESULT.run_id).mkdir()
    if "result.json" in writes:
        (home.run_dir(RESULT.run_id) / "result.json").write_text(RESULT.model_dump_json())
    if "outbox" in writes:
        Fallback(home).put(RESULT)
    if "history" in writes:
        with History(home.database) as history:
            history.add(RESULT)
    return home


@pytest.mark.parametrize(
    ("writes", "alert", "waiting"),
    [
        (["result.json"], True, 1),
        (["result.json"], False, 0),
        (["result.json", "outbox"], True, 1),
        (["result.json", "history"], True, 0),  # the watcher has been, and must not be told twice
    ],
)
def test_a_half_made_commit_is_finished(tmp_path, writes, alert, waiting):
    home = killed_after(tmp_path, *writes, alert=alert)
    assert Store(home).settle(RESULT.check, "killed") == []
    if "outbox" not in writes:  # from there, the watcher records it
        with History(home.database) as history:
            assert (history.get(RESULT.run_id), markers(home)) == (RESULT, [])
    assert backlog(home)[0] == waiting


def test_a_run_with_no_result_is_recorded_once_as_interrupted(tmp_path):
    home = killed_after(tmp_path)
    for check in ("another/check", RESULT.check, RESULT.check):
        Store(home).settle(check, "killed")
    with History(home.database) as history:
        [turn] = history.missed([RESULT.check, "another/check"], START)
    assert (turn.check, turn.kind, turn.run_id) == (RESULT.check, "interrupted", RESULT.run_id)
