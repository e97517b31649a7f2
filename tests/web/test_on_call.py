"""The dashboard as someone on call uses it: mistakes, incidents, filters and controls."""

import re
from datetime import UTC, datetime, timedelta
from html import unescape

import pytest

from monitor.alerts.project_files import ProjectFiles
from monitor.alerts.watcher import Watcher
from monitor.cli.demo import NoticeCollector
from monitor.store import signals
from monitor.store.alert_tables import acks_in_force, open_episodes
from monitor.store.mutes import in_force
from monitor.store.signals import take_requests
from tests.store.results import commit, failed, passed
from tests.web.serving import served


def ago(minutes):
    return datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=minutes)


def watch(home, *results):
    for result in results:
        commit(home, result, alert=True)
        Watcher(home, ProjectFiles(home.path.parent), NoticeCollector()).drain()
    return results


def listed(page):
    return re.findall(r'<th scope="row"><a [^>]*>([^<]*)', page.text)


@pytest.mark.parametrize("started", ["before the mistake", "after it"])
@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("flows/chat.yaml", "profile: acme\nsteps: [caht]"),
        ("flows/chat.yaml", "profile: acme\nsteps: [chat"),
        ("flows/chat.yaml", "profile: amce\nsteps: [chat]"),
        ("profiles/acme.yaml", "ulr: https://chat.example.com"),
    ],
)
def test_a_check_with_a_mistake_stays_with_the_mistake_beside_it(tmp_path, home, client, file, text, started):
    watch(home, failed(started_at=ago(1)))
    (tmp_path / file).write_text(text)
    with served(tmp_path) as fresh:
        client = client if started == "before the mistake" else fresh
        [check] = client.get("/api/overview").json()["checks"]
        assert (check["check"], check["state"], bool(check["incident"])) == ("chat/acme", "unhealthy", True)
        assert check["problems"][0].startswith(file)
        for page in ("/", "/check?name=chat/acme"):
            assert f'<code class="mistake">{file}' in client.get(page).text
        assert 'synthmon_up{flow="chat",profile="acme",vars=""} 0.0' in client.get("/metrics").text


def test_a_past_incident_has_its_end_its_runs_and_its_notices(home, client):
    *results, later = watch(home, *(make(started_at=ago(9 - n)) for n, make in enumerate([failed] * 5 + [passed] * 2)))
    [link] = re.findall(r'href="(/incident[^"]*)"', check := client.get("/check?name=chat/acme").text)
    page, ended = client.get(unescape(link)).text, f"{results[-1].started_at:%Y-%m-%d %H:%M:%S}"
    assert f"ended {ended}" in check and f"<dt>Ended</dt><dd>{ended}" in page
    assert re.findall(r'href="/runs/([^"]*)"', page) == [results[4].run_id, results[0].run_id, results[5].run_id]
    assert re.findall(r"\[synthmon\] (\w+)", page) == ["DOWN", "RECOVERED"] and later.run_id not in page
    for query in (
        "",
        "check=chat/acme&since=soon",
        "check=chat/acme&since=2020-01-01",
        "since=0001-01-01T00:00%2B23:00",
    ):
        assert client.get(f"/incident?{query}").status_code == 404


def test_the_overview_has_filters_and_pages_and_its_json_has_neither(tmp_path, home, client):
    (tmp_path / "profiles/beta.yaml").write_text("url: https://beta.example.com")
    many = f"profile: [acme, beta]\ntags: API\nfor_each: {{n: {list(range(1000))}}}\nsteps: [chat]"
    (tmp_path / "flows/many.yaml").write_text(many)
    commit(home, failed(flow="many", profile="beta", vars={"n": "999"}), alert=False)
    first = client.get("/")
    assert len(first.content) < 100_000 and "1 of 2,001 checks is not passing" in first.text
    assert listed(first)[0] == "many/beta[n=999]" and len(listed(first)) == 50 and "Page 1 of 41" in first.text
    assert len(listed(client.get("/?page=999"))) == 1 and listed(client.get("/?page=-x")) == listed(first)
    assert listed(client.get("/?state=failing")) == listed(client.get("/?q=SERVER_ERROR+many")) == ["many/beta[n=999]"]
    assert listed(client.get("/?q=customers")) == ["chat/acme"] and listed(client.get("/?tag=none")) == []
    narrowed = client.get("/?tag=api&profile=acme").text
    assert "1,000 checks of 2,001" in narrowed and 'href="/?tag=api&amp;profile=acme&amp;page=2"' in narrowed
    assert "<script>" not in client.get('/?q="><script>&state=<script>').text
    assert len(client.get("/api/overview?page=2&state=failing").json()["checks"]) == 2001


