"""`stats --month`, and the status page."""

import json
import random
import re
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.watcher import Watcher
from monitor.cli.app import app
from monitor.cli.demo import NoticeCollector
from monitor.config.flow import Flow, Schedule
from monitor.domain.verdict import Cause
from monitor.store import database
from monitor.store.history import History
from monitor.store.home import Home
from monitor.web.timeline import Span, Timelines, seconds_in, timeline_of, without
from tests.store.results import START, commit, failed, passed

MAKERS = {
    ".": passed,
    "x": failed,
    "?": lambda **fields: failed(cause=Cause.BROWSER_FAILED, **fields),
    "!": lambda **fields: failed(cause=Cause.BOT_CHECK, **fields),
}
TEN_MINUTES = timedelta(minutes=10)


class Project:
    def __init__(self, root):
        self.root, self.home = root, Home(root / ".synthmon")
        self.home.create()
        self.write("profiles/acme.yaml", "url: https://chat.example.com")
        self.flow("slo: 99.5%")

    def write(self, name, text):
        (self.root / name).parent.mkdir(exist_ok=True)
        (self.root / name).write_text(text)

    def flow(self, keys, name="chat"):
        self.write(f"flows/{name}.yaml", f"profile: acme\nschedule: every 10m\nsteps: [chat]\n{keys}")

    def record(self, pattern, start=START, **fields):
        """A run every ten minutes, and none for a space."""
        with History(self.home.database) as history:
            for number, mark in enumerate(pattern):
                if mark != " ":
                    history.add(MAKERS[mark](started_at=start + number * TEN_MINUTES, **fields))

    def record_until_now(self, pattern, **fields):
        self.record(pattern, datetime.now(UTC) - (len(pattern) - 0.5) * TEN_MINUTES, **fields)

    def run(self, *words):
        return CliRunner().invoke(app, [*map(str, words), "--project", str(self.root)])

    def availability(self, *words):
        return json.loads(self.run("stats", "--json", *words).stdout)["availability"]

    def status(self):
        assert (done := self.run("status-page", "--out", self.root / "out")).exit_code == 0, done.output
        return json.loads((self.root / "out/status.json").read_text())


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


JUNE = datetime(2025, 6, 10, tzinfo=UTC)


def test_a_month_has_uptime_by_time_incidents_and_a_budget(project):
    project.record("...xxx....x." + "." * 86, JUNE)
    project.record("xxxx", JUNE + timedelta(days=30))
    text = project.run("stats", "--month", "2025-06").stdout
    assert "Uptime: 95.95%; down 40m of 16h 30m observed; 29d 7h unobserved" in text
    assert "Incidents: 2; mean time to recover 20m" in text
    assert "Error budget: 2h 56m left (81.48%), of 3h 36m for 99.5%" in text
    project.flow("slo: 99,99 %")
    assert "overspent by 35m 41s" in project.run("stats", "--month", "2025-6").stdout


@pytest.mark.parametrize(
    ("pattern", "keys", "down_minutes", "incidents"),
    [
        ("..???!!..", "", 0, 0),
        (".x???x..", "", 20, 1),
        (".x" + " " * 50 + "..", "", 20, 1),
        ("...xxx..", "maintenance: {cron: '25 0 * * *', duration: 30m}", 0, 0),
        (".xxxxxxx.", "timezone: Europe/Paris\nmaintenance: {cron: '30 2 * * *', duration: 30m}", 40, 1),
    ],
)
def test_the_monitors_own_failures_and_maintenance_spend_nothing(project, pattern, keys, down_minutes, incidents):
    project.flow(f"slo: 0.995\n{keys}")
    project.record(pattern, JUNE)
    figures = project.availability("--month", "2025-06")
    assert (figures["down_seconds"], figures["incidents"]) == (down_minutes * 60, incidents)
    assert figures["budget_left_seconds"] == 216 * 60 - down_minutes * 60


def test_a_month_that_was_mostly_blocked_says_so_and_every_second_is_counted_once(project):
    project.flow("maintenance: {cron: '0 1 10 * *', duration: 1h}")
    project.record("." + "!" * 143 + "??.", JUNE)
    text = project.run("stats", "--month", "2025-06").stdout
    assert "Uptime: 100%; down 0s of 30m observed; 22h 50m blocked; 28d 23h unobserved; 1h in maintenance" in text
    assert text.count("%") == 1
    figures = project.availability("--month", "2025-06")
    parts = ("observed", "blocked", "unobserved", "maintenance")
    assert sum(figures[f"{part}_seconds"] for part in parts) == 30 * 86400


def test_one_long_silence_does_not_stretch_the_result_after_it(project):
    project.record("..." + " " * 1000 + ".", JUNE)
    assert project.availability("--month", "2025-06")["observed_seconds"] == 60 * 60


