"""The channels by themselves: loopback servers where an address can be set, and recorded requests where it cannot."""

import base64
import hmac
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.alerts.channels import Channel, base, pagerduty
from monitor.alerts.channels.base import DeliveryFailed, NoticeRefused, Terminal, key_for
from monitor.alerts.channels.sns import Topic
from monitor.alerts.notice import Notice, Update, fitted
from monitor.config.errors import SecretUnavailable
from tests.alerts.cloud import Mailbox, moto_endpoint, use_only
from tests.alerts.fixed_addresses import intercept
from tests.alerts.smtp import smtp_server
from tests.docs.samples import blocks_of
from tests.support.server import Server

[DOCUMENTED_PAYLOAD] = [json.loads(sample.text) for sample in blocks_of("get-alerts") if sample.language == "json"]
TEAMS_URL = (
    "https://ID.environment.api.powerplatform.com:443/powerautomate/automations/direct/workflows/WORKFLOW"
    "/triggers/manual/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=SIGNATURE"
)
SIGNED = "https://bucket.example.com/report.html?X-Amz-Security-Token=" + "Ab9" * 500
PAGERDUTY = "pagerduty://integrationkey@apikey"
SLACK_BOT = "slack://xoxb-1234-1234-abc124"
OPENED = Update(
    id="7c1d9e52",
    incident="41",
    pages=("chat/acme",),
    event="opened",
    headline="DOWN",
    check="chat/acme",
    checks=("chat/acme",),
    verdict="unhealthy",
    cause="server_error",
    run_id="20270101T120000-a1b2c3",
    since=datetime(2027, 1, 1, 12, tzinfo=UTC),
    at=datetime(2027, 1, 1, 12, 0, 9, tzinfo=UTC),
    links={"report": "https://example.com/report.html"},
)


def notice(body="POST /api/chat answered 500.", screenshot=None, **changes):
    updates = (replace(OPENED, **changes),)
    return Notice("[synthmon] DOWN chat/acme: server_error", body, screenshot=screenshot, updates=updates)


def failure_of(target, sent=None):
    try:
        target.send(sent or notice())
    except DeliveryFailed as error:
        return error
    return None


@pytest.fixture
def targets(tmp_path):
    return lambda url: Channel(url, 1, tmp_path).targets()


@pytest.fixture
def server():
    with Server() as server:
        server.json = server.url.replace("http://", "json://")
        yield server


@pytest.fixture
def postbox():
    with smtp_server() as postbox:
        yield postbox


