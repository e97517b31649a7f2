"""Works out a check's trends over a period: the percentiles of each series, for each point and for the whole."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import accumulate
from typing import Self

from monitor.store import summaries
from monitor.store.history import History, epoch_ms
from monitor.store.incidents import Episode
from monitor.store.summaries import DAY_MS, HOUR_MS, Series, Stored, Summary
from monitor.web.backfill import Backfill

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
RANGES = {"24h": DAY, "7d": 7 * DAY, "30d": 30 * DAY, "90d": 90 * DAY}
_POINTS = 30  # so that each is wide enough to tap on a phone
_POINT_LENGTHS = (HOUR, 3 * HOUR, 6 * HOUR, DAY, 3 * DAY)
_MOST_READ_AT_ONCE = 300  # results, for the summaries that are out of date; the rest are left to the backfill


@dataclass(frozen=True)
class Period:
    since: datetime
    until: datetime
    point: timedelta  # the length of each

    @classmethod
    def covering(cls, since: datetime, until: datetime) -> Self:
        """Widens a period to whole points, which begin on the hour or at midnight."""
        point = next((length for length in _POINT_LENGTHS if until - since <= _POINTS * length), _POINT_LENGTHS[-1])
        midnight = since.replace(hour=0, minute=0, second=0, microsecond=0)
        since -= (since - midnight) % point
        return cls(since, since + math.ceil((until - since) / point) * point, point)

    @classmethod
    def last(cls, length: timedelta, now: datetime) -> Self:
        period = cls.covering(now - length, now)
        return period if now < period.until else replace(period, until=period.until + period.point)

    @property
    def starts(self) -> list[datetime]:
        return [self.since + number * self.point for number in range((self.until - self.since) // self.point)]


@dataclass(frozen=True)
class Percentiles:
    """They are by nearest rank, as in `synthmon stats`."""

    count: int
    median: int
    p95: int

    @classmethod
    def of(cls, histogram: dict[int, int]) -> Self:
        values = sorted(histogram)
        ranks = list(accumulate(map(histogram.__getitem__, values)))
        median, p95 = (values[bisect_left(ranks, math.ceil(ranks[-1] * percent / 100))] for percent in (50, 95))
        return cls(ranks[-1], median, p95)


@dataclass(frozen=True)
class Point:
    """Holds the figures of the runs that began in one stretch of time."""

    since: datetime
    until: datetime
    runs: int
    unread: int  # of those, the ones that the other figures have yet to take in
    judged: int
    failed_at_first: int
    healed: int
    series: dict[str, Percentiles]
    failures: dict[str, int]

    @classmethod
    def of(cls, since: datetime, until: datetime, runs: int, summary: Summary) -> Self:
        series = {key: Percentiles.of(histogram) for key, histogram in summary.histograms.items()}
        counts = summary.judged, summary.failed_at_first, summary.healed
        return cls(since, until, runs, max(runs - summary.runs, 0), *counts, series, summary.failures)

    @property
    def failure_rate(self) -> float | None:
        return self.failed_at_first / self.judged if self.judged else None


@dataclass(frozen=True)
class Trends:
    check: str
    whole: Point
    points: Sequence[Point]  # oldest first, with those that have no runs
    incidents: list[Episode]
    steps: list[Series]  # those of the check's latest run, in order


def trends_of(
    history: History, backfill: Backfill, check: str, period: Period, open_incident: Episode | None
) -> Trends:
    whole, points, damaged = _points(period, _summaries(history, backfill, check, period))
    if damaged and (check_id := summaries.check_id_of(history.db, check)):
        backfill.hurry((check_id, day) for day in damaged)
    incidents = _ended_incidents(history, check, period)
    if open_incident and open_incident.since < period.until:
        incidents.append(open_incident)
    latest = history.latest(check)
    steps = [series for series, _ in summaries.steps_by_series(latest.steps if latest else [])]
    return Trends(check, whole, points, incidents, steps)


def _summaries(history: History, backfill: Backfill, check: str, period: Period) -> tuple[Stored, ...]:
    """Reads a period's summaries. A few that are out of date are made here, but a page never waits to save them."""
    if not (check_id := summaries.check_id_of(history.db, check)):
        return ()
    hours, may_read = 1 if period.point < DAY else 24, _MOST_READ_AT_ONCE
    rows = summaries.stored(history.db, check_id, hours, epoch_ms(period.since), epoch_ms(period.until))
    out_of_date = [position for position, row in enumerate(rows) if not row.packed]
    for position in reversed(out_of_date):
        row = rows[position]
        if (may_read := may_read - row.runs) < 0:
            break
        runs = summaries.read_runs(history.db, check_id, row.start_ms, row.start_ms + hours * HOUR_MS)
        rows[position] = row._replace(packed=Summary.total(run for *_, run in runs).pack())
    backfill.hurry({(check_id, _day_of(rows[position])) for position in out_of_date})
    return tuple(rows)


@lru_cache(maxsize=16)  # an open page asks every few seconds, and its rows change only with a run
def _points(period: Period, rows: tuple[Stored, ...]) -> tuple[Point, Sequence[Point], set[int]]:
    """Returns the whole period's figures, each point's, and the days whose summaries are damaged."""
    starts, damaged = period.starts, set()
    totals, runs = [Summary() for _ in starts], [0] * len(starts)
    for row in rows:
        position = (datetime.fromtimestamp(row.start_ms / 1000, UTC) - period.since) // period.point
        runs[position] += row.runs
        if summary := Summary.unpack(row.packed):
            totals[position].add(summary)
        elif row.packed:
            damaged.add(_day_of(row))
    points = [
        Point.of(start, start + period.point, count, total)
        for start, count, total in zip(starts, runs, totals, strict=True)
    ]
    return Point.of(period.since, period.until, sum(runs), Summary.total(totals)), points, damaged


def _ended_incidents(history: History, check: str, period: Period) -> list[Episode]:
    query = "SELECT value FROM episodes WHERE check_name = ? AND settled_at >= ? ORDER BY settled_at"
    rows = history.db.execute(query, (check, period.since.timestamp())).fetchall()
    return [episode for (text,) in rows if (episode := Episode.model_validate_json(text)).since < period.until]


def _day_of(row: Stored) -> int:
    return row.start_ms - row.start_ms % DAY_MS
