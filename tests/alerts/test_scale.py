import sqlite3
from contextlib import closing

from tests.store.results import failed, passed


def test_a_pass_only_searches_the_history_so_its_size_does_not_matter(watched, monkeypatch):
    watched.write("flows/chat.yaml", "profile: acme\nsteps: [chat]\nschedule: every 5m")
    for result in [passed(0), failed(1), passed(2)]:
        watched.commit(result)
    statements, connect = [], sqlite3.connect

    def traced(path, **options):
        connection = connect(path, **options)
        if path == watched.home.database:
            connection.set_trace_callback(statements.append)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    assert len(watched.notices()) == 2
    with closing(connect(watched.home.database)) as database:
        queries = [text for text in statements if text.startswith(("SELECT", "INSERT", "UPDATE", "DELETE"))]
        steps = [step for query in queries for *_, step in database.execute(f"EXPLAIN QUERY PLAN {query}")]
    # Nothing is sorted, and only the few checks that are backing off are scanned.
    assert steps and all(step.startswith("SEARCH") or step == "SCAN backoffs" for step in steps), steps
    to_its_row = ("check_name=? AND ok=? AND started_ms<?", "run_id=?")
    assert all(any(way in step for way in to_its_row) for step in steps if " results " in step), steps
