"""`synthmon announce`, the times that it reads, and the feed."""

import json
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pytest

from monitor.web.announced_times import period_of
from tests.status_page.conftest import minutes

MARKUP = '<script>alert("&amp;")</script> ]]> {{ 7*7 }}'
SATURDAY = datetime(2027, 1, 2, 15, 0, tzinfo=UTC)


def entries(project):
    """Returns the feed's titles and texts by their ids, newest first."""
    feed = ElementTree.fromstring(project.file("feed.xml"))
    assert all(feed.findtext(f"{{*}}{name}") for name in ("id", "title", "updated", "author/{*}name"))
    found = feed.findall("{*}entry")
    return {entry.findtext("{*}id"): (entry.findtext("{*}title"), entry.findtext("{*}content")) for entry in found}


def test_the_feed_tells_each_event_once_under_an_id_that_outlasts_a_new_name(project):
    project.runs(chat=".x")
    project.announce("update", "desk", f"{MARKUP}\x00\r\nMore soon.")
    before = entries(project)
    project.services({"status_page": {"title": "A\x01", "services": {"<Help>": "chat"}}})
    project.runs(chat="x.")
    after = entries(project)
    assert list(after)[1:] == list(before)
    assert list(after.values()) == [
        ("<Help>: the outage is over", "The outage from 25 Dec 2026, 10:10 UTC lasted 20m."),
        ("<Help>: an update on the outage", f"{MARKUP} \nMore soon."),
        ("<Help> is down", "The outage began at 25 Dec 2026, 10:10 UTC."),
    ]


def test_a_withdrawn_incident_leaves_the_page_and_the_uptime_and_the_feed_says_so(project):
    project.flow("", "billing")
    project.services(Desk=["chat", "billing"])
    project.runs(chat="..xx", billing="....")
    project.announce("withdraw", "Desk", "Our test account had expired.")
    project.runs(chat="x", billing=".")
    service = project.service()
    assert (service.state, service.incidents, service.uptime, service.observed_seconds) == ("unknown", [], 1, 1200)
    [(title, text)] = entries(project).values()
    assert title == "Desk: a report is withdrawn" and text.endswith("by mistake. Our test account had expired.")
    project.runs(chat="x", billing="x")
    assert (project.service().state, minutes(project.service())) == ("outage", [10])
    project.runs(chat=".x.", billing="...")
    assert minutes(project.service()) == [10, 10]


def test_maintenance_is_a_window_from_now_on_until_it_is_ended(project):
    project.runs(chat=".x.")
    hour = timedelta(hours=1)
    assert "begins now" in project.announce("plan", [], project.now - hour, project.now + 5 * hour, "New disks.")
    project.announce("plan", [], project.now + 24 * hour, project.now + 25 * hour, "More disks.")
    project.runs(chat="xxx")
    service = project.service()
    assert (service.state, service.down_seconds, minutes(service)) == ("maintenance", 600, [10])
    assert project.announce("cancel", "Desk", "").startswith("Ended")
    project.runs(chat="x.")
    assert (minutes(project.service()), project.service().maintenance_seconds) == ([10, 10], 1800)


def test_cancelled_maintenance_is_no_window(project):
    project.announce("plan", ["DESK"], project.now + timedelta(minutes=5), project.now + timedelta(hours=1), "Disks.")
    assert project.announce("cancel", "Desk", "Next week instead.").startswith("Cancelled")
    project.runs(chat=".xx")
    assert (project.service().state, project.page().maintenance[0].state) == ("outage", "cancelled")
    assert "Desk: maintenance is cancelled" in [title for title, _ in entries(project).values()]


