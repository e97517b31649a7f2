"""`synthmon.yaml` holds the project's settings, such as where notices go and where checks run from."""

import re
from functools import cache
from importlib.util import find_spec
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from monitor.config.sources import OrRef
from monitor.domain.options import ConfigModel
from monitor.domain.site import MAX_PORT
from monitor.domain.values import (
    Count,
    Duration,
    DurationOrZero,
    FileName,
    HeaderName,
    HeaderValue,
    Heal,
    Many,
    Pilot,
    Retries,
    Text,
    Url,
    looks_like,
    matching,
    not_empty,
    one_of,
)
from monitor.domain.verdict import Verdict


def _shaped(pattern: str, message: str) -> tuple[AfterValidator, WithJsonSchema]:
    return matching(pattern, message), looks_like(f"^{pattern}$", message)


def _standard(arn: str) -> str:
    if arn.endswith(".fifo"):
        raise ValueError("a FIFO topic delivers only to queues, and cannot mail anyone; use a standard topic")
    return arn


_TOPIC = r"arn:[\w-]+:sns:[\w-]+:\d+:[\w.-]+"
Topic = Annotated[
    str, *_shaped(_TOPIC, "not a topic's ARN; write arn:aws:sns:REGION:ACCOUNT:NAME"), AfterValidator(_standard)
]
Bucket = Annotated[str, *_shaped(r"s3://[\w.-]+(/.*)?", "not an S3 address; write s3://BUCKET or s3://BUCKET/PREFIX")]
Channel = Annotated[str, *_shaped(r"\w+://.*", "not an Apprise URL; write one such as slack://TOKEN/CHANNEL")]
_ALERTABLE = ["degraded", "unhealthy", "blocked", "inconclusive"]
Alertable = Annotated[Verdict, one_of(*_ALERTABLE), WithJsonSchema({"enum": _ALERTABLE})]


class Alerts(ConfigModel):
    sns_topic_arn: OrRef[Topic] | None = Field(
        default=None, description="The SNS topic for alerts. A FIFO topic is refused. Default: $SNS_TOPIC_ARN."
    )
    s3_uri: OrRef[Bucket] | None = Field(
        default=None,
        description="Where to upload the evidence that alerts link to. Default: s3://$S3_BUCKET/$S3_PREFIX.",
    )
    apprise: Many[OrRef[Channel]] = Field(
        default=(),
        repr=False,
        description="URLs of other channels: Slack, Teams, PagerDuty, mail, or a webhook's `https://` address. With no "
        "topic, `[]` says that alerts are meant only to be printed.",
    )
    verdicts: Many[OrRef[Alertable]] = Field(
        default=(Verdict.UNHEALTHY, Verdict.BLOCKED, Verdict.INCONCLUSIVE),
        description="The verdicts that count as failures. If you list `degraded`, it counts from its first run. "
        "If you write a list without `degraded`, you get no DEGRADED alerts. "
        "Default: `unhealthy`, `blocked`, `inconclusive`, and a `degraded` that lasts.",
    )
    after_failures: OrRef[Count] = Field(default=1, description="How many runs in a row must fail to open an incident.")
    remind_every: OrRef[Duration] = Field(
        default=4 * 3600.0,
        description="The time between reminders, until someone acknowledges the incident. A degraded check reminds "
        "only for `flaky` or `regional_failure`.",
    )
    flapping: OrRef[bool] = Field(
        default=True,
        description="Treat a check that keeps passing and failing as one incident. `false` alerts on every change.",
    )

    @property
    def has_destination(self) -> bool:
        return bool(self.sns_topic_arn or self.apprise)

    @property
    def only_prints(self) -> bool:
        """`apprise: []` says that having no destination is meant."""
        return not self.has_destination and "apprise" in self.model_fields_set