def test_a_rare_run_stands_as_long_whatever_period_is_asked_for(project):
    project.write("flows/chat.yaml", "profile: acme\nschedule: '@daily'\nsteps: [chat]")
    project.record(("." + " " * 143) * 6, JUNE)
    figures = project.availability("--since", "2025-06-13T12:00", "--until", "2025-06-14T12:00")
    assert (figures["observed_seconds"], figures["unobserved_seconds"]) == (86400, 0)


def test_a_timeline_that_is_kept_up_to_date_is_the_one_that_a_fresh_reading_gives(project):
    flow, rng, kept = Flow.model_construct(schedule=Schedule(interval=600)), random.Random(2), Timelines()
    period, at = (JUNE, JUNE + timedelta(days=30)), JUNE
    with History(project.home.database) as history:
        for _ in range(300):
            at += timedelta(minutes=rng.choice([0, 10, 10, 10, 10, 45, 45, 90, -30]))
            history.add(MAKERS[rng.choice("......xx?!")](started_at=at))
            if rng.random() < 0.7:
                timelines = (one.of(history, "chat/acme", flow, *period) for one in (kept, Timelines()))
                assert next(timelines) == next(timelines)


@pytest.mark.parametrize(
    ("flow", "stopped", "said"),
    [
        (None, "removed", "It is not in the project"),
        ("profile: other\nsteps: [chat]", "removed", "It is not in the project"),
        ("profile: acme\nenabled: false\nsteps: [chat]", "disabled", "It is disabled"),
        ("profile: [acme", None, "down 30m"),
    ],
)
def test_a_check_that_is_stopped_counts_only_up_to_its_last_run(project, flow, stopped, said):
    project.record("...xxx" if stopped else "...xxx.", JUNE)
    project.write("profiles/other.yaml", "url: https://other.example.com")
    (project.root / "flows/chat.yaml").unlink()
    if flow:
        project.write("flows/chat.yaml", flow)
    figures = json.loads(project.run("stats", "--json", "--month", "2025-06").stdout)
    assert (figures["stopped"], figures["availability"]["down_seconds"]) == (stopped, 1200 if stopped else 1800)
    assert said in project.run("stats", "--month", "2025-06").stdout


@pytest.mark.parametrize(("away", "down_minutes", "recovery_minutes"), [(120, 20, 10), (20, 40, 70)])
def test_the_time_for_which_a_check_was_disabled_still_does_not_count_once_it_is_back(
    project, away, down_minutes, recovery_minutes
):
    """A file that is back within a minute, as during a checkout, has stopped nothing."""

    def watch(seconds):
        now = JUNE + timedelta(minutes=25, seconds=seconds)
        Watcher(project.home, ProjectFiles(project.root), NoticeCollector(), lambda: now).drain(can_wait=True)

    project.record(".xx", JUNE)
    watch(0)
    project.flow("enabled: false")
    watch(1)
    watch(away)
    project.flow("")
    watch(away + 1)
    project.record("x.", JUNE + timedelta(minutes=70))
    figures = project.availability("--month", "2025-06")
    assert (figures["down_seconds"], figures["mean_seconds_to_recover"]) == (down_minutes * 60, recovery_minutes * 60)


def test_a_run_without_alerts_neither_begins_an_outage_nor_ends_one(project):
    project.record("...xx.", JUNE)
    for make, minutes in ((failed, 5), (passed, 35), (failed, 55)):
        commit(project.home, make(started_at=JUNE + timedelta(minutes=minutes)), alert=False)
    figures = project.availability("--month", "2025-06")
    assert (figures["down_seconds"], figures["incidents"]) == (1200, 1)
    assert "leave out 3 runs made without alerts" in project.run("stats", "--month", "2025-06").stdout


def test_an_upgrade_keeps_the_mark_of_a_run_without_alerts(project, monkeypatch):
    ours = next(number for number, script in enumerate(database.MIGRATIONS) if "trials_by_check" in script)
    with monkeypatch.context() as earlier:
        earlier.setattr(database, "MIGRATIONS", database.MIGRATIONS[:ours])
        project.record(".x.", JUNE)
        with History(project.home.database) as history:
            history.db.execute("INSERT INTO trials SELECT run_id FROM runs WHERE NOT ok")
    figures = json.loads(project.run("stats", "--json", "--month", "2025-06").stdout)
    assert (figures["runs"], figures["runs_without_alerts"], figures["availability"]["uptime"]) == (3, 1, 1)


