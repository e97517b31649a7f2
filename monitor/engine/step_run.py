"""One step under way: its clock, what it has seen, and what its rules have found."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from monitor.domain import awake
from monitor.domain.page import Page
from monitor.domain.placeholders import Variable, names_in
from monitor.domain.result import ControlPicture, FiredRule, Round, StepResult, Timings
from monitor.domain.script import Action, Fingerprint, Purpose
from monitor.domain.text import excerpt
from monitor.domain.traffic import Interaction, Request
from monitor.domain.verdict import Finding, StepFailed, Verdict
from monitor.engine.attribution import requests_of
from monitor.engine.rules import Decision, Fired, Observation, Rule, Ruling, Seen, hint, weigh
from monitor.engine.step import Step
from monitor.pilots.ladder import Ladder
from monitor.pilots.selector import Selector

if TYPE_CHECKING:
    from monitor.engine.attempt import Attempt
    from monitor.engine.film import Film

A_MOMENT = 0.15  # seconds
_MOST_RULES = 20  # in a result
_RESTLESS = 2  # seconds after which a page that never stops changing is taken as it is
# The jobs whose requests must not be refused. A half-filled form may well be, as it is typed.
_ASKING = (Purpose.CLICK, Purpose.SELECT, Purpose.TICK, Purpose.UPLOAD, Purpose.NONE)


class Absent(Exception):
    """Ends an optional step, whose control is not there."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


class Clock:
    """Keeps a task's deadline, and how long each condition has held."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self.deadline = awake.now() + timeout
        self._true_since: dict[str, float] = {}

    def restart(self) -> None:
        self.deadline = awake.now() + self._timeout
        self._true_since.clear()

    def calm(self, page: Page, quiet: float = A_MOMENT, *, about: str = "", holds: bool = True) -> bool:
        """Whether a condition holds on a settled page, or has held for a while on a restless one."""
        if not holds:
            self._true_since.pop(about, None)
            return False
        since = self._true_since.setdefault(about, page.at)
        # What has come true just in time must not fail for want of a moment's calm.
        just_in_time = quiet <= A_MOMENT and page.at >= self.deadline
        return (not page.loading and page.quiet >= quiet) or page.at - since >= quiet + _RESTLESS or just_in_time


@dataclass(kw_only=True)
class StepRun:
    """Holds all that a step gathers between its start and its result."""

    attempt: "Attempt"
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
    last_hops: list[Request] = field(default_factory=list)  # the last request that it sent itself, and its redirects
    unmet: list[tuple[str, str]] = field(default_factory=list)  # each expectation that failed, and what was seen
    film: "Film | None" = None
    clock: Clock = field(default_factory=lambda: Clock(0))
    page: Page = field(default_factory=Page)  # the latest
    fullest: Page = field(default_factory=Page)  # the look at that document which had the most text
    rounds: list[Round] = field(default_factory=list)
    cross_checks: list[Round] = field(default_factory=list)
    conversation: list[tuple[str, str]] = field(default_factory=list)  # with an API: each whole message and reply
    control_pictures: dict[str, ControlPicture] = field(default_factory=dict)  # by ref, for reviewing heals
    pictured: dict[Action, ControlPicture] = field(default_factory=dict)  # those that were then used
    ruling: Ruling | None = None  # the latest, which says why if the step fails
    rulings: list[Ruling] = field(default_factory=list)  # of what has passed
    notes: list[Fired] = field(default_factory=list)  # more evidence, which decides nothing
    to_prove: str | None = None
    members_only: tuple[str, ...] = ()  # of a `login`: controls that a guest does not get
    awaited: list[Request] = field(default_factory=list)  # the pages, data and code that it waited for in the browser
    degraded: Finding | None = None
    absence: Finding | None = None  # why an optional step was skipped
    began: float = field(default_factory=awake.now)  # once the site was open
    learned: dict[str, Any] = field(default_factory=dict)  # fields of its next script
    _caused: dict[int, list[Request]] = field(default_factory=dict)

    @property
    def timeout(self) -> float:
        return self.step.timeout or self.attempt.step_timeout

    @property
    def may_be_skipped(self) -> bool:
        """Whether it is optional, and has not found its first control yet."""
        return self.step.optional and self.step.can_be_skipped and not self.uses_of_controls

    @property
    def history_key(self) -> str:
        """The key of its baseline and usual times. A `login` that takes up a shared session sees other pages."""
        is_resumed = self.step.signs_in and self.attempt.resumed
        return f"{self.key} resumed" if is_resumed else self.key

    @property
    def interactions(self) -> list[Interaction]:
        return self.attempt.interactions[self.first_interaction :]

    @property
    def recent_interactions(self) -> list[Interaction]:
        """Its own actions and the one before them, which may have left a request open."""
        return self.attempt.interactions[max(self.first_interaction - 1, 0) :]

    @property
    def uses_of_controls(self) -> list[Interaction]:
        """Its actions on controls, apart from those on the way, such as closing an overlay."""
        return [action for action in self.interactions if action.control and not action.incidental]

    @property
    def http_requests(self) -> list[Request]:
        return self.attempt.client.requests[self.first_request :]

    @property
    def pages_requested(self) -> list[Request]:
        """The browser's requests for pages since the step before this one."""
        return [sent for sent in self.attempt.tab.requests if sent.top and sent.started >= self.previous_look]

    def known_controls(self, selector: Selector) -> list[Fingerprint]:
        """Returns the controls that the script has for this job."""
        return [action.control for action in self.ladder.known(selector) if action.control]

    def capture(self, variable: Variable, value: str) -> None:
        """Sets a variable. A value that holds a secret becomes a secret itself."""
        vault = self.attempt.vault
        if variable.secret or vault.named_in(vault.scrub(value)) - names_in(value):
            vault.keep(variable.name, value)
            self.variables.pop(variable.name, None)
        else:
            vault.forget(variable.name)
            self.variables[variable.name] = value
        self.attempt.evidence.trace("captured", name=variable.name, value=excerpt(vault.scrub(value)))

    def conclude(self, rules: Iterable[Rule[Seen]], seen: Seen) -> None:
        """Judges a step that has only one thing to observe, and keeps its proofs for the result."""
        self.rulings.append(self.judge(rules, seen))

    def judge(self, rules: Iterable[Rule[Seen]], seen: Seen) -> Ruling:
        """Weighs the rules and keeps the ruling. Raises StepFailed on a veto."""
        self.ruling = ruling = weigh(rules, seen)
        if ruling.decision == Decision.FAILED and ruling.finding:
            raise StepFailed(ruling.finding)
        return ruling

    def wait(self, seconds: float, page: Page, deadline: float) -> None:
        """Waits for the page. A retry may take a frame in that time, since it has nothing else to do."""
        tab, began = self.attempt.tab, awake.now()
        if not (self.film and self.film.take(page, deadline)):
            tab.wait(seconds)
        elif tab.opened_at > page.at:  # a document came meanwhile, and its calm counts only from our first look
            self.clock.deadline += awake.now() - max(tab.opened_at, began)

    def saw(self, page: Page) -> None:
        self.note_fullest(page)
        self.page, self._caused = page, {}

    def note_fullest(self, page: Page) -> None:
        is_another = bool(page.changes) and page.changes[:1] != self.fullest.changes[:1]
        self.fullest = page if is_another or len(page.blocks) > len(self.fullest.blocks) else self.fullest

    def caused_by(self, interactions: Sequence[Interaction]) -> list[Request]:
        """Returns the requests that these actions caused, as of the latest look."""
        attempt = self.attempt
        for interaction in interactions:
            if id(interaction) not in self._caused:
                caused = requests_of(attempt.interactions, [interaction], attempt.requests, attempt.site)
                self._caused[id(interaction)] = caused
        return [request for interaction in interactions for request in self._caused[id(interaction)]]

    def requests_since(self, first: Interaction) -> list[Request]:
        return self.caused_by([interaction for interaction in self.attempt.interactions if interaction.at >= first.at])

    def answered(self, first: Interaction) -> bool:
        return all(request.answered for request in self.requests_since(first))

    def observation(self, interactions: Sequence[Interaction] = ()) -> Observation:
        attempt, recent = self.attempt, self.recent_interactions
        asking = [interaction for interaction in recent if interaction.job in _ASKING and not interaction.submits]
        return Observation(
            page=self.page,
            interactions=interactions,
            requests=[request for request in self.caused_by(recent) if self._is_unjudged(request)],
            own=[request for request in self.caused_by(asking) if self._is_unjudged(request)],
            traffic=attempt.requests,
            script=self.ladder.script,
            sign_in_form=attempt.sign_in_form,
            is_last=self.following is None,
            timeout=self.timeout,
            reveal=attempt.vault.reveal,
        )

    def _is_unjudged(self, request: Request) -> bool:
        """Whether it is this step's to judge. An earlier one has dealt with what had already failed or ended."""
        times = (request.started, request.ended, request.channel.error_inside_at)
        return max(filter(None, times)) >= self.previous_look or not (request.ended or request.failed)


