"""The last good version of each file, after the process that read it has gone."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.status_page import StatusPublisher
from monitor.cli.app import app
from monitor.config.live_project import LiveProject
from monitor.store import signals
from monitor.store.history import History
from monitor.store.home import Home
from monitor.web.metrics import Metrics
from monitor.web.views import Views
from tests.alerts.processes import eventually, started
from tests.store.results import passed

PROFILE = "url: https://chat.example.com\nusername: ann\npassword: correct-horse\nvars: {plan: pro}\n"
SETTINGS = "retries: 3\nstatus_page: {services: {Desk: [chat, other]}}\n"
TYPOS = [
    ("flows/chat.yaml", "steps: [unclosed"),
    ("flows/chat.yaml", ""),
    ("flows/chat.yaml", "profile: amce\nsteps: [chat]"),
    ("flows/chat.yaml", "profile: acme\nsteps: [use: entre]"),
    ("flows/chat.yaml", "profile: acme\ndepends_on: nothing\nsteps: [chat]"),
    ("flows/chat.yaml", "profile: acme\nlocations: [north]\nsteps: [chat]"),
    ("flows/plan.yaml", "steps: [unclosed"),
    ("flows/plan.yaml", "profile: acme\nsteps: [expect: '{{plam}}']"),
    ("profiles/acme.yaml", "uurl: x"),
    ("profiles/acme.yaml", PROFILE.replace("plan", "plam")),
    ("synthmon.yaml", "retries: many"),
    ("synthmon.yaml", "alerts: [unclosed"),
]


@pytest.fixture
def home(tmp_path, write):
    write("synthmon.yaml", SETTINGS)
    write("profiles/acme.yaml", PROFILE)
    write("profiles/plain.yaml", "url: https://other.example.com")
    write("flows/chat.yaml", "profile: acme\nsteps: [use: enter, chat]")
    write("flows/enter.yaml", "profile: acme\nsteps: [login, use: plan]")
    write("flows/plan.yaml", "profile: acme\nsteps: [expect: '{{plan}}']")
    write("flows/other.yaml", "profile: plain\nsteps: [chat]")
    return Home(tmp_path / ".synthmon")


def restarted(root):
    live = LiveProject(root)
    live.start_saving()
    return live


def synthmon(root, *words):
    return CliRunner().invoke(app, ["--project", str(root), *words])


@pytest.mark.parametrize(("file", "text"), TYPOS)
def test_a_typo_stops_no_check_and_is_still_reported(tmp_path, home, write, file, text):
    before = restarted(tmp_path).checks
    write(file, text)
    for _ in range(2):
        live = restarted(tmp_path)
        assert live.checks == before and live.problems
    watched = ProjectFiles(tmp_path)
    assert set(watched.checks) == {check.name for check in before}
    assert (watched.settings.retries, watched.problems) == (3, live.problems)
    assert [synthmon(tmp_path, command).exit_code for command in ("validate", "status")] == [2, 0]
    assert b"correct-horse" not in b"".join(path.read_bytes() for path in home.path.rglob("*") if path.is_file())


def test_a_flow_that_is_pointed_at_a_broken_new_profile_keeps_its_old_one(tmp_path, home, write):
    before = restarted(tmp_path).checks
    write("profiles/new.yaml", "uurl: x")
    write("flows/other.yaml", "profile: new\nsteps: [chat]")
    assert restarted(tmp_path).checks == before


def test_a_stored_flow_follows_a_profile_that_still_fits_it(tmp_path, home, write):
    restarted(tmp_path)
    write("flows/chat.yaml", "profile: amce\nsteps: [chat]")
    write("profiles/acme.yaml", PROFILE.replace("chat.", "moved."))
    assert restarted(tmp_path).check_named("chat/acme").profile.url == "https://moved.example.com"
    write("profiles/acme.yaml", "url: https://unfit.example.com")
    assert restarted(tmp_path).check_named("chat/acme").profile.url == "https://moved.example.com"


@pytest.mark.parametrize("file", ["flows/chat.yaml", "flows/plan.yaml", "profiles/acme.yaml"])
def test_a_deleted_file_is_gone_for_good(tmp_path, home, write, file):
    live = restarted(tmp_path)
    (tmp_path / file).unlink()
    live.reload()
    assert not live.check_named("chat/acme") and not restarted(tmp_path).check_named("chat/acme")
    write(file, "steps: [unclosed")
    assert not restarted(tmp_path).check_named("chat/acme")


def test_a_flow_outlives_one_that_it_only_depends_on(tmp_path, home, write):
    write("flows/chat.yaml", "profile: acme\ndepends_on: other\nsteps: [chat]")
    restarted(tmp_path)
    (tmp_path / "flows/other.yaml").unlink()
    assert restarted(tmp_path).check_named("chat/acme")


def test_a_process_that_missed_a_version_does_not_store_an_older_one(tmp_path, home, write):
    slow = restarted(tmp_path)
    write("synthmon.yaml", "retries: 4")
    restarted(tmp_path)
    write("synthmon.yaml", "retries: many")
    slow.reload()
    assert (slow.project.settings.retries, restarted(tmp_path).project.settings.retries) == (4, 4)


def test_first_settings_with_a_typo_stop_nothing_and_their_destination_is_used(tmp_path, home, write):
    (tmp_path / "synthmon.yaml").unlink()
    before = restarted(tmp_path).checks
    write("synthmon.yaml", "retries: many\nalerts: {apprise: ['json://127.0.0.1/']}")
    assert restarted(tmp_path).checks == before
    assert ProjectFiles(tmp_path).settings.alerts.has_destination


def test_a_damaged_database_leaves_the_versions_in_memory(tmp_path, home, write):
    home.create()
    home.database.write_bytes(b"not a database" * 500)
    live = restarted(tmp_path)
    before = live.checks
    write("flows/chat.yaml", "profile: amce\nsteps: [chat]")
    live.reload()
    assert live.checks == before
    assert restarted(tmp_path).check_named("other/plain")


def test_reading_a_project_stores_nothing(tmp_path, home):
    LiveProject(tmp_path), ProjectFiles(tmp_path), synthmon(tmp_path, "validate")
    assert not home.path.exists()


@pytest.mark.parametrize(("file", "text"), [*TYPOS[:4], *TYPOS[6:10], ("synthmon.yaml", f"{SETTINGS}workers: many")])
def test_a_check_with_no_good_version_never_shows_as_healthy(tmp_path, home, write, file, text):
    now = datetime.now(UTC).replace(microsecond=0)
    home.create()
    signals.beat(home, "daemon")
    with History(home.database) as history:
        history.add(passed(started_at=now))
        history.add(passed(started_at=now, flow="other", profile="plain"))

    def shown():
        [line] = [line for line in synthmon(tmp_path, "status").output.splitlines() if line.startswith("chat/acme")]
        checks = json.loads(synthmon(tmp_path, "status", "--json").output)["checks"]
        with Views(LiveProject(tmp_path)).open() as view:
            states = {check.check: check.state for check in view.overview(view.status.checks).checks}
            [up] = [metric for metric in Metrics(view).collect() if metric.name == "synthmon_up"]
        [service] = StatusPublisher(home, ProjectFiles(tmp_path)).status(datetime.now(UTC)).services
        health = next(check["health"] for check in checks if check["check"] == "chat/acme")
        value = next(sample.value for sample in up.samples if sample.labels["flow"] == "chat")
        return line.split()[1], health, states["chat/acme"], value, service.state

    assert shown() == ("healthy", "OK", "healthy", 1, "operational")
    write(file, text)
    assert shown() == ("inconclusive", "ERROR", "inconclusive", 0, "unknown")


def command(root, *words):
    return [sys.executable, "-u", "-m", "monitor", *words, "--project", root]


@pytest.fixture
def api(tmp_path, write, site):
    site.routes["/ping"] = lambda request: request.answer_json(200, {})
    write("profiles/acme.yaml", f"url: {site.url}")
    write("flows/ping.yaml", "profile: acme\nschedule: every 5s\nsteps: [request: /ping]")
    return Home(tmp_path / ".synthmon")


def test_cron_goes_on_with_a_typo_in_every_file(tmp_path, api, write):
    write("synthmon.yaml", "retries: 0")
    assert subprocess.run(command(tmp_path, "run", "--scheduled")).returncode == 0
    for file in ("synthmon.yaml", "profiles/acme.yaml", "flows/ping.yaml"):
        write(file, "oops: [")
    run = subprocess.run(command(tmp_path, "run", "--scheduled", "--json"), capture_output=True, text=True)
    assert (run.returncode, json.loads(run.stdout)["verdict"], run.stderr.count(".yaml:1")) == (2, "healthy", 3)
    assert synthmon(tmp_path, "run").exit_code == 2


def test_the_watcher_stores_the_files_too(tmp_path, api, write):
    write("synthmon.yaml", "retries: 4")
    assert subprocess.run(command(tmp_path, "watch", "--once")).returncode == 0
    write("synthmon.yaml", "oops: [")
    assert ProjectFiles(tmp_path).settings.retries == 4


def test_a_daemon_runs_its_checks_beside_a_newer_database_and_leaves_it_alone(tmp_path, api, site):
    api.create()
    with closing(sqlite3.connect(api.database)) as database:
        database.execute("PRAGMA user_version = 99")
    before = api.database.read_bytes()
    with started("daemon", tmp_path) as daemon:
        eventually(lambda: site.hits, daemon)
    assert "Upgrade synthmon" in (tmp_path / "daemon.log").read_text() and api.database.read_bytes() == before


def test_up_keeps_the_watcher_while_the_daemon_waits_for_a_good_version(tmp_path, api, write, site):
    api.create()
    signals.beat(api, "daemon")
    write("synthmon.yaml", "retries: many")
    log = tmp_path / "up.log"
    with log.open("w") as output:
        up = subprocess.Popen(command(tmp_path, "up", "--port", "0"), stdout=output, stderr=output)
    try:
        eventually(lambda: all(text in log.read_text() for text in ("no check can run", "dashboard is at")), up)
        eventually(lambda: signals.last_beat(api, "watcher"), up)
        assert not site.hits
        write("synthmon.yaml", "retries: 0")
        eventually(lambda: site.hits, up)
    finally:
        up.terminate()
        up.wait(120)
    assert up.returncode == 0 and "starting it again" not in log.read_text()
