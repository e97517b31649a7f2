"""Counts over the history that stay quick however long it grows. Triggers keep their tables."""

import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

_HOUR_MS = 3_600_000


@dataclass(slots=True)
class RunBrief:
    """A run, in as few words as a strip of them needs."""

    run_id: str
    started_at: datetime
    verdict: str


class Total(NamedTuple):
    """Of one check's runs with one verdict, ever: retention takes nothing off."""

    verdict: str
    runs: int
    heals: int
    tokens: int


class Tallies:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def uptime(self, check: str, since: datetime) -> float | None:
        """The share of runs that were OK. Whole hours come from their tallies, and the odd minutes from the runs."""
        start = round(since.timestamp() * 1000)
        hour = start // _HOUR_MS + 1
        runs, passed = self._db.execute(
            "SELECT total(runs), total(passed) FROM ("
            " SELECT sum(runs) AS runs, sum(passed) AS passed FROM hourly WHERE check_name = ?1 AND hour >= ?2"
            " UNION ALL SELECT count(*), sum(ok) FROM results INDEXED BY results_by_health"
            " WHERE check_name = ?1 AND ok IN (0, 1) AND started_ms >= ?3 AND started_ms < ?4)",
            (check, hour, start, hour * _HOUR_MS),
        ).fetchone()
        return float(passed / runs) if runs else None

    def recent(self, check: str, limit: int) -> list[RunBrief]:
        """Newest first."""
        rows = self._db.execute(
            "SELECT run_id, started_ms, verdict FROM results WHERE check_name = ?"
            " ORDER BY started_ms DESC, rowid DESC LIMIT ?",
            (check, limit),
        )
        return [
            RunBrief(run_id, datetime.fromtimestamp(started / 1000, UTC), verdict) for run_id, started, verdict in rows
        ]

    def totals(self, check: str) -> list[Total]:
        rows = self._db.execute("SELECT verdict, runs, heals, tokens FROM totals WHERE check_name = ?", (check,))
        return [Total(*row) for row in rows]

    def verdicts(self, check: str, since: datetime, until: datetime) -> list[tuple[float, str]]:
        """Each run's start in Unix time, oldest first, from the last pass before the period to the first after it.

        A pass is given as `healthy`, which spares reading its row.
        """
        passes = "FROM results INDEXED BY results_by_health WHERE check_name = :check AND ok = 1"
        span = {"check": check, "start": since.timestamp() * 1000, "end": until.timestamp() * 1000}
        span["start"], span["end"] = self._db.execute(
            f"SELECT coalesce((SELECT max(started_ms) {passes} AND started_ms < :start), 0),"
            f" coalesce((SELECT min(started_ms) {passes} AND started_ms >= :end), 1e15)",
            span,
        ).fetchone()
        return self._db.execute(
            f"SELECT started_ms / 1000.0, verdict FROM (SELECT started_ms, rowid AS id, 'healthy' AS verdict {passes}"
            " AND started_ms BETWEEN :start AND :end"
            " UNION ALL SELECT started_ms, rowid, verdict FROM results INDEXED BY results_by_health"
            " WHERE check_name = :check AND ok = 0 AND started_ms BETWEEN :start AND :end ORDER BY 1, 2)",
            span,
        ).fetchall()