def with_faded_notices(step_run: StepRun, *, only_toasts: bool = False) -> Page:
    """Returns the page, with the texts that the last action brought and that faded while its requests were awaited."""
    page, attempt = step_run.page, step_run.attempt
    notices = [block for (at, _), block in attempt.page_watch.notices.items() if at == attempt.interactions[-1].at]
    notices = [block for block in notices if block.announced or block.layer or not only_toasts]
    faded = [block for block in notices if block.raw not in page.raw_text]
    return replace(page, blocks=(*page.blocks, *faded)) if faded else page


def add_evidence(result: StepResult, step_run: StepRun, failure: Finding | None) -> None:
    """Fills in a result's `rules` and `proof`. `failure` is as it was found, before it was given another cause."""
    evidence = [*(fired for ruling in step_run.rulings for fired in ruling.evidence), *step_run.notes]
    if failure:
        evidence = [*_evidence_of_failure(step_run, failure), *weigh([turned_away], Failure(failure, result)).evidence]
    elif step_run.rulings and all(ruling.decision == Decision.PROVED for ruling in step_run.rulings):
        result.proof = "proved"
    else:
        result.proof, result.to_prove = "assumed", step_run.to_prove
    distinct = dict.fromkeys((fired.rule, fired.kind, excerpt(fired.detail, 300)) for fired in evidence)
    result.rules = [FiredRule(name=name, kind=kind, detail=detail) for name, kind, detail in distinct][:_MOST_RULES]


class Failure(NamedTuple):
    found: Finding
    reported: StepResult


@hint
def turned_away(seen: Failure) -> str | None:
    """The failure was caused by a bot check, a rate limit or a fault in the monitor itself."""
    return str(seen.reported.description) if seen.reported.cause != seen.found.cause else None


def _evidence_of_failure(step_run: StepRun, failure: Finding) -> list[Fired]:
    """Returns the rules behind a failure. Of several pending vetoes, the one that gave the cause is enough."""
    ruling = step_run.ruling
    if ruling and ruling.finding and ruling.finding.description in failure.description:
        return [fired for fired in ruling.evidence if not fired.pending or fired.finding is ruling.finding]
    is_our_own = failure.cause.verdict == Verdict.INCONCLUSIVE
    return [] if is_our_own else [Fired(failure.cause.value, "veto", failure.description)]
