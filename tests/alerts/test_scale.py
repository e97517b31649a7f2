import sqlite3
from contextlib import closing

from tests.store.results import failed, passed


def test_a_pass_only_searches_the_history_so_its_size_does_not_matter(watched, monkeypatch):
    watched.write("flows/chat.yaml", "profile: acme\nsteps: [chat]\nschedule: every 5m")
    for result in [passed(0), failed(1), passed(2)]:
        watched.commit(result)
    statements, connect = [], sqlite3.connect

    def traced(path, *given, **options):
        connection = connect(path, *given, **options)
        if "history.db" in str(path):
            connection.set_trace_callback(statements.append)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    assert len(watched.notices()) == 2
    with closing(connect(watched.home.database)) as database:
        queries = [text for text in statements if text.startswith(("SELECT", "INSERT", "UPDATE", "DELETE"))]
        steps = [step for query in queries for *_, step in database.execute(f"EXPLAIN QUERY PLAN {query}")]
    # Only what is live or small is scanned.
    scanned = {step.split()[1] for step in steps if not step.startswith("SEARCH") and "SUBQUERY" not in step}
    assert steps and scanned <= {
        "backoffs",
        "watcher",
        "queue",
        "silences",
        "acks",
        "check_states",
        "maintenance_flows",
    }, steps
