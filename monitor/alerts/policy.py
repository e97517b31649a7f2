"""What the project's files say about one check, as far as the watcher cares."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from monitor.config.flow import Maintenance
from monitor.config.schedule import Schedule
from monitor.domain.verdict import Verdict


@dataclass(frozen=True, kw_only=True)
class AlertPolicy:
    verdicts: tuple[Verdict, ...]
    after_failures: int
    remind_every: timedelta
    active: bool = True  # false once it is disabled or no longer in the project
    schedule: Schedule | None = None
    zone: str = "UTC"
    longest_run: timedelta = timedelta()  # every attempt using all its time
    maintenance: tuple[Maintenance, ...] = ()
    flapping: bool = True
    tags: tuple[str, ...] = ()
    account: str | None = None  # a digest of its profile's site and username
    signs_in: bool = False
    depends_on: tuple[tuple[str, ...], ...] = ()  # the checks of each flow that it needs, however indirectly

    def next_turn(self, after: datetime) -> datetime | None:
        times = self.schedule.next_times(after, self.zone, 1) if self.schedule else []
        return times[0].astimezone(UTC) if times else None
