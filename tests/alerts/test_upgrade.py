"""State folders that each release left, with one check in each situation that its flow is named after."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from monitor.store import upgrade
from monitor.store.accounts import Account
from monitor.store.alert_tables import acks_in_force, ended_episodes, notifications_of, open_episodes
from monitor.store.history import History
from monitor.store.store import backlog, markers
from tests.store.results import START, passed

RELEASED = Path(__file__).parents[1] / "store/released"
FLOWS = ("over", "told", "pending", "muted", "untaken", "shop", "search")


@pytest.fixture(params=["1", "2"])
def release(request, watched, webhook):
    shutil.copytree(RELEASED / request.param, watched.home.path)
    for dump in watched.home.path.glob("*.sql"):
        with closing(sqlite3.connect(dump.with_suffix(".db"))) as database:
            database.executescript(dump.read_text())
    for flow in FLOWS:
        watched.write(f"flows/{flow}.yaml", "profile: acme\nsteps: [chat]")
    watched.write("synthmon.yaml", 'alerts: {apprise: ["${MAIL}", "${PAGER}"]}')
    watched.write(".env", f"MAIL={webhook.url}/mail\nPAGER={webhook.url}/pager")
    watched.wait(minutes=8)
    return request.param


def heard(watched, webhook, *results):
    webhook.hits.clear()
    for result in results:
        watched.commit(result)
    assert watched.watcher().drain() == 0
    return sorted("{} {headline} {check}".format(hit.path, **json.loads(hit.body)) for hit in webhook.hits)


def test_every_result_comes_back_value_for_value_with_the_rest_of_the_record(watched, release):
    with closing(sqlite3.connect(watched.home.database)) as database:
        before = {run_id: json.loads(text) for run_id, text in database.execute("SELECT run_id, result FROM results")}
    with History(watched.home.database) as history:
        for run_id, stored in before.items():
            assert history.get(run_id).model_dump(mode="json", exclude_unset=True) == stored
        assert history.latest("over/acme").verdict == "healthy" and len(history.totals("over/acme")) == 2
    assert Account(watched.home, "https://chat.example.com", "probe").read().code_spent_until == 1798193220
    assert [marker.check for marker in markers(watched.home)] == ["told/acme"]
    [over] = ended_episodes(watched.home, "over/acme")
    assert (over.since, len(notifications_of(watched.home, over.id))) == (START, 4 if release == "2" else 0)
    assert acks_in_force(watched.home).keys() == ({"shop/acme", "search/acme"} if release == "2" else set())
    assert not (watched.home.path / "alerts.db").exists()


def test_what_was_pending_is_sent_once_and_nothing_that_was_told_is_told_again(watched, webhook, release):
    assert heard(watched, webhook) == [
        "/mail DOWN untaken/acme",
        "/pager DOWN pending/acme",
        "/pager DOWN untaken/acme",
    ]
    assert (heard(watched, webhook), backlog(watched.home)[0]) == ([], 0)
    watched.wait(hours=1)
    assert heard(watched, webhook) == ["/mail DOWN muted/acme", "/pager DOWN muted/acme"]


def test_each_open_incident_recovers_under_the_page_that_it_had(watched, release):
    watched.notices()
    pages = {episode.shared or episode.check for episode in open_episodes(watched.home)} - {
        "muted/acme",
        "untaken/acme",
    }
    notices = watched.notices(*(passed(9, flow=flow) for flow in FLOWS))
    resolved = {page for notice in notices for one in notice.updates if not one.is_open for page in one.pages}
    assert pages < resolved and len(pages) == (3 if release == "2" else 2) and open_episodes(watched.home) == []


def test_a_damaged_alerts_db_costs_no_result_and_no_alert(watched, webhook, release):
    (watched.home.path / "alerts.db").write_text("not a database " * 20)
    assert {"/pager DOWN pending/acme", "/pager DOWN untaken/acme"} < {*heard(watched, webhook)}


def test_an_upgrade_that_has_to_wait_for_room_loses_no_incident_notice_or_mute(watched, webhook, release, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(upgrade, "import_files", full)
        watched.watcher().drain()
    watched.watcher().drain()
    told = ["{} {headline} {check}".format(hit.path, **json.loads(hit.body)) for hit in webhook.hits]
    assert sorted(one for one in told if "/acme" in one) == [
        "/mail DOWN untaken/acme",
        "/pager DOWN pending/acme",
        "/pager DOWN untaken/acme",
    ]
    assert {"told/acme", "muted/acme"} < {episode.check for episode in open_episodes(watched.home)}
    assert len(ended_episodes(watched.home, "over/acme")) == 1
