"""Holds one attempt's browser, client, secrets and model. They travel beside the graphs' state, never in it.

LangGraph's tracing records the state, which must therefore hold no secret.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from monitor.browser import storage
from monitor.browser.tab import Tab
from monitor.browser.user_input import UserInput
from monitor.domain import awake
from monitor.domain.page import Block, Control, Page
from monitor.domain.pings import PingRecord
from monitor.domain.placeholders import fresh_code
from monitor.domain.result import Outline, Round, StepResult
from monitor.domain.script import Baseline, Scripts
from monitor.domain.session import KnownForm, Session
from monitor.domain.site import Site
from monitor.domain.traffic import Interaction, Request
from monitor.domain.vault import Vault
from monitor.domain.verdict import Cause, Finding, PilotChoice, StepFailed
from monitor.engine.attribution import is_ignored
from monitor.engine.interruption import Interruption
from monitor.engine.redaction import Withholding
from monitor.net.client import Client
from monitor.pilots.llm import Model
from monitor.store.evidence import Evidence


class Typed(NamedTuple):
    box: Control
    text: str  # with placeholders for secrets


@dataclass
class PageWatch:
    """What the page checks of an attempt's steps have seen so far."""

    baseline: Baseline  # the stored one, with what they have learned
    new: list[str] = field(default_factory=list)  # anomalies that it does not have
    judged: dict[int, Request] = field(default_factory=dict)  # by id
    errors_until: float = 0
    answered: set[str] = field(default_factory=set)  # signatures of requests
    left_open: set[str] = field(default_factory=set)
    notices: dict[tuple[float, str], Block] = field(default_factory=dict)  # by the time of their action, and their text


@dataclass(kw_only=True)
class Attempt:
    open_tab: "Callable[[Attempt], Tab]"
    site: Site
    vault: Vault
    evidence: Evidence
    model: Model | None
    scripts: Scripts
    on_step: Callable[[str, StepResult | None], None]
    root: Path  # the project's folder
    run_id: str
    check: str  # its name
    variables: dict[str, str]  # the profile's and the check's
    pilot: PilotChoice
    may_heal: bool
    timeout: float
    step_timeout: float
    deadline: float  # on the clock of `awake`
    connectivity: tuple[str, ...] = ()
    reference_hosts: tuple[tuple[str, int], ...] = ()  # hosts and ports that answered at the site's last pass
    location: str
    cache: Path | None = None  # a folder that outlasts the attempt
    pings: PingRecord | None = None
    timezone: str = "UTC"  # the flow's
    number: int = 1
    trace_id: str | None = None
    traceparent: str | None = None  # of the step under way
    shares_session: bool = False
    stored_session: Session | None = None
    may_resume: bool = False  # otherwise only where the stored one's sign-ins ended is of use
    on_failure: Callable[[], None] = field(default=lambda: None)  # while the page is still as the step left it
    interruption: Interruption = field(default_factory=Interruption)
    lost_before: float = field(default_factory=awake.lost)
    interactions: list[Interaction] = field(default_factory=list)
    unsent: list[Typed] = field(default_factory=list)  # filled in since the last click
    last_round: Round | None = None
    signed_out_pages: list[Page] = field(default_factory=list)  # as seen before a `login` that passed
    sign_in_form: KnownForm | None = None  # for as long as we are signed in
    session: Session | None = None  # to hand on
    resumed: bool = False  # it is the stored one
    mailed_link: str | None = field(default=None, repr=False)
    wrote: bool = False  # a step other than `login` has had a write accepted
    first_action_at: float | None = None  # of the first that could leave data behind
    may_have_left_data: bool = False
    password_refused: bool = False
    gives_up_early: bool = False  # on what an idle page lacks, since someone is waiting to try another name
    frozen: bool = False
    has_browser: bool = False

    @cached_property
    def tab(self) -> Tab:
        """The browser's tab, which the first step that needs it opens. The site is not charged for that time."""
        began, tab = awake.now(), self.open_tab(self)
        self.deadline += awake.now() - began
        self.has_browser = True
        storage.set_cookies(tab, self.client.jar.cookies())
        return tab

    @cached_property
    def client(self) -> Client:
        return Client(self.site, self.vault, lambda: self.traceparent)

    @cached_property
    def withholding(self) -> Withholding:
        return Withholding(self.evidence)

    @cached_property
    def page_watch(self) -> PageWatch:
        return PageWatch(self.scripts.baseline)

    @property
    def requests(self) -> list[Request]:
        """The browser's requests, without those that the profile ignores."""
        return [request for request in self.tab.requests if request.top or not is_ignored(request.url, self.site)]

    def start_afresh(self) -> None:
        """Goes on in a new tab, which has no cookies."""
        old = self.tab
        old.close()
        del self.tab
        vars(self).pop("user_input", None)
        self.interactions.clear()
        self.tab.time_limit = old.time_limit

    @cached_property
    def user_input(self) -> UserInput:
        return UserInput(self.tab)

    @cached_property
    def fresh(self) -> dict[str, str]:
        """The built-in `today` and `code`, which stay the same for the whole attempt."""
        values = {"today": datetime.now(ZoneInfo(self.timezone)).date().isoformat(), "code": fresh_code()}
        return {name: value for name, value in values.items() if name not in {*self.variables, *self.vault.names}}

    @property
    def given(self) -> dict[str, str]:
        """The variables that every step has, before any is captured."""
        return self.fresh | self.variables | {"run_id": self.run_id}

    @property
    def model_drives(self) -> bool:
        return self.pilot == "model"

    def outline(self, control: Control | None) -> Outline | None:
        """Returns a control's place in the screenshot just taken, or None if it has moved or is hidden."""
        if not control or not control.in_view or control.covered:
            return None
        now = self.tab.latest.control(control.ref)
        if not now or now.covered or now.box != control.box:
            return None
        zoom = self.tab.zoom()
        left, top, right, bottom = (round(edge * zoom) for edge in now.box)
        return left, top, right, bottom

    def need_model(self, what: str) -> Model:
        if not self.model:
            advice = "Put OPENAI_API_KEY in .env, or set `model.base_url`."
            raise StepFailed(Finding(Cause.NO_MODEL, f"{what} needs a model, and none is set up. {advice}"))
        return self.model
