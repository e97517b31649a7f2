"""What comes back from one attempt at a check."""

from dataclasses import dataclass, field

from monitor.domain.baseline import Baseline
from monitor.domain.result import ModelUsage, Outline, StepResult
from monitor.domain.script import Fingerprint, StepScript
from monitor.domain.session import Session
from monitor.domain.verdict import Cause, Finding, Verdict


@dataclass(frozen=True)
class ControlPicture:
    """The page just before a control that had been searched for was used."""

    png: bytes = field(repr=False)
    box: Outline | None


@dataclass(frozen=True)
class Wait:
    """How long a step that passed waited for the site."""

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
    screenshots: dict[str, str] = field(default_factory=dict)  # of the learned steps, by key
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
