"""Works out when a check's site was up, when it was down, and when nobody knows."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise, takewhile
from operator import itemgetter
from zoneinfo import ZoneInfo

from cronsim import CronSim

from monitor.config.flow import Flow
from monitor.domain.verdict import Verdict
from monitor.store.history import History
from monitor.store.public_record import Span as Span
from monitor.store.public_record import windows_of_flow

_LEAST_REACH = 900  # seconds for which a result stands when no other follows it
_MOST_REACH = 7200  # for a flow that should run more often, but is paused or run by the host's cron
GAPS = 2  # between the runs before a result, which show how often the check runs
_DAY = 86400
_UP = frozenset({Verdict.HEALTHY.value, Verdict.DEGRADED.value})
_STOPPED = "stopped"  # in place of a verdict, where the check was deleted or disabled


Runs = Sequence[tuple[float, str]]  # each one's start and verdict, oldest first
Reach = tuple[Span, str]  # the time for which a verdict stands


@dataclass(frozen=True)
class Timeline:
    """Holds a check's spans of each kind, in order and apart. The last may reach past now."""

    known: Sequence[Span]  # up or down
    down: Sequence[Span]
    blocked: Sequence[Span]
    outages: Sequence[Span]  # each from a failure to the next pass, whatever was unknown in between
    maintenance: Sequence[Span]
    recovered: Sequence[Span]  # the outages that a pass ended
    first_run: float | None


@dataclass(frozen=True)
class _Cached:
    key: object
    total: int  # of the check's runs, ever
    last_pass: float  # no new run changes the reaches before it
    settled: list[Reach]  # those reaches
    open_runs: int  # from that pass on
    timeline: Timeline


class Timelines:
    """Keeps each check's timeline and reads only its new runs, so that a page or a scrape does not read a month."""

    def __init__(self) -> None:
        self._cache: dict[str, _Cached] = {}

    def of(
        self,
        history: History,
        check: str,
        flow: Flow | None,
        since: datetime,
        until: datetime,
        *,
        is_stopped: bool = False,
    ) -> Timeline:
        """`is_stopped` says that the check is now deleted or disabled."""
        final_runs = history.final_runs(check, is_stopped=is_stopped)
        announced = windows_of_flow(history.db, check.partition("/")[0])
        key = since, until, announced, final_runs, (flow.schedule, flow.timezone, flow.maintenance) if flow else None
        total, cached = sum(row.runs for row in history.totals(check)), self._cache.get(check)
        if cached and cached.key == key and cached.total == total:
            return cached.timeline
        reaches = None
        if cached and cached.key == key and cached.settled:
            runs = _runs(history, check, datetime.fromtimestamp(cached.last_pass, UTC), until)
            # A run that is dated earlier, as after the clock was set back, makes the counts differ.
            if _count_from(cached.last_pass, runs) - cached.open_runs == total - cached.total:
                reaches = [*cached.settled, *_split(_reaches(runs, flow, final_runs), cached.last_pass)[1]]
        if reaches is None:
            runs = _runs(history, check, since, until)
            reaches = _reaches(runs, flow, final_runs)
        last_pass = next((start for start, verdict in reversed(runs) if verdict in _UP), 0)
        timeline, settled = _timeline(reaches, flow, since, until, announced), _split(reaches, last_pass)[0]
        self._cache[check] = _Cached(key, total, last_pass, settled, _count_from(last_pass, runs), timeline)
        return timeline


def _runs(history: History, check: str, since: datetime, until: datetime) -> Runs:
    """Returns the period's runs after a few earlier ones, whose gaps say how long the first of them stands."""
    runs = history.verdicts(check, since, until)
    for _ in range(GAPS):
        if not runs or runs[0][1] not in _UP:  # it has never passed before, so these are all there are
            break
        first = datetime.fromtimestamp(runs[0][0], UTC)
        runs[:0] = [run for run in history.verdicts(check, first, first) if run[0] < runs[0][0]]
    return runs


def _count_from(moment: float, runs: Runs) -> int:
    return len(runs) - bisect_left(runs, moment, key=itemgetter(0))


def _split(reaches: Sequence[Reach], moment: float) -> tuple[list[Reach], list[Reach]]:
    before = [(Span(start, min(end, moment)), verdict) for (start, end, _), verdict in reaches if start < moment]
    after = [
        (Span(max(start, moment), end), verdict)
        for (start, end, _), verdict in reaches
        if start >= moment or end > moment
    ]
    return before, after


def timeline_of(runs: Runs, flow: Flow | None, since: datetime, until: datetime) -> Timeline:
    return _timeline(_reaches(runs, flow), flow, since, until)