def test_the_command_posts_lists_and_publishes_and_stats_counts_its_window(project):
    project.record_until_now(".xx")
    done = project.run("announce", "update", "desk", MARKUP, "--out", project.root / "out")
    [incident] = json.loads((project.root / "out/status.json").read_text())["services"][0]["incidents"]
    assert incident["updates"][0]["text"] == MARKUP and incident["id"] in done.stdout
    assert f"{incident['id']}  Desk     outage, open" in project.run("announce").stdout
    assert "once `synthmon status-page`" in project.run("announce", "withdraw", incident["id"].upper()).stdout
    assert project.status()["services"][0]["incidents"] == []
    assert project.run("announce", "maintenance", "Disks.", "--for", "2h").exit_code == 0
    before = project.availability()["down_seconds"]
    project.record("x", datetime.now(UTC))
    figures = project.availability()
    assert figures["down_seconds"] == before and project.status()["services"][0]["state"] == "maintenance"


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["update", "Desk"], 'announce update ID "TEXT"'),
        (["update", "Desk", " "], "there is no text"),
        (["update", "Desk", "x" * 2001], "the limit is 2,000"),
        (["update", "Dsek", "Hello"], "did you mean `Desk`?"),
        (["update", "Desk", "Hello", "--for", "2h"], "go only with"),
        (["cancel", "Desk"], "no maintenance to come"),
        (["maintenance", "Disks"], "it has no end"),
        (["maintenance", "Disks", "--for", "1h", "--service", "chat"], "no service is named `chat`"),
    ],
)
def test_what_cannot_be_announced_is_refused(project, words, reason):
    project.record_until_now(".x")
    done = project.run("announce", *words)
    assert done.exit_code == 2 and reason in done.stderr
    status = project.status()
    assert status["maintenance"] == status["services"][0]["incidents"][0]["updates"] == []


@pytest.mark.parametrize(
    ("start", "end", "zone", "period"),
    [
        ("", "2 hours", "", "02 15:00 to 02 17:00"),
        ("in 30m", "in 1h", "", "02 15:30 to 02 16:00"),
        ("22:00", "01:30", "", "02 22:00 to 03 01:30"),
        ("2:00", "4:00", "utc", "03 02:00 to 03 04:00"),
        ("14:55", "1h", "", "02 14:55 to 02 15:55"),
        ("Tomorrow at 10 PM", "midnight", "america/new york", "04 03:00 to 04 05:00"),
        ("2027-01-09 22:00 Europe/Paris", "23:00", "", "09 21:00 to 09 22:00"),
        ("22:00", "23:00 Europe/Paris", "UTC", "02 21:00 to 02 22:00"),
        ("tomorrow 22:00", "23:00 -05:00", "", "04 03:00 to 04 04:00"),
        ("2027-01-09T22:00:00Z", "2027-01-10T01:00+01:00", "Asia/Tokyo", "09 22:00 to 10 00:00"),
        ("9 Jan 22:00 UTC+2", "Jan 10, 2027 1am", "", "09 20:00 to 09 23:00"),
        ("2027-01-09 22:00 -0500", "90m", "", "10 03:00 to 10 04:30"),
        ("saturday 9am", "10:00", "+05:30", "09 03:30 to 09 04:30"),
        ("22:00 on 13/01/2027", "1h", "", "13 22:00 to 13 23:00"),
    ],
)
def test_times_are_read_as_people_write_them(start, end, zone, period):
    assert "{:%d %H:%M} to {:%d %H:%M}".format(*period_of(start, end, zone, SATURDAY)) == period


@pytest.mark.parametrize(
    ("start", "end", "zone", "reason"),
    [
        ("2027-01-01 10:00", "2h", "", "cannot change the past"),
        ("2027-01-09 10:00", "2027-01-08 10:00", "", "is not after the start"),
        ("now", "2028-01-02 16:00", "", "at most 30 days"),
        ("2027-01-09", "2h", "", "has no time of day"),
        ("03/04/2027 10:00", "2h", "", "day or its month first"),
        ("2027-03-28 02:30", "2h", "Europe/Paris", "the clocks skip"),
        ("22:00", "2h", "EST", "more than one time"),
        ("22:00 CET", "2h", "", "Europe/Paris"),
        ("22:00", "2h", "Paris", "did you mean `Europe/Paris`"),
        ("22:00", "23", "", "a time or a length"),
        ("someday 25:00", "2h", "", "cannot read the start"),
        ("9999-12-31 23:00", "2d", "", "too far away"),
        ("in 99999d", "2d", "", "the start"),
    ],
)
def test_a_time_that_is_in_doubt_is_refused(start, end, zone, reason):
    with pytest.raises(ValueError, match=reason):
        period_of(start, end, zone, SATURDAY)