def test_a_service_is_unobserved_while_any_of_its_checks_is(project):
    project.flow("", "billing")
    project.write("synthmon.yaml", "status_page: {services: {Help desk: [chat, billing]}}")
    project.record_until_now("." * 20)
    project.record_until_now(".!!!!!!.", flow="billing")
    [service] = project.status()["services"]
    assert (service["uptime"], service["observed_seconds"]) == (1, pytest.approx(135 * 60, abs=60))
    assert re.search(r"100% uptime, 8\dd[\w ]* unobserved", (project.root / "out/index.html").read_text())


def test_an_outage_across_the_end_of_a_period_is_split(project):
    project.record(".xxxx.", datetime(2025, 6, 30, 23, 40, tzinfo=UTC))
    june, july = (project.availability("--month", month) for month in ("2025-06", "2025-07"))
    assert (june["down_seconds"], july["down_seconds"], june["mean_seconds_to_recover"]) == (600, 1800, 2400)
    assert json.loads(project.run("stats", "--json", "--until", "2025-07-01").stdout)["runs"] == 2


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("--month December", "such as 2026-12"),
        ("--month 2025-06 --since 7d", "leave out --since"),
        ("--since 2025-07-01 --until 2025-06-01", "is not after the start"),
        ("--until soon", "--until: cannot read"),
    ],
)
def test_a_period_that_makes_no_sense_is_refused(project, words, reason):
    done = project.run("stats", *words.split())
    assert done.exit_code == 2 and reason in done.stderr


@pytest.mark.parametrize(("slo", "reason"), [("100%", "below 100%"), ("high", "not a percentage"), ("0", "above 0%")])
def test_an_slo_that_leaves_no_budget_is_refused(project, slo, reason):
    project.flow(f"slo: {slo}")
    assert reason in project.run("validate").stderr


def test_down_time_is_what_a_count_of_the_minutes_gives():
    flow, rng = Flow.model_construct(schedule=Schedule(interval=600)), random.Random(1)
    for _ in range(100):
        verdicts = rng.choices(["healthy", "unhealthy", "inconclusive"], k=30)
        holes = [Span(start, start + rng.randrange(60, 1500, 60)) for start in range(0, 17000, 3000)]
        down = timeline_of([(600 * n, one) for n, one in enumerate(verdicts)], flow, START, START).down
        minutes = [at for at in range(0, 18000, 60) if not any(hole.start <= at < hole.end for hole in holes)]
        assert seconds_in(without(down, holes), 0, 18000) == 60 * sum(
            verdicts[at // 600] == "unhealthy" for at in minutes
        )


@pytest.mark.parametrize(
    ("chat", "billing", "state", "incidents"),
    [
        ("....", "....", "operational", []),
        (".xx.", "...x", "operational", [True]),
        ("..xx", "....", "partial outage", [False]),
        ("..xx", ".xxx", "outage", [False]),
        ("...?", "....", "unknown", []),
        (".     ", ".     ", "unknown", []),
        ("xx    ", "......", "unknown", [False]),
    ],
)
def test_a_service_is_as_its_checks_are(project, chat, billing, state, incidents):
    project.flow("", "billing")
    project.write("synthmon.yaml", "alerts: {after_failures: 2}\nstatus_page: {services: {Help desk: [chat, billing]}}")
    project.record_until_now(chat)
    project.record_until_now(billing, flow="billing")
    [service] = project.status()["services"]
    assert (service["state"], [bool(one["until"]) for one in service["incidents"]]) == (state, incidents)
    assert len(service["days"]) == 90 and service["days"][0]["uptime"] is None


def test_the_status_page_holds_nothing_private_and_its_names_stay_text(project):
    names = ["../<b>Help</b> & desk", "b help b desk"]
    project.write(
        "synthmon.yaml", json.dumps({"status_page": {"title": "<Acme>", "services": dict.fromkeys(names, "chat")}})
    )
    project.record_until_now(".xx")
    badges = [project.root / "out" / service["badge"] for service in project.status()["services"]]
    files = [path for path in (project.root / "out").rglob("*") if path.is_file()]
    assert len(files) == 5 and all(path.stat().st_mode & 0o044 == 0o044 for path in files)
    everything = "".join(path.read_text() for path in files)
    assert [word for word in ("chat", "acme", "example.com", "server_error", "answered") if word in everything] == []
    assert "&lt;Acme&gt;" in everything
    assert [[part.text for part in ElementTree.parse(path).getroot()][-2:] for path in badges] == [
        [name, "outage"] for name in names
    ]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [("", "no service is named"), ("status_page: {services: {Desk: chta}}", "did you mean `chat`?")],
)
def test_a_status_page_of_nothing_is_refused(project, settings, reason):
    project.write("synthmon.yaml", settings or "workers: 1")
    done = project.run("status-page", "--out", project.root / "out")
    assert done.exit_code == 2 and reason in done.stderr and not (project.root / "out").exists()
