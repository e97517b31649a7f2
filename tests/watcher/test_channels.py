import json
import threading
from types import SimpleNamespace

import pytest
import requests

from monitor.store.outbox import owed_run_ids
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
    watcher, owed = watched.watcher(), []
    for _ in range(3):
        owed.append(watcher.drain())
        watched.wait(minutes=1)
    assert owed == [1, 1, 0] and list(smtp.mail[0].iter_attachments()) == []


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
    watched.commit(passed(1))
    for _ in range(2):
        assert watched.watcher().drain() == 2
        watched.wait(days=30)
    assert owed_run_ids(watched.home) == {result.run_id}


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
