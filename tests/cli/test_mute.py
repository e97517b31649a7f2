import json
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.watcher import Watcher
from monitor.cli.app import app
from monitor.cli.demo import NoticeCollector
from monitor.store.home import Home
from monitor.store.mutes import in_force
from tests.store.results import commit, failed


@pytest.fixture
def synthmon(tmp_path):
    files = {"flows/chat.yaml": "profile: acme\nsteps: [chat]", "profiles/acme.yaml": "url: https://chat.example.com"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-m", "monitor", "--project", tmp_path]
    return lambda *words: subprocess.run([*command, *words], capture_output=True, text=True, timeout=120)


def test_a_muted_failure_alerts_on_unmute(synthmon, tmp_path):
    home = Home(tmp_path / ".synthmon")
    assert "chat is muted for 2 hours" in synthmon("mute", "chat", "--for", "2h").stdout
    assert [one.name for one in in_force(home, datetime.now(UTC))] == ["chat"]
    commit(home, failed(started_at=datetime.now(UTC), duration_ms=0), alert=True)
    held = synthmon("watch", "--once")
    assert held.returncode == 0 and "DOWN" not in held.stdout

    assert synthmon("unmute", "flows/chat.yaml").stdout == "chat is no longer muted.\n"
    assert "DOWN chat/acme" in synthmon("watch", "--once").stdout
    assert synthmon("unmute", "chat").stdout == "chat was not muted.\n"


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["caht"], "did you mean `chat`?"),
        (["chat", "--for", "soon"], "not a duration"),
        (["chat", "--for", "0"], "zero"),
        (["chat/amce"], "did you mean `chat/acme`?"),
        (["--tag", "api"], "the project has no tag"),
        ([], "name exactly one"),
        (["chat", "--all"], "name exactly one"),
    ],
)
def test_mistakes_are_refused(synthmon, tmp_path, words, reason):
    done = CliRunner().invoke(app, ["mute", *words, "--project", str(tmp_path)])
    assert done.exit_code == 2 and reason in done.stderr


def invoke(root, *words):
    return CliRunner().invoke(app, [*words, "--project", str(root)])


def told_of(root, *results):
    home, inbox = Home(root / ".synthmon"), NoticeCollector()
    for result in results:
        commit(home, result, alert=True)
    Watcher(home, ProjectFiles(root), inbox).drain()
    return sorted(name for notice in inbox.collect() for name in notice.names)


@pytest.mark.parametrize(
    ("words", "muted"),
    [
        ("chat/acme", ["chat/acme"]),
        ("api/beta[n=1]", ["api/beta[n=1]"]),
        ("api/beta", ["api/beta[n=1]", "api/beta[n=2]"]),
        ("--profile acme", ["api/acme[n=1]", "chat/acme"]),
        ("acme", ["api/acme[n=1]", "chat/acme"]),
        ("--tag Backend", ["api/acme[n=1]", "api/beta[n=1]", "api/beta[n=2]"]),
        ("--all", ["api/acme[n=1]", "api/beta[n=1]", "api/beta[n=2]", "chat/acme"]),
    ],
)
def test_a_check_a_profile_a_tag_or_everything_can_be_muted(synthmon, tmp_path, words, muted):
    (tmp_path / "profiles/beta.yaml").write_text("url: https://beta.example.com")
    (tmp_path / "flows/api.yaml").write_text(
        "profile: [acme, beta]\ntags: backend\nfor_each: {n: [1, 2]}\nsteps: [chat]"
    )
    assert invoke(tmp_path, "mute", *words.split()).exit_code == 0
    now = {"started_at": datetime.now(UTC), "duration_ms": 0}
    results = [
        failed(flow="api", profile=one, vars={"n": n}, **now)
        for one, n in (("acme", "1"), ("beta", "1"), ("beta", "2"))
    ]
    results.append(failed(**now))
    assert told_of(tmp_path, *results) == sorted({result.check for result in results} - {*muted})
    assert "is no longer muted" in invoke(tmp_path, "unmute", *words.split()).stdout
    assert told_of(tmp_path) == muted


def test_an_ack_needs_an_open_incident_and_records_who_and_why(synthmon, tmp_path):
    assert "has no open incident" in invoke(tmp_path, "ack", "chat/acme").stderr
    told_of(tmp_path, failed(started_at=datetime.now(UTC)))
    assert "a reason 1,000" in invoke(tmp_path, "ack", "chat", "--why", "x" * 1001).stderr
    assert invoke(tmp_path, "ack", "chat/acme", "--by", "Sam", "--why", "Rolling back").exit_code == 0
    [check] = json.loads(invoke(tmp_path, "status", "--json").stdout)["checks"]
    assert (check["ack"]["by"], check["ack"]["reason"]) == ("Sam", "Rolling back")
