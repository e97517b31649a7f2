"""Sums up each hour and each day of a check's runs, so that a chart need not decompress months of results.

A summary holds a histogram of each series, and histograms add up, so any period has true percentiles. It is only a
cache: one that has not counted exactly the runs that the history holds is out of date, and is made again from them.
That one rule covers an upgrade, retention and damage.
"""

import logging
import sqlite3
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple, Self

from pydantic import BaseModel

from monitor.domain.result import Result, StepResult, first_text_ms
from monitor.domain.verdict import Cause, Verdict
from monitor.store.database import decompress, transaction

log = logging.getLogger(__name__)

HOUR_MS, DAY_MS = 3_600_000, 86_400_000
KINDS = ("run", "first_text", "step", "location", "lcp", "cls", "ttfb", "bytes")
_BATCH = 2000  # rows deleted at a time, so that a runner never waits long to write
_RUNS_OF_A_PERIOD = "check_id = ? AND started_ms >= ? AND started_ms < ?"


class Series(NamedTuple):
    """A series is one figure that a run can have, such as the time of its second step named `click: Next`."""

    kind: str  # one of KINDS
    name: str = ""  # of the step or location
    number: int = 1  # among the steps of that name

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.number}:{self.name}"

    @classmethod
    def of(cls, key: str) -> Self:
        kind, number, name = key.split(":", 2)
        return cls(kind, name, int(number))


def steps_by_series(steps: Iterable[StepResult]) -> Iterator[tuple[Series, StepResult]]:
    """Steps are told apart by name and not by position, so that adding one does not shift the others' charts."""
    seen = Counter[str]()
    for step in steps:
        name = f"{step.name} (cleanup)" if step.cleanup else step.name
        seen[name] += 1
        yield Series("step", name, seen[name]), step


def measurements(result: Result) -> dict[str, int]:
    """Returns a run's figures by series. Only what passed has any, since a failure may be quick or a timeout."""
    found: dict[Series, int | None] = {Series("run"): result.duration_ms if result.verdict.ok else None}
    found[Series("first_text")] = first_text_ms(step for step in result.steps if step.verdict.ok)
    for series, step in steps_by_series(result.steps):
        if step.verdict.ok:
            found[series] = step.duration_ms
            found |= {series._replace(kind=kind): value for kind, value in _page_loads(step).items()}
    for location in result.locations:
        if location.verdict.ok:
            found[Series("location", location.name)] = location.duration_ms
    return {series.key: value for series, value in found.items() if value is not None}


def _page_loads(step: StepResult) -> dict[str, int]:
    """Returns the largest of each figure among a step's page loads, with CLS in thousandths."""
    largest: dict[str, int] = {}
    for load in step.page_loads:
        shift = None if load.cls is None else round(load.cls * 1000)
        for kind, value in {"lcp": load.lcp_ms, "cls": shift, "ttfb": load.ttfb_ms, "bytes": load.bytes}.items():
            if value is not None:
                largest[kind] = max(value, largest.get(kind, 0))
    return largest


def _failures(result: Result) -> set[str]:
    """Returns the series in which the site failed: the run, a location, or a step in any attempt."""
    attempts = [result.steps, *(attempt.steps for attempt in result.other_attempts)]
    verdicts = [(series, step.verdict) for steps in attempts for series, step in steps_by_series(steps)]
    verdicts += [(Series("location", location.name), location.verdict) for location in result.locations]
    verdicts.append((Series("run"), result.verdict))
    return {series.key for series, verdict in verdicts if verdict == Verdict.UNHEALTHY}


def failed_at_first(result: Result) -> bool | None:
    """Tells whether a first attempt failed at any location. It is None if the run says nothing of the site."""
    first = (step for attempt in result.other_attempts if attempt.number == 1 for step in attempt.steps)
    if any(step.verdict == Verdict.UNHEALTHY for step in first):
        return True
    outcomes = [(result.verdict, result.cause), *((location.verdict, location.cause) for location in result.locations)]
    if any(verdict == Verdict.UNHEALTHY or cause == Cause.FLAKY for verdict, cause in outcomes):
        return True
    return False if result.verdict.ok else None