@pytest.fixture
def recorded(monkeypatch):
    """Nothing leaves the process. `answer` gives the status and the JSON for a request."""
    service = SimpleNamespace(requests=[], answer=lambda request: (200, {"ok": True, "channel": "C1"}))
    service.bodies = lambda: [json.loads(request.body) for request in service.requests]

    def answer(request):
        service.requests.append(request)
        return service.answer(request)

    intercept(monkeypatch, answer)
    monkeypatch.setattr("apprise.url.URLBase.throttle", lambda *_, **__: None)
    return service


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """PagerDuty's pace, on a clock that sleeping moves."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(pagerduty, "time", clock)
    monkeypatch.setattr(pagerduty, "_progress", {})
    return clock


def test_each_address_gets_one_mail_and_a_refused_one_fails_alone(targets, postbox):
    envelopes = []

    async def recipient(server, session, envelope, address, options):
        if address.startswith("left"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        envelopes.append(envelope.rcpt_tos)
        return "250 OK"

    postbox.handle_RCPT = recipient
    found = targets(f"{postbox.channel},left@example.com&cc=Ann <ann@example.com>,oncall@example.com&bcc=b@example.com")
    assert [(target.name.split()[-1], str(failure_of(target))) for target in found] == [
        ("oncall@example.com", "None"),
        ("left@example.com", "it answered 550"),
        ("ann@example.com", "None"),
        ("b@example.com", "None"),
    ]
    assert envelopes == [["oncall@example.com"], ["ann@example.com"], ["b@example.com"]]


def test_a_mail_with_only_a_copy_still_goes_to_its_sender_too(targets, postbox):
    for target in targets(postbox.channel.replace("&to=", "&cc=")):
        target.send(notice())
    assert [mail["To"] for mail in postbox.mail] == ["synthmon@example.com", "oncall@example.com"]


def test_a_mail_is_plain_text_with_its_screenshot_and_one_too_large_is_refused(targets, postbox):
    [target], postbox.largest = targets(postbox.channel), 10_000
    target.send(notice(screenshot=b"picture"))
    [picture] = postbox.mail[0].iter_attachments()
    assert (postbox.mail[0].get_body().get_content_type(), picture.get_content()) == ("text/plain", b"picture")
    assert (target.key, target.name, target.keeps_incidents) == ("", "Apprise channel 1 (mailto://)", False)
    assert type(failure_of(target, notice(screenshot=b"x" * 20_000))) is NoticeRefused


def test_a_pages_markup_stays_text(targets, postbox, recorded):
    recorded.answer = lambda _: (200, "ok")
    for url in (f"{postbox.channel}&format=html", "https://hooks.slack.com/services/T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazk"):
        targets(url)[0].send(notice("Oops <img src=x> <!channel>"))
    assert "&lt;img" in postbox.mail[0].get_body(["html"]).get_content()
    assert "Oops &lt;img" in str(recorded.bodies()) and "<!channel>" not in str(recorded.bodies())


@pytest.mark.parametrize(
    ("url", "recipients", "names"),
    [
        (f"{SLACK_BOT}/#ops/dev", ["#ops", "#dev"], ["#ops", "dev"]),
        (f"tgram://123456789:{'t' * 35}/11111?to=22222", ["11111", "22222"], ["recipient 1", "recipient 2"]),
        ("ntfys://ntfy.example.com/s3cret1/s3cret2", ["s3cret1", "s3cret2"], ["recipient 1", "recipient 2"]),
        (
            "ses://me@example.com/AKIAHIJGMPXMEXAMPLE/s3cret/eu-west-1/ann@example.com?bcc=bob@example.com",
            ["ann%40", "bob%40"],
            ["ann@example.com", "bob@example.com"],
        ),
    ],
)
def test_every_services_recipients_are_sent_to_alone(targets, recorded, url, recipients, names):
    found = targets(url)
    assert [target.name.partition(" to ")[2] for target in found] == names and not recorded.requests
    for target in found:
        target.send(notice())
    reached = [[name for name in recipients if name in str(request.body)] for request in recorded.requests]
    assert reached == [[name] for name in recipients] and "s3cret" not in repr(found)


def test_a_targets_key_outlasts_a_new_password_and_a_new_order(targets):
    before = targets("mailtos://me:old@example.com?to=a@example.com,b@example.com")
    after = targets("mailtos://me:new@example.com?to=c@example.com,b@example.com,a@example.com")
    assert [target.key for target in before] == [after[2].key, after[1].key] and before[0].key != before[1].key


def test_a_password_with_a_slash_is_not_shown_as_a_recipient(targets):
    url = "mailtos://me:12/s3cret@example.com?from=me@example.com&to=a@example.com,b@example.com"
    shown = [target.name.partition(" to ")[2] for target in targets(url)]
    assert shown == ["recipient 1", "a@example.com", "b@example.com"]


@pytest.mark.parametrize("url", [f"{SLACK_BOT}/#ops", f"discord://{'1' * 18}/{'t' * 64}"])
def test_a_picture_that_fails_after_the_text_is_no_failure(targets, recorded, url):
    def answer(_):
        is_text = len(recorded.requests) == 1
        return (200, {"ok": True, "channel": "C1"}) if is_text else (403, {"ok": False, "error": "missing_scope"})

    recorded.answer = answer
    targets(url)[0].send(notice(screenshot=b"picture"))
    assert len(recorded.requests) == 2 and "answered 500" in recorded.requests[0].body


def test_a_text_that_slack_does_not_post_is_a_failure_whatever_the_page_says(targets, recorded):
    recorded.answer = lambda _: (200, {"ok": False, "error": "not_in_channel"})
    sent = notice("\nINFO Sent Slack notification.\nWARNING error=400", screenshot=b"picture")
    failure = failure_of(targets(f"{SLACK_BOT}/#ops")[0], sent)
    assert (type(failure), str(failure)) == (DeliveryFailed, "it answered not_in_channel")


def test_targets_that_are_sent_to_at_once_wait_for_no_other_and_keep_their_own_errors(targets, server, caplog):
    statuses = range(500, 540)  # more than Apprise's own pool has threads
    all_arrived = threading.Barrier(len(statuses), timeout=25)
    for status in statuses:
        server.routes[f"/s3cret/{status}"] = lambda request, status=status: (all_arrived.wait(), request.answer(status))
    with ThreadPoolExecutor(len(statuses)) as pool:
        failures = pool.map(lambda status: failure_of(targets(f"{server.json}/s3cret/{status}?rto=60")[0]), statuses)
    assert [str(failure) for failure in failures] == [f"it answered {status}" for status in statuses]
    assert not [record for record in caplog.records if record.name.startswith("apprise")]


@pytest.mark.parametrize("scheme", ["json", "http"])
def test_an_answer_that_drips_meets_the_time_limit(targets, server, monkeypatch, scheme):
    def drip(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while not server.closing.wait(0.05):
            request.wfile.write(b"x")
        request.close_connection = True

    server.routes["/hook"] = drip
    monkeypatch.setattr(base, "TIME_LIMIT", 0.3)
    [target] = targets(f"{server.url.replace('http', scheme)}/hook")
    assert str(failure_of(target)) == "it did not answer within 0.3 seconds"


@pytest.mark.parametrize("scheme", ["json", "http"])
@pytest.mark.parametrize(("status", "kind"), [(400, NoticeRefused), (413, NoticeRefused), (429, DeliveryFailed)])
def test_only_an_answer_that_could_be_about_the_notice_is_a_refusal(targets, server, scheme, status, kind):
    server.routes["/s3cret"] = status
    failure = failure_of(targets(f"{server.url.replace('http', scheme)}/s3cret")[0], notice("It said error=422."))
    assert (type(failure), str(failure)) == (kind, f"it answered {status}")


@pytest.mark.parametrize(
    "url",
    [
        "nosuchservice://s3cret",
        "pagerduty://s3cret",
        "tgram://123:",
        "https://",
        "https://example.com:s3cret/",
        "https://example.com/hook#secret=",
        "https://example.com/hook#secret=whsec_",
        "https://example.com/hook#secret=whsec_s3cre",
        "https://example.com/hook#key=s3cret",
    ],
)
def test_a_malformed_url_is_refused_without_being_quoted(targets, url):
    with pytest.raises(DeliveryFailed) as raised:
        targets(url)
    assert "s3cre" not in str(raised.value)


def test_pagerduty_is_triggered_acknowledged_and_resolved_under_the_pages_key(targets, recorded):
    [target] = targets(f"{PAGERDUTY}/shop?region=eu&group=web&+team=ops")
    for changes in [{"headline": "DEGRADED"}, {}, {"event": "acknowledged"}, {"event": "recovered"}]:
        target.send(notice(**changes))
    events = recorded.bodies()
    assert [(event["event_action"], event.get("payload", {}).get("severity")) for event in events] == [
        ("trigger", "warning"),
        ("trigger", "critical"),
        ("acknowledge", None),
        ("resolve", None),
    ]
    assert {(event["routing_key"], event["dedup_key"]) for event in events} == {
        ("integrationkey", key_for("chat/acme"))
    }
    assert {request.url for request in recorded.requests} == {"https://events.eu.pagerduty.com/v2/enqueue"}
    assert events[0]["payload"].items() >= {"source": "shop", "group": "web", "custom_details": {"team": "ops"}}.items()
    assert target.keeps_incidents and target.takes_acks


def test_pagerduty_is_paced_by_its_key_and_the_first_events_go_at_once(targets, recorded, clock):
    times = []
    recorded.answer = lambda _: (times.append(clock.now) or 202, {})
    for number in range(150):
        targets(f"{PAGERDUTY}/source{number % 2}")[0].send(notice(id=str(number)))
    assert max(times[:10]) < 0.001 and times[-1] < 90
    assert min(later - earlier for earlier, later in zip(times, times[115:], strict=False)) > 60


def test_pagerduty_goes_on_from_the_event_that_failed(targets, recorded):
    recorded.answer = lambda _: (429 if len(recorded.requests) == 2 else 202, {})
    recovery = notice(event="recovered", pages=("a", "b", "c"))
    assert [str(failure_of(targets(PAGERDUTY)[0], recovery)) for _ in range(2)] == ["it answered 429", "None"]
    assert [event["dedup_key"] for event in recorded.bodies()] == [key_for(page) for page in "abbc"]


def test_a_teams_address_is_posted_to_as_it_stands(targets, recorded, tmp_path):
    (tmp_path / ".env").write_text(f"TEAMS_URL={TEAMS_URL}\n")
    address = urlsplit(TEAMS_URL)
    for url in ("${TEAMS_URL}", f"workflows://{address.netloc}/WORKFLOW/SIGNATURE"):
        targets(url)[0].send(notice())
        posted = urlsplit(recorded.requests[-1].url)
        assert (posted.hostname, posted.path) == (address.hostname, address.path)
        assert parse_qs(posted.query)["sig"] == ["SIGNATURE"] and "AdaptiveCard" in recorded.requests[-1].body


def test_a_retired_teams_address_fails_with_what_to_do(targets, recorded):
    recorded.answer = lambda _: (404, {})
    [target] = targets("workflows://prod-1.westus.logic.azure.com:443/workflow/signature")
    assert str(failure_of(target)).startswith("it answered 404; if it is an old Teams address, copy")


@pytest.mark.parametrize(
    ("url", "limit"),
    [
        (PAGERDUTY, 1024),
        ("workflows://example.com:443/workflow/signature", 1000),
        (f"https://discord.com/api/webhooks/{'1' * 18}/{'t' * 64}", 2000),
        (f"tgram://123456789:{'t' * 35}/12345", 4096),
    ],
)
def test_a_notice_fits_its_channel_and_keeps_its_diagnosis(targets, recorded, url, limit):
    links = f"Report:\n{SIGNED}\n\nCheck: chat/acme\n\nScreenshot:\n{SIGNED}\n\nAll:\n{SIGNED}"
    targets(url)[0].send(notice(f"The chat broke. {'<b> & * ' * 250}\n\n{links}"))
    values = []
    json.loads(recorded.requests[0].body, object_hook=lambda found: values.extend(found.values()))
    sent = max((value for value in values if isinstance(value, str)), key=len)
    assert len(sent) <= limit and "broke" in sent and "chat/acme" in sent
    assert sent.count("Ab9") % 500 == 0 and sent.count("https://bucket") == sent.count("Ab9") // 500


@given(
    st.lists(st.sampled_from(["word", "\n", "\n\n", " ", "x" * 90, f" {SIGNED} ", f"\n{SIGNED}\n"])),
    st.integers(140, 4096),
)
def test_a_short_form_is_within_its_limit_and_cuts_no_link(pieces, limit):
    body = fitted(Notice("DOWN", "Broken " + "".join(pieces)), limit).body
    assert len(body) <= limit and body.startswith("Broken") and body.count("https://") == body.count(SIGNED)


def test_a_channel_whose_subject_takes_all_its_room_still_gets_a_short_form():
    assert fitted(Notice("DOWN", "POST /api/chat answered 500."), -5).body.startswith("Shortened")


def test_a_webhook_gets_the_documented_json(targets, server):
    [target] = targets(f"{server.url}/hook?team=ops")
    target.send(notice())
    [hit] = server.hits
    assert (hit.path, hit.headers["Content-Type"]) == ("/hook?team=ops", "application/json")
    assert json.loads(hit.body) == DOCUMENTED_PAYLOAD and "webhook-signature" not in hit.headers
    assert (target.key, target.keeps_incidents, target.takes_acks) == ("", True, False)


def verify(secret, headers, body):
    key = base64.b64decode(secret.removeprefix("whsec_")) if secret.startswith("whsec_") else secret.encode()
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    expected = "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
    is_recent = abs(time.time() - int(headers["webhook-timestamp"])) < 300
    return is_recent and headers["webhook-signature"] == expected


@pytest.mark.parametrize("secret", ["whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw+/8=", "a plain#secret=é"])
def test_a_signature_follows_standard_webhooks_and_the_secret_is_not_sent(targets, server, monkeypatch, secret):
    monkeypatch.setenv("WEBHOOK_SECRET", secret)
    targets(server.url + "/hook#secret=${WEBHOOK_SECRET}")[0].send(notice("Modèle", id="chat/é 1"))
    [hit] = server.hits
    assert verify(secret, hit.headers, hit.data)
    assert not verify(secret, hit.headers, hit.data + b" ") and not verify("another", hit.headers, hit.data)
    assert hit.path == "/hook" and secret.removeprefix("whsec_") not in f"{hit.headers}{hit.body}"


def test_a_webhooks_redirect_is_a_failure_and_is_not_followed(targets, server):
    server.routes["/hook"] = lambda request: request.answer(307, headers={"Location": "/elsewhere"})
    assert (str(failure_of(targets(f"{server.url}/hook")[0])), len(server.hits)) == ("it answered 307", 1)


def test_a_webhook_that_hangs_up_fails_without_its_address(targets, server):
    server.routes["/s3cret"] = lambda request: setattr(request, "close_connection", True)
    assert str(failure_of(targets(f"{server.url}/s3cret")[0])) == "it could not be reached (RemoteProtocolError)"


def test_a_topic_and_the_terminal_are_their_own_only_target(tmp_path, monkeypatch, capsys):
    with moto_endpoint() as endpoint:
        use_only(endpoint, monkeypatch)
        mailbox = Mailbox(endpoint)
        for destination in (Topic(mailbox.topic, tmp_path), Terminal()):
            [target] = destination.targets()
            target.send(notice())
            assert (target.key, target.name) == ("", destination.name) and destination.key
        assert [mail["Message"] for mail in mailbox.new_mail()] == [notice().body]
    assert notice().body in capsys.readouterr().out


def test_a_fifo_topic_behind_a_reference_is_refused_with_the_reason(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPIC", "arn:aws:sns:eu-west-1:123456789012:alerts.fifo")
    with pytest.raises(SecretUnavailable, match="FIFO topic delivers only to queues"):
        Topic("${TOPIC}", tmp_path).targets()
