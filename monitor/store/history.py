"""Keeps every result and every missed run, by check and by time.

Triggers keep tables of counts, so that those stay quick however long the history grows.

A check's runs differ in little but their times, so each result is compressed against a sample from the same day. A year
of whole results then fits a small disk.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Literal, NamedTuple, Self

from monitor.domain.result import Result
from monitor.store import summaries
from monitor.store.database import compress, connect, decompress, transaction

TurnKind = Literal["late", "skipped", "interrupted"]


@dataclass(frozen=True)
class MissedRun:
    check: str
    due_at: datetime
    kind: TurnKind
    reason: str
    run_id: str | None = None


@dataclass(slots=True)
class RunBrief:
    """Holds as little of a run as the dashboard's strip of recent runs needs."""

    run_id: str
    started_at: datetime
    verdict: str


class Total(NamedTuple):
    """Counts all the runs that one check has had with one verdict. Retention takes nothing off."""

    verdict: str
    runs: int
    heals: int
    tokens: int


END_OF_TIME = datetime(9999, 1, 1, tzinfo=UTC)
_NEWEST_FIRST = "ORDER BY started_ms DESC, id DESC"
# A check's runs that may alert. The others are trials, such as those of `init` and `run --no-alert`.
_COUNTED = (
    "check_id = (SELECT id FROM checks WHERE name = :check) AND runs.id NOT IN"
    " (SELECT tried.id FROM trials CROSS JOIN runs AS tried USING (run_id) WHERE check_name = :check)"
)
_DAY_MS = 86_400_000
_BATCH = 2000  # rows deleted at a time, so that a runner never waits long to write


