"""What the graphs work with. The browser, its pages and the secrets travel beside their state, never in it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from monitor.browser import storage
from monitor.browser.tab import Tab
from monitor.browser.user_input import UserInput
from monitor.checks.addresses import is_ignored
from monitor.checks.attribution import requests_of
from monitor.domain import awake
from monitor.domain.page import Block, Control, Page
from monitor.domain.placeholders import names_in
from monitor.domain.result import ControlPicture, Outline, Round, StepResult, Timings
from monitor.domain.script import Action, Baseline, Purpose, Scripts
from monitor.domain.session import KnownForm, Session
from monitor.domain.site import Site
from monitor.domain.steps import Step, Variable
from monitor.domain.text import excerpt
from monitor.domain.traffic import Interaction, Request
from monitor.domain.vault import Vault
from monitor.domain.verdict import Cause, Finding, PilotChoice, StepFailed
from monitor.graph.clock import Clock
from monitor.graph.interruption import Interruption
from monitor.graph.redaction import Withholding
from monitor.net.client import Client
from monitor.pilots.ladder import Ladder
from monitor.pilots.llm import Model
from monitor.rules.observation import Observation
from monitor.rules.ruling import Decision, Fired, Rule, Ruling, Seen, weigh
from monitor.store.evidence import Evidence

_ASKING = (
    Purpose.CLICK,
    Purpose.SELECT,
    Purpose.TICK,
    Purpose.UPLOAD,
    Purpose.NONE,
)  # a half-filled form may be refused as it is typed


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
    witnesses: tuple[tuple[str, int], ...] = ()  # hosts and ports that answered at the site's last pass
    location: str
    number: int = 1
    trace_id: str | None = None
    traceparent: str | None = None  # of the step under way
    shares_session: bool = False
    stored_session: Session | None = None
    may_resume: bool = False  # otherwise only where the stored one's sign-ins ended is of use
    on_failure: Callable[[], None] = field(default=lambda: None)  # while the page is still as the step left it
    interruption: Interruption = field(default_factory=Interruption)
    withholding: Withholding | None = None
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
    password_refused: bool = False
    frozen: bool = False
    has_browser: bool = False

    @cached_property
    def tab(self) -> Tab:
        """Opened by the first step that needs it. The site is not charged for that time."""
        began, tab = awake.now(), self.open_tab(self)
        self.deadline += awake.now() - began
        self.has_browser = True
        storage.set_cookies(tab, self.client.jar.cookies())
        return tab

    @cached_property
    def client(self) -> Client:
        return Client(self.site, self.vault, lambda: self.traceparent)

    @cached_property
    def page_watch(self) -> PageWatch:
        return PageWatch(self.scripts.baseline)

    @property
    def requests(self) -> list[Request]:
        """The browser's, without those that the profile ignores."""
        return [one for one in self.tab.requests if one.top or not is_ignored(one.url, self.site)]

    def start_afresh(self) -> None:
        """In a new tab, which has no cookies."""
        old = self.tab
        old.close()
        del self.tab
        vars(self).pop("user_input", None)
        self.interactions.clear()
        self.tab.patience = old.patience

    @cached_property
    def user_input(self) -> UserInput:
        return UserInput(self.tab)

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
        zoom = self.tab.zoom()
        left, top, right, bottom = (round(edge * zoom) for edge in now.box)
        return left, top, right, bottom

    def need_model(self, what: str) -> Model:
        if not self.model:
            advice = "Put OPENAI_API_KEY in .env, or set `model.base_url`."
            raise StepFailed(Finding(Cause.NO_MODEL, f"{what} needs a model, and none is set up. {advice}"))
        return self.model


