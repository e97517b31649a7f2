import gc
import json
import sqlite3
from contextlib import closing, suppress
from itertools import product

import pytest

from monitor.domain import awake
from monitor.domain.result import ModelUsage
from monitor.domain.verdict import Cause
from monitor.store import alert_tables, files
from monitor.store.alert_tables import open_episodes
from monitor.store.fallback import Fallback
from monitor.store.history import History
from monitor.store.store import backlog
from tests.store.results import failed, passed

DOWN = "DOWN chat/acme: server_error"
CANNOT_RECORD, RECORDS_AGAIN = "MONITOR ERROR monitor: cannot_record", "RECOVERED monitor: was cannot_record"


def test_a_spent_budget_is_told_once_a_day(watched):
    watched.write("synthmon.yaml", "model: {max_tokens_per_day: 1000, api_key: '${NOT_THE_WATCHERS_SECRET}'}")
    spent = [watched.subjects(passed(minute, model=ModelUsage(input_tokens=500))) for minute in (0, 1, 500, 1440, 1441)]
    assert spent == [[], ["MONITOR ERROR monitor: budget_spent"], [], [], ["MONITOR ERROR monitor: budget_spent"]]


def test_a_filling_disk_is_told_at_each_stage_and_not_as_it_hovers(watched, disk):
    told = []
    for megabytes in (600, 490, 510, 490, 5, 20, 2000):
        disk.f_bavail = megabytes * 1000
        told += [(megabytes, subject) for subject in watched.subjects()]
    assert told == [
        (490, "MONITOR ERROR monitor: disk_low"),
        (5, "MONITOR ERROR monitor: disk_full"),
        (2000, "RECOVERED monitor: was disk_full"),
    ]


def test_a_disk_can_run_out_of_files_too(watched, disk):
    disk.f_favail = 0
    assert "is full" in watched.notices()[0].body


def test_on_a_full_disk_each_notice_goes_once_and_the_records_catch_up(watched, disk, monkeypatch):
    def full(*_, **__):
        raise sqlite3.OperationalError("database or disk is full")

    watcher, disk.f_bavail = watched.listener(), 0
    with monkeypatch.context() as patch:
        patch.setattr(alert_tables, "write_state", full)
        assert watched.subjects(failed(0), watcher=watcher) == [DOWN, "MONITOR ERROR monitor: disk_full"]
        assert watched.subjects(failed(5), watcher=watcher) == []
        assert backlog(watched.home)[0] == 2
    disk.f_bavail = disk.f_blocks
    assert watched.subjects(failed(10), watcher=watcher) == ["RECOVERED monitor: was disk_full"]
    assert (watched.subjects(), backlog(watched.home)[0]) == ([], 0)


LOSSES = {
    "overwritten": lambda path: path.write_text("not a database " * 20),
    "cut in half": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "emptied": lambda path: path.write_bytes(b""),
    "removed": lambda path: path.unlink(),
}


