import json
import threading
from types import SimpleNamespace

import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st

from monitor.alerts.channel import Channel
from monitor.alerts.notice import Notice
from monitor.alerts.short_forms import fitted
from monitor.store.outbox import Outbox, owed_run_ids
from tests.store.results import failed, passed


def use(watched, *channels):
    watched.write("synthmon.yaml", json.dumps({"alerts": {"apprise": channels}}))


def titles(webhook):
    return [json.loads(hit.body)["title"].removeprefix("[synthmon] ") for hit in webhook.hits]


def test_a_mail_arrives_with_its_screenshot_and_sns_gets_the_same_words(watched, smtp, mailbox):
    use(watched, smtp.channel)
    watched.commit(failed(vars={"model": "Modèle\nBcc: x@example.com"}))
    assert watched.watcher().drain() == 0

    [mail], [published] = smtp.mail, mailbox.new_mail()
    assert mail["Subject"] == published["Subject"] and "Modèle" in mail["Subject"] and not mail["Bcc"]
    assert mail.get_body().get_content_type() == "text/plain"
    assert mail.get_body().get_content().splitlines() == published["Message"].splitlines()
    [picture] = mail.iter_attachments()
    assert (picture.get_content_type(), picture.get_content()) == ("image/png", b"content of 02-chat.png")


def test_in_an_html_mail_a_pages_markup_stays_text(watched, smtp):
    use(watched, smtp.channel + "&format=html")
    watched.commit(failed(health_description="<img src=x>"))
    watched.watcher().drain()
    html = smtp.mail[0].get_body(["html"]).get_content()
    assert "&lt;img" in html and "<img" not in html


def test_a_screenshot_that_is_refused_does_not_cost_the_mail(watched, smtp):
    use(watched, smtp.channel)
    result, smtp.largest = watched.commit(failed()), 10_000
    (watched.home.run_dir(result.run_id) / "attempt-1/02-chat.png").write_bytes(b"x" * 20_000)
    assert watched.watcher().drain() == 0 and list(smtp.mail[0].iter_attachments()) == []


def test_a_screenshot_is_never_taken_from_outside_the_runs_folder(watched, smtp):
    use(watched, smtp.channel)
    result = failed()
    result.steps[-1].screenshot = "../../../synthmon.yaml"
    watched.commit(result)
    assert watched.watcher().drain() == 0
    assert list(smtp.mail[0].iter_attachments()) == []


def test_a_failing_channel_is_retried_alone_and_its_url_is_never_shown(watched, webhook, mailbox, caplog):
    use(watched, webhook.channel, "nosuchservice://s3cret-token")
    webhook.routes["/hook/s3cret-token"] = 503
    watched.commit(failed())
    assert (watched.watcher().drain(), len(mailbox.new_mail())) == (1, 1)
    assert "Apprise channel 1 (json://) failed, and will be tried again: it answered 503" in caplog.text
    assert "Apprise does not accept its URL" in caplog.text
    assert "s3cret" not in caplog.text and b"s3cret" not in (watched.home.path / "alerts.db").read_bytes()

    use(watched, webhook.channel)
    webhook.routes.clear()
    assert (watched.watcher().drain(), mailbox.new_mail(), len(webhook.hits)) == (0, [], 2)


def test_a_channel_that_hangs_keeps_no_other_waiting(watched, webhook):
    second_came, order = threading.Event(), []
    webhook.routes["/hook/s3cret-token"] = lambda handler: (order.append(second_came.wait(60)), handler.answer(200))
    webhook.routes["/hook/s3cret-token/2"] = lambda handler: (second_came.set(), handler.answer(200))
    use(watched, webhook.channel + "?rto=90", webhook.channel + "/2")
    watched.commit(failed())
    assert (watched.watcher().drain(), order) == (0, [True])


def test_the_others_are_told_of_a_channel_that_keeps_failing_and_in_the_end_it_is_given_up(watched, webhook):
    use(watched, webhook.channel, "${NEVER_SET}")
    watched.write("flows/chat.yaml", "profile: acme\nsteps: [chat]\nalerts: {remind_every: 30d}")
    watched.commit(failed())
    for minutes in (0, 20, 20):
        watched.wait(minutes=minutes)
        assert watched.watcher().drain() == 1
    assert titles(webhook) == ["DOWN chat/acme: server_error", "MONITOR ERROR monitor: delivery_failing"]
    assert "NEVER_SET" in webhook.hits[1].body
    watched.wait(days=8)
    assert watched.watcher().drain() == 0


def test_a_notice_that_nobody_got_is_never_given_up(watched):
    use(watched, "${NEVER_SET}")
    result = watched.commit(failed())
    recovery = watched.commit(passed(1))
    for _ in range(2):
        assert watched.watcher().drain() == 2
        watched.wait(days=30)
    assert owed_run_ids(watched.home) == {result.run_id, recovery.run_id}


@pytest.fixture
def posted(monkeypatch):
    """For services whose address is fixed: what would have been posted to them."""
    bodies = []

    def send(session, request, **_):
        bodies.append(json.loads(request.body))
        return SimpleNamespace(status_code=200, content=b"ok", text="ok", headers={})

    monkeypatch.setattr(requests.Session, "send", send)
    return bodies


