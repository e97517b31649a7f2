"""A plan says what to do next. Rules judge how it went, and `permit` says what may be done."""

from collections.abc import Sequence
from dataclasses import replace

from monitor.checks import triage
from monitor.checks.meaning import CONSEQUENTIAL, meant
from monitor.domain.keys import ESCAPE
from monitor.domain.page import Control, Page
from monitor.domain.script import Job
from monitor.domain.text import quoted, seconds, words
from monitor.domain.traffic import NAVIGATIONS, Deed
from monitor.domain.verdict import Cause, Finding
from monitor.graph.calls import Obstacle, Refused, ToolCall
from monitor.graph.clock import Clock
from monitor.graph.context import Work
from monitor.graph.permit import Scope
from monitor.pilots.want import Want

_WAYS_OUT = {"close", "decline", "cancel", "accept", "acknowledge"}
_TELLING = 4  # characters; a shorter text is in every request


class Plan:
    """This one has nothing to do."""

    scope = Scope()
    wanted: tuple[str, ...] = ()  # texts that a snapshot must not leave out
    brief: str | None = None  # its words for the model; None where no control has to be found
    sought: Want | None = None  # what the model is first offered the likeliest candidates for
    needs_model = False  # there is no point in trying anything else first

    def __init__(self, work: Work) -> None:
        self.work, self.attempt, self.ladder = work, work.attempt, work.ladder
        self.deeds: list[Deed] = []  # those that its rules judge
        self.model_first = self.attempt.model_drives
        work.clock, work.ruling = Clock(work.timeout), None

    @property
    def finished(self) -> bool:
        """Everything that a pilot could do has been done."""
        return True

    def awaiting(self, page: Page) -> bool:
        """It is the site's turn, so no pilot is asked."""
        return self.finished

    def next_call(self, page: Page) -> ToolCall | None:
        return None

    def purpose_of(self, call: ToolCall, page: Page, obstacle: Obstacle | None) -> ToolCall:
        """The model's call, with the job that it does in this plan. Raises Refused if it has none."""
        raise Refused(f"this task does not use {call.tool}")

    def carried(self, call: ToolCall) -> tuple[str, ...]:
        """The typed texts that this call would send."""
        if call.job not in (Job.CLICK, Job.NONE) or call.tool in (*NAVIGATIONS, "hover") or call.keys == (ESCAPE,):
            return ()
        return tuple(self.attempt.vault.scrub(one.text) for one in self.attempt.unsent if len(one.text) >= _TELLING)

    def about_to(self, call: ToolCall) -> None:
        """The call is permitted, and comes next."""

    def did(self, call: ToolCall, deed: Deed) -> None:
        """The call has reached the page."""

    def stuck(self, page: Page) -> Finding:
        """Why it has got no further, where no rule says."""
        seen = triage.glimpse(page)
        description = f"After {seconds(self.work.timeout)} the page had not settled. It shows {seen}."
        return Finding(Cause.TIMEOUT, description, "a settled page", seen)

    def failure(self) -> Finding:
        ruling = self.work.ruling
        return (ruling and ruling.finding) or self.stuck(self.work.page)


class OneCall(Plan):
    """The flow says exactly what to do."""

    def __init__(self, work: Work, call: ToolCall) -> None:
        super().__init__(work)
        self._call = call

    @property
    def finished(self) -> bool:
        return bool(self.deeds)

    def next_call(self, page: Page) -> ToolCall | None:
        return self._call

    def did(self, call: ToolCall, deed: Deed) -> None:
        self.deeds.append(deed)


def not_found(what: str, page: Page, nearest: Sequence[Control] = ()) -> Finding:
    seen = triage.glimpse(page)
    listed = ", ".join(f"{one.role} {quoted(one.name, 40)}" for one in nearest)
    description = f"Could not find {what}. The site shows {seen}." + (
        f" The nearest controls: {listed}." if listed else ""
    )
    return Finding(Cause.CONTROL_MISSING, description, what, seen)


def as_dismissal(call: ToolCall, work: Work, obstacle: Obstacle | None) -> ToolCall | None:
    """The model may close an overlay in any task."""
    page, control = work.page, work.page.control(call.ref)
    if call.keys == (ESCAPE,):
        return call
    if call.tool != "click" or not control or not control.layer or meant(control) & CONSEQUENTIAL:
        return None
    covers = any(one.covered and one.layer != control.layer for one in page.controls)
    has_fields = any(one.editable and one.layer == control.layer for one in page.controls)
    own_deeds = [deed for deed in work.deeds if deed.control and not deed.incidental]
    we_opened_it = any(all(one.layer != control.layer for one in deed.before.controls) for deed in own_deeds)
    closes = meant(control) & _WAYS_OUT or (not words(control.name) and not has_fields)
    is_in_the_way = (covers and closes and not we_opened_it) or (obstacle and obstacle.layer != control.layer)
    return replace(call, job=Job.DISMISS) if is_in_the_way and not control.covered else None
