"""`expect` and `judge`, which only look at the page."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from monitor.domain import awake, locators
from monitor.domain.page import Page
from monitor.domain.text import excerpt, quoted
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine import triage
from monitor.engine.expectation import (
    MOST_QUOTED,
    each_unmet,
    errors_brought,
    expected_text_appeared,
    is_positive,
    near_miss,
    only_in_an_error,
    page_before,
    unmet,
)
from monitor.engine.navigation import navigation_task
from monitor.engine.plan import Plan, Task, ToolCall
from monitor.engine.polling import Poll
from monitor.engine.refusal import with_browsers_message
from monitor.engine.rules import Observation, Pending, hint, veto
from monitor.engine.step import Expectation, Step
from monitor.engine.step_run import StepRun, with_faded_notices
from monitor.pilots.notices import is_progress

# Seconds for which the page must be quiet:
_BEFORE_JUDGING = 0.5
_FOR_LATE_TEXT = 0.6
_WHILE_BUSY = 3

_TO_DRAW_ITSELF = 1.5  # seconds that a page gets after each reload, once its requests are answered


@dataclass(frozen=True, kw_only=True)
class Expect(Step):
    """Wait for visible text, as whole words in any letter case. A list means all of them."""

    expectation: Expectation

    only_looks = checks = can_be_skipped = True
    why_not_polled = None

    def tasks(self, step_run: StepRun) -> Iterator[Task]:
        yield self._task(Plan(step_run))

    def run(self, step_run: StepRun) -> None:
        try:
            if self.poll:
                self._poll(step_run)
            else:
                super().run(step_run)
        except StepFailed as failed:
            if failed.finding.cause == Cause.EXPECTATION_FAILED:
                lacking = each_unmet(self.expectation, step_run.page, step_run.attempt.vault.reveal)
                step_run.unmet = [(wanted, "") for wanted in lacking]
            raise

    def _poll(self, step_run: StepRun) -> None:
        """Reloads until it holds. The page is watched between reloads too, since it may update itself."""
        from monitor.engine.loop import open_site, run_task  # LangGraph is slow to load
        from monitor.engine.page_check import check_page

        def unmet_after(seconds: float) -> Finding | None:
            try:
                run_task(self._task(WatchFor(step_run, seconds)))
                step_run.judge([gave_way_to_trouble], replace(waiting, page=step_run.page))
            except StepFailed as failed:
                if failed.finding.cause != Cause.EXPECTATION_FAILED:
                    raise
                return failed.finding
            return None

        open_site(step_run)
        poll = Poll(step_run)
        waiting = replace(step_run.observation(step_run.attempt.interactions[-1:]), expectation=self.expectation)
        for number in poll.tries():
            if number > 1:
                run_task(navigation_task(step_run, ToolCall("reload"), "reloading the page"))
                step_run.rulings.clear()
                check_page(step_run)
            finding = unmet_after(_TO_DRAW_ITSELF)
            if not finding or not unmet_after(poll.pause_after(finding)):
                break
        if replace(self.expectation, within=None, exact=False) == Expectation(no_text=self.expectation.no_text):
            step_run.rulings.clear()
            step_run.to_prove = "A job that fails stops running too. Expect a text that only its success shows."

    def _task(self, plan: Plan) -> Task:
        step_run = plan.step_run

        def quiet(seen: Observation) -> float | None:
            """Text that is absent may only be late."""
            if not self.expectation.no_text:
                return None
            says_wait = any(is_progress(block.text) for block in seen.page.blocks if not block.in_control)
            return _WHILE_BUSY if seen.page.signs or says_wait else _FOR_LATE_TEXT

        def describe(seen: Observation) -> Observation:
            page = seen.page if self.expectation.no_text else with_faded_notices(step_run)
            page = with_browsers_message(page, seen.interactions[-1]) if seen.interactions else page
            return replace(seen, page=page, expectation=self.expectation)

        plan.wanted = (*self.expectation.text, *self.expectation.any)
        if within := self.expectation.within:
            step_run.attempt.tab.selectors[within] = locators.css_of(within, step_run.attempt.vault.reveal)
            plan.wanted += (within,)
        return Task(
            plan=plan,
            rules=(expect_unmet, expected_text_appeared),
            describe=describe,
            quiet=quiet,
            to_prove="It was true before the last action too. Expect something that only the action brings about.",
        )


class WatchFor(Plan):
    """The plan of a polled `expect`, which gives up sooner than the step's timeout."""

    def __init__(self, step_run: StepRun, seconds: float) -> None:
        super().__init__(step_run)
        self._ends = awake.now() + seconds
        self._is_over = False

    def saw(self, page: Page) -> None:
        """Gives up once a look from after the time has been judged, and found only the expectation unmet."""
        finding = self.step_run.ruling and self.step_run.ruling.finding
        if self._is_over and finding and finding.cause == Cause.EXPECTATION_FAILED:
            raise StepFailed(finding)
        self._is_over = page.at >= self._ends