@dataclass(kw_only=True)
class StepRun:
    """One step under way."""

    attempt: Attempt
    step: Step
    key: str = ""
    is_cleanup: bool = False
    following: Step | None
    ladder: Ladder
    first_interaction: int  # where its own begin among the attempt's
    previous_look: float  # when the step before it last looked
    variables: dict[str, str] = field(default_factory=dict)  # those that steps have set, this one too
    of_this_run: dict[str, str] = field(default_factory=dict)  # its id, and the captured values that the step uses
    first_request: int = 0  # where its own begin among the client's
    timings: Timings | None = None
    clock: Clock = field(default_factory=lambda: Clock(0))
    page: Page = field(default_factory=Page)  # the latest
    fullest: Page = field(default_factory=Page)  # the look at that document which had the most text
    rounds: list[Round] = field(default_factory=list)
    cross_checks: list[Round] = field(default_factory=list)
    control_pictures: dict[str, ControlPicture] = field(
        default_factory=dict
    )  # by the control's ref, for reviewing heals
    pictured: dict[Action, ControlPicture] = field(default_factory=dict)  # those that were then used
    ruling: Ruling | None = None  # the latest, which says why if the step fails
    rulings: list[Ruling] = field(default_factory=list)  # of what has passed
    notes: list[Fired] = field(default_factory=list)  # more evidence, which decides nothing
    to_prove: str | None = None
    members_only: tuple[str, ...] = ()  # of a `login`: controls that a guest does not get
    awaited: list[Request] = field(default_factory=list)  # the pages, data and code that it waited for in the browser
    degraded: Finding | None = None
    learned: dict[str, Any] = field(default_factory=dict)  # fields of its next script
    _caused: dict[int, list[Request]] = field(default_factory=dict)

    @property
    def timeout(self) -> float:
        return self.step.timeout or self.attempt.step_timeout

    @property
    def interactions(self) -> list[Interaction]:
        return self.attempt.interactions[self.first_interaction :]

    @property
    def http_requests(self) -> list[Request]:
        return self.attempt.client.requests[self.first_request :]

    def capture(self, variable: Variable, value: str) -> None:
        """One that holds a secret is a secret."""
        vault = self.attempt.vault
        if variable.secret or vault.named_in(vault.scrub(value)) - names_in(value):
            vault.keep(variable.name, value)
            self.variables.pop(variable.name, None)
        else:
            vault.forget(variable.name)
            self.variables[variable.name] = value
        self.attempt.evidence.trace("captured", name=variable.name, value=excerpt(vault.scrub(value)))

    def judge(self, rules: Iterable[Rule[Seen]], seen: Seen) -> Ruling:
        """Raises StepFailed on a veto."""
        self.ruling = ruling = weigh(rules, seen)
        if ruling.decision == Decision.FAILED and ruling.finding:
            raise StepFailed(ruling.finding)
        return ruling

    def saw(self, page: Page) -> None:
        self.note_fullest(page)
        self.page, self._caused = page, {}

    def note_fullest(self, page: Page) -> None:
        is_another = bool(page.changes) and page.changes[:1] != self.fullest.changes[:1]
        self.fullest = page if is_another or len(page.blocks) > len(self.fullest.blocks) else self.fullest

    def caused_by(self, interactions: Sequence[Interaction]) -> list[Request]:
        """As of the latest look."""
        attempt = self.attempt
        for interaction in interactions:
            if id(interaction) not in self._caused:
                self._caused[id(interaction)] = requests_of(
                    attempt.interactions, [interaction], attempt.requests, attempt.site
                )
        return [request for interaction in interactions for request in self._caused[id(interaction)]]

    def requests_since(self, first: Interaction) -> list[Request]:
        return self.caused_by([interaction for interaction in self.attempt.interactions if interaction.at >= first.at])

    def answered(self, first: Interaction) -> bool:
        return all(request.answered for request in self.requests_since(first))

    def observation(self, interactions: Sequence[Interaction] = ()) -> Observation:
        attempt = self.attempt
        recent = attempt.interactions[
            max(self.first_interaction - 1, 0) :
        ]  # the step before may have left a request open
        asking = [interaction for interaction in recent if interaction.job in _ASKING and not interaction.submits]
        return Observation(
            page=self.page,
            interactions=interactions,
            requests=[request for request in self.caused_by(recent) if self._is_news(request)],
            own=[request for request in self.caused_by(asking) if self._is_news(request)],
            traffic=attempt.requests,
            script=self.ladder.script,
            sign_in_form=attempt.sign_in_form,
            is_last=self.following is None,
            timeout=self.timeout,
            reveal=attempt.vault.reveal,
        )

    def _is_news(self, request: Request) -> bool:
        """An earlier step has dealt with what had already gone wrong, or had ended."""
        times = (request.started, request.ended, request.channel.error_inside_at)
        return max(filter(None, times)) >= self.previous_look or not (request.ended or request.failed)