def rounded(value: int) -> int:
    """Moves a value by at most 1.25%, to one of 160 round numbers in each power of ten, so histograms stay small."""
    if value < 100:
        return max(value, 0)
    unit: int = 10 ** (len(str(value)) - 3)
    step = unit * (2 if value < 200 * unit else 5 if value < 500 * unit else 10)
    return (value + step // 2) // step * step


class Summary(BaseModel):
    runs: int = 0
    judged: int = 0  # the runs that passed or failed, and so were neither blocked nor inconclusive
    failed_at_first: int = 0
    healed: int = 0
    histograms: dict[str, dict[int, int]] = {}  # for each series, how many runs had each value
    failures: dict[str, int] = {}  # by series

    @classmethod
    def of(cls, result: Result) -> Self:
        failed = failed_at_first(result)
        return cls(
            runs=1,
            judged=int(failed is not None),
            failed_at_first=int(bool(failed)),
            healed=int(result.healed),
            histograms={key: {rounded(value): 1} for key, value in measurements(result).items()},
            failures=dict.fromkeys(_failures(result), 1),
        )

    @classmethod
    def total(cls, summaries: Iterable["Summary"]) -> Self:
        total = cls()
        for summary in summaries:
            total.add(summary)
        return total

    def add(self, other: "Summary") -> None:
        self.runs += other.runs
        self.judged += other.judged
        self.failed_at_first += other.failed_at_first
        self.healed += other.healed
        for key, count in other.failures.items():
            self.failures[key] = self.failures.get(key, 0) + count
        for key, histogram in other.histograms.items():
            own = self.histograms.setdefault(key, {})
            for value, count in histogram.items():
                own[value] = own.get(value, 0) + count

    def pack(self) -> bytes:
        return zlib.compress(self.model_dump_json(exclude_defaults=True).encode(), 1)

    @classmethod
    def unpack(cls, packed: bytes | None) -> Self | None:
        """Returns None for a summary that is missing or damaged."""
        with suppress(zlib.error, ValueError, TypeError):
            return cls.model_validate_json(zlib.decompress(packed)) if packed else None
        return None


def record(db: sqlite3.Connection, check_id: int, started_ms: int, result: Result) -> None:
    """Adds a run to its hour and its day, inside the transaction that commits it."""
    try:
        run = Summary.of(result)
        for hours in (1, 24):
            key = (check_id, hours, started_ms - started_ms % (hours * HOUR_MS))
            row = db.execute(
                "SELECT value FROM summaries WHERE (check_id, hours, start_ms) = (?, ?, ?)", key
            ).fetchone()
            summary = Summary.unpack(row and row[0]) or Summary()
            summary.add(run)
            _save(db, *key, summary)
    except Exception as error:  # a chart is not worth a result, and its summary will be made again
        if not db.in_transaction:  # SQLite has undone the run too, as on a full disk
            raise
        log.warning("a run could not be added to its check's charts (%s)", type(error).__name__)


def _save(db: sqlite3.Connection, check_id: int, hours: int, start_ms: int, summary: Summary) -> None:
    db.execute(
        "INSERT INTO summaries VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT (check_id, hours, start_ms) DO UPDATE SET runs = excluded.runs, value = excluded.value",
        (check_id, hours, start_ms, summary.runs, summary.pack()),
    )


def forget(db: sqlite3.Connection, before_ms: int) -> None:
    """Deletes the summaries of the hours and days that had ended by then."""
    for hours in (1, 24):
        old = (
            "SELECT summaries.rowid FROM checks CROSS JOIN summaries ON check_id = id WHERE hours = ? AND start_ms <= ?"
        )
        delete = f"DELETE FROM summaries WHERE rowid IN ({old} LIMIT {_BATCH})"
        while db.execute(delete, (hours, before_ms - hours * HOUR_MS)).rowcount:
            pass


class Stored(NamedTuple):
    """Holds an hour or a day that has runs."""

    start_ms: int
    runs: int
    packed: bytes | None  # its summary, unless that is out of date


def check_id_of(db: sqlite3.Connection, check: str) -> int | None:
    row = db.execute("SELECT id FROM checks WHERE name = ?", [check]).fetchone()
    return row[0] if row else None


def stored(db: sqlite3.Connection, check_id: int, hours: int, since_ms: int, until_ms: int) -> list[Stored]:
    """Returns the hours or days of a period, oldest first. It is one query, so no commit comes between its parts."""
    query = """
        WITH RECURSIVE periods(start, runs) AS (
            SELECT :since - :length, 0
            UNION ALL SELECT start + :length, (
                SELECT count(*) FROM runs INDEXED BY runs_by_check
                WHERE check_id = :check AND started_ms >= start + :length AND started_ms < start + 2 * :length
            ) FROM periods WHERE start + :length < :until
        )
        SELECT start, periods.runs, value FROM periods LEFT JOIN summaries
        ON check_id = :check AND hours = :hours AND start_ms = start AND summaries.runs = periods.runs
        WHERE periods.runs > 0 ORDER BY start
    """
    values = {"check": check_id, "hours": hours, "length": hours * HOUR_MS, "since": since_ms, "until": until_ms}
    return [Stored(*row) for row in db.execute(query, values)]


def read_runs(
    db: sqlite3.Connection, check_id: int, since_ms: int, until_ms: int, after_id: int = 0
) -> Iterator[tuple[int, int, Summary]]:
    """Yields each run's row id, start and summary. A damaged result still counts as a run."""
    period = (check_id, since_ms, until_ms)
    query = "SELECT day, ok, json FROM samples WHERE check_id = ? AND day BETWEEN ? AND ?"
    with_runs = f"SELECT id, started_ms, ok, result FROM runs WHERE {_RUNS_OF_A_PERIOD} AND +id > ?"
    rows = db.execute(with_runs, (*period, after_id)).fetchall()  # before the samples, so that none of those is missing
    days = (check_id, since_ms // DAY_MS, (until_ms - 1) // DAY_MS)
    samples = {(day, ok): sample for day, ok, sample in db.execute(query, days)}
    for id, started_ms, ok, compressed in rows:
        try:
            summary = Summary.of(Result.model_validate_json(decompress(compressed, samples[started_ms // DAY_MS, ok])))
        except (sqlite3.DataError, ValueError, KeyError):
            summary = Summary(runs=1)
        yield id, started_ms, summary


def rebuild(db: sqlite3.Connection, check_id: int, day_ms: int, rest: Callable[[], object] = lambda: None) -> None:
    """Makes a day's summaries again. It calls `rest` after each run, and holds the write lock only to save them."""
    hours: dict[int, Summary] = {}
    day, last_id = Summary(), 0

    def take(started_ms: int, run: Summary) -> None:
        hours.setdefault(started_ms - started_ms % HOUR_MS, Summary()).add(run)
        day.add(run)

    for id, started_ms, run in read_runs(db, check_id, day_ms, day_ms + DAY_MS):
        take(started_ms, run)
        last_id = max(last_id, id)
        rest()
    with transaction(db):
        for _, started_ms, run in read_runs(db, check_id, day_ms, day_ms + DAY_MS, last_id):  # committed meanwhile
            take(started_ms, run)
        for start_ms, summary in hours.items():
            _save(db, check_id, 1, start_ms, summary)
        _save(db, check_id, 24, day_ms, day)
