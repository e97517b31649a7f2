import json
import threading
from datetime import timedelta

import pytest

from monitor.alerts.channels import pagerduty
from monitor.domain.verdict import Cause
from monitor.store.alert_tables import acknowledge, failed_deliveries, open_episodes, pending_run_ids
from monitor.store.incidents import Ack
from monitor.store.mutes import mute
from tests.alerts.fixed_addresses import intercept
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
    assert "s3cret" not in caplog.text and b"s3cret" not in (watched.home.path / "history.db").read_bytes()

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
    assert pending_run_ids(watched.home) == {result.run_id}


@pytest.fixture
def posted(monkeypatch):
    """For services whose address is fixed: what would have been posted to them."""
    bodies = []

    def answer(request):
        bodies.append(json.loads(request.body))
        return 200, "ok"

    intercept(monkeypatch, answer)
    return bodies


def test_pagerduty_has_an_incident_per_check_which_its_recovery_resolves(watched, posted):
    use(watched, "pagerduty://integrationkey@apikey")
    for results in [[failed(0), failed(0, flow="billing")], [passed(1)]]:
        for result in results:
            watched.commit(result)
        assert watched.watcher().drain() == 0
    chat, billing, recovery = [(body["event_action"], body["dedup_key"]) for body in posted]
    assert (chat[0], billing[0], recovery) == ("trigger", "trigger", ("resolve", chat[1])) and chat != billing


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


@pytest.mark.parametrize("status", [401, 404, 429, 500])
def test_trouble_with_the_destination_itself_leaves_the_whole_notice_owed(watched, webhook, status):
    use(watched, webhook.channel)
    refusing(webhook, lambda _: True, status)
    watched.commit(failed(health_description="It said error=400."))
    assert (watched.watcher().drain(), len(webhook.hits)) == (1, 1)


def test_a_recipient_that_is_refused_costs_the_other_neither_a_notice_nor_a_repeat(watched, smtp):
    use(watched, f"{smtp.channel},left@example.com")
    smtp.unknown, watcher = {"left@example.com"}, watched.watcher()
    for results in ([failed(0)], [], [], [], [passed(60)]):
        watched.notices(*results, watcher=watcher)
        watched.wait(minutes=10)
    assert [(mail["To"], mail["Subject"].split()[1]) for mail in smtp.mail] == [
        ("oncall@example.com", headline) for headline in ("DOWN", "MONITOR", "RECOVERED")
    ]
    assert "left@example.com" in smtp.mail[1].get_body().get_content()
    smtp.unknown, smtp.mail = set(), []
    assert watcher.drain() == 0
    assert [(mail["To"], mail["Subject"].split()[1]) for mail in smtp.mail] == [
        ("left@example.com", headline) for headline in ("DOWN", "RECOVERED")
    ]
    assert failed_deliveries(watched.home) >= 5


def test_a_later_notice_does_not_wait_for_a_target_that_still_hangs_on_the_first(watched, webhook):
    recovery_came, order = threading.Event(), []

    def quick(handler):
        handler.answer(200)
        recovery_came.set() if "RECOVERED" in handler.body else watched.commit(passed(1))

    webhook.routes["/slow"] = lambda handler: (order.append(recovery_came.wait(15)), handler.answer(200))
    webhook.routes["/quick"] = quick
    use(watched, f"{webhook.url}/slow", f"{webhook.url}/quick")
    watched.commit(failed(0))
    assert (watched.watcher().drain(), order) == (0, [True, True])


def test_a_notice_that_is_refused_in_every_form_holds_up_no_other(watched, webhook, mailbox):
    use(watched, webhook.channel)
    taken = refusing(webhook, lambda body: "chat/acme" in body)
    watched.commit(failed(0))
    watched.commit(failed(1, flow="shop", site="https://shop.example.com"))
    assert (watched.watcher().drain(), ["DOWN shop/acme" in text for text in taken]) == (1, [True])
    assert mailbox.new_mail()[-1]["Subject"].endswith("notice_refused")


