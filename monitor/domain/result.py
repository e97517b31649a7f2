"""Defines the record of one run and its attempts: what `run --json` prints and `result.json` holds."""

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
    complete_ms: int | None = None
    words_per_second: float | None = None  # of a reply that was seen being written out
    message: str = ""
    reply: str = ""


class Timings(BaseModel):
    """Holds each phase's own time in a step's last request, or None if it was not reached or not needed."""

    dns_ms: int | None = None
    connect_ms: int | None = None
    tls_ms: int | None = None
    first_byte_ms: int | None = None

    def in_words(self) -> str:
        phases = {"DNS": self.dns_ms, "connect": self.connect_ms, "TLS": self.tls_ms, "first byte": self.first_byte_ms}
        return ", ".join(f"{phase} {time} ms" for phase, time in phases.items() if time is not None)


class PageLoad(BaseModel):
    """Holds the figures of one document that a window loaded. One that was not measured is None."""

    address: str  # its path, with its origin if that is not the profile's, and no query
    ttfb_ms: int | None = None  # time to first byte, which like LCP counts from the start of the navigation
    lcp_ms: int | None = None  # largest contentful paint
    cls: float | None = None  # cumulative layout shift
    bytes: int | None = None  # over the network, for the document and all that it fetched during the step


class FiredRule(BaseModel):
    name: str
    kind: Literal["veto", "proof", "hint"]
    detail: str  # what it saw


class StepResult(BaseModel):
    name: str
    verdict: Verdict
    cause: Cause | None = None
    pilot: PilotName | None = None
    duration_ms: int = 0
    rounds: list[Round] = []
    description: str | None = None  # what went wrong
    expected: str | None = None
    seen: str | None = None
    heals: list[str] = []  # such as '"Send" is now "Ask"'
    screenshot: str | None = None  # relative to the run's folder
    cleanup: bool = False
    box: Outline | None = None  # of the last control it used, if `screenshot` still shows that
    found_screenshot: str | None = None  # the page just before its first learned or healed action
    found_box: Outline | None = None  # of that action's control
    proof: Literal["proved", "assumed"] | None = None  # of a pass
    to_prove: str | None = None  # what would turn `assumed` into `proved`
    rules: list[FiredRule] = []
    cross_checks: list[Round] = []  # messages that the flow did not ask for
    started_at: datetime | None = None
    timings: Timings | None = None  # of a step with no browser
    login: bool = False  # it is a `login` step, whatever its name
    origin: str | None = None  # that could not be reached
    page_loads: list[PageLoad] = []  # those that it made, in order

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
    steps: list[StepResult]  # up to the last that ran


class TurnedAway(BaseModel):
    """Holds what the pause after a `blocked` run is worked out from."""

    at: datetime
    times: int = 1  # blocked runs in a row
    retry_after: float | None = None  # seconds that the site asked for
    booted_at: float | None = None  # `awake.booted_at()` at that moment


class LocationResult(BaseModel):
    """Holds what one location made of a run."""

    name: str
    verdict: Verdict
    cause: Cause | None = None
    description: str
    started_at: datetime
    duration_ms: int = 0  # of its attempts' steps, so without any wait for a worker
    first_text_ms: int | None = None  # of its slowest reply
    attempts: int = 0
    decides: bool = False  # so the run's own steps and evidence are this location's
    failure: StepResult | None = None  # the step at fault, if it does not decide
    turned_away: TurnedAway | None = None

    def in_words(self) -> str:
        """Describes the outcome, as in `unhealthy (server_error) in 1.2 s`."""
        cause = f" ({self.cause})" if self.cause else ""
        return f"{self.verdict}{cause} in {took(self.duration_ms)}" if self.duration_ms else f"{self.verdict}{cause}"


class ModelUsage(BaseModel):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0


class Result(BaseModel):
    format: int = RESULT_FORMAT
    run_id: str
    flow: str
    profile: str
    vars: dict[str, str] = {}
    verdict: Verdict
    cause: Cause | None = None
    failed_step: str | None = None
    health_description: str
    started_at: datetime
    duration_ms: int
    attempts: int = 1
    healed: bool = False
    evidence_dir: str | None  # relative to the project when inside it; None for a run that needs no folder
    model: ModelUsage = ModelUsage()
    steps: list[StepResult] = []
    site: str | None = None  # the origin of the profile's url
    description: str | None = None  # the flow's own, like `runbook`
    runbook: str | None = None
    trace_id: str | None = None
    heal_id: str | None = None  # an earlier run's, if that one made the same heal and it is still pending
    other_attempts: list[OtherAttempt] = []
    locations: list[LocationResult] = []  # of a flow that lists them
    turned_away: TurnedAway | None = None
    # What its folder would have added, for a run that has none.
    requests: list[str] = []  # such as "GET /tickets/17 200"
    captured: dict[str, str] = {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def health(self) -> Literal["OK", "ERROR"]:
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
