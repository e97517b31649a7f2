"""What the first release stored in another form is converted once, when the database is first opened."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from monitor.domain.script import Action, Fingerprint, Purpose, StepScript
from monitor.store import upgrade
from monitor.store.fallback import Fallback
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.scripts import ScriptFolder, keep_pass, picture_name
from monitor.web.report import RunReport

RETRIED, UNCOMMITTED = "20261225T100500Z-9794c5", "20261225T100700Z-000001"


@pytest.fixture
def home(tmp_path):
    home = Home(shutil.copytree(Path(__file__).parent / "released/1", tmp_path / "state"))
    with closing(sqlite3.connect(home.database)) as db, db:
        db.executescript((home.path / "history.sql").read_text())
        db.execute("UPDATE results SET result = json_set(result, '$.attempts', 3) WHERE run_id = ?", [RETRIED])
    return home


def chat(button):
    send = Action(job=Purpose.SEND, control=Fingerprint(role="button", name=button))
    return StepScript(step="chat", key="k-1", actions=(send,))


def test_the_last_attempt_of_a_retried_run_decides_and_no_value_is_lost(home):
    with closing(sqlite3.connect(home.database)) as db:
        [(text,)] = db.execute("SELECT result FROM results WHERE run_id = ?", [RETRIED])
    with History(home.database) as history:
        result = history.get(RETRIED)
    added = {"other_attempts": True, "steps": {"__all__": {"login"}}}
    assert result.model_dump(mode="json", exclude_unset=True, exclude=added) == json.loads(text)
    attempts = RunReport(home, result, None).attempts
    assert [(attempt.decides, len(attempt.steps)) for attempt in attempts] == [(False, 0), (False, 0), (True, 2)]


def test_results_on_their_way_to_the_watcher_have_their_login_steps_marked(home):
    fallback, saved = Fallback(home), home.run_dir(UNCOMMITTED) / "result.json"
    saved.parent.mkdir(parents=True)
    saved.write_text(json.dumps(json.loads(fallback.waiting()[RETRIED].read_text())["result"]))
    times = {path: path.stat().st_mtime_ns for path in fallback.waiting().values()}
    (home.outbox / "broken.json").write_text("[")
    History(home.database).close()
    assert [[step.login for step in fallback.read(path).steps] for path in times] == [[True, False]] * 2
    assert {path: path.stat().st_mtime_ns for path in times} == times
    assert [step["login"] for step in json.loads(saved.read_text())["steps"]] == [True, False]


def test_a_steps_picture_goes_to_each_of_its_controls_that_has_none(home):
    folder = ScriptFolder(home.scripts, "chat/acme", "https://chat.example.com")
    for button in ("Send", "Ask", "Go"):
        keep_pass(folder, [chat(button)], button, review=False)
    pictures = {button: folder.path / picture_name(chat(button).actions[0].control) for button in ("Send", "Ask", "Go")}
    old = {"heals/Ask-k-1-before.png": "send", "heals/Ask-k-1-after.png": "ask", "screenshots/k-1.png": "go"}
    for path, text in ({folder.path / name: text for name, text in old.items()} | {pictures["Ask"]: "own"}).items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    History(home.database).close()
    assert [path.read_text() for path in pictures.values()] == ["send", "own", "go"]


def test_an_upgrade_that_is_interrupted_is_done_again(home, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(upgrade, "write_atomically", interrupt)
        History(home.database)
    with History(home.database) as history:
        assert [attempt.number for attempt in history.get(RETRIED).other_attempts] == [1, 2]
    assert Fallback(home).read(home.outbox / f"{RETRIED}.json").steps[0].login


def test_a_damaged_result_does_not_stop_the_upgrade(home):
    with closing(sqlite3.connect(home.database)) as db, db:
        db.execute("UPDATE results SET result = '{}' WHERE run_id != ?", [RETRIED])
    with History(home.database) as history:
        assert len(history.get(RETRIED).other_attempts) == 2


def test_a_script_that_cannot_be_opened_does_not_stop_the_upgrade(home):
    folder = ScriptFolder(home.scripts, "chat/acme", "https://chat.example.com")
    keep_pass(folder, [chat("Send")], "first", review=False)
    (folder.path / "screenshots").mkdir()
    (folder.path / "baseline.yaml").mkdir()  # it fails as another user's file does, for root too
    with History(home.database) as history:
        assert len(history.get(RETRIED).other_attempts) == 2