LOCAL = "local"  # the coordinator's own browser
MAX_LOCATIONS = 20
NO_SERVER = "add `temporal: {address: HOST:7233, encryption_key: ...}` to synthmon.yaml"
NO_TEMPORAL_EXTRA = "Temporal's SDK is not installed; install synthmon with its `temporal` extra"
_SHORTEST_KEY = 16
_MAKE_A_KEY = "make one with `openssl rand -base64 32`, and give every worker the same"


def location_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name := text.strip().lower()):
        raise ValueError("a location's name is up to 40 letters, digits, _ and -; write several as [north, south]")
    return name


def worker_location(text: str) -> str:
    if (name := location_name(text)) == LOCAL:
        raise ValueError("`local` is the coordinator's own browser; choose another name, such as the region's")
    return name


@cache
def has_sdk() -> bool:
    return find_spec("temporalio") is not None


def _address(text: str) -> str:
    found = re.fullmatch(r"([\w.-]+|\[[0-9A-Fa-f:]+\])(?::(\d{1,5}))?", text.strip())
    if not found or int(found[2] or 0) > MAX_PORT:
        raise ValueError("not a host and port; write one such as temporal.internal:7233, with no scheme")
    return f"{found[1]}:{found[2] or 7233}"


def _key(text: str) -> str:
    if len(text.strip()) < _SHORTEST_KEY:
        raise ValueError(f"is shorter than {_SHORTEST_KEY} characters; {_MAKE_A_KEY}")
    return text.strip()


def _pem(text: str) -> str:
    if "-----BEGIN" not in text:
        raise ValueError("not PEM text; name its file as ${file:PATH}")
    return text


Location = Annotated[str, AfterValidator(location_name)]
Pem = Annotated[str, AfterValidator(_pem)]


class Temporal(ConfigModel):
    address: OrRef[Annotated[str, AfterValidator(_address)]] | None = Field(
        default=None, description="The server's host, and its port unless that is 7233."
    )
    encryption_key: OrRef[Annotated[str, AfterValidator(_key)]] | None = Field(
        default=None,
        repr=False,
        description=(
            "The key that encrypts everything sent through Temporal. It needs at least 16 characters, and must be the "
            "same on every worker. To change it, restart the workers first, and then the main machine."
        ),
    )
    namespace: OrRef[Text] = Field(default="default", description="The Temporal namespace, which must already exist.")
    api_key: OrRef[Text] | None = Field(default=None, repr=False, description="The API key, for Temporal Cloud.")
    tls: OrRef[bool] | None = Field(
        default=None,
        description=(
            "`true` uses TLS with the system's certificate authorities. Default: on with an API key or a certificate."
        ),
    )
    ca: OrRef[Pem] | None = Field(
        default=None, repr=False, description="The certificate authority of the server, as ${file:PATH}."
    )
    client_cert: OrRef[Pem] | None = Field(
        default=None, repr=False, description="The client certificate for mutual TLS, as ${file:PATH}."
    )
    client_key: OrRef[Pem] | None = Field(default=None, repr=False, description="The key of `client_cert`.")
    queue_timeout: OrRef[Duration] = Field(
        default=60.0, description="How long a run waits for a free worker at a location."
    )
    max_runs: Count = Field(
        default=1000,
        description="How many of the daemon's runs may be at other locations at once.",
    )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.address and not self.encryption_key:
            raise ValueError(f"has no `encryption_key`, and passwords pass through Temporal; {_MAKE_A_KEY}")
        if bool(self.client_cert) != bool(self.client_key):
            raise ValueError("`client_cert` and `client_key` go together; add the other")
        return self

    @property
    def uses_tls(self) -> bool:
        """Whether the connection is encrypted, which is known only once this section is resolved."""
        return bool(self.api_key or self.ca or self.client_cert) if self.tls is None else self.tls


