"""A plan says what to do next. Rules judge how it went, and `permit` says what may be done."""

from collections.abc import Sequence
from dataclasses import replace

from monitor.checks import triage
from monitor.domain.keys import ESCAPE
from monitor.domain.page import Control, Page
from monitor.domain.script import Purpose
from monitor.domain.text import quoted, seconds, words
from monitor.domain.traffic import NAVIGATIONS, Interaction
from monitor.domain.verdict import Cause, Finding
from monitor.graph.calls import Obstacle, Refused, ToolCall
from monitor.graph.clock import Clock
from monitor.graph.context import StepRun
from monitor.graph.permit import Scope
from monitor.pilots.meaning import CONSEQUENTIAL, meant
from monitor.pilots.selector import Selector

_WAYS_OUT = {"close", "decline", "cancel", "accept", "acknowledge"}
_TELLING = 4  # characters; a shorter text is in every request


class Plan:
    """This one has nothing to do."""

    scope = Scope()
    wanted: tuple[str, ...] = ()  # texts that a snapshot must not leave out
    brief: str | None = None  # its words for the model; None where no control has to be found
    sought: Selector | None = None  # what the model is first offered the likeliest candidates for
    question = ""  # for the model, about its last action
    needs_model = False  # there is no point in trying anything else first

    def __init__(self, step_run: StepRun) -> None:
        self.step_run, self.attempt, self.ladder = step_run, step_run.attempt, step_run.ladder
        self.interactions: list[Interaction] = []  # those that its rules judge
        self.model_first = self.attempt.model_drives
        step_run.clock, step_run.ruling = Clock(step_run.timeout), None

    @property
    def finished(self) -> bool:
        """Everything that a pilot could do has been done."""
        return True

    @property
    def has_just_opened(self) -> bool:
        """The step's last action opened a menu."""
        return any(interaction.job == Purpose.OPEN for interaction in self.step_run.interactions[-1:])

    def awaiting(self, page: Page) -> bool:
        """It is the site's turn, so no pilot is asked."""
        return self.finished

    def next_call(self, page: Page) -> ToolCall | None:
        return None

    def saw(self, page: Page) -> None:
        """A new look at the page, before it is judged."""

    def resumes(self, page: Page) -> bool:
        """Whether the model has done enough for the script to take over again."""
        call = self.next_call(page)
        return call is not None and bool(call.ref) and (call.pilot == "replay" or self.has_just_opened)

    def drop_question(self) -> None:
        """The model has chosen another action in place of an answer."""

    def purpose_of(self, call: ToolCall, page: Page, obstacle: Obstacle | None) -> ToolCall:
        """The model's call, with the job that it does in this plan. Raises Refused if it has none."""
        raise Refused(f"this task does not use {call.tool}")

    def carried(self, call: ToolCall) -> tuple[str, ...]:
        """The typed texts that this call would send."""
        if (
            call.job not in (Purpose.CLICK, Purpose.NONE)
            or call.tool in (*NAVIGATIONS, "hover")
            or call.keys == (ESCAPE,)
        ):
            return ()
        return tuple(self.attempt.vault.scrub(one.text) for one in self.attempt.unsent if len(one.text) >= _TELLING)

    def about_to(self, call: ToolCall) -> None:
        """The call is permitted, and comes next."""

    def did(self, call: ToolCall, interaction: Interaction) -> None:
        """The call has reached the page."""

    def stuck(self, page: Page) -> Finding:
        """Why it has got no further, where no rule says."""
        seen = triage.glimpse(page)
        description = f"After {seconds(self.step_run.timeout)} the page had not settled. It shows {seen}."
        return Finding(Cause.TIMEOUT, description, "a settled page", seen)

    def failure(self) -> Finding:
        ruling = self.step_run.ruling
        return (ruling and ruling.finding) or self.stuck(self.step_run.page)


class OneCall(Plan):
    """The flow says exactly what to do."""

    def __init__(self, step_run: StepRun, call: ToolCall) -> None:
        super().__init__(step_run)
        self._call = call

    @property
    def finished(self) -> bool:
        return bool(self.interactions)

    def next_call(self, page: Page) -> ToolCall | None:
        return self._call

    def did(self, call: ToolCall, interaction: Interaction) -> None:
        self.interactions.append(interaction)


def not_found(what: str, page: Page, nearest: Sequence[Control] = ()) -> Finding:
    seen = triage.glimpse(page)
    listed = ", ".join(f"{one.role} {quoted(one.name, 40)}" for one in nearest)
    description = f"Could not find {what}. The site shows {seen}." + (
        f" The nearest controls: {listed}." if listed else ""
    )
    return Finding(Cause.CONTROL_MISSING, description, what, seen)


def as_dismissal(call: ToolCall, step_run: StepRun, obstacle: Obstacle | None) -> ToolCall | None:
    """The model may close an overlay in any task."""
    page, control = step_run.page, step_run.page.control(call.ref)
    if call.keys == (ESCAPE,):
        return call
    if call.tool != "click" or not control or not control.layer or meant(control) & CONSEQUENTIAL:
        return None
    covers = any(one.covered and one.layer != control.layer for one in page.controls)
    has_fields = any(one.editable and one.layer == control.layer for one in page.controls)
    own_interactions = [
        interaction for interaction in step_run.interactions if interaction.control and not interaction.incidental
    ]
    we_opened_it = any(
        all(one.layer != control.layer for one in interaction.before.controls) for interaction in own_interactions
    )
    closes = meant(control) & _WAYS_OUT or (not words(control.name) and not has_fields)
    is_over_the_obstacle = obstacle and obstacle.layer != control.layer
    is_in_the_way = (covers and closes and not we_opened_it) or is_over_the_obstacle
    return replace(call, job=Purpose.DISMISS) if is_in_the_way and not control.covered else None
