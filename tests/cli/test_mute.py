import subprocess
import sys
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.store.commit import commit
from monitor.store.home import Home
from monitor.store.mutes import in_force
from tests.store.results import failed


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
    ],
)
def test_mistakes_are_refused(synthmon, tmp_path, words, reason):
    done = CliRunner().invoke(app, ["mute", *words, "--project", str(tmp_path)])
    assert done.exit_code == 2 and reason in done.stderr
