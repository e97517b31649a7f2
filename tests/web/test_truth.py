"""What the dashboard says is so: of old results, of runs under way, of shared incidents, and of what a control did."""

import os
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from bs4 import BeautifulSoup

from monitor.store import mutes, signals
from monitor.store.alert_tables import acks_in_force, open_episodes
from monitor.store.files import locked
from monitor.store.store import Marker
from monitor.web import views
from monitor.web.pages import incident_url
from tests.store.results import begin, commit, failed, passed
from tests.web.serving import run_command, served
from tests.web.test_on_call import ago, listed, watch

CHECK = "/check?name=chat/acme"


@pytest.fixture
def client(tmp_path, home):
    home.create()
    with served(tmp_path, controls=True) as client:
        yield client


def page_of(response):
    return BeautifulSoup(response.text, "html.parser")


def words(page, selector):
    return [" ".join(element.text.split()) for element in page.select(selector)]


def form_of(client, control, path=CHECK, button=""):
    """Returns a function that sends the form as the page has it now."""
    [form] = [
        form for form in page_of(client.get(path)).select(f"[action='/controls/{control}']") if button in form.text
    ]
    fields = {field["name"]: field.get("value", "") for field in form.select("input")}
    return lambda **typed: client.post(form["action"], data=fields | typed)


def said(response):
    [sentence] = words(page_of(response), "#done, #trouble")
    return response.status_code, sentence


def daemon_seen(home, minutes):
    signals.beat(home, "daemon")
    os.utime(home.path / "daemon.pulse", (ago(minutes).timestamp(),) * 2)


def mute(home, name, kind, hours):
    mutes.mute(home, name, ago(0), ago(0) + timedelta(hours=hours), kind)


def muted(home):
    return {mute.name for mute in mutes.in_force(home, datetime.now(UTC))}


@pytest.mark.parametrize(
    ("schedule", "ran", "daemon", "state"),
    [
        ("every 5m", 3, 0, "healthy"),
        ("every 5m", 3, 2, "stale"),  # the daemon has stopped since
        ("every 5m", 60, 0, "stale"),  # it is alive, and the run is late
        ("every 5m", 3, None, "healthy"),  # under host cron
        ("every 5m", 3, 600, "healthy"),  # under host cron, which took over from a daemon
        ("every 5m", 60, None, "stale"),
        ("'*/5 * * * *'", 60, 0, "stale"),
        ("every 1d", 600, 0, "healthy"),
        ("manual", 600, 2, "healthy"),
        ("manual", 1500, 0, "stale"),
    ],
)
def test_only_a_current_pass_counts_as_passing(tmp_path, home, client, schedule, ran, daemon, state):
    (tmp_path / "flows/chat.yaml").write_text(f"profile: acme\nschedule: {schedule}\nsteps: [chat]")
    commit(home, passed(started_at=ago(ran)), alert=False)
    if daemon is not None:
        daemon_seen(home, daemon)
    headline = "1 of 1 check is passing" if state == "healthy" else "1 of 1 check has no current result"
    assert words(page_of(client.get("/")), "title, h1") == [f"{headline} · synthmon", headline]
    assert client.get("/api/overview").json()["checks"][0]["state"] == state
    assert words(page_of(client.get(CHECK)), "head title") == [f"chat/acme is {state} · synthmon"]


def test_a_stopped_daemon_is_named_beside_a_failure_and_by_the_status_command(tmp_path, home, client):
    (tmp_path / "flows/other.yaml").write_text("profile: acme\nschedule: every 5m\nsteps: [chat]")
    for result in (passed(started_at=ago(3)), failed(flow="other", started_at=ago(3))):
        commit(home, result, alert=False)
    daemon_seen(home, 2)
    page = page_of(client.get("/"))
    assert words(page, "h1") == ["1 of 2 checks is not passing"] and "No daemon is running" in words(page, "#stale")[0]
    assert listed(client.get("/?state=stale")) == ["chat/acme"]
    assert run_command("status", "--project", tmp_path).stdout.count("STALE") == 1


@contextmanager
def under_way(home, run_id, started_at):
    """Holds a run's lock as its process would. Afterwards its marker is left, as if that had been killed."""
    begin(home, Marker(run_id=run_id, check="chat/acme", started_at=started_at, alert=True))
    with locked(home.lock("check", "chat/acme")):
        yield


def test_a_run_is_under_way_only_while_its_process_is_alive(home, client):
    with under_way(home, "one", ago(2)):
        assert words(page_of(client.get(CHECK)), ".running") == ["running for 2m"]
        assert words(page_of(client.get("/")), ".running") == ["1 run under way", "running for 2m"]
    assert page_of(client.get("/")).select(".running") == []


def test_run_now_says_what_will_come_of_it(tmp_path, home, client):
    commit(home, passed(started_at=ago(1)), alert=False)
    signals.beat(home, "daemon")
    run = form_of(client, "run")
    assert said(run()) == (200, "The daemon has been asked to run chat/acme.")
    signals.take_requests(home, ago(0))

    (tmp_path / "flows/new.yaml").write_text("profile: acme\nsteps: [caht]")
    cannot_run = (409, "It cannot run until the mistake in the project's files is fixed.")
    assert said(run(check="new/acme")) == cannot_run and "Run now" not in client.get("/check?name=new/acme").text
    (tmp_path / "flows/chat.yaml").write_text("profile: acme\nsteps: [caht]")
    assert said(run()) == cannot_run and signals.take_requests(home, ago(0)) == []  # the daemon has no good version
    signals.save_upcoming(home, {"chat/acme": ago(-5)})
    assert said(run())[1].endswith("as it was before the mistake in its files.")

    assert signals.take_requests(home, ago(0)) == ["chat/acme"]

    with under_way(home, "one", ago(0)):
        assert said(run()) == (200, "A run of chat/acme is already under way.")
    assert signals.take_requests(home, ago(0)) == []