def test_pagerduty_has_an_incident_per_check_which_its_recovery_resolves(watched, posted):
    use(watched, "pagerduty://integrationkey@apikey")
    for results in [[failed(0), failed(0, flow="billing")], [passed(1)]]:
        for result in results:
            watched.commit(result)
        assert watched.watcher().drain() == 0
    chat, billing, recovery = [(body["event_action"], body["dedup_key"]) for body in posted]
    assert (chat[0], billing[0], recovery) == ("trigger", "trigger", ("resolve", chat[1])) and chat != billing


def test_a_page_cannot_mention_a_slack_channel(watched, posted):
    use(watched, "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ")
    watched.commit(failed(health_description="Oops <!channel>"))
    assert watched.watcher().drain() == 0
    assert "Oops" in str(posted) and "<!channel>" not in str(posted)


SIGNED = "https://bucket.example.com/report.html?X-Amz-Security-Token=" + "Ab9" * 500


@pytest.mark.parametrize(
    ("url", "limit"),
    [
        ("pagerduty://integrationkey@apikey", 1024),
        ("workflows://example.com:443/workflow/signature", 1000),
        (f"discord://{'1' * 18}/{'t' * 64}", 2000),
        (f"tgram://123456789:{'t' * 35}/12345", 4096),
    ],
)
def test_a_notice_fits_its_channel_and_keeps_its_diagnosis(watched, monkeypatch, url, limit):
    texts = []

    def send(session, request, **_):
        json.loads(request.body, object_hook=lambda found: texts.extend(filter(is_text, found.values())))
        return SimpleNamespace(status_code=200, content=b"{}", text="{}", headers={})

    def is_text(value):
        return isinstance(value, str)

    monkeypatch.setattr(requests.Session, "send", send)
    links = f"Report:\n{SIGNED}\n\nCheck: chat/acme\n\nScreenshot:\n{SIGNED}\n\nAll:\n{SIGNED}"
    body = f"The chat broke. {'<b> & * ' * 250}\n\n{links}"
    Channel(url, 1, watched.root).send(Notice("[synthmon] DOWN chat/acme", body, {"chat/acme": True}))
    sent = max(texts, key=len)
    assert len(sent) <= limit and "broke" in sent and "chat/acme" in sent
    assert sent.count("Ab9") % 500 == 0 and sent.count("https://bucket") == sent.count("Ab9") // 500


@given(
    st.lists(st.sampled_from(["word", "\n", "\n\n", " ", "x" * 90, f" {SIGNED} ", f"\n{SIGNED}\n"])),
    st.integers(140, 4096),
)
def test_a_short_form_is_within_its_limit_and_cuts_no_link(pieces, limit):
    body = fitted(Notice("DOWN", "Broken " + "".join(pieces)), limit).body
    assert len(body) <= limit and body.startswith("Broken") and body.count("https://") == body.count(SIGNED)


def refusing(webhook, is_refused, status=400):
    """Returns the titles and texts of what it has taken."""
    taken = []

    def answer(request):
        if not is_refused(request.body):
            taken.append("{title} {message}".format_map(json.loads(request.body)))
        request.answer(status if is_refused(request.body) else 200)

    webhook.routes["/hook/s3cret-token"] = answer
    return taken


def test_a_notice_that_is_too_large_goes_in_a_shorter_form(watched, webhook):
    use(watched, webhook.channel)
    taken = refusing(webhook, lambda body: len(body) > 900, 413)
    watched.commit(failed(health_description="The chat broke. " + "And so on. " * 150))
    assert watched.watcher().drain() == 0
    assert ["DOWN chat/acme" in text and "The chat broke" in text for text in taken] == [True]


def test_a_notice_that_is_refused_in_every_form_is_set_aside_and_reported(watched, webhook):
    use(watched, webhook.channel)
    taken = refusing(webhook, lambda body: "chat/acme" in body)
    watched.commit(failed(0))
    watched.commit(failed(1, flow="shop", site="https://shop.example.com"))
    assert watched.watcher().drain() == 0
    assert ["DOWN shop/acme" in taken[0], "MONITOR ERROR monitor: notice_refused" in taken[1], len(taken)] == [1, 1, 2]
    [kept] = (watched.home.outbox / "refused").iterdir()
    assert "POST /api/chat answered 500" in kept.read_text()


def test_a_destination_that_refuses_everything_hears_what_it_missed_once_it_is_mended(watched, webhook):
    use(watched, webhook.channel)
    refusing(webhook, lambda _: True)
    watched.commit(failed())
    assert [watched.watcher().drain() for _ in range(3)] == [1, 1, 1]
    taken = refusing(webhook, lambda _: False)
    assert (watched.watcher().drain(), ["DOWN chat/acme" in text for text in taken]) == (0, [True])


@pytest.mark.parametrize("status", [401, 404, 429, 500])
def test_trouble_with_the_destination_itself_leaves_the_whole_notice_owed(watched, webhook, status):
    use(watched, webhook.channel)
    refusing(webhook, lambda _: True, status)
    watched.commit(failed(health_description="It said error=400."))
    assert (watched.watcher().drain(), len(webhook.hits), Outbox(watched.home.outbox).refused()) == (1, 1, [])
