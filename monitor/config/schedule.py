"""When a flow runs: at an interval, or by a cron line with crontab's meaning."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from itertools import islice
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import BaseModel, ConfigDict

from monitor.config.durations import UNITS, in_words, parse_duration
from monitor.config.errors import suggest

SHORTEST_INTERVAL = 5
_MACROS = {
    "hourly": "0 * * * *",
    "daily": "0 0 * * *",
    "midnight": "0 0 * * *",
    "weekly": "0 0 * * 0",
    "monthly": "0 0 1 * *",
    "yearly": "0 0 1 1 *",
    "annually": "0 0 1 1 *",
}
_FIELD_SIZES = {"minute": 60, "hour": 24, "day-of-month": 31, "month": 12, "day-of-week": 7}
_ANY_TIME = datetime(2024, 1, 1, tzinfo=UTC)


class Schedule(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    interval: float | None = None
    cron: str | None = None

    def describe(self) -> str:
        if self.interval is not None:
            return f"every {in_words(self.interval)}"
        words = CronSim(str(self.cron), _ANY_TIME).explain()
        return words[0].lower() + words[1:]

    def next_times(self, after: datetime, zone: str, count: int) -> list[datetime]:
        """The next firings, in `zone`. An interval is elapsed time, so clock changes do not bend it."""
        local = ZoneInfo(zone)
        if self.interval is None:
            return list(islice(CronSim(str(self.cron), after.astimezone(local)), count))
        start, step = after.astimezone(UTC), timedelta(seconds=self.interval)
        return [(start + step * number).astimezone(local) for number in range(1, count + 1)]


@lru_cache(maxsize=256)
def parse_schedule(text: str) -> Schedule | None:
    """None for a flow that runs by hand only. Raises ValueError."""
    words = " ".join(text.lower().split())
    if words in ("none", "manual"):
        return None
    if words.removeprefix("@") in _MACROS or re.match(r"[\d*][\d*/,-]* (?![a-z])", words):
        return Schedule(cron=parse_cron(words))
    length = re.sub(r"^@?every ", "", words)
    try:
        interval = parse_duration(f"1 {length}" if length in UNITS else length)
    except ValueError:
        raise ValueError('not a schedule; write `every 5m`, "@hourly" or a cron line such as "*/5 * * * *"') from None
    if interval < SHORTEST_INTERVAL:
        raise ValueError(f"too frequent; the shortest interval is `every {SHORTEST_INTERVAL}s`")
    return Schedule(interval=interval)


def parse_cron(text: str) -> str:
    """Five fields, from a cron line or a macro such as `@daily`. Raises ValueError."""
    fields = _MACROS.get(text.strip().lower().removeprefix("@"), text).lower().split()
    if len(fields) != len(_FIELD_SIZES):
        raise ValueError(f"a cron line has five fields, not {len(fields)}; write {' '.join(_FIELD_SIZES)}")
    for field, (name, size) in zip(fields, _FIELD_SIZES.items(), strict=True):
        # cron reads */90 as "hourly", which is never what was meant.
        if any(int(step) > size for step in re.findall(r"/(\d{1,9})", field)):
            raise ValueError(f"cron cannot step the {name} by more than {size}; write an interval such as `every 90m`")
    line = " ".join(fields)
    try:
        next(CronSim(line, _ANY_TIME))
    except CronSimError as error:
        raise ValueError(f"{str(error).lower()} in the cron line; its fields are {' '.join(_FIELD_SIZES)}") from None
    except StopIteration:
        raise ValueError("this cron line never fires; check its day and month") from None
    return line


@cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones()}


def parse_zone(text: str) -> str:
    """The zone's name as the time zone database spells it. Raises ValueError."""
    if re.fullmatch(r"UTC|[A-Z][a-z]+/[A-Z]\w+", text):  # listing the zones opens hundreds of files
        with suppress(ZoneInfoNotFoundError, OSError):
            return ZoneInfo(text).key
    zones = _zones()
    if zone := zones.get(text.strip().lower().replace(" ", "_")):
        return zone
    by_city = (zone for lower, zone in sorted(zones.items()) if lower.endswith("/" + text.lower().replace(" ", "_")))
    # Etc/GMT+2 is two hours *behind* UTC, so it is never a good guess.
    places = (zone for zone in zones.values() if "GMT" not in zone and "/" in zone and not zone.startswith("Etc/"))
    fix = suggest(next(by_city, text), places, "write a name such as UTC or Europe/Paris")
    raise ValueError(f"unknown time zone; {fix}")
