"""Reads the range that a check's page asks for, and answers with the runs of one point or with the trends as JSON."""

import math
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from pydantic_core import to_json
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from monitor.domain.values import parse_duration
from monitor.store import summaries
from monitor.store.history import History
from monitor.store.summaries import Series
from monitor.web.charts import FAILURE_RATE, Charts, period_in_words, runs_url, title_of, writer_for
from monitor.web.pages import check_named, page, views_of
from monitor.web.trends import DAY, RANGES, Period, Trends, trends_of
from monitor.web.views import View

_PAGE_SIZE = 50
_LONGEST_PERIOD = 93 * DAY
_RANGE_WORDS = {"day": "24h", "week": "7d", "1w": "7d", "month": "30d"}


def range_of(request: Request, history: History, check: str, now: datetime) -> str:
    """Returns the range that was asked for. The default is a week, or a day if that holds all of the week's runs."""
    if not (asked := request.query_params.get("range", "").strip().lower()):
        return "7d" if history.count_between(check, now - RANGES["7d"], now - DAY) else "24h"
    with suppress(ValueError, KeyError):
        names = {length.total_seconds(): name for name, length in RANGES.items()}
        return names[parse_duration(_RANGE_WORDS.get(asked, asked))]
    raise HTTPException(400, "`range` takes 24h, 7d, 30d or 90d.")


def trends_in_range(request: Request, view: View) -> tuple[str, Trends]:
    check = check_named(view, request.query_params.get("name", ""))
    name = range_of(request, view.history, check.check, view.now)
    period = Period.last(RANGES[name], view.now)
    return name, trends_of(view.history, request.app.state.backfill, check.check, period, check.incident)


def api_trends(request: Request) -> Response:
    with views_of(request).open() as view:
        name, trends = trends_in_range(request, view)
    answer = {"check": trends.check, "range": name, "whole": trends.whole, "points": trends.points}
    return Response(to_json(answer | {"incidents": trends.incidents}), media_type="application/json")


def runs(request: Request) -> Response:
    """Lists a period's runs, oldest first, under the chart that led to them."""
    query = request.query_params
    check, key, since, until = query.get("check", ""), query.get("chart"), *_period(request)
    only, series = query.get("only"), _series(key)
    if only not in (None, "", "notable"):
        raise HTTPException(400, "`only` must be `notable`, which lists the runs that were healed or were not healthy.")
    with views_of(request).open() as view:
        history, now = view.history, view.now
        status = next((status for status in view.status.checks if status.check == check), None)
        if not status and not summaries.check_id_of(history.db, check):
            raise HTTPException(404, "No check has that name.")
        period = Period.covering(since, until)
        trends = trends_of(history, request.app.state.backfill, check, period, status.incident if status else None)
        total, notable = (history.count_between(check, since, until, notable_only=flag) for flag in (False, True))
        pages = max(math.ceil((notable if only else total) / _PAGE_SIZE), 1)
        number = min(_page_number(request), pages)
        skip = (number - 1) * _PAGE_SIZE
        results = history.between(check, since, until, skip=skip, limit=_PAGE_SIZE, notable_only=bool(only))
    charts, write, length = Charts(trends, now), writer_for(series), until - since
    figures = [summaries.measurements(result).get(series.key) for result in results]
    link = partial(runs_url, check, chart=key, range=query.get("range") if query.get("range") in RANGES else None)
    return page(
        request,
        "runs.html",
        check=check,
        is_in_project=status is not None,
        range=link.keywords["range"],
        period=period_in_words(since, until),
        year=since.year,
        earlier=link(since - length, since, only=only),
        later=link(until, until + length, only=only) if until <= now else None,
        link=partial(link, since, until),
        charts=charts,
        chart=charts.failure_rate() if key == FAILURE_RATE else charts.of(series),
        incidents=[item for item in trends.incidents if item.since < until and (item.until or now) >= since],
        counts={"all": total, "notable": notable},
        only=only,
        number=number,
        pages=pages,
        figure_name=title_of(series) if series.kind != "run" else None,
        runs=[
            (result, None if figure is None else write(figure)) for result, figure in zip(results, figures, strict=True)
        ],
    )


def _period(request: Request) -> tuple[datetime, datetime]:
    since, until = (_moment(request, name) for name in ("since", "until"))
    if not timedelta() < until - since <= _LONGEST_PERIOD:
        raise HTTPException(400, f"`until` must be after `since`, by at most {_LONGEST_PERIOD.days} days.")
    return since, until


def _moment(request: Request, name: str) -> datetime:
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(request.query_params.get(name, "").strip().upper())
        if 1970 <= moment.year < 9000:
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    raise HTTPException(400, f"`{name}` takes a date or a time in UTC, such as 2027-03-09 or 2027-03-09T14:00.")


def _series(key: str | None) -> Series:
    with suppress(ValueError):
        series = Series.of(key) if key and key != FAILURE_RATE else Series("run")
        if series.kind in summaries.KINDS:
            return series
    raise HTTPException(400, "`chart` names no chart. Leave it out, or follow a link from the check's page.")


def _page_number(request: Request) -> int:
    asked = request.query_params.get("page") or "1"
    if not asked.isdecimal() or len(asked) > 9 or not int(asked):
        raise HTTPException(400, "`page` takes a number, from 1.")
    return int(asked)
