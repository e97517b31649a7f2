import sqlite3
import stat
from contextlib import closing

import pytest

from monitor.domain.result import ModelUsage
from monitor.store import alerts_db
from monitor.store.history import History
from monitor.store.incidents import open_incidents
from monitor.store.outbox import Outbox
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
    def full(*_):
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


@pytest.mark.parametrize("name", ["history.db", "alerts.db"])
def test_a_damaged_database_silences_nothing_and_loses_no_result(watched, name):
    result, watcher = watched.commit(failed()), watched.listener()
    (watched.home.path / name).write_text("not a database " * 20)
    assert watched.subjects(watcher=watcher) == [DOWN, CANNOT_RECORD]
    (watched.home.path / name).unlink()
    watched.wait(minutes=1)
    assert watched.subjects(watcher=watcher) == [RECORDS_AGAIN]
    assert (watched.subjects(), len(open_incidents(watched.home))) == ([], 1)
    with History(watched.home.database) as history:
        assert history.get(result.run_id) == result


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
