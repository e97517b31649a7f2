import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from urllib.request import ProxyHandler, build_opener

import pytest

from monitor.domain.verdict import Cause
from monitor.store.history import History
from monitor.store.outbox import Entry, Outbox
from monitor.watcher.notice import Notice
from monitor.watcher.sns import Topic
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


def test_passes_are_neither_mailed_nor_uploaded(watched, mailbox, storage):
    watched.commit(passed())
    watched.commit(failed(1, Cause.SLOW))
    assert watched.watcher().drain() == 0
    assert (mailbox.new_mail(), storage.content_types()) == ([], {})


def test_a_late_notice_tells_the_past_as_it_was_then(watched, mailbox):
    for result in [failed(0), passed(1), failed(2), failed(3), passed(4)]:
        watched.commit(result)
    watched.watcher().drain()
    last = mailbox.new_mail()[-1]["Message"]
    assert "Failing since: 2026-12-25 10:02:00 UTC\nLast pass: 2026-12-25 10:01:00 UTC" in last


def test_a_failing_s3_holds_back_no_mail_and_is_made_good_later(watched, mailbox, storage, dead_endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", dead_endpoint)
    watched.commit(failed(0))
    watched.commit(failed(1))
    assert watched.watcher().drain() == 2
    texts = [mail["Message"] for mail in mailbox.new_mail()]
    assert ["upload to S3 failed" in text and "X-Amz" not in text for text in texts] == [True, True]

    monkeypatch.delenv("AWS_ENDPOINT_URL_S3")
    assert watched.watcher().drain() == 0
    assert (mailbox.new_mail(), len(storage.content_types())) == ([], 8)


def test_a_failing_topic_is_left_alone_for_a_while_then_gets_what_it_is_owed(
    watched, mailbox, storage, dead_endpoint, monkeypatch, caplog
):
    monkeypatch.setenv("AWS_ENDPOINT_URL_SNS", dead_endpoint)
    watched.commit(failed(0))
    watched.commit(failed(1))
    watcher = watched.watcher()
    assert watcher.drain() == 2
    assert caplog.text.count(f"{mailbox.topic} failed") == 1

    monkeypatch.delenv("AWS_ENDPOINT_URL_SNS")
    assert watcher.drain() == 2
    watched.now += 60
    assert watcher.drain() == 0
    assert ["Screenshot:" in mail["Message"] for mail in mailbox.new_mail()] == [True, True]


def test_a_full_disk_does_not_repeat_the_mail(watched, mailbox, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setenv("S3_BUCKET", "no-such-bucket")
    watched.commit(failed())
    monkeypatch.setattr(Outbox, "put", full)
    watcher = watched.watcher()
    for watched.now in (0, 100, 200):
        assert watcher.drain() == 1
    assert len(mailbox.new_mail()) == 1


def test_evidence_that_is_gone_is_not_linked_or_waited_for(watched, mailbox, storage):
    shutil.rmtree(watched.home.run_dir(watched.commit(failed()).run_id))
    assert watched.watcher().drain() == 0
    assert "X-Amz" not in mailbox.new_mail()[0]["Message"]


def test_a_result_that_missed_the_history_is_added(watched):
    result = passed()
    watched.home.create()
    Outbox(watched.home.outbox).put(Entry(result=result))
    assert watched.watcher().drain() == 0
    with History(watched.home.database) as history:
        assert history.get(result.run_id) == result


def test_a_damaged_history_holds_back_no_mail_and_loses_no_result(watched, mailbox):
    watched.commit(failed())
    watched.home.database.write_text("not a database " * 20)
    assert watched.watcher().drain() == 1
    assert "Last pass" not in mailbox.new_mail()[0]["Message"]
    watched.home.database.unlink()
    assert (watched.watcher().drain(), mailbox.new_mail()) == (0, [])


def test_an_unreadable_entry_is_set_aside_and_reported(watched, mailbox, caplog):
    watched.commit(failed())
    (watched.home.outbox / "0.json").write_text("{ half")
    assert watched.watcher().drain() == 0
    assert (watched.home.outbox / "unreadable/0.json").read_text() == "{ half"
    assert "unreadable/0.json" in caplog.text
    assert len(mailbox.new_mail()) == 1


def test_two_watchers_send_one_mail(watched, mailbox):
    watched.commit(failed())
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda watcher: watcher.drain(), [watched.watcher(), watched.watcher()])) == [0, 0]
    assert len(mailbox.new_mail()) == 1


@pytest.mark.parametrize("padding", ["", "x", "xx"])
def test_what_is_published_is_within_the_limits_of_the_real_sns(mailbox, padding):
    Topic(mailbox.topic, os.environ).send(Notice("two\nlines\x07 " + "é" * 200, padding + "語" * 100_000))
    [mail] = mailbox.new_mail()
    assert len(mail["Subject"]) == 99 and mail["Subject"].isprintable()
    assert 262_140 < len(mail["Message"].encode()) <= 262_144