# The first step of any kind opens the site, and this one does nothing more.
OPEN_THE_SITE = Expect(name="open the site", expectation=Expectation())


@dataclass(frozen=True, kw_only=True)
class Judge(Step):
    """Ask the model, on every run, whether this is true of the page."""

    claim: str

    only_looks = checks = needs_model = True

    def tasks(self, step_run: StepRun) -> Iterator[Task]:
        from monitor.pilots.model import judge_claim  # the model's client is slow to load

        attempt = step_run.attempt
        claim, model = attempt.vault.scrub(self.claim), attempt.need_model("`judge`")
        yield Task(
            plan=Plan(step_run),
            rules=(nothing_to_judge,),
            quiet=lambda _: min(_BEFORE_JUDGING, step_run.timeout / 4),
        )

        @cache
        def opinion() -> tuple[bool, str]:
            return noted_opinion(judge_claim(model, claim, step_run.page, attempt.last_round), step_run)

        yield Task(
            plan=Plan(step_run),
            rules=(judged_false, judged_true),
            describe=lambda seen: Judged(**vars(replace(seen, text=claim)), opinion=opinion()),
            quiet=lambda _: None,
            to_prove="A model's opinion is not proof. Add an `expect` for a text that shows the same.",
        )


@dataclass(frozen=True, kw_only=True)
class Judged(Observation):
    opinion: tuple[bool, str]  # the model's, and its reason


@veto
def expect_unmet(seen: Observation) -> Finding | Pending | None:
    """The page does not show what was expected, or shows it only inside an error message."""
    page, expectation = seen.page, seen.expectation
    if not expectation:
        return None
    if expectation.within in page.bad_locators:
        return Finding(Cause.BAD_STEP, f"The browser does not take {expectation.within} as a selector.")
    if not (wanted := unmet(expectation, page, seen.reveal)):
        actions = seen.interactions
        return only_in_an_error(seen, expectation, actions[-1], Cause.EXPECTATION_FAILED) if actions else None
    news = [block.text for block in page.blocks_new_since(page_before(seen)) if not block.in_control]
    shown = quoted(" / ".join(news), 140) if 0 < len(news) <= MOST_QUOTED else triage.glimpse(page)
    if wanted.startswith(("an address", "the title")):
        shown = f"{quoted(page.title, 60)} at {excerpt(page.url, 100)}"
    close = near_miss(expectation, page)
    closest = f" The closest is {quoted(close, 80)}." if close and close not in shown else ""
    description = f"Expected {wanted}, but the site shows {shown}.{closest}"
    return Pending(Finding(Cause.EXPECTATION_FAILED, description, wanted, shown))


@veto
def gave_way_to_trouble(seen: Observation) -> Finding | None:
    """A polled `expect` waited for text to go, and an error or a sign-in form replaced that text."""
    if not seen.expectation or is_positive(seen.expectation):
        return None
    start = seen.interactions[-1]
    asked, asks = (any(control.is_password for control in page.controls) for page in (start.before, seen.page))
    if asks and not asked:
        description = "While the page was polled, a sign-in form took its place."
        return Finding(Cause.SIGNED_OUT, description, "the same page", "a sign-in form")
    if errors := errors_brought(start, seen.page):
        shown = quoted(" / ".join(block.text for block in errors[:MOST_QUOTED]), 200)
        return Finding(Cause.BROKEN_PAGE, f"While the page was polled, it showed an error: {shown}.", "no error", shown)
    return None


@veto
def nothing_to_judge(seen: Observation) -> Pending | None:
    """The page stayed blank, so the model was not asked about it."""
    if not seen.page.blank:
        return None
    return Pending(Finding(Cause.EXPECTATION_FAILED, "There was only a blank page to judge.", "a page", "a blank page"))


@veto
def judged_false(seen: Judged) -> Finding | None:
    """The model judged the claim to be false."""
    if seen.opinion[0]:
        return None
    why = seen.opinion[1]
    return Finding(Cause.REPORTED, f"The model judged {quoted(seen.text)} to be false: {why}", seen.text, why)


@hint
def judged_true(seen: Judged) -> str | None:
    """The model agreed with the claim, which is noted but proves nothing."""
    return f"The model agreed: {seen.opinion[1]}" if seen.opinion[0] else None


def noted_opinion(opinion: tuple[bool, str], step_run: StepRun) -> tuple[bool, str]:
    """Returns the model's opinion with its reason scrubbed, and adds it to the trace."""
    holds, why = opinion[0], excerpt(step_run.attempt.vault.scrub(opinion[1]), 200)
    step_run.attempt.evidence.trace("judged", holds=holds, reason=why)
    return holds, why
