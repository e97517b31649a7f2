import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.request import ProxyHandler, build_opener

import pytest

from monitor.alerts.channels.sns import Topic
from monitor.alerts.notice import Notice
from monitor.domain.verdict import Cause
from monitor.store.alert_tables import pending_run_ids
from monitor.store.fallback import Fallback
from monitor.store.history import History
from monitor.store.mutes import mute
from tests.store.results import failed, passed


def test_a_failure_is_mailed_once_with_a_working_link_to_its_screenshot(watched, mailbox, storage):
    result = watched.commit(failed())
    assert [watched.watcher().drain(), watched.watcher().drain()] == [0, 0]

    folder = f"evidence/2026-12-25/{result.run_id}/"
    assert storage.content_types() == {
        folder + "result.json": "application/json",
        folder + "attempt-1/02-chat.png": "image/png",
        folder + "attempt-1/page.html.txt": "text/plain; charset=utf-8",
        folder + "attempt-1/trace.jsonl": "text/plain; charset=utf-8",
    }
    [mail] = mailbox.new_mail()
    assert mail["Subject"] == "[synthmon] DOWN chat/acme: server_error"
    assert f"s3://{storage.bucket}/{folder}\n" in mail["Message"]
    link = mail["Message"].split("Screenshot:\n")[1].split()[0]
    assert "X-Amz-Algorithm=AWS4-HMAC-SHA256" in link and "eu-west-1" in link
    with build_opener(ProxyHandler({})).open(link, timeout=30) as response:
        assert response.read() == b"content of 02-chat.png"


def test_a_link_that_a_role_signed_is_promised_no_lifetime(watched, mailbox, storage, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "of-a-role")
    watched.commit(failed())
    assert watched.watcher().drain() == 0
    [mail] = mailbox.new_mail()
    assert "X-Amz-Security-Token=of-a-role" in mail["Message"]
    assert "Signed links expire" in mail["Message"] and "hours" not in mail["Message"]


def test_the_report_is_the_mails_first_link_and_the_only_file_stored_as_html(watched, mailbox, storage):
    result = watched.commit(failed())
    for name in ("report.html", "attempt-1/report.html"):
        (watched.home.run_dir(result.run_id) / name).write_text(name)
    assert watched.watcher().drain() == 0
    html = [key for key, kind in storage.content_types().items() if "html" in kind]
    assert html == [f"evidence/2026-12-25/{result.run_id}/report.html"]
    [mail] = mailbox.new_mail()
    link = next(word for word in mail["Message"].split() if "://" in word)
    with build_opener(ProxyHandler({})).open(link, timeout=30) as response:
        assert response.read() == b"report.html"


def test_passes_are_neither_mailed_nor_uploaded(watched, mailbox, storage):
    watched.commit(passed())
    watched.commit(failed(1, Cause.SLOW))
    assert watched.watcher().drain() == 0
    assert (mailbox.new_mail(), storage.content_types()) == ([], {})


def test_a_failing_s3_holds_back_no_mail_and_is_made_good_later(watched, mailbox, storage, dead_endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", dead_endpoint)
    watched.commit(failed(0))
    watched.commit(failed(1, Cause.BOT_CHECK))
    assert watched.watcher().drain() == 2
    texts = [mail["Message"] for mail in mailbox.new_mail()]
    assert ["upload to S3 is still being tried" in text and "X-Amz" not in text for text in texts] == [True, True]

    monkeypatch.delenv("AWS_ENDPOINT_URL_S3")
    assert watched.watcher().drain() == 0
    assert (mailbox.new_mail(), len(storage.content_types())) == ([], 8)


def test_a_failing_topic_is_left_alone_for_a_while_then_gets_what_it_is_owed(
    watched, mailbox, storage, dead_endpoint, monkeypatch, caplog
):
    monkeypatch.setenv("AWS_ENDPOINT_URL_SNS", dead_endpoint)
    watched.commit(failed(0))
    watched.commit(failed(1, Cause.BOT_CHECK))
    watcher = watched.watcher()
    assert watcher.drain() == 2
    assert caplog.text.count("SNS ${SNS_TOPIC_ARN} failed") == 1

    monkeypatch.delenv("AWS_ENDPOINT_URL_SNS")
    assert watcher.drain() == 2
    watched.wait(minutes=1)
    assert watcher.drain() == 0
    assert ["Screenshot:" in mail["Message"] for mail in mailbox.new_mail()] == [True, True]


def test_links_are_signed_for_the_buckets_own_region(watched, mailbox, storage, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "ap-south-1")
    watched.commit(failed())
    assert watched.watcher().drain() == 0
    assert "%2Feu-west-1%2Fs3%2F" in mailbox.new_mail()[0]["Message"]


def test_evidence_is_kept_while_its_notice_is_owed_or_held(watched, mailbox, dead_endpoint, monkeypatch):
    watched.home.create()
    mute(watched.home, "quiet", watched.now, watched.now + timedelta(hours=1))
    monkeypatch.setenv("AWS_ENDPOINT_URL_SNS", dead_endpoint)
    undelivered, _, kept_back = map(watched.commit, [failed(0), passed(1), failed(2, flow="quiet")])
    watched.watcher().drain()
    assert pending_run_ids(watched.home) == {undelivered.run_id, kept_back.run_id}

    monkeypatch.delenv("AWS_ENDPOINT_URL_SNS")
    assert watched.watcher().drain() == 0
    assert pending_run_ids(watched.home) == {kept_back.run_id}


def test_evidence_that_is_gone_is_not_linked_or_waited_for(watched, mailbox, storage):
    shutil.rmtree(watched.home.run_dir(watched.commit(failed()).run_id))
    assert watched.watcher().drain() == 0
    assert "X-Amz" not in mailbox.new_mail()[0]["Message"]


def test_a_result_that_missed_the_history_is_added(watched):
    result = passed()
    watched.home.create()
    Fallback(watched.home).put(result)
    assert watched.watcher().drain() == 0
    with History(watched.home.database) as history:
        assert history.get(result.run_id) == result


def test_two_watchers_send_one_mail(watched, mailbox):
    watched.commit(failed())
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda watcher: watcher.drain(), [watched.watcher(), watched.watcher()])) == [0, 0]
    assert len(mailbox.new_mail()) == 1


@pytest.mark.parametrize("padding", ["", "x", "xx"])
def test_what_is_published_is_within_the_limits_of_the_real_sns(watched, mailbox, padding):
    Topic(mailbox.topic, watched.root).send(Notice("two\nlines\x07 " + "é" * 200, padding + "語" * 100_000))
    [mail] = mailbox.new_mail()
    assert len(mail["Subject"]) == 99 and mail["Subject"].isprintable()
    assert mail["Message"].startswith(f"{padding}語語") and len(mail["Message"].encode()) <= 262_144