def test_unmute_ends_the_mute_that_it_names_and_says_what_is_left(home, client):
    mute(home, "chat/acme", "check", 1)
    unmute = form_of(client, "unmute")
    mute(home, "acme", "profile", 5)
    status, sentence = said(unmute())
    assert (status, muted(home)) == (200, {"acme"})
    assert sentence.startswith("The mute of chat/acme has ended. The mute of profile acme still covers this check")
    status, sentence = said(unmute())
    assert (status, muted(home)) == (409, {"acme"}) and sentence.startswith("That mute had already ended")

    assert "The mute of profile acme still covers" in said(form_of(client, "mute")(**{"for": "30m"}))[1]
    mute(home, "", "all", 2)
    for button, left in (("everything", {"acme", "chat/acme"}), ("chat/acme", {"acme"}), ("profile acme", set())):
        assert said(form_of(client, "unmute", button=button)())[1].startswith(f"The mute of {button} has ended.")
        assert muted(home) == left


def test_a_shared_incident_is_open_until_its_last_check_leaves(tmp_path, home, client):
    (tmp_path / "flows/other.yaml").write_text("profile: acme\nsteps: [chat]")
    watch(home, *(failed(flow=flow, started_at=ago(5), steps=[]) for flow in ("chat", "other")))
    first, second = open_episodes(home)
    watch(home, passed(started_at=ago(2)))
    for episode in (first, second):
        page = page_of(client.get(incident_url(episode)))
        assert words(page, "#state .tag") == ["open"] and words(page, "#state dd")[1] == "not yet"
        assert words(page, "#shared .badge, #shared b") == ["✕ unhealthy", "other/acme", "✓ healthy", "chat/acme"]
    assert "for this check, but the incident is still open" in client.get(CHECK).text
    assert said(form_of(client, "ack", incident_url(first))(by="Sam"))[1].startswith("Acknowledged by Sam: other/acme.")

    watch(home, last := passed(flow="other", started_at=ago(1)))
    page = page_of(client.get(incident_url(first)))
    assert words(page, "#state .tag") == ["over"] and words(page, "#state dd")[1] == f"{last.started_at:%F %T}"
    assert page.select("[action='/controls/ack']") == []


def test_the_incident_of_a_deleted_check_can_be_acknowledged_and_links_to_nothing_that_is_gone(tmp_path, home, client):
    watch(home, failed(started_at=ago(1)))
    path = incident_url(open_episodes(home)[0])
    (tmp_path / "flows/chat.yaml").unlink()
    answer = form_of(client, "ack", path)(by="Sam")
    assert said(answer)[0] == 200 and acks_in_force(home)["chat/acme"].by == "Sam"
    assert "no longer in the project" in answer.text
    assert {client.get(link["href"]).status_code for link in page_of(answer).select("a[href^='/']")} == {200}


def test_search_finds_tags(tmp_path, client):
    (tmp_path / "flows/pay.yaml").write_text("profile: acme\ntags: [Checkout, eu]\nsteps: [chat]")
    assert listed(client.get("/?q=checkOUT")) == listed(client.get("/?q=eu+pay")) == ["pay/acme"]


def test_a_refusal_stays_on_the_screen_and_leads_back(client):
    refusal = form_of(client, "mute")(**{"for": "soon"})
    assert refusal.status_code == 400 and page_of(refusal).select("script, [http-equiv]") == []
    assert page_of(refusal).find("a", string="Back to the page")["href"] == CHECK
    assert client.get("/controls/mute").url == f"{client.url}/"


def test_an_outcome_is_shown_once_and_a_link_cannot_make_one_up(client):
    answer = form_of(client, "mute")()
    assert said(answer)[1].startswith("Alerts for chat/acme are muted until")
    for path in (answer.url.removeprefix(client.url), "/?done=mute"):
        assert page_of(client.get(path)).select("#done") == []


def test_a_mistake_that_was_mended_in_a_file_that_is_not_watched_goes_too(tmp_path, client, monkeypatch):
    monkeypatch.setattr(views, "_SECONDS_BETWEEN_REREADS", 0)
    (tmp_path / "synthmon.yaml").write_text("retries: ${file:retries.txt}")
    assert len(client.get("/api/overview").json()["problems"]) == 1
    (tmp_path / "retries.txt").write_text("2")
    assert client.get("/api/overview").json()["problems"] == []


def test_only_our_own_pages_may_run_a_script_and_only_our_own(home, client):
    commit(home, result := failed(), alert=False)
    policy = client.get("/").headers["Content-Security-Policy"]
    [scripts] = [part.split()[1:] for part in policy.split(";") if "script-src" in part]
    assert [source[:8] for source in scripts] == ["'sha256-"]
    for path in (f"/runs/{result.run_id}/report.html", f"/runs/{result.run_id}/files/result.json", "/api/overview"):
        policy = client.get(path).headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "script-src" not in policy
