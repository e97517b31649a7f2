import sqlite3
from contextlib import closing
from datetime import timedelta

from monitor.store import database
from monitor.store.history import History
from tests.store.results import START, failed, passed


def test_an_older_history_is_tallied_on_upgrade_and_each_run_counts_once(tmp_path, monkeypatch):
    path, results = tmp_path / "history.db", [passed(0, healed=True), failed(70), passed(80), passed(200)]
    with monkeypatch.context() as older:
        older.setattr(database, "MIGRATIONS", database.MIGRATIONS[:1])
        with History(path) as history:
            history.add(results[0])
            history.add(results[1])
    with History(path) as history:
        for result in results:
            history.add(result)
        uptimes = [history.tallies.uptime("chat/acme", START + timedelta(minutes=n)) for n in (-90, 1, 70, 71, 201)]
        assert uptimes == [3 / 4, 2 / 3, 2 / 3, 1, None]

        history.forget(before=START + timedelta(minutes=75))
        assert history.tallies.uptime("chat/acme", START - timedelta(days=1)) == 1
        assert history.tallies.totals("chat/acme") == [("healthy", 3, 1, 0), ("unhealthy", 1, 0, 0)]
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT count(*) FROM hourly").fetchone() == (2,)
