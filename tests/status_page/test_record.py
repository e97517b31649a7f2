"""The status page tells what was observed, and today's files do not change what it has told."""

import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from monitor.config.live_project import LiveProject
from monitor.store import database
from monitor.store.fallback import Fallback
from monitor.store.history import History
from monitor.web.availability import uptime_of
from monitor.web.timeline import Timelines
from tests.status_page.conftest import Published, minutes
from tests.store.results import START, commit, failed, passed

NIGHTLY = "maintenance: {cron: '0 10 * * *', duration: 2h}"


@pytest.mark.parametrize("was_published", [True, False])
@pytest.mark.parametrize("text", ["steps: [unclosed", "profile: amce\nsteps: [chat]", "enabled: false", None])
def test_a_failing_flow_that_stops_running_leaves_its_service_unknown(project, text, was_published):
    project.flow("", "billing")
    project.services(Desk=["chat", "billing"])
    project.runs(chat="..xx", billing="....", watched=was_published)
    if text is None:
        (project.root / "flows/chat.yaml").unlink()
    elif text.startswith("enabled"):
        project.flow(text)
    else:
        project.write("flows/chat.yaml", text)
    assert project.service().state == "unknown"
    project.runs(billing="......")
    service = project.service()
    assert (service.state, service.uptime, minutes(service)) == ("unknown", 0.5, [20])
    assert "Desk has not been checked lately" in project.file("index.html")
    assert service.incidents[0].until is None


def test_a_passing_flow_that_is_disabled_is_unknown_at_once(project):
    project.runs(chat="..", watched=True)
    project.flow("enabled: false")
    assert project.service().state == "unknown"


def test_a_typo_in_a_flow_that_still_runs_hides_no_outage(project):
    LiveProject(project.root).start_saving()
    project.runs(chat=".x", watched=True)
    project.write("flows/chat.yaml", "steps: [unclosed")
    project.runs(chat="x")
    assert project.service().state == "outage"


@pytest.mark.parametrize(
    ("pattern", "state", "lengths"),
    [
        (".~~", "operational", []),
        (".~~~", "degraded", [30]),
        (".~~~~.", "operational", [40]),
        (".xx~.", "operational", [20]),
        (".xx~~", "degraded", [20, 20]),
        (".hhhh", "operational", []),
    ],
)
def test_degradation_shows_once_it_lasts_and_if_a_customer_could_notice(project, pattern, state, lengths):
    project.runs(chat=pattern, watched=True)
    service = project.service()
    assert (service.state, minutes(service)) == (state, lengths)
    assert service.down_seconds == pattern.count("x") * 600
    assert service.degraded_seconds == sum(row.seconds for row in service.incidents if row.state == "degraded")


@pytest.mark.parametrize("watched", [True, False])
def test_a_window_that_is_added_afterwards_erases_nothing(project, watched):
    project.page()
    project.runs(chat=".xx.", watched=watched)
    project.flow(NIGHTLY)
    service = project.service()
    assert (minutes(service), service.down_seconds, service.state) == ([20], 1200, "maintenance")
    project.runs(chat="xx")
    project.flow("")
    project.runs(chat=".")
    assert (minutes(project.service()), project.service().maintenance_seconds) == ([20], 1800)


def test_stricter_or_laxer_settings_do_not_reach_back(project):
    project.runs(chat=".x.", watched=True)
    project.services({"alerts": {"after_failures": 3}}, Desk="chat")
    project.runs(chat="xx.")
    assert minutes(project.service()) == [10]
    project.services(Desk="chat")
    assert minutes(project.service()) == [10]


@pytest.mark.parametrize("watched", [True, False])
def test_a_renamed_flow_keeps_its_past_and_its_open_incident(project, watched):
    project.runs(chat=".x.x")
    before = [incident.id for incident in project.service().incidents]
    (project.root / "flows/chat.yaml").rename(project.root / "flows/talk.yaml")
    project.services(Desk="talk")
    if watched:
        assert project.service().state == "unknown"
    project.runs(talk="xx....", watched=watched)
    service = project.service()
    assert (service.state, [incident.id for incident in service.incidents]) == ("operational", before)
    assert (minutes(service), service.observed_seconds) == ([30, 10], 6000)
    assert service.incidents[0].until == START + timedelta(hours=1)


def test_a_moved_flow_leaves_its_past_with_the_service_that_had_it(project):
    project.flow("", "billing")
    project.flow("", "shop")
    project.services(Desk=["chat", "billing"], Shop="shop")
    project.runs(chat=".x.x", billing="....", shop="....", watched=True)
    project.services(Desk="billing", Shop=["shop", "chat"])
    assert [service.state for service in project.page().services] == ["operational", "partial outage"]
    project.runs(chat="xx.", billing="...", shop="...")
    assert [minutes(service) for service in project.page().services] == [[10, 10], [20]]


def test_a_renamed_service_keeps_its_record_and_its_old_badge_does_not_stay_green(project):
    project.record_until_now(".x..")
    [before] = project.status()["services"]
    badges = project.root / "out/badges"
    (badges / "from-before-the-record.svg").write_bytes((badges / "desk.svg").read_bytes())
    (badges / "logo.svg").write_text("<svg>operational</svg>")
    project.services(Support="chat")
    [after] = project.status()["services"]
    assert (after["name"], after["incidents"]) == ("Support", before["incidents"])
    assert {path.stem for path in badges.iterdir() if "operational" in path.read_text()} == {"support", "logo"}
    assert "not published" in (badges / "desk.svg").read_text()


