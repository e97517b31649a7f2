"""`synthmon.yaml`."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from monitor.config.alerts import Alerts, Bucket
from monitor.config.flow import FileName
from monitor.config.locations import Temporal
from monitor.config.schema import ConfigModel
from monitor.config.values import (
    Count,
    Duration,
    DurationOrZero,
    HeaderName,
    HeaderValue,
    Heal,
    Later,
    Many,
    Pilot,
    Retries,
    Text,
    Url,
    not_empty,
)

_DAY = 86400.0
_MOST_ADDRESSES = 5
_LONGEST_SERVICE = 80
NO_OTLP_EXTRA = "the OTLP exporter is not installed; install synthmon with its `otlp` extra"
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Retention(ConfigModel):
    passed: Later[DurationOrZero] = Field(
        default=2 * _DAY, description="For the evidence of a healthy or degraded run."
    )
    failed: Later[DurationOrZero] = Field(
        default=30 * _DAY, description="For the evidence of any other run, interrupted ones too."
    )
    history: Later[DurationOrZero] = Field(
        default=400 * _DAY, description="For results and missed turns. Each check keeps its latest result."
    )


class BrowserSettings(ConfigModel):
    headless: Later[bool] = Field(default=True, description="`false` shows the window.")
    args: Many[Later[Text]] = Field(
        default=(),
        description="More switches for Chromium. Those in $SYNTHMON_BROWSER_ARGS, separated by spaces, are added.",
    )
    binary: Later[Text] | None = Field(default=None, description="The browser's path. Default: found on the system.")
    driver: Later[Text] | None = Field(
        default=None, description="The path of chromedriver. Default: found on the system."
    )
    # A hosted grid has its key in the URL.
    remote_url: Later[Url] | None = Field(default=None, repr=False, description="A WebDriver server to use instead.")


class Price(ConfigModel):
    """Per million tokens."""

    input: Later[Dollars] = Field(description="Dollars per million input tokens.")
    output: Later[Dollars] = Field(description="Dollars per million output tokens.")


class ModelSettings(ConfigModel):
    enabled: Later[bool] = Field(default=True, description="`false` keeps the model off, whatever asks for it.")
    name: Later[Text] = Field(default="gpt-6-luna", description="The model to ask. $OPENAI_MODEL replaces the default.")
    base_url: Later[Url] | None = Field(
        default=None, repr=False, description="Any OpenAI-compatible server. Default: $OPENAI_BASE_URL, else OpenAI's."
    )
    api_key: Later[Text] | None = Field(default=None, repr=False, description="Default: $OPENAI_API_KEY.")
    timeout: Later[Duration] = Field(default=60.0, description="For one request.")
    escalate_to: Later[Text] | None = Field(
        default=None, description="A stronger model, for a step that the first cannot do."
    )
    max_tokens_per_run: Later[Count] = Field(default=200_000, description="A run that needs more is inconclusive.")
    max_tokens_per_day: Later[Count] = Field(default=5_000_000, description="For all checks together.")
    price: Price | None = Field(default=None, description="Gives results their `cost_usd`.")
    tracing: Later[bool] = Field(default=False, description="Allow LangSmith tracing, which its own variables cannot.")
    responses_api: Later[bool] | None = Field(
        default=None, description="Use the Responses API, not Chat Completions. Default: only at OpenAI."
    )

    @property
    def on(self) -> bool:
        """Meaningful once this section is resolved."""
        return self.enabled and bool(self.api_key or self.base_url)

    @property
    def uses_responses_api(self) -> bool:
        """OpenAI's reasoning models take tools only there, and most other servers lack it."""
        if self.responses_api is not None:
            return self.responses_api
        return not self.base_url or f".{urlsplit(self.base_url).hostname}".endswith(".api.openai.com")


def _dimension(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,255}", name):
        raise ValueError("CloudWatch cannot take this name; use letters, digits, _, . and -")
    return name


class Heartbeat(ConfigModel):
    url: Later[Url] | None = Field(
        default=None, repr=False, description="Gets a GET, as Healthchecks and the like expect."
    )
    cloudwatch: Later[bool] = Field(
        default=False, description="Publish a CloudWatch metric. $SYNTHMON_CLOUDWATCH replaces the default."
    )
    name: Later[Annotated[str, AfterValidator(_dimension)]] = Field(
        default="synthmon", description="The metric's `Monitor` dimension. $SYNTHMON_NAME replaces the default."
    )


class Otlp(ConfigModel):
    endpoint: Later[Url] | None = Field(
        default=None, repr=False, description="An OTLP/HTTP collector. Default: $OTEL_EXPORTER_OTLP_ENDPOINT."
    )
    headers: dict[HeaderName, Later[HeaderValue]] = Field(default={}, repr=False, description="Such as its API key.")


def _one_line(name: str) -> str:
    if not name.isprintable() or len(name) > _LONGEST_SERVICE:
        raise ValueError(f"a service's name is one line of at most {_LONGEST_SERVICE} characters")
    return name.strip()


class StatusPage(ConfigModel):
    title: Later[Text] = Field(default="Service", description="Your product's or company's name.")
    services: dict[Annotated[Text, AfterValidator(_one_line)], Annotated[Many[FileName], AfterValidator(not_empty)]] = (
        Field(default={}, description="The flows behind each name that the public sees.")
    )
    s3_uri: Later[Bucket] | None = Field(default=None, description="Where the watcher keeps the page fresh.")
    stale_after: Duration = Field(default=900.0, description="The age at which the page says that it is out of date.")


def _few(addresses: tuple[str, ...]) -> tuple[str, ...]:
    if len(addresses) > _MOST_ADDRESSES:
        raise ValueError(f"has {len(addresses)} addresses, and may have {_MOST_ADDRESSES}: each can take five seconds")
    return addresses


class Settings(ConfigModel):
    pilot: Later[Pilot] = Field(
        default="auto",
        description="What may choose the actions. `auto` tries replay, repair, the built-in pilot, then the model.",
    )
    heal: Later[Heal] = Field(
        default="auto",
        description="A changed control is saved (`auto`), used until you decide (`review`), or fails (`off`).",
    )
    retries: Later[Retries] = Field(default=1, description="Fresh attempts after an unhealthy one, or a browser crash.")
    workers: Later[Count] = Field(default=2, description="Checks that use a browser at the same time.")
    backoff: Later[DurationOrZero] = Field(
        default=3600.0, description="The longest that scheduled runs stay away after being blocked or refused."
    )
    connectivity: Annotated[Many[Later[Url]], AfterValidator(_few)] = Field(
        default=(),
        repr=False,
        description="Up to five addresses to ask before a site is called unreachable. Default: the alert services.",
    )
    retention: Retention = Field(default_factory=Retention.defaults, description="How long things are kept.")
    browser: BrowserSettings = Field(default_factory=BrowserSettings.defaults, description="How Chromium is started.")
    model: ModelSettings = Field(default_factory=ModelSettings.defaults, description="The optional language model.")
    alerts: Alerts = Field(default_factory=Alerts.defaults, description="Where notices go, and when.")
    heartbeat: Heartbeat = Field(
        default_factory=Heartbeat.defaults, description="A sign of life for an outside service."
    )
    otlp: Otlp = Field(default_factory=Otlp.defaults, description="Where the spans of traced runs are sent.")
    status_page: StatusPage = Field(default_factory=StatusPage.defaults, description="A page for your customers.")
    temporal: Temporal = Field(default_factory=Temporal.defaults, description="Carries attempts to other locations.")
