"""The summaries that charts are drawn from."""

import sqlite3
from datetime import timedelta

import pytest

from monitor.domain.result import LocationResult, OtherAttempt, PageLoad, Round, StepResult
from monitor.domain.verdict import Cause
from monitor.store import summaries
from monitor.store.history import History
from monitor.store.summaries import DAY_MS, Summary, failed_at_first, measurements, rounded
from tests.store.results import START, failed, passed

MIDNIGHT = int(START.timestamp() * 1000) // DAY_MS * DAY_MS


@pytest.fixture
def history(tmp_path):
    with History(tmp_path / "history.db") as history:
        yield history


def step(name, ms=100, cause=None, **fields):
    verdict = cause.verdict if cause else "healthy"
    return StepResult(**{"name": name, "verdict": verdict, "cause": cause, "duration_ms": ms} | fields)


def location(name, ms=100, cause=None):
    verdict = cause.verdict if cause else "healthy"
    return LocationResult(name=name, verdict=verdict, cause=cause, description="", started_at=START, duration_ms=ms)


def kept(history, hours=24):
    rows = summaries.stored(history.db, 1, hours, MIDNIGHT, MIDNIGHT + 9 * DAY_MS)
    return [Summary.unpack(row.packed) for row in rows]


def test_rounding_keeps_the_order_and_the_stated_error():
    values = [*range(30_000), *range(30_000, 10**10, 999_983)]
    assert all(abs(rounded(value) - value) <= value * 0.0125 for value in values)
    assert list(map(rounded, values)) == sorted(map(rounded, values))
    assert len({rounded(value) for value in range(1000, 10_000)}) <= 161


def test_only_what_passed_is_timed():
    steps = [
        step("login", 900),
        step("search", 5000, Cause.SLOW),
        step(
            "chat", 3, Cause.SERVER_ERROR, rounds=[Round(first_text_ms=1)], page_loads=[PageLoad(address="/", bytes=9)]
        ),
        step("logout", 0, verdict="skipped"),
    ]
    result = failed(steps=steps, locations=[location("north", 7, Cause.SERVER_ERROR), location("south", 80)])
    assert measurements(result) == {"step:1:login": 900, "step:1:search": 5000, "location:1:south": 80}
    assert Summary.of(result).failures == {"run:1:": 1, "step:1:chat": 1, "location:1:north": 1}


def test_steps_of_one_name_and_their_page_loads_are_kept_apart():
    loads = [PageLoad(address="/a", ttfb_ms=30, lcp_ms=500, cls=0), PageLoad(address="/b", ttfb_ms=70, bytes=1234)]
    steps = [step("next", 0, verdict="skipped"), step("next", 2, page_loads=loads), step("next", 3, cleanup=True)]
    assert measurements(passed(steps=steps)) == {
        "run:1:": 4210,
        "step:2:next": 2,
        "lcp:2:next": 500,
        "cls:2:next": 0,
        "ttfb:2:next": 70,
        "bytes:2:next": 1234,
        "step:1:next (cleanup)": 3,
    }


def after(cause):
    return {"attempts": 2, "other_attempts": [OtherAttempt(number=1, steps=[step("chat", cause=cause)])]}


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (passed(), False),
        (failed(cause=Cause.SLOW), False),
        (passed(**after(Cause.MONITOR_STALLED)), False),
        (failed(), True),
        (failed(cause=Cause.FLAKY), True),  # as the first release stored it, with no steps of the other attempt
        (failed(cause=Cause.RATE_LIMITED, **after(Cause.SERVER_ERROR)), True),
        (passed(locations=[location("north"), location("south", cause=Cause.FLAKY)]), True),
        (failed(cause=Cause.REGIONAL_FAILURE, locations=[location("south", cause=Cause.UNREACHABLE)]), True),
        (failed(cause=Cause.BOT_CHECK), None),
        (failed(cause=Cause.BROWSER_FAILED), None),
    ],
)
def test_a_first_attempt_fails_only_by_the_sites_fault(result, expected):
    assert failed_at_first(result) is expected


def test_commits_in_any_order_give_what_reading_the_runs_gives(history):
    results = [passed(70, duration_ms=300), failed(5), passed(24 * 60, healed=True), passed(0, duration_ms=300)]
    for result in [*results, results[0]]:
        history.add(result)
    days, hours = kept(history), kept(history, 1)
    assert [(day.runs, day.failed_at_first, day.healed) for day in days] == [(3, 1, 0), (1, 0, 1)]
    assert days[0].histograms["run:1:"] == {300: 2} and [hour.runs for hour in hours] == [2, 1, 1]
    history.db.execute("DELETE FROM summaries")
    assert kept(history) == [None, None]
    for day in (MIDNIGHT, MIDNIGHT + DAY_MS):
        summaries.rebuild(history.db, 1, day)
    assert (kept(history), kept(history, 1)) == (days, hours)


def test_a_rebuild_holds_up_no_commit_and_misses_none(history, tmp_path):
    history.add(passed(0))
    with History(tmp_path / "history.db", shared=True) as runner:  # which would not wait for a lock
        summaries.rebuild(history.db, 1, MIDNIGHT, lambda: runner.add(failed(1)))
    assert [(day.runs, day.failed_at_first) for day in kept(history)] == [(2, 1)]


@pytest.mark.parametrize("damage", ["UPDATE summaries SET value = x'00ff'", "DROP TABLE summaries"])
def test_damage_to_a_summary_fails_no_commit(history, damage):
    history.add(passed(0))
    history.db.execute(damage)
    history.add(second := passed(1))
    assert history.latest("chat/acme") == second


def test_a_commit_that_sqlite_has_undone_is_not_taken_for_done(history):
    history.db.execute("CREATE TRIGGER undo BEFORE INSERT ON summaries BEGIN SELECT RAISE(ROLLBACK, 'no room'); END")
    with pytest.raises(sqlite3.Error, match="no room"):
        history.add(passed())


def test_a_damaged_result_counts_as_a_run_with_no_figures(history):
    history.add(passed(0))
    history.add(passed(1))
    history.db.execute("UPDATE runs SET result = x'00ff' WHERE id = 1")
    summaries.rebuild(history.db, 1, MIDNIGHT)
    assert [(day.runs, day.judged) for day in kept(history)] == [(2, 1)]


def test_retention_takes_summaries_with_their_runs(history):
    for minute in (0, 24 * 60, 25 * 60, 48 * 60):
        history.add(passed(minute))
    history.forget(before=START + timedelta(hours=25))
    assert history.db.execute("SELECT hours, count(*) FROM summaries GROUP BY 1").fetchall() == [(1, 2), (24, 2)]
    assert [day and day.runs for day in kept(history)] == [None, 1]  # the day that lost a run is out of date
