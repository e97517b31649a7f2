"""Defines the record of one run and its attempts: what `run --json` prints and `result.json` holds.

The sentence under each field of a result is its row in docs/results.md.
"""

import hashlib
import itertools
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import BaseModel, computed_field

from monitor.domain.script import Baseline, Fingerprint, StepScript
from monitor.domain.session import Session
from monitor.domain.text import took
from monitor.domain.verdict import Cause, Finding, PilotName, Verdict

RESULT_FORMAT = 1
_ENDINGS = 16**6
# At many runs a second, random endings would meet about once a day. An odd stride repeats none until all are used.
_serials = itertools.count(secrets.randbelow(_ENDINGS), secrets.randbelow(_ENDINGS) | 1)
Outline = tuple[int, int, int, int]  # left, top, right and bottom, in a screenshot's pixels


class Round(BaseModel):
    """A round is one chat message and its reply. Times count from the moment of sending."""

    first_text_ms: int | None = None
    """The time from sending the message to the reply's first words."""
    complete_ms: int | None = None
    """The time from sending the message to the reply's end."""
    words_per_second: float | None = None
    """How quickly the reply was written, if it was seen to stream."""
    message: str = ""
    """The message that was sent."""
    reply: str = ""
    """The assistant's reply."""


class Timings(BaseModel):
    """Holds each phase's own time in a step's last request, or None if it was not reached or not needed."""

    dns_ms: int | None = None
    """The time to look up the host's name, or the proxy's."""
    connect_ms: int | None = None
    """The time to connect to the host, or to the proxy."""
    tls_ms: int | None = None
    """The time that the TLS handshake took."""
    first_byte_ms: int | None = None
    """The wait for the answer to begin."""

    def in_words(self) -> str:
        phases = {"DNS": self.dns_ms, "connect": self.connect_ms, "TLS": self.tls_ms, "first byte": self.first_byte_ms}
        return ", ".join(f"{phase} {time} ms" for phase, time in phases.items() if time is not None)


class PageLoad(BaseModel):
    """Holds the figures of one document that a window loaded. One that was not measured is None."""

    address: str
    """The page's path with no query, after its origin if that is not the profile's."""
    ttfb_ms: int | None = None
    """The time from the start of the navigation to the first byte."""
    lcp_ms: int | None = None
    """The time from the start of the navigation to the largest contentful paint."""
    cls: float | None = None
    """The cumulative layout shift."""
    bytes: int | None = None
    """What the page and its requests took over the network during the step."""


class FiredRule(BaseModel):
    name: str
    """The rule's name."""
    kind: Literal["veto", "proof", "hint"]
    """A `veto` fails the step, a `proof` proves it, and a `hint` asks for more evidence or is only noted."""
    detail: str
    """What the rule saw."""


class StepResult(BaseModel):
    name: str
    """The step's name."""
    verdict: Verdict
    """The step's own verdict."""
    cause: Cause | None = None
    """Why the step was not healthy."""
    pilot: PilotName | None = None
    """The costliest pilot that the step needed, if it used a control."""
    duration_ms: int = 0
    """How long the step took."""
    rounds: list[Round] = []
    """Each message of a `chat`, with its reply."""
    description: str | None = None
    """What went wrong, or why an optional step was skipped."""
    expected: str | None = None
    """What the step should have seen."""
    seen: str | None = None
    """What the step saw instead."""
    heals: list[str] = []
    """Each control that changed, such as `"Send" is now "Ask"`."""
    screenshot: str | None = None
    """The path, in the run's folder, of a picture of the window as the step ended."""
    cleanup: bool = False
    """Whether this is a cleanup step."""
    box: Outline | None = None
    """The left, top, right and bottom of the last control used, if `screenshot` still shows that control."""
    found_screenshot: str | None = None
    """The path of a picture from just before the step used a control that it had learned or healed."""
    found_box: Outline | None = None
    """The place of that control in `found_screenshot`."""
    proof: Literal["proved", "assumed"] | None = None
    """A pass is `proved` if synthmon saw something that only a working site could show."""
    to_prove: str | None = None
    """What would make an `assumed` step `proved`."""
    rules: list[FiredRule] = []
    """The rules that decided the step."""
    cross_checks: list[Round] = []
    """The messages that synthmon added to the flow's own, to test a reply."""
    started_at: datetime | None = None
    """When the step began."""
    timings: Timings | None = None
    """The phases of the last request of a step that needs no browser."""
    login: bool = False
    """Whether this is a `login` step, whatever its name."""
    origin: str | None = None
    """The origin that the step could not reach."""
    page_loads: list[PageLoad] = []
    """The pages that the step loaded, in order, and ten at most."""

    @property
    def failed(self) -> bool:
        """A step that was skipped has not failed."""
        return self.cause is not None and not self.verdict.ok

    @property
    def was_absent(self) -> bool:
        """Whether it was skipped as optional, and not for an earlier failure. Only then is a reason given."""
        return self.verdict == Verdict.SKIPPED and self.description is not None

    @property
    def got_through(self) -> bool:
        return self.verdict.ok or self.was_absent

    @property
    def failed_cleanup(self) -> bool:
        return self.cleanup and self.failed


