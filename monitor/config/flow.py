"""`flows/NAME.yaml`: what to check, and when."""

import math
import re
from itertools import product
from pathlib import PurePath
from typing import Annotated

from pydantic import AfterValidator, Field, InstanceOf, field_validator

from monitor.config.alerts import Alerts
from monitor.config.schedule import Schedule, parse_cron, parse_schedule, parse_zone
from monitor.config.schema import Model
from monitor.config.values import Duration, Heal, Many, Name, Pilot, Retries, Text, from_text, not_empty
from monitor.domain.steps import Step

MAX_COMBINATIONS = 1000


def name_of(text: str) -> str:
    """`chat`, from that or from `flows/chat.yaml`."""
    return re.sub(r"(?i)\.ya?ml$", "", PurePath(text.strip()).name)


def _each_once(values: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(values)) < len(values):
        raise ValueError("lists the same value twice; keep only one")
    return not_empty(values)


FileName = Annotated[Text, AfterValidator(name_of)]


class Maintenance(Model):
    cron: Annotated[str, AfterValidator(parse_cron)]
    duration: Duration


class Flow(Model):
    also_spelled = {"profiles": "profile", "time_zone": "timezone", "foreach": "for_each"}
    not_in_files = ("name",)

    name: str = ""
    profile: Annotated[Many[FileName], AfterValidator(_each_once)]
    description: str | None = None
    runbook: str | None = None
    for_each: dict[Name, Annotated[Many[Text], AfterValidator(_each_once)]] = {}
    schedule: Annotated[Schedule | None, from_text(parse_schedule)] = None
    timezone: Annotated[str, AfterValidator(parse_zone)] = "UTC"
    enabled: bool = True
    timeout: Duration = 300.0
    step_timeout: Duration = 20.0
    maintenance: Many[Maintenance] = ()
    pilot: Pilot | None = None
    heal: Heal | None = None
    retries: Retries | None = None
    alerts: Alerts = Field(default_factory=Alerts)
    steps: tuple[InstanceOf[Step], ...]
    cleanup: tuple[InstanceOf[Step], ...] = ()

    @field_validator("for_each")
    @classmethod
    def _bounded(cls, for_each: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        if math.prod(map(len, for_each.values())) > MAX_COMBINATIONS:
            raise ValueError(f"makes more than {MAX_COMBINATIONS} checks; list fewer values")
        return for_each

    def combinations(self) -> list[dict[str, str]]:
        """The `for_each` values of each check; one empty set when there is no `for_each`."""
        return [dict(zip(self.for_each, values, strict=True)) for values in product(*self.for_each.values())]