class History:
    """Queries and changes the history through one connection. A check is named as by `Result.check`."""

    def __init__(self, path: Path, *, shared: bool = False) -> None:
        self.db = connect(path, shared=shared)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.db.close()

    def add(self, result: Result) -> None:
        """Records a run unless it is already here, so the runner and the watcher may both call it."""
        text, started, ok = result.model_dump_json().encode(), epoch_ms(result.started_at), result.verdict.ok
        with transaction(self.db):
            self.db.execute("DELETE FROM running WHERE run_id = ?", [result.run_id])
            if self.has(result.run_id):
                return
            self.db.execute("INSERT OR IGNORE INTO checks (name) VALUES (?)", [result.check])
            [(check,)] = self.db.execute("SELECT id FROM checks WHERE name = ?", [result.check])
            kind = (check, started // _DAY_MS, ok)
            self.db.execute("INSERT OR IGNORE INTO samples VALUES (?, ?, ?, ?)", [*kind, text])
            [(sample,)] = self.db.execute("SELECT json FROM samples WHERE check_id = ? AND day = ? AND ok = ?", kind)
            tokens = result.model.input_tokens + result.model.output_tokens
            row = [result.run_id, check, started, ok, result.verdict, result.healed, tokens, compress(text, sample)]
            added = self.db.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
            # A run that seems to lie in the future is from before the clock was set back.
            self.db.execute(
                "UPDATE checks SET latest = ? WHERE id = ? AND NOT EXISTS"
                " (SELECT 1 FROM runs WHERE id = latest AND started_ms > ? AND started_ms <= ?)",
                [added, check, started, epoch_ms(datetime.now(UTC))],
            )
            summaries.record(self.db, check, started, result)

    def has(self, run_id: str) -> bool:
        return self.db.execute("SELECT 1 FROM runs WHERE run_id = ?", (run_id,)).fetchone() is not None

    def get(self, run_id: str) -> Result | None:
        return self._first("run_id = ?", run_id)

    def newest(self, check: str, limit: int = 20) -> list[Result]:
        return list(self._where(f"check_name = ? {_NEWEST_FIRST} LIMIT ?", check, limit))

    def latest(self, check: str) -> Result | None:
        return self._first("id = (SELECT latest FROM checks WHERE name = ?)", check)

    def last_pass(self, check: str, before: datetime = END_OF_TIME) -> Result | None:
        passes = f"check_name = ? AND ok = 1 AND started_ms <= ? {_NEWEST_FIRST}"
        return self._first(passes, check, epoch_ms(before))

    def first_failure(self, check: str, after: datetime | None = None) -> Result | None:
        failures = "check_name = ? AND ok = 0 AND started_ms >= ? ORDER BY started_ms, id"
        return self._first(failures, check, epoch_ms(after) if after else 0)

    def ending_in(self, text: str) -> list[Result]:
        """Returns the newest few runs whose id ends in this text."""
        ids = "SELECT run_id FROM runs WHERE substr(run_id, -length(?1)) = ?1 ORDER BY run_id DESC LIMIT 5"
        return list(self._where(f"run_id IN ({ids})", text))

    def check_names(self) -> list[str]:
        """Returns the name of every check that has a result."""
        return [name for (name,) in self.db.execute("SELECT name FROM checks ORDER BY name")]

    def since(
        self, check: str, moment: datetime, until: datetime = END_OF_TIME, *, failed_only: bool = False
    ) -> Iterator[Result]:
        """Yields a check's results, newest first, and reads only as far as the caller goes."""
        only = "AND ok = 0" if failed_only else ""
        period = f"check_name = ? {only} AND started_ms >= ? AND started_ms < ? {_NEWEST_FIRST}"
        return self._where(period, check, epoch_ms(moment), epoch_ms(until))

    def count_between(self, check: str, since: datetime, until: datetime, *, notable_only: bool = False) -> int:
        """Counts a period's runs. The notable ones were healed, or were anything but healthy."""
        query = f"SELECT count(*) FROM results WHERE {_period(notable_only)}"
        return int(self.db.execute(query, (check, epoch_ms(since), epoch_ms(until))).fetchone()[0])

    def between(
        self, check: str, since: datetime, until: datetime, *, skip: int, limit: int, notable_only: bool = False
    ) -> list[Result]:
        """Returns some of a period's runs, oldest first."""
        condition = f"{_period(notable_only)} ORDER BY started_ms, id LIMIT ? OFFSET ?"
        return list(self._where(condition, check, epoch_ms(since), epoch_ms(until), limit, skip))

    def runs_kept(self, since: datetime) -> tuple[float, int, float]:
        """Returns how many runs the history holds, how many began since then, and the first one's Unix time."""
        query = "SELECT count(*), total(started_ms >= ?), coalesce(min(started_ms), 0) / 1000.0 FROM runs"
        kept, recent, first = self.db.execute(query, (since.timestamp() * 1000,)).fetchone()
        return kept, recent, first

    def recent(self, check: str, limit: int) -> list[RunBrief]:
        """Returns a check's last runs in brief, newest first."""
        query = f"SELECT run_id, started_ms, verdict FROM results WHERE check_name = ? {_NEWEST_FIRST} LIMIT ?"
        rows = self.db.execute(query, (check, limit))
        return [RunBrief(run_id, _moment(started), verdict) for run_id, started, verdict in rows]

    def totals(self, check: str) -> list[Total]:
        rows = self.db.execute("SELECT verdict, runs, heals, tokens FROM totals WHERE check_name = ?", (check,))
        return [Total(*row) for row in rows]

    def verdicts(self, check: str, since: datetime, until: datetime) -> list[tuple[float, str]]:
        """Returns each run's Unix time and verdict, from the last pass before the period to the first after it.

        The oldest comes first. A pass is given as `healthy`, which spares reading its row. Trials are left out.
        """
        runs = f"FROM runs INDEXED BY runs_by_health WHERE {_COUNTED}"
        passes = f"{runs} AND ok = 1"
        span = {"check": check, "start": since.timestamp() * 1000, "end": until.timestamp() * 1000}
        span["start"], span["end"] = self.db.execute(
            f"SELECT coalesce((SELECT max(started_ms) {passes} AND started_ms < :start), 0),"
            f" coalesce((SELECT min(started_ms) {passes} AND started_ms >= :end), 1e15)",
            span,
        ).fetchone()
        return self.db.execute(
            f"SELECT started_ms / 1000.0, verdict FROM (SELECT started_ms, rowid AS id, 'healthy' AS verdict {passes}"
            " AND started_ms BETWEEN :start AND :end"
            f" UNION ALL SELECT started_ms, rowid, verdict {runs}"
            " AND ok = 0 AND started_ms BETWEEN :start AND :end ORDER BY 1, 2)",
            span,
        ).fetchall()

    def trials_between(self, check: str, since: datetime, until: datetime) -> int:
        """Counts a period's runs that were made without alerts."""
        query = f"SELECT count(*) FROM trials CROSS JOIN runs USING (run_id) WHERE {_period(notable_only=False)}"
        return int(self.db.execute(query, (check, epoch_ms(since), epoch_ms(until))).fetchone()[0])

    def final_runs(self, check: str, *, is_stopped: bool) -> frozenset[float]:
        """Returns the Unix time of the last run before each time that the check was deleted or disabled.

        `is_stopped` says that it is so now, which no watcher may have recorded.
        """
        stops = [at for (at,) in self.db.execute("SELECT at_ms FROM stops WHERE check_name = ?", [check])]
        stops += [epoch_ms(END_OF_TIME)] if is_stopped else []
        query = f"SELECT max(started_ms) / 1000.0 FROM runs WHERE {_COUNTED} AND started_ms <= :stop"
        starts = (self.db.execute(query, {"check": check, "stop": stop}).fetchone()[0] for stop in stops)
        return frozenset(start for start in starts if start is not None)

    def add_missed(self, missed: MissedRun) -> None:
        self.db.execute(
            "INSERT INTO missed_turns VALUES (?, ?, ?, ?, ?)",
            (missed.check, epoch_ms(missed.due_at), missed.kind, missed.reason, missed.run_id),
        )

    def missed(self, checks: Sequence[str], since: datetime, until: datetime = END_OF_TIME) -> Iterator[MissedRun]:
        """Yields the missed runs of these checks, newest first."""
        rows = self.db.execute(
            "SELECT check_name, due_ms, kind, reason, run_id FROM missed_turns"
            " WHERE check_name IN (SELECT value FROM json_each(?)) AND due_ms >= ? AND due_ms < ?"
            " ORDER BY due_ms DESC, rowid DESC",
            (json.dumps(checks), epoch_ms(since), epoch_ms(until)),
        )
        return (MissedRun(check, _moment(due), kind, reason, run_id) for check, due, kind, reason, run_id in rows)

    def forget(self, before: datetime) -> int:
        """Deletes old rows, and returns how many. A check's latest result stays, as do any that await the watcher."""
        old_rows = {
            "runs": "SELECT runs.id FROM checks CROSS JOIN runs ON check_id = checks.id"
            " WHERE started_ms < ? AND runs.id != latest AND run_id NOT IN (SELECT run_id FROM queue)",
            "missed_turns": "SELECT rowid FROM missed_turns WHERE due_ms < ?",
            "stops": "SELECT rowid FROM stops WHERE at_ms < ?",
        }
        total = 0
        for table, old in old_rows.items():
            delete = f"DELETE FROM {table} WHERE rowid IN ({old} LIMIT {_BATCH})"
            while count := self.db.execute(delete, (epoch_ms(before),)).rowcount:
                total += count
        self.db.execute(
            "DELETE FROM samples WHERE rowid IN (SELECT samples.rowid FROM checks CROSS JOIN samples ON check_id = id"
            f" WHERE day < (SELECT min(started_ms) FROM runs WHERE check_id = checks.id) / {_DAY_MS})"
        )
        summaries.forget(self.db, epoch_ms(before))
        return total

    def tokens_spent(self, day: date) -> int:
        """Returns the model tokens of the runs that started on this day, in UTC."""
        row = self.db.execute("SELECT tokens FROM daily_tokens WHERE day = ?", (day.isoformat(),)).fetchone()
        return int(row[0]) if row else 0

    def backoff_until(self, check: str) -> datetime | None:
        """Returns when a check's scheduled runs may resume. A time that is past stays until the check runs again."""
        row = self.db.execute("SELECT until_ms FROM backoffs WHERE check_name = ?", (check,)).fetchone()
        return _moment(row[0]) if row else None

    def backoffs(self) -> dict[str, datetime]:
        """Returns `backoff_until` for every check that has one."""
        return {check: _moment(until) for check, until in self.db.execute("SELECT check_name, until_ms FROM backoffs")}

    def set_backoff(self, check: str, until: datetime | None) -> None:
        if until:
            self.db.execute("REPLACE INTO backoffs VALUES (?, ?)", (check, epoch_ms(until)))
        elif self.backoff_until(check):  # a read, so that an ordinary run waits for no other writer
            self.db.execute("DELETE FROM backoffs WHERE check_name = ?", (check,))

    def _where(self, condition: str, *values: str | int) -> Iterator[Result]:
        rows = self.db.execute(f"SELECT result, sample FROM results WHERE {condition}", values)
        return (Result.model_validate_json(decompress(compressed, sample)) for compressed, sample in rows)

    def _first(self, condition: str, *values: str | int) -> Result | None:
        found = list(self._where(f"{condition} LIMIT 1", *values))  # read to the end, which releases the snapshot
        return found[0] if found else None


def _period(notable_only: bool) -> str:
    notable = " AND (verdict != 'healthy' OR healed)" if notable_only else ""
    return f"check_name = ? AND started_ms >= ? AND started_ms < ?{notable}"


def epoch_ms(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def _moment(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)
