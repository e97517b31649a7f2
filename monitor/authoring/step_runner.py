"""In a worker: taking steps one at a time, on the same subgraphs as a run, with a look at the page in between."""

from monitor.domain import awake
from monitor.domain.attempt import Outcome
from monitor.domain.page import Page
from monitor.domain.steps import Expect, Expectation, Step
from monitor.graph.context import Attempt
from monitor.graph.step_run import PlannedStep, StepOutcome, run_step

_QUIET, _PATIENCE, POLL = 0.4, 4.0, 0.1  # seconds
# The first step of any kind opens the site, and this one does nothing more.
OPEN_THE_SITE = Expect(name="open the site", expectation=Expectation())


class StepRunner:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self._page, self._count, self._variables = Page(), 0, dict[str, str]()

    def take(self, step: Step, following: Step | None = None, *, key: str = "", cleanup: bool = False) -> StepOutcome:
        self._count += 1
        planned = PlannedStep(step, key, self._count, following, cleanup)
        ran = run_step(planned, self.attempt, self._page, self._variables)
        self._variables = ran.variables
        # What failed one step must not fail the next.
        self._page = ran.page if ran.result.verdict.ok else Page(at=awake.now())
        return ran

    def settled(self) -> Page:
        """The page once it has finished drawing, or as it is after a few seconds."""
        tab, give_up = self.attempt.tab, awake.now() + _PATIENCE
        while (page := tab.look()).at < give_up and _is_drawing(page):
            tab.wait(POLL)
        return page


def _is_drawing(page: Page) -> bool:
    return bool(page.loading or page.blank or page.signs) or page.quiet < _QUIET


def note(outcome: Outcome, ran: StepOutcome) -> bool:
    """Add a step to the outcome. Returns whether it passed."""
    outcome.steps.append(ran.result)
    if ran.learned:
        outcome.learned.append(ran.learned)
    if not ran.result.verdict.ok and not outcome.finding:
        outcome.finding, outcome.failed_step = ran.finding, ran.result.name
    return ran.result.verdict.ok