def test_a_mistake_in_the_services_does_not_leave_a_published_page_green(project):
    project.record_until_now("...")
    project.status()
    (project.root / "flows/chat.yaml").rename(project.root / "flows/talk.yaml")
    done = project.run("status-page", "--out", project.root / "out")
    assert "no flow is named `chat`" in done.stderr
    assert "unknown" in (project.root / "out/badges/desk.svg").read_text()


def test_a_trial_neither_begins_an_outage_nor_ends_one(project):
    states = []
    for minute, (make, alert) in enumerate([(passed, True), (failed, False), (failed, True), (passed, False)]):
        commit(project.home, make(minute), alert=alert)
        project.wait(minutes=1)
        states.append(project.service().state)
    assert (states, minutes(project.service())) == (["operational", "operational", "outage", "outage"], [2])


@pytest.mark.parametrize(("monday", "lengths"), [(".", [20]), ("x.", [10, 20])])
def test_an_incident_lasts_as_long_as_it_was_observed(project, monday, lengths):
    project.runs(chat="..x", watched=True)
    project.wait(days=2, hours=15)
    assert project.service().state == "unknown" and "observed for 20m, and not checked" in project.file("index.html")
    project.runs(chat=monday)
    service = project.service()
    assert minutes(service) == [(row.until - row.since).total_seconds() / 60 for row in service.incidents] == lengths
    assert "lasted 20m" in project.file("index.html")


def test_an_ongoing_incident_is_shown_however_many_have_come_since(project):
    project.flow("", "billing")
    project.services(Desk="chat", Billing="billing")
    project.runs(chat="x" * 240, billing="x." * 120)
    [ongoing] = project.service().incidents
    assert f"event-{ongoing.id}" in project.file("index.html") and "And 20 more" in project.file("index.html")
    assert f"event-{ongoing.id}" in project.file("feed.xml")


def test_a_clock_that_is_set_back_loses_no_incident_and_hides_no_outage(project):
    project.runs(chat="....x...", watched=True)
    project.wait(hours=-1)
    assert project.service().state == "unknown"
    project.runs(chat=".xx", watched=True)
    service = project.service()
    assert (service.state, sum(minutes(service))) == ("outage", 30)


def test_publishers_at_once_record_an_incident_once(project):
    project.runs(chat=".x.x")
    with ThreadPoolExecutor(4) as pool:
        seen = [[row.id for row in service.incidents] for service in pool.map(lambda _: project.service(), range(4))]
    assert len(seen[0]) == 2 and seen == seen[:1] * 4


def test_a_record_that_cannot_be_written_still_tells_of_an_outage_under_one_id(project):
    project.runs(chat=".", watched=True)
    project.runs(chat="x")
    with History(project.home.database) as history:
        history.db.execute("CREATE TRIGGER refuse BEFORE INSERT ON public_incidents BEGIN SELECT * FROM nowhere; END")
        unsaved = project.service()
        history.db.execute("DROP TRIGGER refuse")
    assert (unsaved.state, unsaved.incidents) == ("outage", project.service().incidents)


def test_the_record_outlasts_the_history(project):
    project.runs(chat=".x..", watched=True)
    with History(project.home.database) as history:
        assert history.forget(project.now) == 3
    assert (minutes(project.service()), project.service().uptime) == ([10], 0.75)


def test_an_upgrade_keeps_the_90_days_and_tells_nothing_new(tmp_path, monkeypatch):
    ours = next(number for number, script in enumerate(database.MIGRATIONS) if "public_services" in script)
    with monkeypatch.context() as earlier:
        earlier.setattr(database, "MIGRATIONS", database.MIGRATIONS[:ours])
        project = Published(tmp_path)
        project.flow(NIGHTLY)
        project.runs(chat="xx" + "." * 12 + "xxx.~~~~.")
        with closing(sqlite3.connect(project.home.database)) as db:
            assert db.execute("PRAGMA user_version").fetchone() == (ours,)
    project.wait(days=88)
    service = project.service()
    assert (minutes(service), [day.down_seconds for day in service.days[:3]]) == ([30], [0, 1800, 0])


@pytest.mark.parametrize("seed", range(3))
def test_the_record_is_the_same_however_often_it_is_looked_at_and_agrees_with_stats(tmp_path, seed):
    rng, seen = random.Random(seed), []
    patterns = {flow: "".join(rng.choices("....xx~~~?!  ", k=40)) for flow in ("chat", "billing")}
    for watched in (True, False):
        (root := tmp_path / str(watched)).mkdir()
        project = Published(root)
        project.flow("maintenance: {cron: '25 12 * * *', duration: 40m}")
        project.flow("", "billing")
        project.services({"alerts": {"after_failures": 2}}, Desk="chat", Both=["chat", "billing"])
        project.page()
        project.runs(**patterns, watched=watched)
        page = project.page()
        seen.append([service.model_dump(exclude={"incidents": {"__all__": {"id"}}}) for service in page.services])
    assert seen[0] == seen[1]
    with History(project.home.database) as history:
        flow = LiveProject(root).flow_named("chat")
        stats = uptime_of(Timelines().of(history, "chat/acme", flow, START, project.now), START, project.now)
    desk = page.services[0]
    assert (desk.down_seconds, desk.observed_seconds) == (stats.down_seconds, stats.observed_seconds)


def test_a_failure_that_the_database_could_not_take_is_published_and_counts_once(project):
    project.services({"alerts": {"after_failures": 2}}, Desk="chat")
    project.runs(chat="..", watched=True)
    fallback, states = Fallback(project.home), []
    for _ in range(2):
        fallback.put(result := failed(started_at=project.now))
        project.wait(minutes=10)
        states.append(project.service().state)
        with History(project.home.database) as history:
            history.add(result)
        states.append(project.service().state)
    assert (states, minutes(project.service())) == (["operational"] * 2 + ["outage"] * 2, [20])