_DAY = 86400.0
_MOST_ADDRESSES = 5
_LONGEST_SERVICE = 80
NO_OTLP_EXTRA = "the OTLP exporter is not installed; install synthmon with its `otlp` extra"
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Retention(ConfigModel):
    passed: OrRef[DurationOrZero] = Field(
        default=2 * _DAY, description="How long to keep the evidence of a healthy or degraded run."
    )
    failed: OrRef[DurationOrZero] = Field(
        default=30 * _DAY, description="How long to keep the evidence of any other run."
    )
    history: OrRef[DurationOrZero] = Field(
        default=400 * _DAY,
        description="How long to keep results. Each check's latest result is always kept. The database reuses the "
        "room of deleted results, and does not shrink.",
    )


class BrowserSettings(ConfigModel):
    headless: OrRef[bool] = Field(default=True, description="`false` shows the window.")
    args: Many[OrRef[Text]] = Field(
        default=(),
        description="More switches for Chromium. Those in $SYNTHMON_BROWSER_ARGS, separated by spaces, are added.",
    )
    binary: OrRef[Text] | None = Field(
        default=None,
        description="The browser's path. The browser inherits few environment variables, so name a wrapper script "
        "here to set more. Default: found on the system.",
    )
    driver: OrRef[Text] | None = Field(
        default=None, description="The path of chromedriver. Default: found on the system."
    )
    # A hosted grid has its key in the URL.
    remote_url: OrRef[Url] | None = Field(
        default=None,
        repr=False,
        description="A Selenium Grid, or a chromedriver on this machine, to use in place of starting a browser.",
    )


class Price(ConfigModel):
    """Per million tokens."""

    input: OrRef[Dollars] = Field(description="Dollars per million input tokens.")
    output: OrRef[Dollars] = Field(description="Dollars per million output tokens.")


class ModelSettings(ConfigModel):
    enabled: OrRef[bool] = Field(default=True, description="`false` keeps the model off, whatever asks for it.")
    name: OrRef[Text] = Field(default="gpt-6-luna", description="The model to ask. $OPENAI_MODEL replaces the default.")
    base_url: OrRef[Url] | None = Field(
        default=None, repr=False, description="Any OpenAI-compatible server. Default: $OPENAI_BASE_URL, else OpenAI's."
    )
    api_key: OrRef[Text] | None = Field(
        default=None, repr=False, description="The key for the model's server. Default: $OPENAI_API_KEY."
    )
    timeout: OrRef[Duration] = Field(default=60.0, description="The time limit for one request to the model.")
    escalate_to: OrRef[Text] | None = Field(
        default=None, description="A stronger model to ask when the first model cannot do a step."
    )
    max_tokens_per_run: OrRef[Count] = Field(
        default=200_000, description="The most tokens that one run may use. A run that needs more is inconclusive."
    )
    max_tokens_per_day: OrRef[Count] = Field(
        default=5_000_000,
        description="The most tokens that all checks together may use in one day (UTC). Runs in progress can exceed "
        "it. It does not count `plan`, `generate`, `eval` or a Python `Session`.",
    )
    price: Price | None = Field(
        default=None, description="The model's prices, from which results get their `cost_usd`."
    )
    tracing: OrRef[bool] = Field(
        default=False, description="Allow LangSmith tracing. LangSmith's environment variables alone do not turn it on."
    )
    responses_api: OrRef[bool] | None = Field(
        default=None,
        description=(
            "Use the Responses API, not Chat Completions. Set this for a gateway in front of OpenAI's reasoning "
            "models. Default: only at OpenAI."
        ),
    )

    @property
    def on(self) -> bool:
        """Whether there is a model to ask, which is known only once this section is resolved."""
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
    url: OrRef[Url] | None = Field(
        default=None,
        repr=False,
        description="The watcher sends a GET here every minute, while checks run and alerts get through.",
    )
    cloudwatch: OrRef[bool] = Field(
        default=False, description="Publish a CloudWatch metric. $SYNTHMON_CLOUDWATCH replaces the default."
    )
    name: OrRef[Annotated[str, AfterValidator(_dimension)]] = Field(
        default="synthmon", description="The metric's `Monitor` dimension. $SYNTHMON_NAME replaces the default."
    )


