import json
import os
import sqlite3
import threading

import pytest

from monitor.store.fallback import Entry, Fallback, UnreadableEntry
from monitor.store.files import write_atomically
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.store import Marker, Store, backlog, markers
from tests.store.results import commit, failed


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "state")


@pytest.mark.parametrize("alert", [True, False])
def test_a_result_goes_to_its_folder_the_history_and_if_asked_the_watcher(home, alert):
    result = failed()
    commit(home, result, alert=alert)
    saved = json.loads((home.run_dir(result.run_id) / "result.json").read_text())
    assert (saved["format"], saved["run_id"], saved["health"]) == (1, result.run_id, "ERROR")
    with History(home.database) as history:
        assert history.get(result.run_id) == result
    assert backlog(home)[0] == alert


def test_runs_share_one_connection_and_nothing_else_is_flushed(home, monkeypatch):
    store, opened, flushed, connect = Store(home), [], [], sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *given, **named: opened.append(given) or connect(*given, **named))
    monkeypatch.setattr(os, "fsync", flushed.append)
    home.create()
    for result in map(failed, range(5)):
        store.begin(Marker(run_id=result.run_id, check=result.check, started_at=result.started_at, alert=True))
        store.commit(result, alert=True)
    assert (len(opened), flushed, markers(home)) == (1, [], [])


@pytest.mark.parametrize("lose", [os.unlink, lambda path: os.truncate(path, 0)], ids=["removed", "emptied"])
def test_a_database_that_is_lost_while_open_is_started_afresh_for_every_process(home, lose):
    daemon, watcher, results = Store(home), Store(home), [failed(minute) for minute in range(3)]
    daemon.commit(results[0], alert=False)
    lose(home.database)
    watcher.commit(results[1], alert=False)
    daemon.commit(results[2], alert=False)
    with History(home.database) as history:
        assert history.newest(results[0].check) == [results[2], results[1]]


def test_a_commit_that_waits_for_another_writer_holds_up_no_reader(home):
    store, (first, second) = Store(home), (failed(0), failed(1))
    store.commit(first, alert=False)
    other = sqlite3.connect(home.database, isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    waiting = threading.Thread(target=store.commit, args=[second], kwargs={"alert": True})
    waiting.start()
    while not home.run_dir(second.run_id).exists():
        waiting.join(0.01)
    assert store.with_history(lambda history: history.latest(first.check)) == first
    other.close()
    waiting.join()
    assert store.with_history(lambda history: history.latest(first.check)) == second


def test_a_damaged_database_does_not_lose_the_alert(home):
    home.create()
    home.database.write_text("not a database " * 20)
    with pytest.raises(sqlite3.DatabaseError):
        commit(home, failed(), alert=True)
    assert backlog(home)[0] == 1


def test_only_the_owner_can_read_the_state(home):
    commit(home, failed(), alert=True)
    with History(home.database) as history:  # while open, it has WAL files too
        history.add(failed(1))
        assert [path for path in [home.path, *home.path.rglob("*")] if path.stat().st_mode & 0o077] == []


@pytest.mark.parametrize("run_id", ["../elsewhere", "/tmp", "", ".."])
def test_a_run_id_cannot_name_another_folder(home, run_id):
    with pytest.raises(ValueError, match="not a run id"):
        home.run_dir(run_id)


def test_a_failed_write_keeps_the_old_content_and_leaves_no_draft(tmp_path):
    path = tmp_path / "file"
    write_atomically(path, b"old")
    with pytest.raises(TypeError):
        write_atomically(path, "not bytes")
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, b"old")]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "Invalid JSON"),
        (b"\xff\xfe", "Invalid JSON"),
        (b'{"format": 1}', "result: Field required"),
        (b'{"format": 2, "results": []}', "newer synthmon"),
        (Entry(result=failed()).model_dump_json().encode(), "not its name"),
        (Entry(result=failed(run_id="../up")).model_dump_json().encode(), "not a run id"),
    ],
    ids=["empty", "binary", "incomplete", "newer", "renamed", "path for an id"],
)
def test_an_unreadable_entry_says_why(home, content, reason):
    home.create()
    path = home.outbox / "entry.json"
    path.write_bytes(content)
    with pytest.raises(UnreadableEntry, match=reason):
        Fallback(home).read(path)