def lose_the_database(watched, how):
    with closing(sqlite3.connect(watched.home.database)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    LOSSES[how](watched.home.database)


def test_a_failure_that_meets_a_damaged_database_pages_and_is_recorded_in_a_new_one(watched):
    watched.home.create()
    watched.home.database.write_text("not a database " * 20)
    with pytest.raises(sqlite3.DatabaseError):
        watched.commit(result := failed())
    down, fault = watched.notices()
    assert down.subject.endswith(DOWN) and "may recover without an alert" in fault.body
    with History(watched.home.database) as history:
        assert (history.get(result.run_id), watched.subjects(), backlog(watched.home)[0]) == (result, [], 0)


def test_losing_the_watchers_copy_too_is_not_passed_over_in_silence(watched):
    watched.notices(failed(0))
    lose_the_database(watched, "emptied")
    (watched.home.path / "watcher.copy").write_text("damaged")
    assert ["may recover without an alert" in notice.body for notice in watched.notices()] == [True]
    assert watched.subjects(failed(5)) == [DOWN]


def test_a_database_that_still_opens_is_left_alone_and_each_notice_goes_once(watched):
    watched.notices(passed(0))
    with closing(sqlite3.connect(watched.home.database)) as database:
        database.execute("DROP TABLE incidents")
    told = [watched.subjects(result) for result in (failed(5), failed(10), passed(15))]
    assert told == [[DOWN, CANNOT_RECORD], [], ["RECOVERED chat/acme: was server_error"]]
    assert list(watched.home.path.glob("*damaged*")) == []


@pytest.mark.parametrize("table", ["watcher", "silences", "acks", "backoffs"])
def test_damage_to_a_table_that_only_the_watcher_misses_costs_no_notice(watched, table):
    watched.notices(passed(0))
    with closing(sqlite3.connect(watched.home.database)) as database:
        database.execute(f"DROP TABLE {table}")
    told = [watched.subjects(result) for result in (failed(5), failed(10), passed(15))]
    assert told == [[DOWN, CANNOT_RECORD], [], ["RECOVERED chat/acme: was server_error"]]


def test_a_result_that_the_disk_cannot_take_reaches_the_watcher_unless_others_could_have_written_it(
    watched, monkeypatch, tmp_path
):
    monkeypatch.setattr(files, "spare_room", lambda: tmp_path)
    Fallback(watched.home).put(result := failed())  # there is no state folder to take it
    memory = files.spare_for(watched.home.outbox)
    memory.chmod(0o777)
    assert watched.subjects() == []
    memory.chmod(0o700)
    [notice] = watched.notices()
    assert notice.subject.endswith(DOWN) and "No evidence is on the monitor's disk" in notice.body
    with History(watched.home.database) as history:
        assert (history.get(result.run_id), backlog(watched.home)[0]) == (result, 0)


def test_a_damaged_row_in_the_queue_is_told_and_holds_up_no_other(watched):
    lost, _ = watched.commit(failed(0, flow="shop")), watched.commit(failed(1))
    with closing(sqlite3.connect(watched.home.database)) as database, database:
        database.execute("UPDATE runs SET result = x'00ff00ff' WHERE run_id = ?", [lost.run_id])
    assert (watched.subjects(), watched.subjects()) == ([DOWN, "MONITOR ERROR monitor: unreadable_result"], [])


def test_a_newer_versions_database_is_left_alone(watched):
    watched.notices(passed())
    with closing(sqlite3.connect(watched.home.database)) as database:
        database.execute("PRAGMA user_version = 99")
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    before = watched.home.database.read_bytes()
    Fallback(watched.home).put(failed(1))
    down, fault = watched.notices()
    assert down.subject.endswith(DOWN) and "Upgrade synthmon" in fault.body
    assert watched.home.database.read_bytes() == before


@pytest.mark.parametrize(("loss", "restarted"), [*product(LOSSES, [True]), ("emptied", False), ("removed", False)])
def test_losing_the_incidents_is_told_and_costs_no_recovery(watched, loss, restarted):
    watcher = watched.listener()
    assert watched.subjects(failed(0), watcher=watcher) == [DOWN]
    if restarted:
        watcher = None
        gc.collect()  # and so its connection closes, as at an exit
    lose_the_database(watched, loss)
    with suppress(sqlite3.Error):
        watched.commit(passed(5))
    told = watched.subjects(watcher=watcher)
    assert sorted(told) == [CANNOT_RECORD, "RECOVERED chat/acme: was server_error"]
    assert (watched.subjects(passed(10)), open_episodes(watched.home)) == ([], [])
    assert len(list(watched.home.path.glob("history.db.damaged-*Z"))) == (loss in ("overwritten", "cut in half"))


def test_a_recovery_that_was_still_owed_outlives_the_loss_however_many_passes_followed(watched, webhook):
    watched.write("synthmon.yaml", f"alerts: {{apprise: '{webhook.channel}'}}")
    watched.notices(failed(0), watcher=watched.watcher())
    webhook.routes = {"/hook/s3cret-token": 503}
    watched.notices(passed(5), passed(10), passed(15), watcher=watched.watcher())
    lose_the_database(watched, "emptied")
    webhook.routes, webhook.hits = {}, []
    assert watched.watcher().drain() == 0 and sum("RECOVERED chat/acme" in hit.body for hit in webhook.hits) == 1
    assert (watched.subjects(passed(20)), open_episodes(watched.home)) == ([], [])


def offline(minute, flow):
    return failed(minute, Cause.MONITOR_OFFLINE, flow=flow, site=f"https://{flow}.example.com")


def test_our_own_network_is_one_notice_however_many_checks_meet_it(watched):
    assert watched.subjects(failed(0)) == [DOWN]
    told = [watched.subjects(offline(minute, flow)) for minute, flow in enumerate(["shop", "chat", "docs"], start=1)]
    assert told == [["MONITOR ERROR monitor: monitor_offline"], [], []]
    assert watched.subjects(failed(5)) == ["RECOVERED monitor: was monitor_offline"]
    assert watched.subjects(passed(6, flow="shop"), passed(7)) == ["RECOVERED chat/acme: was server_error"]


def test_word_of_our_own_network_waits_until_it_can_be_sent(watched, webhook):
    watched.write("synthmon.yaml", f"alerts: {{apprise: ['{webhook.channel}', '{webhook.channel}2']}}")
    watcher, webhook.routes = watched.watcher(), {"/hook/s3cret-token": 503, "/hook/s3cret-token2": 503}
    for minute in range(0, 40, 5):
        watched.notices(offline(minute, "chat"), offline(minute, "shop"), watcher=watcher)
    webhook.routes, webhook.hits = {}, []
    watched.notices(passed(45), passed(45, flow="shop"), watcher=watcher)
    assert [json.loads(body)["title"] for body in webhook.posted("/hook/s3cret-token")] == [
        "[synthmon] MONITOR ERROR monitor: monitor_offline",
        "[synthmon] RECOVERED monitor: was monitor_offline",
    ]


def test_a_watcher_that_was_paused_gives_the_daemon_time_before_calling_a_check_overdue(watched, monkeypatch):
    watched.write("flows/chat.yaml", "profile: acme\nschedule: every 5m\nsteps: [chat]")
    watcher = watched.listener()
    watched.notices(passed(), watcher=watcher, can_wait=True)
    watched.wait(hours=1)
    monkeypatch.setattr(awake._detector, "lost", awake.lost() + 3600)
    assert watched.subjects(watcher=watcher, can_wait=True) == []
    watched.wait(minutes=2)
    assert watched.subjects(watcher=watcher, can_wait=True) == ["OVERDUE chat/acme"]


def test_a_broken_file_is_told_if_it_stays_broken_and_again_when_it_is_fixed(watched):
    watcher, sound = watched.listener(), (watched.root / "flows/chat.yaml").read_text()

    def after(text, seconds):
        watched.write("flows/chat.yaml", text)
        watched.wait(seconds=seconds)
        return watched.notices(watcher=watcher, can_wait=True)

    assert after("profile: acme\nsteps: [", 0) + after(sound, 30) + after(f"{sound}\nshedule: 5m", 60) == []
    [notice] = after(f"{sound}\nshedule: 5m", 60)
    assert notice.subject.endswith("project_broken") and "flows/chat.yaml:3: shedule: unknown key" in notice.body
    assert [notice.body for notice in after(sound, 1)] == ["flows/chat.yaml has no mistakes now."]


def test_unreadable_entries_are_set_aside_and_told_once(watched):
    watched.home.create()
    Fallback(watched.home).put(result := failed())
    (watched.home.outbox / "0.json").write_text("{ half")
    (watched.home.outbox / "folder.json").mkdir()
    naive = (watched.home.outbox / f"{result.run_id}.json").read_text().replace(result.run_id, "naive")
    (watched.home.outbox / "naive.json").write_text(naive.replace(':00Z"', ':00"'))
    down, fault = watched.notices()
    assert down.subject.endswith(DOWN) and fault.subject.endswith("monitor: unreadable_result")
    assert all(f"unreadable/{name}.json" in fault.body for name in ("0", "folder", "naive"))
    assert (watched.home.outbox / "unreadable/0.json").read_text() == "{ half"
    watched.wait(hours=9)
    assert watched.subjects() == [DOWN]


def test_with_no_destination_in_the_settings_the_flows_own_are_told(watched, webhook, disk):
    watched.write("flows/chat.yaml", f"profile: acme\nsteps: [chat]\nalerts: {{apprise: '{webhook.channel}'}}")
    disk.f_bavail = 0
    assert watched.watcher().drain() == 0
    assert "disk_full" in webhook.hits[0].body