def test_the_error_budget_is_on_the_pages_and_in_the_metrics(tmp_path, home, client):
    (tmp_path / "flows/chat.yaml").write_text("profile: acme\nslo: 99%\nsteps: [chat]")
    watch(home, passed(started_at=ago(0) - timedelta(seconds=3)))
    assert 'synthmon_error_budget_left_ratio{flow="chat",profile="acme",vars=""} 1.0' in client.get("/metrics").text
    watch(home, failed(started_at=ago(0) - timedelta(seconds=2)))
    figures = dict(re.findall(r"^synthmon_(\w+){flow.*} (\S+)", client.get("/metrics").text, re.MULTILINE))
    assert figures["slo_ratio"] == "0.99" and 0.9 < float(figures["error_budget_left_ratio"]) < 1
    assert "of the error budget left" in client.get("/").text and "for 99%" in client.get("/check?name=chat/acme").text


def test_without_the_flag_it_shows_commands_and_changes_nothing(home, client):
    watch(home, failed(started_at=ago(1)))
    page = client.get("/check?name=chat/acme").text
    assert "<form" not in page
    for command in ("ack chat/acme", "mute chat/acme", "run chat --profile acme"):
        assert f"synthmon {command}" in page
    refused = client.post("/controls/mute", data={"check": "chat/acme", "token": ""})
    assert refused.status_code == 403 and "--controls" in refused.text and in_force(home, ago(0)) == []


@pytest.fixture
def control(tmp_path, home):
    watch(home, failed(started_at=ago(1)))
    with served(tmp_path, controls=True) as client:
        token = re.search(r'name="token" value="([^"]+)', client.get("/check?name=chat/acme").text)[1]

        def post(name, /, headers=None, **form):
            data = {"check": "chat/acme", "token": token} | form
            return client.post(f"/controls/{name}", data=data, headers=headers, allow_redirects=False)

        yield post


@pytest.mark.parametrize(
    "forgery",
    [
        {"token": ""},
        {"token": "guessé"},
        {"headers": {"Sec-Fetch-Site": "cross-site"}},
        {"headers": {"Sec-Fetch-Site": "same-site"}},
        {"headers": {"Origin": "http://elsewhere.example"}},
    ],
)
def test_a_request_from_another_site_changes_nothing(home, control, forgery):
    assert control("mute", **forgery).status_code == 403 and in_force(home, ago(0)) == []


def test_a_control_leads_back_only_to_our_own_pages_and_refuses_what_it_cannot_do(home, control):
    assert control("mute", back="//elsewhere.example").headers["Location"].startswith("/?done=")
    assert (
        control("unmute", kind="check", name="chat/acme", back="/runs/1")
        .headers["Location"]
        .startswith("/runs/1?done=")
    )
    [incident] = open_episodes(home)
    refusals = [
        control("mute", **{"for": "soon"}),
        control("mute", check="chat/gone"),
        control("ack", incident="an earlier one", by="Sam"),
        control("ack", incident=incident.id, by=" "),
        control("ack", incident=incident.id, by="Sam", why="x" * 40_000),
        control("heal", heal="none", action="approve"),
        control("run"),
    ]
    assert [one.status_code for one in refusals] == [400, 404, 409, 400, 413, 400, 409]
    assert acks_in_force(home) == {} and in_force(home, datetime.now(UTC)) == []
    signals.beat(home, "daemon")
    assert control("run").status_code == 303 and list(take_requests(home, ago(0))) == ["chat/acme"]
