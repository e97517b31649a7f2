"""`status`, `history`, `show` and `stats`."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from monitor.cli.app import app
from monitor.domain.result import ModelUsage, Round, StepResult
from monitor.store import signals
from monitor.store.history import History, MissedRun
from monitor.store.home import Home
from monitor.store.mutes import mute
from tests.store.results import START, commit, failed, passed

ALWAYS = ("--since", "2000-01-01")


@pytest.fixture
def home(tmp_path):
    files = {
        "profiles/acme.yaml": "url: https://chat.example.com",
        "flows/chat.yaml": "profile: acme\nschedule: every 5m\nsteps: [chat]",
        "flows/models.yaml": "profile: acme\nenabled: false\nfor_each: {model: [A, B]}\nsteps: [chat]",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return Home(tmp_path / ".synthmon")


@pytest.fixture
def ask(home):
    def invoke(*arguments, code=0):
        done = CliRunner().invoke(app, ["--project", str(home.path.parent), *arguments])
        assert done.exit_code == code, done.output
        return [json.loads(line) for line in done.stdout.splitlines()] if "--json" in arguments else done.output

    return invoke


def record(home, *results):
    for result in results:
        commit(home, result, alert=False)
    return [result.run_id for result in results]


def test_status_says_how_each_check_and_process_stands(home, ask):
    ids, now = record(home, failed(0), passed(1), failed(2), failed(3)), datetime.now(UTC)
    signals.beat(home, "daemon")
    mute(home, "chat", now, now + timedelta(hours=1))
    with History(home.database) as history:
        history.set_backoff("chat/acme", now + timedelta(hours=1))
        history.set_backoff("models/acme[model=A]", now - timedelta(hours=1))
    (home.path.parent / "flows/broken.yaml").write_text("steps: [")

    [status] = ask("status", "--json")
    chat, first_model, _ = status["checks"]
    assert (status["daemon"]["alive"], status["watcher"]["alive"], len(status["problems"])) == (True, False, 1)
    assert (chat["run_id"], chat["health"], chat["failing_since"]) == (ids[-1], "ERROR", "2026-12-25T10:02:00Z")
    assert (first_model["verdict"], first_model["backoff_until"]) == (None, None)
    text = ask("status")
    for words in ("unhealthy (server_error)", "muted until", "backing off", "disabled", "Broken: flows/broken.yaml"):
        assert words in text


def test_history_is_newest_first_across_checks_and_can_be_narrowed(home, ask):
    model = {"flow": "models", "vars": {"model": "A"}}
    ids = record(home, passed(0), failed(1, **model), failed(2), passed(3, flow="deleted"))

    def listed(*arguments):
        return [ids.index(line["run_id"]) for line in ask("history", "--json", *arguments)]

    assert listed() == [3, 2, 1, 0]
    assert listed("-n", "2") == listed("--since", "2026-12-25T10:02") == [3, 2]
    assert listed("--failed") == [2, 1]
    assert listed("flows/chat.yaml", "deleted") == [3, 2, 0]
    assert listed("models/acme") == listed("models/acme[model=A]") == [1]
    assert ids[0] in ask("history").splitlines()[-1]


def test_history_lists_missed_turns_apart(home, ask):
    record(home, passed())
    with History(home.database) as history:
        history.add_missed(MissedRun("chat/acme", START, "skipped", "it was busy"))
    assert [(turn["kind"], turn["due_at"]) for turn in ask("history", "--missed", "--json")] == [
        ("skipped", "2026-12-25T10:00:00Z")
    ]
    assert "it was busy" in ask("history", "--missed")


def test_show_takes_an_id_its_end_or_its_folder(home, ask):
    result = failed(health_description="It said \x1b[2J\nRun: forged")
    record(home, result, passed(1))
    for name in (result.run_id, result.run_id[-6:], f"{result.evidence_dir}/"):
        assert ask("show", name, "--json") == [result.model_dump(mode="json")]
    text = ask("show", result.run_id)
    assert "Expected: a reply with 799" in text and "result.json" in text
    assert "\x1b" not in text and "\nRun: forged" not in text


def test_stats_sums_up_a_check(home, ask):
    def chat(number):
        step = StepResult(name="chat", verdict="healthy", duration_ms=number, rounds=[Round(first_text_ms=number * 2)])
        usage = ModelUsage(calls=1, input_tokens=10, output_tokens=1, cost_usd=0.01)
        return passed(number, steps=[step], duration_ms=number * 3, healed=number == 1, model=usage)

    record(home, *map(chat, range(1, 21)), *(failed(minute) for minute in range(21, 26)))
    [stats] = ask("stats", "--json", *ALWAYS)
    assert (stats["success_rate"], stats["heals"], stats["causes"]) == (0.8, 1, {"server_error": 5})
    assert stats["model"] == {"calls": 20, "input_tokens": 200, "output_tokens": 20, "cost_usd": 0.2}
    assert {"name": "chat", "count": 20, "p50_ms": 10, "p95_ms": 19} in stats["steps"]
    assert (stats["first_text"]["p95_ms"], stats["duration"]["p50_ms"]) == (38, 30)
    assert ask("stats", "--json", "--since", "2026-12-25T10:21Z")[0]["duration"] is None
    assert "chat/acme: 25 runs" in ask("stats", *ALWAYS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["history", "chta"], "did you mean `chat`?"),
        (["stats", "--since", "lately"], "such as 24h"),
        (["show", "%"], "no run is named"),
        (["show", "same"], "several runs"),
    ],
)
def test_a_mistake_gets_a_fix(home, ask, arguments, message):
    record(home, passed(run_id="1-same"), passed(run_id="2-same"))
    assert message in ask(*arguments, code=2)


def test_a_new_project_has_an_empty_record(ask):
    assert "not run yet" in ask("status") and "No runs" in ask("history") and "No runs" in ask("stats")


def test_a_folder_that_is_no_project_is_left_as_it_is(tmp_path):
    done = CliRunner().invoke(app, ["status", "--project", str(tmp_path)])
    assert (done.exit_code, "synthmon init" in done.output, list(tmp_path.iterdir())) == (2, True, [])


def test_reading_the_record_loads_nothing_heavy():
    code = "import sys; from monitor.cli import history; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"langgraph", "langchain_core", "selenium", "boto3", "apscheduler"} & set(loaded)
