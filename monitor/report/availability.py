"""The one definition of uptime, and the outages and error budget that follow from it."""

from datetime import UTC, datetime, timedelta
from statistics import mean

from pydantic import BaseModel

from monitor.domain.display import length_of_time, percent
from monitor.report.timeline import Timeline, seconds_in


class Uptime(BaseModel):
    """The observed, blocked, unobserved and maintenance seconds add up to the period, as far as it has passed."""

    uptime: float | None  # the share of the observed time; None if there was none
    observed_seconds: int
    down_seconds: int
    blocked_seconds: int
    unobserved_seconds: int
    maintenance_seconds: int

    def gaps_in_words(self) -> list[str]:
        """Returns what must be shown beside the percentage, such as `3h blocked`."""
        gaps = {"blocked": self.blocked_seconds, "unobserved": self.unobserved_seconds}
        return [f"{length_of_time(seconds)} {name}" for name, seconds in gaps.items() if seconds]


class Availability(Uptime):
    since: datetime
    until: datetime
    incidents: int
    mean_seconds_to_recover: int | None  # of the incidents that have ended
    slo: float | None
    budget_seconds: int | None  # for the whole period, though some of it may be still to come
    budget_left_seconds: int | None  # below zero once it is overspent
    budget_left: float | None  # as a share of the budget

    def budget_in_words(self) -> str:
        if not self.slo or self.budget_seconds is None or self.budget_left_seconds is None:
            return ""
        left, whole = length_of_time(self.budget_left_seconds), length_of_time(self.budget_seconds)
        state = f"overspent by {left}" if self.budget_left_seconds < 0 else f"{left} left ({percent(self.budget_left)})"
        return f"{state}, of {whole} for {self.slo * 100:g}%"


def month_of(moment: datetime) -> tuple[datetime, datetime]:
    """Its start and the next one's, in UTC."""
    start = moment.astimezone(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    return start, (start + timedelta(days=31)).replace(day=1)


def uptime_of(timeline: Timeline, since: datetime, until: datetime) -> Uptime:
    start, end = since.timestamp(), until.timestamp()
    parts = timeline.known, timeline.down, timeline.blocked, timeline.maintenance
    observed, down, blocked, maintenance = (seconds_in(spans, start, end) for spans in parts)
    return Uptime(
        uptime=1 - down / observed if observed else None,
        observed_seconds=round(observed),
        down_seconds=round(down),
        blocked_seconds=round(blocked),
        unobserved_seconds=round(max(end - start - observed - blocked - maintenance, 0)),
        maintenance_seconds=round(maintenance),
    )


def availability_of(
    timeline: Timeline, slo: float | None, since: datetime, until: datetime, now: datetime
) -> Availability:
    start, end = since.timestamp(), min(until, now).timestamp()
    down = seconds_in(timeline.down, start, end)
    outages = [one for one in timeline.outages if one.start < end and (one.end > start or one.start >= start)]
    still_open = timeline.outages[-1] if timeline.is_failing else None
    recoveries = [one.end - one.start for one in outages if one is not still_open]
    budget = (1 - slo) * (until - since).total_seconds() if slo else None
    return Availability(
        **vars(uptime_of(timeline, since, min(until, now))),
        since=since,
        until=until,
        incidents=len(outages),
        mean_seconds_to_recover=round(mean(recoveries)) if recoveries else None,
        slo=slo,
        budget_seconds=round(budget) if budget else None,
        budget_left_seconds=round(budget - down) if budget else None,
        budget_left=round(1 - down / budget, 6) if budget else None,
    )
