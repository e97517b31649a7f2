"""When a check's site was up, when it was down, and when nobody knows."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim

from monitor.config.flow import Flow, Maintenance
from monitor.domain.verdict import Verdict
from monitor.store.history import History

_LEAST_REACH = 900  # seconds for which a result stands when no other follows it
_DAY = 86400


class Span(NamedTuple):
    """In Unix time."""

    start: float
    end: float
    failures: int = 0  # the runs in it, if it is down time


@dataclass(frozen=True)
class Timeline:
    """Its spans are in order and apart. The last may reach past now."""

    known: Sequence[Span]  # up or down
    down: Sequence[Span]
    outages: Sequence[Span]  # each from a failure to the next pass, whatever was unknown in between
    maintenance: Sequence[Span]
    is_failing: bool  # so its last outage has not ended


class Timelines:
    """Each is kept until its check runs again, so that a page or a scrape does not read a month of runs."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[object, Timeline]] = {}

    def of(self, history: History, check: str, flow: Flow | None, since: datetime, until: datetime) -> Timeline:
        rules = (flow.schedule, flow.timezone, flow.maintenance) if flow else None
        key = (since, until, rules, history.tallies.totals(check))
        if check not in self._kept or self._kept[check][0] != key:
            self._kept[check] = key, timeline_of(history.tallies.verdicts(check, since, until), flow, since, until)
        return self._kept[check][1]


def timeline_of(runs: Sequence[tuple[float, str]], flow: Flow | None, since: datetime, until: datetime) -> Timeline:
    """From each run's start and verdict, oldest first."""
    windows = _windows(flow.maintenance, flow.timezone, since, until) if flow else []
    opens = [window.start for window in windows]
    known, down, outages, is_failing = list[Span](), list[Span](), list[Span](), False
    for span, verdict in _reaches(runs, flow.schedule.interval or 0 if flow and flow.schedule else 0):
        if verdict in (Verdict.HEALTHY, Verdict.DEGRADED):
            _extend(known, span)
            if is_failing:
                outages[-1], is_failing = outages[-1]._replace(end=span.start), False
        elif verdict == Verdict.UNHEALTHY:
            position = bisect_right(opens, span.start)
            if position and span.start < windows[position - 1].end:  # it says nothing of the time after the window
                continue
            _extend(known, span)
            _extend(down, span)
            first = outages.pop() if is_failing else span
            outages.append(Span(first.start, span.end, first.failures + 1))
            is_failing = True
    return Timeline(without(known, windows), without(down, windows), outages, windows, is_failing)


def _reaches(runs: Sequence[tuple[float, str]], interval: float) -> Iterator[tuple[Span, str]]:
    """A result stands until the next, unless that is so late that the monitor must have been away."""
    for position, (start, verdict) in enumerate(runs):
        usual = max(interval, start - runs[position - 1][0] if position else 0)
        end = start + max(2 * usual, _LEAST_REACH)
        yield Span(start, min(end, runs[position + 1][0]) if position + 1 < len(runs) else end), verdict


@lru_cache(maxsize=256)
def _windows(maintenance: tuple[Maintenance, ...], zone: str, since: datetime, until: datetime) -> list[Span]:
    spans = []
    for window in maintenance:
        first = (since - timedelta(seconds=window.duration + _DAY)).astimezone(ZoneInfo(zone))
        opens = takewhile(lambda one: one.astimezone(UTC) < until, CronSim(window.cron, first))
        spans += [Span(one.timestamp(), one.timestamp() + window.duration) for one in opens]
    return merged(spans)


def _extend(spans: list[Span], span: Span) -> None:
    if spans and span.start <= spans[-1].end:
        spans[-1] = Span(spans[-1].start, max(spans[-1].end, span.end))
    else:
        spans.append(span)


def merged(spans: Iterable[Span]) -> list[Span]:
    union: list[Span] = []
    for span in sorted(spans):
        _extend(union, span)
    return union


def without(spans: Sequence[Span], holes: Sequence[Span]) -> list[Span]:
    left, ends = [], [hole.end for hole in holes]
    for start, end, _ in spans:
        position = bisect_right(ends, start)
        while position < len(holes) and holes[position].start < end:
            if start < holes[position].start:
                left.append(Span(start, holes[position].start))
            start, position = holes[position].end, position + 1
        if start < end:
            left.append(Span(start, end))
    return left


def seconds_in(spans: Iterable[Span], start: float, end: float) -> float:
    return sum(max(min(span.end, end) - max(span.start, start), 0) for span in spans)


def covers(spans: Iterable[Span], moment: float) -> bool:
    return any(span.start <= moment < span.end for span in spans)
