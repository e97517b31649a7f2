"""`flows/NAME.yaml` says what to check, and when: at an interval, or by a cron line with crontab's meaning."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from itertools import islice, product
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, InstanceOf, ValidationInfo, WithJsonSchema, field_validator

from monitor.config.settings import LOCAL, MAX_LOCATIONS, Alerts, Location
from monitor.domain.options import ConfigModel, suggest
from monitor.domain.result import check_name
from monitor.domain.text import in_words
from monitor.domain.values import (
    UNITS,
    Count,
    Duration,
    FileName,
    Heal,
    Many,
    Name,
    Pilot,
    Retries,
    Text,
    from_text,
    matching,
    not_empty,
    parse_duration,
)
from monitor.engine.step import Step, names_used
from monitor.steps.heartbeat import Heartbeat

SHORTEST_INTERVAL = 5
DEFAULT_PROFILE = "default"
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


@dataclass(frozen=True)
class Schedule:
    interval: float | None = None
    cron: str | None = None

    def describe(self) -> str:
        if self.interval is not None:
            return f"every {in_words(self.interval)}"
        words = CronSim(str(self.cron), _ANY_TIME).explain()
        return words[0].lower() + words[1:]

    def next_times(self, after: datetime, zone: str, count: int) -> list[datetime]:
        """Returns the next firings, in `zone`. An interval is elapsed time, so clock changes do not affect it."""
        local = ZoneInfo(zone)
        if self.interval is None:
            return list(islice(CronSim(str(self.cron), after.astimezone(local)), count))
        start, step = after.astimezone(UTC), timedelta(seconds=self.interval)
        return [(start + step * number).astimezone(local) for number in range(1, count + 1)]


@lru_cache(maxsize=256)
def parse_schedule(text: str) -> Schedule | None:
    """Reads an interval or a cron line. Returns None for a flow that runs only by hand. Raises ValueError."""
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
    """Returns the five fields of a cron line, or of a macro such as `@daily`. Raises ValueError."""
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
    """Returns the zone's name as the time zone database spells it. Raises ValueError."""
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


MAX_COMBINATIONS = 1000


def _each_once(values: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(values)) < len(values):
        raise ValueError("lists the same value twice; keep only one")
    return not_empty(values)


def _few(locations: tuple[str, ...]) -> tuple[str, ...]:
    if len(locations) > MAX_LOCATIONS:
        raise ValueError(f"has {len(locations)} locations, and may have {MAX_LOCATIONS}; list fewer")
    return locations


def _share(text: str) -> float:
    """Returns 0.995 for 99.5%, 99,5 %, 99.5 or 0.995."""
    if not (written := re.fullmatch(r"(\d{1,3}(?:\.\d{1,9})?)\s*(%?)", text.strip().replace(",", "."))):
        raise ValueError("not a percentage; write one such as 99.5%")
    number = float(written[1])
    share = round(number / 100, 11) if written[2] or number > 1 else number
    if not 0 < share < 1:
        raise ValueError("must be above 0% and below 100%, to leave an error budget; write one such as 99.5%")
    return share


Slo = Annotated[float, from_text(_share), WithJsonSchema({"type": ["string", "number"], "examples": ["99.5%"]})]
_ONE_WORD = matching(r"[\w.:/-]+", "a tag is one word; write several as a list, such as [smoke, api]")
Tag = Annotated[str, _ONE_WORD, AfterValidator(str.lower)]
_SCHEDULE = WithJsonSchema({"type": ["string", "number"], "examples": ["every 5m", "@hourly", "*/15 9-17 * * 1-5"]})
When = Annotated[Schedule | None, from_text(parse_schedule), _SCHEDULE]


class Maintenance(ConfigModel):
    cron: Annotated[str, AfterValidator(parse_cron)] = Field(
        description="When the window opens, as a cron line in the flow's `timezone`."
    )
    duration: Duration = Field(description="How long the window lasts.")