def _timeline(
    reaches: Sequence[Reach], flow: Flow | None, since: datetime, until: datetime, announced: Sequence[Span] = ()
) -> Timeline:
    windows = merged([*(maintenance_windows(flow, since, until) if flow else []), *announced])
    opens = [window.start for window in windows]
    known, down, blocked, outages, is_failing = list[Span](), list[Span](), list[Span](), list[Span](), False
    recovered = list[Span]()
    for span, verdict in reaches:
        if verdict in _UP:
            extend(known, span)
            if is_failing:
                outages[-1], is_failing = outages[-1]._replace(end=span.start), False
                recovered.append(outages[-1])
        elif verdict == _STOPPED:
            is_failing = False
        elif verdict == Verdict.BLOCKED:
            extend(blocked, span)
        elif verdict == Verdict.UNHEALTHY:
            position = bisect_right(opens, span.start)
            if position and span.start < windows[position - 1].end:  # it says nothing of the time after the window
                continue
            extend(known, span)
            extend(down, span)
            first = outages.pop() if is_failing else span
            outages.append(Span(first.start, span.end, first.failures + 1))
            is_failing = True
    known, down, blocked = (without(spans, windows) for spans in (known, down, blocked))
    return Timeline(known, down, blocked, outages, windows, recovered, reaches[0][0].start if reaches else None)


def _reaches(runs: Runs, flow: Flow | None, final_runs: Collection[float] = ()) -> list[Reach]:
    """A result stands until the next, unless that is so late that the monitor must have been away.

    Passes that follow one another make a single reach, since there can be a million of them. Nothing stands
    after one of `final_runs`, since the check was deleted or disabled at some time after that run.
    """
    interval = flow.schedule.interval if flow and flow.schedule else None
    least = reach_of([], interval)
    starts = [*map(itemgetter(0), runs), math.inf]
    reaches, began = list[Reach](), None
    for position, (start, verdict) in enumerate(runs):
        began, following = start if began is None else began, starts[position + 1]
        if start in final_runs:
            reaches += [(Span(began, start), verdict), (Span(start, start), _STOPPED)]
            began = None
            continue
        end = following
        if following - start > least:
            end = min(following, start + reach_of(starts[max(position - GAPS, 0) : position + 1], interval))
        if end < following or verdict not in _UP or runs[position + 1][1] not in _UP:
            reaches.append((Span(began, end), verdict))
            began = None
    return reaches


def reach_of(starts: Sequence[float], interval: float | None) -> float:
    """Returns the seconds for which the last of these few runs stands if no other follows it.

    That can be twice the shorter of the gaps before it, since one long gap was a silence and two are a schedule.
    """
    usual = 2 * min(later - earlier for earlier, later in pairwise(starts)) if len(starts) > GAPS else 0
    return max(2 * (interval or 0), _LEAST_REACH, min(usual, _MOST_REACH if interval else math.inf))


def maintenance_windows(flow: Flow, since: datetime, until: datetime) -> list[Span]:
    lines = tuple((window.cron, window.duration) for window in flow.maintenance)
    return cron_windows(lines, flow.timezone, since, until) if lines else []


@lru_cache(maxsize=256)
def cron_windows(lines: tuple[tuple[str, float], ...], zone: str, since: datetime, until: datetime) -> list[Span]:
    spans = []
    for cron, duration in lines:
        first = (since - timedelta(seconds=duration + _DAY)).astimezone(ZoneInfo(zone))
        opens = takewhile(lambda start: start.astimezone(UTC) < until, CronSim(cron, first))
        spans += [Span(start.timestamp(), start.timestamp() + duration) for start in opens]
    return merged(spans)


def extend(spans: list[Span], span: Span) -> None:
    if spans and span.start <= spans[-1].end:
        spans[-1] = Span(spans[-1].start, max(spans[-1].end, span.end))
    else:
        spans.append(span)


def merged(spans: Iterable[Span]) -> list[Span]:
    union: list[Span] = []
    for span in sorted(spans):
        extend(union, span)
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


def within(spans: Sequence[Span], start: float, end: float) -> list[Span]:
    """Returns the parts of ordered spans that lie in a period."""
    first, last = bisect_right(spans, start, key=itemgetter(1)), bisect_left(spans, end, key=itemgetter(0))
    return [Span(max(span.start, start), min(span.end, end)) for span in spans[first:last] if start < end]


def seconds_in(spans: Iterable[Span], start: float, end: float) -> float:
    return sum(max(min(span.end, end) - max(span.start, start), 0) for span in spans)


def covers(spans: Iterable[Span], moment: float) -> bool:
    return any(span.start <= moment < span.end for span in spans)
