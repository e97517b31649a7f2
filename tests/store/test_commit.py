import json
import sqlite3

import pytest

from monitor.store.commit import commit
from monitor.store.files import write_atomically
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.outbox import Entry, Outbox, UnreadableEntry
from tests.store.results import failed


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "state")


@pytest.mark.parametrize("alert", [True, False])
def test_a_result_goes_to_its_folder_the_history_and_if_asked_the_outbox(home, alert):
    result = failed()
    commit(home, result, alert=alert)
    saved = json.loads((home.run_dir(result.run_id) / "result.json").read_text())
    assert (saved["format"], saved["run_id"], saved["health"]) == (1, result.run_id, "ERROR")
    with History(home.database) as history:
        assert history.get(result.run_id) == result
    outbox = Outbox(home.outbox)
    assert [outbox.read(path).result for path in outbox.waiting()] == ([result] if alert else [])


def test_a_damaged_database_does_not_lose_the_alert(home):
    home.create()
    home.database.write_text("not a database " * 20)
    with pytest.raises(sqlite3.DatabaseError):
        commit(home, failed(), alert=True)
    assert len(Outbox(home.outbox).waiting()) == 1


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
        Outbox(home.outbox).read(path)