class Flow(ConfigModel):
    also_spelled = {
        "profiles": "profile",
        "time_zone": "timezone",
        "foreach": "for_each",
        "tag": "tags",
        "location": "locations",
    }
    not_in_files = ("name",)

    name: str = ""
    profile: Annotated[Many[FileName], AfterValidator(_each_once)] = Field(
        default=(DEFAULT_PROFILE,),
        description=(
            "The profile to run with, named after its file in profiles/. Each profile in a list makes one check. "
            "`default` needs no file if no step needs a site."
        ),
    )
    description: str | None = Field(default=None, description="What this flow checks. Alerts quote this text.")
    runbook: str | None = Field(default=None, description="A link that alerts include, for the person on call.")
    tags: Many[Tag] = Field(default=(), description="Labels for choosing flows in `run`, `mute` and the dashboard.")
    depends_on: Many[FileName] = Field(
        default=(), description="Flows that this flow needs. While one of them is down, this flow sends no alerts."
    )
    slo: Slo | None = Field(
        default=None,
        description="The uptime objective, such as 99.5%. It sets the error budget in `stats` and on the dashboard.",
    )
    locations: Annotated[Many[Location], AfterValidator(_each_once), AfterValidator(_few)] = Field(
        default=(),
        description="Up to 20 locations to run from. `local` is the main machine. Default: only the main machine.",
    )
    quorum: Count | None = Field(
        default=None, description="How many locations must fail for the run to be unhealthy. Default: a majority."
    )
    session: bool = Field(
        default=True, description="`false` always signs in through the form, even if the profile shares a session."
    )
    for_each: dict[Name, Annotated[Many[Text], AfterValidator(_each_once)]] = Field(
        default={},
        description=(
            "Named lists of values. Each combination of values makes one check, and steps use a value as `{{ name }}`."
        ),
    )
    schedule: When = Field(
        default=None,
        description="An interval such as `every 5m`, of at least five seconds, or a five-field cron line in quotes. "
        "Both 0 and 7 mean Sunday. "
        "Default: `manual`, or `every 1m` with a `heartbeat`.",
    )
    timezone: Annotated[str, AfterValidator(parse_zone)] = Field(
        default="UTC",
        description="The zone of cron lines, {{ today }} and compared dates, such as Europe/Paris. When the clocks "
        "change, a fixed time that is skipped or repeated still fires once.",
    )
    enabled: bool = Field(default=True, description="`false` takes the flow off its schedule.")
    timeout: Duration = Field(
        default=300.0, description="The time limit for all the steps. A retry gets the same time again."
    )
    step_timeout: Duration = Field(
        default=20.0,
        description=(
            "How long a step waits for its control, and then for the page to react. The time starts again after each "
            "action. It is also how long a `request` waits for its whole answer."
        ),
    )
    maintenance: Many[Maintenance] = Field(
        default=(), description="Recurring windows in which checks still run, but send no alerts."
    )
    pilot: Pilot | None = Field(default=None, description="What finds the controls. Default: the settings'.")
    heal: Heal | None = Field(
        default=None, description="What happens when a control has changed. Default: the settings'."
    )
    retries: Retries | None = Field(
        default=None, description="How many times to retry after an unhealthy result. Default: the settings'."
    )
    alerts: Alerts = Field(
        default_factory=cache(Alerts.defaults), description="Overrides the settings' `alerts`, key by key."
    )
    steps: tuple[InstanceOf[Step], ...] = Field(description="The steps, which are taken in order until one fails.")
    cleanup: tuple[InstanceOf[Step], ...] = Field(
        default=(),
        description="Steps that run afterwards, even after a failure. One that needs a value which was never captured "
        "is skipped.",
    )

    @field_validator("for_each")
    @classmethod
    def _bounded(cls, for_each: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        if math.prod(map(len, for_each.values())) > MAX_COMBINATIONS:
            raise ValueError(f"makes more than {MAX_COMBINATIONS} checks; list fewer values")
        return for_each

    @field_validator("quorum")
    @classmethod
    def _within_reach(cls, quorum: int | None, info: ValidationInfo) -> int | None:
        if quorum and "locations" in info.data and quorum > (count := len(info.data["locations"])):
            fix = f"write {count} or less" if count else "add `locations`, or remove this key"
            raise ValueError(f"is more than the flow has locations; {fix}")
        return quorum

    @property
    def failures_for_outage(self) -> int:
        return self.quorum or len(self.locations) // 2 + 1

    @property
    def remote_locations(self) -> list[str]:
        return [name for name in self.locations if name != LOCAL]

    @property
    def all_steps(self) -> tuple[Step, ...]:
        return (*self.steps, *self.cleanup)

    @property
    def upload_paths(self) -> list[str]:
        """The paths of the files that its steps send, as they are written, so with any placeholders."""
        return [path for step in self.all_steps for path in step.files]

    @property
    def needs_browser(self) -> bool:
        return any(step.needs_browser for step in self.all_steps)

    @property
    def needs_site(self) -> bool:
        return any(step.needs_site for step in self.all_steps)

    @property
    def has_heartbeat(self) -> bool:
        return any(isinstance(step, Heartbeat) for step in self.steps)

    @property
    def has_model_steps(self) -> bool:
        return any(step.needs_model for step in self.all_steps)

    @property
    def may_sign_in(self) -> bool:
        """Whether it may use the account, and so must not run beside the account's other checks."""
        return self.needs_browser or any(names_used(step) & {"password", "totp"} for step in self.all_steps)

    def combinations(self) -> list[dict[str, str]]:
        """Returns the `for_each` values of each check, or one empty set when there is no `for_each`."""
        return [dict(zip(self.for_each, values, strict=True)) for values in product(*self.for_each.values())]

    def check_names(self, profile: str) -> list[str]:
        return [check_name(self.name, profile, values) for values in self.combinations()]