class Otlp(ConfigModel):
    endpoint: OrRef[Url] | None = Field(
        default=None,
        repr=False,
        description="An OTLP/HTTP collector. The spans have the service name `synthmon`. "
        "Default: $OTEL_EXPORTER_OTLP_ENDPOINT.",
    )
    headers: dict[HeaderName, OrRef[HeaderValue]] = Field(
        default={}, repr=False, description="Headers for the collector, such as its API key."
    )


def _one_line(name: str) -> str:
    if not name.isprintable() or len(name) > _LONGEST_SERVICE:
        raise ValueError(f"a service's name is one line of at most {_LONGEST_SERVICE} characters")
    return name.strip()


class StatusPage(ConfigModel):
    title: OrRef[Text] = Field(default="Service", description="Your product's or company's name.")
    services: dict[Annotated[Text, AfterValidator(_one_line)], Annotated[Many[FileName], AfterValidator(not_empty)]] = (
        Field(default={}, description="Each service's public name, and the flows that decide its state.")
    )
    s3_uri: OrRef[Bucket] | None = Field(default=None, description="The bucket to which the watcher uploads the page.")
    stale_after: Duration = Field(default=900.0, description="The age at which the page says that it is out of date.")


def _few(addresses: tuple[str, ...]) -> tuple[str, ...]:
    if len(addresses) > _MOST_ADDRESSES:
        raise ValueError(f"has {len(addresses)} addresses, and may have {_MOST_ADDRESSES}: each can take five seconds")
    return addresses


class Settings(ConfigModel):
    pilot: OrRef[Pilot] = Field(
        default="auto",
        description="What finds the controls. `auto` tries replay, repair, the built-in pilot, then the model.",
    )
    heal: OrRef[Heal] = Field(
        default="auto",
        description=(
            "What happens when a control has changed. `auto` saves the heal. `review` uses the heal, but the run is "
            "degraded until you decide. `off` fails the step."
        ),
    )
    retries: OrRef[Retries] = Field(
        default=1, description="How many times to retry after an unhealthy result or a browser crash."
    )
    workers: OrRef[Count] = Field(
        default=2,
        description="How many checks may use a browser at once. With several sites, one spare browser may be added, "
        "so that a hanging site cannot delay the others.",
    )
    backoff: OrRef[DurationOrZero] = Field(
        default=3600.0,
        description="The longest pause of scheduled runs after a block or a refused password. 0 turns pauses off.",
    )
    connectivity: Annotated[Many[OrRef[Url]], AfterValidator(_few)] = Field(
        default=(),
        repr=False,
        description=(
            "Up to five addresses that synthmon tries when a site is unreachable. If none answers, the monitor's own "
            "network is at fault. Default: the alert services."
        ),
    )
    retention: Retention = Field(default_factory=Retention.defaults, description="How long things are kept.")
    browser: BrowserSettings = Field(default_factory=BrowserSettings.defaults, description="How Chromium is started.")
    model: ModelSettings = Field(default_factory=ModelSettings.defaults, description="The optional language model.")
    alerts: Alerts = Field(default_factory=Alerts.defaults, description="Where alerts go, and when.")
    heartbeat: Heartbeat = Field(
        default_factory=Heartbeat.defaults,
        description="A regular signal to an outside service, which can alert you when synthmon stops.",
    )
    otlp: Otlp = Field(default_factory=Otlp.defaults, description="Where the spans of traced runs are sent.")
    status_page: StatusPage = Field(default_factory=StatusPage.defaults, description="A page for your customers.")
    temporal: Temporal = Field(
        default_factory=Temporal.defaults, description="The Temporal server that carries runs to other locations."
    )