def test_a_sender_that_was_refused_sends_the_down_itself_once_it_is_mended(watched, webhook):
    use(watched, webhook.channel)
    refusing(webhook, lambda _: True)
    watched.commit(failed())
    assert [watched.watcher().drain() for _ in range(3)] == [1, 1, 1]
    taken = refusing(webhook, lambda _: False)
    assert watched.watcher().drain() == 0
    assert [text.startswith("[synthmon] DOWN chat/acme: server_error Round 1") for text in taken] == [True]


def test_pagerduty_catches_up_from_the_event_that_it_turned_away(watched, monkeypatch):
    taken, allowed = [], [12]

    def answer(request):
        taken.extend([json.loads(request.body)["dedup_key"]] * (has_room := len(taken) < allowed[0]))
        return 202 if has_room else 429, {}

    intercept(monkeypatch, answer)
    monkeypatch.setattr(pagerduty, "_SECONDS_BETWEEN", 0)
    use(watched, "pagerduty://integrationkey@apikey")
    for number in range(20):
        watched.commit(failed(flow=f"flow{number}"))
    assert watched.watcher().drain() == 8
    allowed[0] = 99
    assert (watched.watcher().drain(), len(taken), len(set(taken))) == (0, 20, 20)


def test_pagerduty_gets_a_warning_rings_anew_for_an_outage_and_hears_of_the_ack(watched, posted):
    use(watched, "pagerduty://integrationkey@apikey")
    for result in [*(failed(minute, Cause.SLOW) for minute in range(3)), failed(3)]:
        watched.notices(result, watcher=watched.watcher())
    acknowledge(watched.home, open_episodes(watched.home)[0].id, Ack(at=watched.now, by="on call"))
    watched.notices(passed(9), watcher=watched.watcher())
    pages = list(dict.fromkeys(body["dedup_key"] for body in posted))
    assert [body["payload"]["severity"] for body in posted[:2]] == ["warning", "critical"]
    assert [(body["event_action"], pages.index(body["dedup_key"])) for body in posted] == [
        (action, page) for action in ("trigger", "acknowledge", "resolve") for page in (0, 1)
    ]


def test_a_plain_webhook_gets_each_incident_with_its_links(watched, webhook, storage):
    use(watched, f"{webhook.url}/hook")
    down = failed(0, runbook="https://wiki.example.com/chat")
    watched.notices(down, passed(5), watcher=watched.watcher())
    opened, recovered = (json.loads(hit.body) for hit in webhook.hits)
    assert opened.items() >= {"check": "chat/acme", "verdict": "unhealthy", "cause": "server_error"}.items()
    assert opened["run_id"] == down.run_id and opened["links"].keys() == {"screenshot", "result", "console", "runbook"}
    assert (recovered["incident"], recovered["verdict"]) == (opened["incident"], "healthy")
    assert (recovered["since"], recovered["until"]) == ("2026-12-25T10:00:00Z", "2026-12-25T10:05:00Z")


def acknowledged_outage(watched):
    watched.notices(failed(0), watcher=watched.watcher())
    watched.wait(minutes=1)
    acknowledge(watched.home, open_episodes(watched.home)[0].id, Ack(at=watched.now, by="on call"))


def test_a_mute_does_not_keep_an_ack_from_pagerduty(watched, posted):
    use(watched, "pagerduty://integrationkey@apikey")
    acknowledged_outage(watched)
    mute(watched.home, "chat", watched.now, watched.now + timedelta(hours=1))
    watched.watcher().drain()
    assert [body["event_action"] for body in posted] == ["trigger", "acknowledge"]


def test_an_ack_that_cannot_be_passed_on_does_not_stop_the_heartbeat(watched, webhook):
    alerts = {"apprise": [f"{webhook.url}/hook", "${NO_VALUE}"]}
    watched.write("synthmon.yaml", json.dumps({"alerts": alerts, "heartbeat": {"url": f"{webhook.url}/ping"}}))
    acknowledged_outage(watched)
    watched.watcher().drain()
    webhook.hits.clear()
    watched.watcher().drain()
    assert [hit.path for hit in webhook.hits] == ["/ping"]


def test_an_ack_that_is_pending_does_not_cost_a_new_destination_its_down(watched, webhook):
    use(watched, f"{webhook.url}/old")
    acknowledged_outage(watched)
    use(watched, f"{webhook.url}/new")
    watched.watcher().drain()
    assert [hit.path for hit in webhook.hits] == ["/old", "/new"]
