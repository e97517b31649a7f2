"""Counts over the history that stay quick however long it grows. Triggers keep their tables."""

import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple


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

    def runs_kept(self, since: datetime) -> tuple[float, int, float]:
        """How many runs the history holds, how many of those began since then, and the first one's Unix time."""
        query = "SELECT count(*), total(started_ms >= ?), coalesce(min(started_ms), 0) / 1000.0 FROM runs"
        kept, recent, first = self._db.execute(query, (since.timestamp() * 1000,)).fetchone()
        return kept, recent, first

    def recent(self, check: str, limit: int) -> list[RunBrief]:
        """Newest first."""
        rows = self._db.execute(
            "SELECT run_id, started_ms, verdict FROM results WHERE check_name = ?"
            " ORDER BY started_ms DESC, id DESC LIMIT ?",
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
        runs = "FROM runs INDEXED BY runs_by_health WHERE check_id = (SELECT id FROM checks WHERE name = :check)"
        passes = f"{runs} AND ok = 1"
        span = {"check": check, "start": since.timestamp() * 1000, "end": until.timestamp() * 1000}
        span["start"], span["end"] = self._db.execute(
            f"SELECT coalesce((SELECT max(started_ms) {passes} AND started_ms < :start), 0),"
            f" coalesce((SELECT min(started_ms) {passes} AND started_ms >= :end), 1e15)",
            span,
        ).fetchone()
        return self._db.execute(
            f"SELECT started_ms / 1000.0, verdict FROM (SELECT started_ms, rowid AS id, 'healthy' AS verdict {passes}"
            " AND started_ms BETWEEN :start AND :end"
            f" UNION ALL SELECT started_ms, rowid, verdict {runs}"
            " AND ok = 0 AND started_ms BETWEEN :start AND :end ORDER BY 1, 2)",
            span,
        ).fetchall()
