"""Every result, by check and by time."""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import Self

from monitor.domain.result import Result
from monitor.store.database import connect

_END_OF_TIME = datetime(9999, 1, 1, tzinfo=UTC)


class History:
    """One connection, for the thread that opened it. A check is named as by `Result.check`."""

    def __init__(self, path: Path) -> None:
        self._db = connect(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def add(self, result: Result) -> None:
        """Does nothing for a run that is already here, so the runner and the watcher may both call it."""
        self._db.execute(
            "INSERT INTO results"
            " (run_id, check_name, flow, profile, started_ms, duration_ms, ok, verdict, cause, tokens, result)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (run_id) DO NOTHING",
            (
                result.run_id,
                result.check,
                result.flow,
                result.profile,
                _milliseconds(result.started_at),
                result.duration_ms,
                result.verdict.ok,
                result.verdict,
                result.cause,
                result.model.input_tokens + result.model.output_tokens,
                result.model_dump_json(),
            ),
        )

    def get(self, run_id: str) -> Result | None:
        return self._first("SELECT result FROM results WHERE run_id = ?", run_id)

    def newest(self, check: str, limit: int = 20) -> list[Result]:
        return self._all(
            "SELECT result FROM results WHERE check_name = ? ORDER BY started_ms DESC, rowid DESC LIMIT ?", check, limit
        )

    def last_pass(self, check: str, before: datetime = _END_OF_TIME) -> Result | None:
        return self._first(
            "SELECT result FROM results WHERE check_name = ? AND ok = 1 AND started_ms <= ?"
            " ORDER BY started_ms DESC, rowid DESC LIMIT 1",
            check,
            _milliseconds(before),
        )

    def first_failure(self, check: str, after: datetime | None = None) -> Result | None:
        return self._first(
            "SELECT result FROM results WHERE check_name = ? AND ok = 0 AND started_ms >= ?"
            " ORDER BY started_ms, rowid LIMIT 1",
            check,
            _milliseconds(after) if after else 0,
        )

    def tokens_spent(self, day: date) -> int:
        """By the runs that started on this day, in UTC."""
        row = self._db.execute("SELECT tokens FROM daily_tokens WHERE day = ?", (day.isoformat(),)).fetchone()
        return int(row[0]) if row else 0

    def backoff_until(self, check: str) -> datetime | None:
        """When its scheduled runs may resume. The time stays, even once it is past, until the check runs again."""
        row = self._db.execute("SELECT until_ms FROM backoffs WHERE check_name = ?", (check,)).fetchone()
        return _moment(row[0]) if row else None

    def set_backoff(self, check: str, until: datetime | None) -> None:
        if until:
            self._db.execute("REPLACE INTO backoffs VALUES (?, ?)", (check, _milliseconds(until)))
        else:
            self._db.execute("DELETE FROM backoffs WHERE check_name = ?", (check,))

    def _all(self, query: str, *values: str | int) -> list[Result]:
        return [Result.model_validate_json(text) for (text,) in self._db.execute(query, values)]

    def _first(self, query: str, *values: str | int) -> Result | None:
        return next(iter(self._all(query, *values)), None)


def _milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def _moment(milliseconds: int) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)
