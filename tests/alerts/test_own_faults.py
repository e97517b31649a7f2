import errno
import json
import sqlite3
import stat
from contextlib import closing

import pytest

from monitor.domain import awake
from monitor.domain.result import ModelUsage
from monitor.domain.verdict import Cause
from monitor.store import alerts_db, pulse, spare
from monitor.store.history import History
from monitor.store.incidents import open_incidents
from monitor.store.outbox import Entry, Outbox
from tests.store.results import commit, failed, passed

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
        patch.setattr(alerts_db, "writing", full)
        assert watched.subjects(failed(0), watcher=watcher) == [DOWN, "MONITOR ERROR monitor: disk_full"]
        assert watched.subjects(failed(5), watcher=watcher) == []
        assert len(Outbox(watched.home.outbox).waiting()) == 2
    disk.f_bavail = disk.f_blocks
    assert watched.subjects(failed(10), watcher=watcher) == ["RECOVERED monitor: was disk_full"]
    assert (watched.subjects(), Outbox(watched.home.outbox).waiting()) == ([], [])


def test_a_damaged_history_silences_nothing_and_loses_no_result(watched):
    result, watcher = watched.commit(failed()), watched.listener()
    watched.home.database.write_text("not a database " * 20)
    assert watched.subjects(watcher=watcher) == [DOWN, CANNOT_RECORD]
    watched.home.database.unlink()
    watched.wait(minutes=1)
    assert watched.subjects(watcher=watcher) == [RECORDS_AGAIN]
    assert (watched.subjects(), len(open_incidents(watched.home))) == ([], 1)
    with History(watched.home.database) as history:
        assert history.get(result.run_id) == result


LOSSES = {
    "overwritten": lambda path: path.write_text("not a database " * 20),
    "cut in half": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "emptied": lambda path: path.write_bytes(b""),
    "a garbled row": lambda path: path.write_bytes(path.read_bytes().replace(b'"check":', b'"chekc":')),
}


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("loss", LOSSES)
def test_losing_the_incidents_is_told_and_costs_no_recovery(watched, loss, restarted):
    watcher = watched.listener()
    assert watched.subjects(failed(0), watcher=watcher) == [DOWN]
    LOSSES[loss](alerts_db.path_in(watched.home))
    told = watched.subjects(passed(5), watcher=None if restarted else watcher)
    assert told == [CANNOT_RECORD, "RECOVERED chat/acme: was server_error"]
    assert (watched.subjects(passed(10)), open_incidents(watched.home)) == ([], [])
    assert len(list(watched.home.path.glob("alerts.db.damaged-*"))) == (loss != "emptied")


def test_a_recovery_that_was_still_owed_outlives_the_loss_however_many_passes_followed(watched, webhook):
    watched.write("synthmon.yaml", f"alerts: {{apprise: '{webhook.channel}'}}")
    watched.notices(failed(0), watcher=watched.watcher())
    webhook.routes = {"/hook/s3cret-token": 503}
    watched.notices(passed(5), passed(10), passed(15), watcher=watched.watcher())
    LOSSES["emptied"](alerts_db.path_in(watched.home))
    assert watched.subjects() == [CANNOT_RECORD, "RECOVERED chat/acme: was server_error"]
    assert (watched.subjects(passed(20)), open_incidents(watched.home)) == ([], [])


@pytest.mark.parametrize("loss", [LOSSES["emptied"], lambda path: path.unlink()])
def test_losing_the_history_too_is_not_passed_off_as_restored(watched, loss):
    watched.notices(failed(0))
    pulse.beat(watched.home, "watcher")
    loss(alerts_db.path_in(watched.home))
    watched.home.database.write_bytes(b"damaged " * 600)
    assert any("may recover without a notice" in notice.body for notice in watched.notices())


def test_an_incident_that_is_rebuilt_is_announced_again_since_nobody_may_have_heard(watched):
    watched.notices(passed(0))
    commit(watched.home, failed(5), alert=False)
    alerts_db.path_in(watched.home).unlink()
    assert [watched.subjects(*results) for results in ([], [failed(10)], [failed(15)])] == [[], [DOWN], []]


def test_a_result_that_the_disk_cannot_take_reaches_the_watcher_and_later_the_history(watched, monkeypatch, tmp_path):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(spare, "spare_room", lambda: tmp_path)
    result = failed()
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr("monitor.store.store.write_atomically", full)
        commit(watched.home, result, alert=True)
    [notice] = watched.notices()
    assert notice.subject.endswith(DOWN) and "None is on the monitor's disk" in notice.body
    with History(watched.home.database) as history:
        assert (history.get(result.run_id), Outbox(watched.home.outbox).waiting()) == (result, [])


def test_a_spare_folder_that_others_can_write_to_is_not_believed(watched, monkeypatch, tmp_path):
    monkeypatch.setattr(spare, "spare_room", lambda: tmp_path)
    Outbox(watched.home.outbox).put_in_memory(Entry(result=failed()))
    spare.spare_for(watched.home.outbox).chmod(0o777)
    assert watched.subjects() == []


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
    watched.notices(passed(), watcher=watcher, patient=True)
    watched.wait(hours=1)
    monkeypatch.setattr(awake._watch, "lost", awake.lost() + 3600)
    assert watched.subjects(watcher=watcher, patient=True) == []
    watched.wait(minutes=2)
    assert watched.subjects(watcher=watcher, patient=True) == ["OVERDUE chat/acme"]


def test_a_newer_versions_records_are_left_alone(watched):
    watched.notices(passed())
    path = alerts_db.path_in(watched.home)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    down, fault = watched.notices(failed(1))
    assert down.subject.endswith(DOWN) and "Upgrade synthmon" in fault.body and path.read_bytes() == before


def test_an_older_versions_records_are_upgraded(watched, monkeypatch):
    watched.notices(failed())
    monkeypatch.setattr(alerts_db, "MIGRATIONS", (*alerts_db.MIGRATIONS, ("ALTER TABLE mutes ADD COLUMN why TEXT",)))
    assert alerts_db.read(watched.home, "SELECT why FROM mutes") == []
    assert len(open_incidents(watched.home)) == 1


def test_a_broken_file_is_told_if_it_stays_broken_and_again_when_it_is_fixed(watched):
    watcher, sound = watched.listener(), (watched.root / "flows/chat.yaml").read_text()

    def after(text, seconds):
        watched.write("flows/chat.yaml", text)
        watched.wait(seconds=seconds)
        return watched.notices(watcher=watcher, patient=True)

    assert after("profile: acme\nsteps: [", 0) + after(sound, 30) + after(f"{sound}\nshedule: 5m", 60) == []
    [notice] = after(f"{sound}\nshedule: 5m", 60)
    assert notice.subject.endswith("project_broken") and "flows/chat.yaml:3: shedule: unknown key" in notice.body
    assert [notice.body for notice in after(sound, 1)] == ["flows/chat.yaml has no mistakes now."]


def test_unreadable_entries_are_set_aside_and_told_once(watched):
    result = watched.commit(failed())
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
