import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import product

import pytest

from monitor.domain.result import ModelUsage, StepResult, Timings
from monitor.store import database
from monitor.store.history import History
from tests.store.results import START, failed, passed


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.db"


def ask(path, query):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(query).fetchall()


def test_a_result_is_there_after_reopening(path):
    result = failed(vars={"model": "x'); DROP TABLE results; --"})
    with History(path) as history:
        history.add(result)
    with History(path) as history:
        assert history.get(result.run_id) == result
        assert history.newest(result.check) == [result]
        assert history.get("unknown") is None


def test_adding_a_run_again_changes_nothing(path):
    result = passed()
    with History(path) as history:
        history.add(result)
        history.add(failed(run_id=result.run_id))
        assert history.newest("chat/acme") == [result]


def test_a_check_has_its_own_newest_results_last_pass_and_first_failure(path):
    results = [failed(0), passed(1), failed(2), failed(3), passed(4)]
    with History(path) as history:
        for result in [passed(9, vars={"model": "GPT"}), *reversed(results)]:
            history.add(result)
        assert history.newest("chat/acme", limit=2) == [results[4], results[3]]
        assert history.last_pass("chat/acme") == results[4]
        assert history.last_pass("chat/acme", before=results[3].started_at) == results[1]
        assert history.last_pass("chat/acme", before=results[0].started_at) is None
        assert history.first_failure("chat/acme") == results[0]
        assert history.first_failure("chat/acme", after=results[1].started_at) == results[2]


@pytest.mark.parametrize("question", ["newest", "last_pass", "first_failure", "backoff_until"])
def test_questions_about_a_check_neither_scan_nor_sort(path, question):
    queries = []
    with History(path) as history:
        history.db.set_trace_callback(queries.append)
        getattr(history, question)("chat/acme")
    plan = [step for *_, step in ask(path, f"EXPLAIN QUERY PLAN {queries[0]}") if "SUBQUERY" not in step]
    assert plan and all(step.startswith("SEARCH") for step in plan), plan


def test_many_writers_can_start_on_a_new_file_together(path):
    def add(minute):
        with History(path) as history:
            history.add(passed(minute))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(32)))
    assert ask(path, "SELECT count(*) FROM results") == [(32,)]
    assert ask(path, "PRAGMA journal_mode") == [("wal",)]


def test_an_older_database_is_upgraded_and_keeps_its_rows(path, monkeypatch):
    with History(path) as history:
        history.add(passed())
    monkeypatch.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, "ALTER TABLE runs ADD note DEFAULT 'new'"))
    History(path).close()
    assert ask(path, "SELECT note FROM runs") == [("new",)]
    assert ask(path, "PRAGMA user_version") == [(len(database.MIGRATIONS),)]


def test_a_failed_migration_leaves_no_trace(path, monkeypatch):
    History(path).close()
    before = ask(path, "SELECT name FROM sqlite_master"), ask(path, "PRAGMA user_version")
    monkeypatch.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, "CREATE TABLE half (x); NONSENSE"))
    with pytest.raises(sqlite3.OperationalError):
        History(path)
    assert (ask(path, "SELECT name FROM sqlite_master"), ask(path, "PRAGMA user_version")) == before


def test_a_newer_database_is_refused(path):
    ask(path, "PRAGMA user_version = 99")
    with pytest.raises(database.NewerDatabase, match="newer synthmon.*Upgrade"):
        History(path)
    assert ask(path, "SELECT name FROM sqlite_master") == []


def test_tokens_count_once_towards_their_day_and_outlast_their_rows(path):
    usage = ModelUsage(calls=1, input_tokens=100, output_tokens=11)
    today = [passed(0, model=usage), failed(1, model=usage)]
    with History(path) as history:
        for result in [*today, *today, passed(24 * 60, model=usage)]:
            history.add(result)
        assert history.forget(before=START + timedelta(days=9)) == 2
        assert [history.tokens_spent(START.date() + timedelta(days)) for days in (-1, 0, 1)] == [0, 222, 111]


def test_the_latest_result_is_the_last_one_made_even_if_the_clock_was_set_back(path):
    now = datetime.now(UTC)
    before, after = passed(started_at=now + timedelta(minutes=59)), failed(1, started_at=now)
    with History(path) as history:
        for result in (before, after, passed(2)):  # the last is an old one that comes late
            history.add(result)
        assert history.latest("chat/acme") == after


def test_a_year_of_200_request_checks_would_fit_in_8_gb_and_each_result_comes_back_whole(path):
    chance, results = random.Random(1), []
    for minute, number in product(range(0, 24 * 60, 5), range(20)):
        timings = Timings(**{phase: chance.randint(1, 400) for phase in Timings.model_fields})
        began = START + timedelta(minutes=minute, microseconds=chance.randrange(10**6))
        step = StepResult(
            name="request /api/v2/tickets", verdict="healthy", duration_ms=chance.randint(9, 900), started_at=began
        ).model_copy(update={"timings": timings, "proof": "proved"})
        fields = {"duration_ms": chance.randint(9, 900), "evidence_dir": None, "requests": ["GET /api/v2/tickets 200"]}
        results.append(passed(minute, flow=f"tickets-of-a-customer-{number}", steps=[step], **fields))
    with History(path) as history, database.transaction(history.db):
        for result in results:
            history.add(result)
        assert [history.get(result.run_id) for result in results[::97]] == results[::97]
    assert path.stat().st_size / len(results) * 200 * 288 * 365 < 8e9


def test_retention_takes_a_days_sample_only_with_its_last_run(path):
    results = [passed(0), passed(60), passed(24 * 60), passed(48 * 60)]
    with History(path) as history:
        for result in results:
            history.add(result)
        history.forget(before=results[1].started_at)
        assert history.newest("chat/acme") == results[:0:-1]
        history.forget(before=results[3].started_at)
    assert ask(path, "SELECT count(*) FROM samples") == [(1,)]
