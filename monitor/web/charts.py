"""Lays out a check's trends as charts. Positions are percentages, so the SVG fits any width and text keeps its size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from urllib.parse import urlencode

from monitor.domain.text import took
from monitor.domain.verdict import Verdict
from monitor.store.summaries import Series
from monitor.web.timeline import Span, merged
from monitor.web.trends import DAY, HOUR, Point, Trends

FAILURE_RATE = "failures"  # the key of the one chart that is not of a series
PAGE_LOADS = {"lcp": "LCP", "cls": "CLS", "ttfb": "TTFB", "bytes": "Bytes"}
_TITLES = {"run": "Run time", "first_text": "Time to first text", **PAGE_LOADS}
_MOST_LABELS = 7  # on the axis, at a phone's width
_A_MONDAY = datetime(2024, 1, 1, tzinfo=UTC)
_MOST_ABOVE = 4  # times the highest median, up to which a scale follows the 95th percentile
_NARROWEST_BAND = 0.6  # percent, so that an incident of a minute shows among 90 days


def size(count: int) -> str:
    for unit, factor in (("GB", 10**9), ("MB", 10**6), ("kB", 1000)):
        if count >= factor * 0.9995:
            return f"{count / factor:.3g} {unit}"
    return f"{count} B"


def rate(share: float) -> str:
    """Only none is written as 0%, and only all as 100%."""
    if share in (0, 1):
        return f"{share:.0%}"
    return "under 0.1%" if share < 0.001 else f"{min(share, 0.999):.1%}".replace(".0%", "%")


def writer_for(series: Series) -> Callable[[int], str]:
    if series.kind == "cls":
        return lambda thousandths: f"{thousandths / 1000:g}"
    return size if series.kind == "bytes" else took


def title_of(series: Series) -> str:
    name = series.name if series.number == 1 else f"{series.name} ({series.number})"
    if series.kind in PAGE_LOADS:
        return f"{PAGE_LOADS[series.kind]} in {name}"
    return f"From {name}" if series.kind == "location" else _TITLES.get(series.kind, name)


def period_in_words(since: datetime, until: datetime) -> str:
    """Writes a period such as `Tue 29 Dec 06:00–12:00`, `Tue 29 Dec` or `Sun 27 Dec to Tue 29 Dec`."""
    last = until - timedelta(microseconds=1)
    if f"{since:%H%M}{until:%H%M}" == "00000000":
        return _date(since) if last.date() == since.date() else f"{_date(since)} to {_date(last)}"
    if last.date() == since.date():
        return f"{_date(since)} {since:%H:%M}–{until:%H:%M}".replace("–00:00", "–24:00")
    return f"{_date(since)} {since:%H:%M} to {_date(until)} {until:%H:%M}"


def _date(moment: datetime) -> str:
    return f"{moment:%a} {moment.day} {moment:%b}"


def runs_url(check: str, since: datetime, until: datetime, **more: str | int | None) -> str:
    query = {"check": check, "since": f"{since:%Y%m%dT%H%M%SZ}", "until": f"{until:%Y%m%dT%H%M%SZ}"}
    return "/runs?" + urlencode(
        query | {name: value for name, value in more.items() if value}, safe="/", errors="replace"
    )


def axis_top(largest: float, least: int) -> int:
    """Returns a round number, not below either of these, whose half is round too."""
    unit = 10 ** (len(str(int(max(largest, least)))) - 1)
    return next(int(step * unit) for step in (1, 2, 4, 6, 8, 10) if step * unit >= max(largest, least))


@dataclass(frozen=True)
class Column:
    """Holds the place of a point that has runs. It is the same in every chart."""

    point: Point
    left: float
    middle: float
    label: str
    url: str


@dataclass(frozen=True)
class Chart:
    key: str
    title: str
    figures: str  # of the whole period
    scale: tuple[str, str]  # the labels at the top and halfway
    cells: list[str]  # each column's figures, in words
    marks: list[str]  # each column's class, if it has failures or no verdict
    paths: dict[str, str]  # by class
    peak: tuple[Column, str] | None  # the highest point, with its figure
    note: str = ""

    @property
    def query(self) -> str:
        return urlencode({"chart": self.key}, errors="replace")


@dataclass(frozen=True)
class PageLoads:
    step: str
    medians: str
    charts: list[Chart]


class Charts:
    def __init__(self, trends: Trends, now: datetime) -> None:
        self.trends, self.whole, self._now = trends, trends.whole, now
        self.width = round(100 / len(trends.points), 3)
        self.columns = [self._column(point) for point in trends.points if point.runs]
        keys = [*self.whole.series, *sorted(self.whole.failures)]
        self._series = [Series.of(key) for key in dict.fromkeys(keys)]

    @cached_property
    def overall(self) -> list[Chart]:
        chats = [self.of(Series("first_text"))] if Series("first_text") in self._series else []
        return [self.of(Series("run")), self.failure_rate(), *chats]

    @cached_property
    def steps(self) -> list[Chart]:
        return [self.of(step) for step in self._steps]

    @cached_property
    def locations(self) -> list[Chart]:
        return [self.of(series) for series in sorted(self._series) if series.kind == "location"]

    @cached_property
    def page_loads(self) -> list[PageLoads]:
        found = []
        for step in self._steps:
            if loads := [load for kind in PAGE_LOADS if (load := step._replace(kind=kind)) in self._series]:
                medians = (
                    f"{PAGE_LOADS[load.kind]} {writer_for(load)(self.whole.series[load.key].median)}" for load in loads
                )
                found.append(PageLoads(title_of(step), " · ".join(medians), [self.of(load) for load in loads]))
        return found

    @property
    def everything(self) -> list[Chart]:
        loads = [chart for group in self.page_loads for chart in group.charts]
        return [*self.overall, *self.steps, *self.locations, *loads]

    @cached_property
    def _steps(self) -> list[Series]:
        """These are in the flow's order, and then come any that have been renamed or removed."""
        measured = [series for series in self._series if series.kind == "step"]
        return [step for step in dict.fromkeys([*self.trends.steps, *measured]) if step in measured]

    def of(self, series: Series) -> Chart:
        key, write = series.key, writer_for(series)
        values = [column.point.series.get(key) for column in self.columns]
        medians = [value.median if value else None for value in values]
        highs = [value.p95 if value else None for value in values]
        highest, whole = max(filter(None, highs), default=0), self.whole.series.get(key)
        # One timeout must not flatten the medians, so the scale may end below a point's 95th percentile.
        needed = min(highest, max(_MOST_ABOVE * max(filter(None, medians), default=0), whole.p95 if whole else 0))
        top = axis_top(needed, 100 if series.kind == "cls" else 10)

        def in_words(point: Point) -> str:
            value, failures = point.series.get(key), point.failures.get(key)
            parts = [f"median {write(value.median)}", f"95th {write(value.p95)}"] if value else []
            parts += [f"{failures:,} failed"] if failures else []
            return ", ".join(parts) or ("not read yet" if point.unread else "not measured")

        is_gone = series.kind == "step" and series not in self.trends.steps
        return Chart(
            key,
            title_of(series),
            in_words(self.whole),
            (write(top) + ("+" if highest > top else ""), write(top // 2)) if whole else ("", ""),
            [in_words(column.point) for column in self.columns],
            ["failed" if key in column.point.failures else "" for column in self.columns],
            {"p95": self._line(highs, top), "median": self._line(medians, top)}
            | {"p95 dots": self._dots(highs, top), "median dots": self._dots(medians, top)},
            self._peak(medians, lambda value: f"median {write(int(value))}"),
            "not in the latest run" if is_gone else "",
        )

    def failure_rate(self) -> Chart:
        shares = [column.point.failure_rate for column in self.columns]
        top = axis_top(100 * max(filter(None, shares), default=0), 10)

        def in_words(point: Point) -> str:
            if point.failure_rate is None:
                return "not read yet" if point.unread else "no verdict on the site"
            return f"{rate(point.failure_rate)}, {point.failed_at_first:,} of {point.judged:,}"

        bars = (
            f"M{x - self.width * 0.35:.1f} 100V{min(y, 97):.1f}h{self.width * 0.7:.1f}V100z"
            for x, y in self._places([share or None for share in shares], top / 100)
        )
        return Chart(
            FAILURE_RATE,
            "Runs that failed before any retry",
            in_words(self.whole),
            (f"{top}%", f"{top // 2}%"),
            [in_words(column.point) for column in self.columns],
            ["" if column.point.judged or column.point.unread else "unjudged" for column in self.columns],
            {"rate": "".join(bars), "none dots": self._dots([0 if share == 0 else None for share in shares], top)},
            self._peak(shares, rate),
        )

    @cached_property
    def bands(self) -> dict[str, str]:
        """These are the paths of the incidents, by class."""
        spans: dict[str, list[Span]] = {"other": [], "down": []}
        for incident in self.trends.incidents:
            left = min(max(self._x(incident.since), 0), 100 - _NARROWEST_BAND)
            right = min(max(self._x(incident.until or self._now), left + _NARROWEST_BAND), 100)
            spans["down" if incident.verdict == Verdict.UNHEALTHY else "other"].append(Span(left, right))
        return {
            kind: "".join(f"M{left:.1f} 0H{right:.1f}V100H{left:.1f}z" for left, right, _ in merged(found))
            for kind, found in spans.items()
            if found
        }

    @cached_property
    def ticks(self) -> list[tuple[float, str, str]]:
        """Each is a place on the axis with two lines of text. They are at round hours, midnights or Mondays."""
        since, until = self.whole.since, self.whole.until
        steps = (HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 14 * DAY)
        step = next((step for step in steps if (until - since) // step <= _MOST_LABELS), steps[-1])
        moment, before, ticks = since + (_A_MONDAY - since) % step, None, []
        while self._x(moment) < 91:  # after which its text would not fit
            date = f"{moment.day} {moment:%b}"
            if step < DAY:
                lines = f"{moment:%H:%M}", "" if before and before.day == moment.day else date
            else:
                is_crowded = step == DAY and before and before.month == moment.month
                lines = f"{moment:%a}", str(moment.day) if is_crowded else date
            ticks.append((self._x(moment), *lines))
            moment, before = moment + step, moment
        return ticks

    def _column(self, point: Point) -> Column:
        tomorrow = self._now.replace(hour=0, minute=0, second=0, microsecond=0) + DAY
        period = point.since, min(point.until, tomorrow) if point.since < tomorrow else point.until
        left, url = self._x(point.since), runs_url(self.trends.check, *period)
        return Column(point, left, round(left + self.width / 2, 2), period_in_words(*period), url)

    def _x(self, moment: datetime) -> float:
        return round((moment - self.whole.since) / (self.whole.until - self.whole.since) * 100, 2)

    def _peak(self, values: Sequence[float | None], write: Callable[[float], str]) -> tuple[Column, str] | None:
        known = [(value, column) for value, column in zip(values, self.columns, strict=True) if value is not None]
        if len({value for value, _ in known}) < 2:
            return None
        value, column = max(known, key=lambda pair: pair[0])
        return column, write(value)

    def _line(self, values: Iterable[float | None], top: float) -> str:
        """Joins only neighbours, so that a point with no figure is a gap."""
        path, before = "", -100.0
        for x, y in self._places(values, top):
            path += f"{'L' if x - before < 1.5 * self.width else 'M'}{x:.1f} {y:.1f}"
            before = x
        return path

    def _dots(self, values: Iterable[float | None], top: float) -> str:
        return "".join(f"M{x:.1f} {y:.1f}h.01" for x, y in self._places(values, top))

    def _places(self, values: Iterable[float | None], top: float) -> Iterator[tuple[float, float]]:
        for column, value in zip(self.columns, values, strict=True):
            if value is not None:
                yield column.middle, 100 - 100 * min(value / top, 1)