class OtherAttempt(BaseModel):
    """Holds an attempt that did not decide the verdict."""

    number: int
    """The try's number, counting from 1."""
    steps: list[StepResult]
    """The try's steps, up to the last that ran."""


class TurnedAway(BaseModel):
    """Holds what the pause after a `blocked` run is worked out from."""

    at: datetime
    """When the site turned the monitor away."""
    times: int = 1
    """How many runs in a row were blocked."""
    retry_after: float | None = None
    """The seconds for which the site asked the monitor to stay away."""
    booted_at: float | None = None
    """When the machine had started, in Unix time. It shows whether the clock has been set since."""


class LocationResult(BaseModel):
    """Holds what one location made of a run."""

    name: str
    """The location's name."""
    verdict: Verdict
    """The verdict from this location."""
    cause: Cause | None = None
    """Why that verdict was not `healthy`."""
    description: str
    """What happened at this location."""
    started_at: datetime
    """When this location's part of the run began."""
    duration_ms: int = 0
    """How long the steps took, with retries and without any wait for a worker."""
    first_text_ms: int | None = None
    """The longest wait for a reply to begin."""
    attempts: int = 0
    """How many times the flow was tried from this location."""
    decides: bool = False
    """Whether the run's own `steps` and evidence are this location's."""
    failure: StepResult | None = None
    """The step that failed, unless this location decides."""
    turned_away: TurnedAway | None = None
    """What decides this location's pause after it was blocked."""

    def in_words(self) -> str:
        """Describes the outcome, as in `unhealthy (server_error) in 1.2 s`."""
        cause = f" ({self.cause})" if self.cause else ""
        return f"{self.verdict}{cause} in {took(self.duration_ms)}" if self.duration_ms else f"{self.verdict}{cause}"


class ModelUsage(BaseModel):
    calls: int = 0
    """The number of requests to the model."""
    input_tokens: int = 0
    """The tokens that were sent to the model."""
    output_tokens: int = 0
    """The tokens that the model wrote."""
    cost_usd: float | None = 0
    """The cost in dollars, or null if tokens were used and `model.price` is not set."""


class Result(BaseModel):
    format: int = RESULT_FORMAT
    """The version of this format, which is 1."""
    run_id: str
    """The run's id, which begins with its time in UTC."""
    flow: str
    """The flow's name."""
    profile: str
    """The profile's name."""
    vars: dict[str, str] = {}
    """The check's `for_each` values."""
    verdict: Verdict
    """The run's verdict."""
    cause: Cause | None = None
    """The error code, which says why the run was not healthy."""
    failed_step: str | None = None
    """The name of the step that failed."""
    health_description: str
    """What happened, in a sentence or two."""
    started_at: datetime
    """When the run began."""
    duration_ms: int
    """How long the run took, with its retries."""
    attempts: int = 1
    """How many times the flow was tried."""
    healed: bool = False
    """Whether the run passed with a control that had changed."""
    evidence_dir: str | None
    """The run's folder, relative to the project if inside it. A healthy run with no browser usually has none."""
    model: ModelUsage = ModelUsage()
    """What the run used of the model, with its retries."""
    steps: list[StepResult] = []
    """The steps of the try that decided the verdict."""
    site: str | None = None
    """The origin of the profile's `url`."""
    description: str | None = None
    """The flow's `description`."""
    runbook: str | None = None
    """The flow's `runbook`."""
    trace_id: str | None = None
    """The id of the run's trace, if the profile has `trace: true`."""
    heal_id: str | None = None
    """The heal's id for `synthmon heals`. It is an earlier run's id if the same heal was already pending."""
    other_attempts: list[OtherAttempt] = []
    """The tries that did not decide the verdict."""
    locations: list[LocationResult] = []
    """The outcome at each location, for a flow that has `locations`. The evidence of those that do not decide is under
    `locations/NAME/` in the run's folder."""
    turned_away: TurnedAway | None = None
    """What decides the pause after a `blocked` run."""
    requests: list[str] = []
    """For a run with no folder, each distinct request, such as `GET /tickets/17 200`."""
    captured: dict[str, str] = {}
    """For a run with no folder, the start of each captured value that is not a secret."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def health(self) -> Literal["OK", "ERROR"]:
        """`OK` if the verdict is `healthy` or `degraded`."""
        return "OK" if self.verdict.ok else "ERROR"

    @property
    def check(self) -> str:
        return check_name(self.flow, self.profile, self.vars)

    @property
    def ended_at(self) -> datetime:
        return self.started_at + timedelta(milliseconds=self.duration_ms)

    @property
    def step_at_fault(self) -> StepResult | None:
        """The step that gave the run its cause. It is found by that cause, since two steps may share a name."""
        return next((step for step in self.steps if step.cause and step.cause == self.cause), None)


def first_text_ms(steps: Iterable[StepResult]) -> int | None:
    """Returns the wait for the reply that was slowest to begin."""
    times = (exchange.first_text_ms for step in steps for exchange in step.rounds)
    return max((time for time in times if time is not None), default=None)


def words_per_second(steps: Iterable[StepResult]) -> float | None:
    """Returns the speed of the reply that was written most slowly."""
    return min(filter(None, (round_.words_per_second for step in steps for round_ in step.rounds)), default=None)


def check_name(flow: str, profile: str, variables: dict[str, str]) -> str:
    """Returns a check's name, such as `chat/acme` or `chat/acme[model=GPT]`."""
    values = ",".join(f"{name}={value}" for name, value in sorted(variables.items()))
    return f"{flow}/{profile}[{values}]" if values else f"{flow}/{profile}"


