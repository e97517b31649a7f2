"""What the graphs work with. It holds the browser and the secrets, so it travels beside their state, never in it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from monitor.browser.hands import Hands
from monitor.browser.tab import Tab
from monitor.checks.attribution import requests_of
from monitor.domain.page import Control, Page
from monitor.domain.pilots import PilotChoice
from monitor.domain.result import Outline, Round, StepResult
from monitor.domain.script import Effect, ReplyShape, Scripts
from monitor.domain.site import Site
from monitor.domain.steps import Step
from monitor.domain.traffic import Deed, Request
from monitor.domain.vault import Vault
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.llm.client import Model
from monitor.pilots.ladder import Ladder
from monitor.store.evidence import Evidence


@dataclass(kw_only=True)
class Attempt:
    tab: Tab
    hands: Hands
    site: Site
    vault: Vault
    evidence: Evidence
    model: Model | None
    scripts: Scripts
    on_step: Callable[[str, StepResult | None], None]
    root: Path  # the project's folder
    run_id: str
    variables: dict[str, str]
    pilot: PilotChoice
    may_heal: bool
    timeout: float
    step_timeout: float
    deadline: float  # on the monotonic clock
    deeds: list[Deed] = field(default_factory=list)
    unsent: list[str] = field(default_factory=list)  # filled in since the last click
    last_round: Round | None = None
    signed_out_pages: list[Page] = field(default_factory=list)  # as seen before a `login` that passed
    password_refused: bool = False
    frozen: bool = False

    @property
    def model_drives(self) -> bool:
        return self.pilot == "model"

    def outline(self, control: Control | None) -> Outline | None:
        """Where a control, as seen before the screenshot just taken, is in it. None if it has moved or is hidden."""
        if not control or not control.in_view or control.covered:
            return None
        now = self.tab.latest.control(control.ref)
        if not now or now.covered or now.box != control.box:
            return None
        return round(now.box.left), round(now.box.top), round(now.box.right), round(now.box.bottom)

    def need_model(self, what: str) -> Model:
        if not self.model:
            advice = "Set OPENAI_API_KEY or `model.base_url`."
            raise StepFailed(Finding(Cause.NO_MODEL, f"{what} needs a model, and none is set up. {advice}"))
        return self.model


@dataclass(kw_only=True)
class Work:
    """One step under way."""

    attempt: Attempt
    step: Step
    following: Step | None
    ladder: Ladder
    first_deed: int  # where its own begin among the attempt's
    previous_look: float  # when the step before it last looked
    started: float = field(default_factory=time.monotonic)
    page: Page = field(default_factory=Page)  # the latest
    rounds: list[Round] = field(default_factory=list)
    portrait: bytes | None = None  # the page as a control was first found on it, for reviewing heals
    portrait_box: Outline | None = None
    degraded: Finding | None = None
    reply: ReplyShape | None = None
    effect: Effect | None = None

    @property
    def timeout(self) -> float:
        return self.step.timeout or self.attempt.step_timeout

    @property
    def deeds(self) -> list[Deed]:
        return self.attempt.deeds[self.first_deed :]

    def requests_since(self, first: Deed) -> list[Request]:
        """Those caused by this action and the ones after it."""
        return requests_of(self.attempt.deeds, first, self.attempt.tab.requests, self.attempt.site)

    def requests(self) -> list[Request]:
        """This step's, and those of the action before it that were still to be answered."""
        deeds = self.attempt.deeds[max(self.first_deed - 1, 0) :]
        own = self.requests_since(deeds[0]) if deeds else []
        return [request for request in own if request.ended is None or request.ended >= self.previous_look]
