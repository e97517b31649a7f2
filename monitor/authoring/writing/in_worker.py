"""What a draft asks of its worker: to take a step and tell what that brought, and to show the page.

All that these functions return is scrubbed of secrets.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, NamedTuple, ParamSpec, TypeVar

from monitor.authoring.writing.names import Named, doubt_about, named_controls
from monitor.authoring.writing.offers import offers_for
from monitor.browser.devtools import BrowserFailed, Unresponsive
from monitor.domain import awake
from monitor.domain.page import Page
from monitor.domain.result import Outcome
from monitor.domain.script import Scripts
from monitor.domain.text import excerpt
from monitor.domain.traffic import Interaction
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine.expectation import MOST_QUOTED, errors_brought
from monitor.engine.step import Step
from monitor.pilots.notices import is_failure
from monitor.steps.controls import OnOneControl

if TYPE_CHECKING:
    from monitor.engine.attempt import Attempt
    from monitor.engine.run import Run

Given = ParamSpec("Given")
Answer = TypeVar("Answer")
_QUIET, _LONGEST_TO_SETTLE = 0.3, 1.5  # seconds


@dataclass
class Tried(Outcome):
    """The outcome of one step."""

    skips: int = 0  # of the steps after it
    acted: bool = False
    url: str = ""
    title: str = ""
    came_from: str = ""  # the address before, if the step led to another
    can_go_back: bool = False  # with nothing sent a second time
    doubt: str = ""  # whether it used the control that was meant
    notices: list[str] = field(default_factory=list)
    offers: list[str] = field(default_factory=list)


class View(NamedTuple):
    url: str
    title: str
    controls: list[Named]
    texts: list[str]
    omitted: int


def take(steps: Sequence[Step], timeout: float, is_new: bool, run: "Run") -> Tried:
    """Takes the first step, which has all of the flow's `timeout` to itself.

    One that `is_new` must name what is there, so neither a script nor a model finds its control.
    """
    attempt, step = run.attempt, steps[0]
    attempt.interruption.forget()
    attempt.timeout, attempt.deadline, attempt.frozen = timeout, awake.now() + timeout, False
    began, first = awake.now(), len(attempt.interactions)
    pilot, scripts, had_written = attempt.pilot, attempt.scripts, attempt.wrote
    attempt.wrote = False
    if is_new and not step.is_free_form and step.node == "task":
        attempt.pilot, attempt.scripts = "builtin", Scripts(baseline=scripts.baseline)
        attempt.gives_up_early = not (step.timeout or step.poll)
    try:
        ran = run.take(*steps)
    finally:
        attempt.pilot, attempt.scripts, attempt.gives_up_early = pilot, scripts, False
    tried = Tried(steps=[ran.result], wrote=attempt.wrote, code_spent_until=attempt.vault.code_spent_until)
    tried.skips = step.skips if ran.was_absent else 0
    attempt.wrote |= had_written
    # The first of all opens the site.
    actions = [action for action in attempt.interactions[max(first, 1) :] if not action.incidental]
    tried.acted = bool(actions) or tried.wrote
    if step.needs_browser and attempt.has_browser and not attempt.frozen and not attempt.withholding.missed_secret:
        with contextlib.suppress(BrowserFailed, Unresponsive):  # the next step will say what is wrong
            page = _settled(attempt) if is_new and actions else attempt.tab.latest
            tried.url, tried.title = attempt.vault.for_output(page.url), attempt.vault.for_output(page.title)
            if actions:
                _add_way(tried, step, actions, page, attempt, began)
            if actions and is_new and step.node == "task":
                _add_news(tried, actions, page, run)
    return tried


def _add_way(
    tried: Tried, step: Step, actions: list[Interaction], page: Page, attempt: "Attempt", began: float
) -> None:
    shown, start, control = attempt.vault.for_output, actions[0].before, actions[-1].control
    earlier_pages = [request for request in attempt.requests if request.top and request.started < began]
    since = [request for request in attempt.requests if request.started >= began]
    tried.wrote |= not step.signs_in and any(sent.writes and attempt.site.trusts(sent.origin) for sent in since)
    if page.raw_url != start.raw_url:
        tried.came_from = shown(start.url)
        was_posted = any(request.writes for request in earlier_pages[-1:])
        tried.can_go_back = not (tried.wrote or was_posted or step.signs_in)
    if control and isinstance(step, OnOneControl):
        tried.doubt = shown(doubt_about(step.target.text, control, actions[-1].before))


def _add_news(tried: Tried, actions: list[Interaction], page: Page, run: "Run") -> None:
    attempt, last = run.attempt, actions[-1]
    new, errors = page.blocks_new_since(last.before), errors_brought(last, page)
    # What is only drawn in red, such as a state or a "danger zone", is no notice, and leaves the rest worth expecting.
    failures = [block for block in errors if block.announced or is_failure(block.text)]
    notices = [*failures, *(block for block in new if block.announced)]
    tried.notices = list(dict.fromkeys(excerpt(attempt.vault.for_output(block.text)) for block in notices))[
        :MOST_QUOTED
    ]
    # A run's next step would see a toast that has faded by the time that a person has typed it.
    toasts = [block for block in new if block.announced or block.layer]
    attempt.page_watch.notices |= {(last.at, block.raw): block for block in toasts}
    if tried.steps[0].got_through and not failures:
        tried.offers = offers_for(actions, page, run, errors)


def _settled(attempt: "Attempt") -> Page:
    give_up = awake.now() + _LONGEST_TO_SETTLE
    while True:
        page = attempt.tab.look()
        if not (page.loading or page.blank or page.signs or page.quiet < _QUIET) or page.at >= give_up:
            return page
        attempt.tab.wait(0.1)


def _or_finding(look: Callable[Given, Answer]) -> Callable[Given, Answer | Finding]:
    """Keeps the worker alive when the page cannot be read."""

    @wraps(look)
    def looking(*given: Given.args, **named: Given.kwargs) -> Answer | Finding:
        try:
            return look(*given, **named)
        except StepFailed as failed:
            return failed.finding
        except Unresponsive:
            return Finding(Cause.TIMEOUT, "The page does not respond.")
        except BrowserFailed:
            return Finding(Cause.BROWSER_FAILED, "The browser has stopped.")

    return looking


def _require_showable(attempt: "Attempt") -> None:
    if secret := attempt.withholding.missed_secret:
        raise StepFailed(Finding(Cause.BAD_STEP, f"The page is not shown, since it may hold {secret} unmasked."))


@_or_finding
def view(settled: bool, run: "Run") -> View:
    attempt, shown = run.attempt, run.attempt.vault.for_output
    _require_showable(attempt)
    page = _settled(attempt) if settled else attempt.tab.look()
    controls = named_controls(page, attempt.tab.snapshots.css_for, shown)
    texts = [shown(block.text) for block in page.blocks]
    return View(shown(page.url), shown(page.title), controls, texts, page.omitted)


@_or_finding
def screenshot(run: "Run") -> bytes:
    from monitor.browser.capture import NotMasked, masked_screenshot  # only a worker loads Selenium

    _require_showable(run.attempt)
    try:
        return masked_screenshot(run.attempt.tab)
    except NotMasked as why:
        raise StepFailed(Finding(Cause.BAD_STEP, f"There is no screenshot: {why}.")) from None