def new_run_id(now: datetime) -> str:
    return f"{now.astimezone(UTC):%Y%m%dT%H%M%SZ}-{next(_serials) % _ENDINGS:06x}"


def new_trace_id() -> str:
    return secrets.token_hex(16)


def span_id(trace_id: str, *place: str | int) -> str:
    """Derives the span id of a run, or of a step's place in it, so that worker and exporter need not share it."""
    return hashlib.sha256(repr((trace_id, *place)).encode()).hexdigest()[:16]


def traceparent(trace_id: str, location: str, attempt: int, step: int) -> str:
    return f"00-{trace_id}-{span_id(trace_id, location, attempt, step)}-01"  # 01 asks the site to keep the trace


@dataclass(frozen=True)
class ControlPicture:
    """Shows the page just before a control that had been searched for was used."""

    png: bytes = field(repr=False)
    box: Outline | None


@dataclass(frozen=True)
class Wait:
    """Holds how long a step that passed waited for the site."""

    position: int  # among the attempt's steps
    key: str  # which changes when the step is edited
    ms: int
    own_ms: int = 0  # how much of that may have been this machine's own load


@dataclass
class Outcome:
    steps: list[StepResult] = field(default_factory=list)
    finding: Finding | None = None  # the first failure, else the first thing that degraded it
    failed_step: str | None = None
    learned: list[StepScript] = field(default_factory=list)
    baseline: Baseline | None = None  # as this attempt leaves it
    control_pictures: dict[Fingerprint, ControlPicture] = field(default_factory=dict)  # of the controls that it found
    usage: ModelUsage = field(default_factory=ModelUsage)
    code_spent_until: float = 0  # when the one-time code that it used runs out, in Unix time
    password_refused: bool = False
    browser_sound: bool = False  # whether its browser may serve another attempt
    had_no_window: bool = False  # its first step could not open one
    session: Session | None = None  # to share with the account's other checks
    session_ended: bool = False  # the shared one is of no more use
    wrote: bool = False  # the site has taken something from it, other than a sign-in
    may_have_left_data: bool = True  # unless it is known to have sent nothing that could create any
    waits: list[Wait] = field(default_factory=list)
    # Of an attempt with no browser, as in its result.
    requests: list[str] = field(default_factory=list)
    captured: dict[str, str] = field(default_factory=dict)

    @property
    def verdict(self) -> Verdict:
        return self.finding.cause.verdict if self.finding else Verdict.HEALTHY

    @property
    def passed(self) -> bool:
        return self.verdict.ok

    @property
    def healed(self) -> bool:
        return self.passed and any(step.heals for step in self.steps)

    @property
    def was_refused(self) -> bool:
        """The site turned its password down."""
        return self.password_refused or any(step.cause == Cause.LOGIN_REJECTED for step in self.steps)
