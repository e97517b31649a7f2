"""`synthmon.yaml`."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from monitor.config.alerts import Alerts
from monitor.config.schema import Model
from monitor.config.values import Count, Duration, DurationOrZero, Heal, Later, Many, Pilot, Retries, Text, Url

_DAY = 86400.0
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Retention(Model):
    passed: Later[DurationOrZero] = 2 * _DAY
    failed: Later[DurationOrZero] = 30 * _DAY
    history: Later[DurationOrZero] = 400 * _DAY


class BrowserSettings(Model):
    headless: Later[bool] = True
    args: Many[Later[Text]] = ()
    binary: Later[Text] | None = None
    driver: Later[Text] | None = None
    remote_url: Later[Url] | None = Field(default=None, repr=False)  # a hosted grid has its key in the URL


class Price(Model):
    """Per million tokens."""

    input: Later[Dollars]
    output: Later[Dollars]


class ModelSettings(Model):
    enabled: Later[bool] = True
    name: Later[Text] = "gpt-4.1-mini"
    base_url: Later[Url] | None = Field(default=None, repr=False)
    api_key: Later[Text] | None = Field(default=None, repr=False)
    timeout: Later[Duration] = 60.0
    escalate_to: Later[Text] | None = None
    max_tokens_per_run: Later[Count] = 200_000
    max_tokens_per_day: Later[Count] = 5_000_000
    price: Price | None = None
    tracing: Later[bool] = False
    responses_api: Later[bool] = False

    @property
    def on(self) -> bool:
        """Meaningful once this section is resolved."""
        return self.enabled and bool(self.api_key or self.base_url)


def _dimension(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,255}", name):
        raise ValueError("CloudWatch cannot take this name; use letters, digits, _, . and -")
    return name


class Heartbeat(Model):
    url: Later[Url] | None = Field(default=None, repr=False)
    cloudwatch: Later[bool] = False
    name: Later[Annotated[str, AfterValidator(_dimension)]] = "synthmon"  # tells one monitor's metric from another's


class Settings(Model):
    pilot: Later[Pilot] = "auto"
    heal: Later[Heal] = "auto"
    retries: Later[Retries] = 1
    workers: Later[Count] = 2
    backoff: Later[DurationOrZero] = 3600.0
    retention: Retention = Field(default_factory=Retention)
    browser: BrowserSettings = Field(default_factory=BrowserSettings)
    model: ModelSettings = Field(default_factory=ModelSettings)
    alerts: Alerts = Field(default_factory=Alerts)
    heartbeat: Heartbeat = Field(default_factory=Heartbeat)
