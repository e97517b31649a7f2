"""`click`, `fill`, `select`, `tick`, `upload` and `download`: one control each, found by its label."""

import json
from collections.abc import Iterator
from dataclasses import replace

from monitor.checks import reaction, triage
from monitor.checks.attribution import WITH_THE_ACTION
from monitor.checks.meaning import DESTRUCTIVE, actions
from monitor.domain.page import Control, Page
from monitor.domain.script import Job
from monitor.domain.steps import Click, Download, Fill, Select, Target, Tick, Upload
from monitor.domain.text import quoted
from monitor.domain.traffic import Deed
from monitor.domain.verdict import Cause, Finding
from monitor.graph.context import Work
from monitor.graph.goals.base import Goal, holds
from monitor.graph.moves import Move, Refused
from monitor.pilots import repair
from monitor.pilots.builtin import labels
from monitor.pilots.want import Want


class UseControl(Goal):
    job = Job.CLICK
    tool = "click"
    model_tool = "click"
    verb = "Click"

    def __init__(self, work: Work, target: Target, text: str = "") -> None:
        super().__init__(work)
        scrub = self.attempt.vault.scrub
        self.want = Want(
            self.job, replace(target, text=scrub(target.text), within=target.within and scrub(target.within))
        )
        self.text = text
        self.deed: Deed | None = None
        self.secrets = frozenset(self.attempt.vault.named_in(text))
        self.wanted = (target.text, target.within or "")
        self.called = quoted(self.want.label) + (f" in {quoted(scrub(target.within))}" if target.within else "")
        self.called += f" (number {target.nth})" if target.nth else ""
        self.task = (
            f"{self.verb.format(json.dumps(scrub(text), ensure_ascii=False))} "
            f"the control that a person would call {self.called}. "
            "If it has been renamed, use the one control that clearly has the same job. If none has, report ERROR: "
            "never use a different control or another record. The task ends by itself once you have used it."
        )

    def done(self, page: Page, deed: Deed) -> bool:
        return reaction.reacted(deed, page, self.attempt.tab.requests)

    def passed(self, page: Page) -> bool:
        return self.calm(page, holds=bool(self.deed and self.answered(self.deed) and self.done(page, self.deed)))

    def awaiting(self, page: Page) -> bool:
        return self.deed is not None

    def plan(self, page: Page) -> Move | None:
        if not (found := self.ladder.find(self.want, page)):
            return None
        is_partial = found.pilot == "builtin" and labels.fit(found.control, self.want.label) < labels.EXACT
        return Move(self.tool, found, self.text, guess=is_partial)

    def missing(self) -> Want | None:
        return self.want

    def admit(self, tool: str, control: Control | None, text: str, page: Page) -> Move:
        named = control is not None and labels.fit(control, self.want.label) > 0
        if not named and (aside := self.admit_aside(tool, control, text, page)):
            return aside
        if tool != self.model_tool or not control:
            raise Refused(f"this task needs {self.model_tool} and nothing else")
        if not named and repair.contradicts(self.want.label, control.name, is_field=self.job != Job.CLICK):
            raise Refused(f"{quoted(control.name)} does not have the job of {self.called}")
        if self.obstacle and self.obstacle[0].ref != control.ref:
            raise Refused("another control cannot stand in for one that is there")
        return Move(self.tool, self.by_model(self.want, control, page), self.text)

    def did(self, move: Move, deed: Deed) -> None:
        self.deed = deed if move.job == self.job else self.deed

    def failure(self, page: Page) -> Finding:
        if not self.deed:
            return self.not_found(self.called, page)
        return self.unanswered(self.deed) or Finding(Cause.CONTROL_DEAD, self.complaint(), seen=triage.glimpse(page))

    def complaint(self) -> str:
        return f"Nothing happens when {self.called} is clicked."

    def now(self, page: Page) -> Control | None:
        """The control that was used, or the one that the page has drawn in its place."""
        used = self.deed and self.deed.control
        alike = [one for one in page.controls if used and (one.role, one.name) == (used.role, used.name)]
        return (used and page.control(used.ref)) or (alike[0] if len(alike) == 1 else None)


class ClickControl(UseControl):
    def done(self, page: Page, deed: Deed) -> bool:
        # A page may say "Saved" first, and send the form a moment later.
        may_yet_send = deed.carried and page.at - deed.at < WITH_THE_ACTION and not self.work.requests_since(deed)
        return not may_yet_send and super().done(page, deed)

    def carried(self, move: Move) -> tuple[str, ...]:
        return tuple(self.attempt.unsent) if move.job == self.job else ()

    def confirms(self, move: Move, question: str) -> bool:
        """The flow asked for this very click; a stand-in for it gets no such trust."""
        is_named = move.control is not None and labels.fit(move.control, self.want.label) >= labels.EXACT
        return move.job == self.job and (is_named or not (actions(question) & DESTRUCTIVE) - actions(self.want.label))


class DownloadFile(ClickControl):
    def __init__(self, work: Work, target: Target) -> None:
        super().__init__(work, target)
        self._earlier = len(self.attempt.tab.downloads)

    def done(self, page: Page, deed: Deed) -> bool:
        tab = self.attempt.tab
        return any(tab.remote or path.stat().st_size for path in tab.downloads[self._earlier :])

    def complaint(self) -> str:
        return f"{self.called} gave {'an empty' if self.attempt.tab.downloads[self._earlier :] else 'no'} file."


class FillBox(UseControl):
    job, tool, model_tool, verb = Job.FILL, "type_text", "type_text", "Type {} into"

    def done(self, page: Page, deed: Deed) -> bool:
        box = self.now(page)
        if not box or "totp" in self.secrets:
            return not box or bool(box.value)  # a box may give way to the next as soon as it is full
        return holds(box, self.attempt.vault.reveal(self.text))

    def awaiting(self, page: Page) -> bool:
        return self.deed is not None and self.done(page, self.deed)  # a form that wipes itself is filled again

    def lost(self, page: Page) -> bool:
        return not self.deed and super().lost(page)

    def complaint(self) -> str:
        return f"{self.called} does not keep what is typed into it."


class SelectOption(UseControl):
    job, tool, model_tool, verb = Job.SELECT, "select_option", "select_option", "Choose {} in"

    def done(self, page: Page, deed: Deed) -> bool:
        assert deed.control
        return reaction.shows_choice(self.now(page) or deed.control, self.attempt.vault.scrub(self.text), page)

    def complaint(self) -> str:
        return f"{self.called} does not show {quoted(self.text)} after it was chosen."


class TickBox(UseControl):
    job, tool, verb = Job.TICK, "tick", "Click, to tick it (even if it is ticked),"

    def done(self, page: Page, deed: Deed) -> bool:
        box = self.now(page)
        return box.checked if box else super().done(page, deed)

    def complaint(self) -> str:
        return f"{self.called} does not stay ticked."


class UploadFile(UseControl):
    job, tool, verb = Job.UPLOAD, "attach", "Click, to attach {} with it,"

    def complaint(self) -> str:
        return f"{self.called} did not take the file."


def click(step: Click, work: Work) -> Iterator[Goal]:
    yield ClickControl(work, step.target)


def download(step: Download, work: Work) -> Iterator[Goal]:
    yield DownloadFile(work, step.target)


def tick(step: Tick, work: Work) -> Iterator[Goal]:
    yield TickBox(work, step.target)


def fill(step: Fill, work: Work) -> Iterator[Goal]:
    return (FillBox(work, Target(text=label), text) for label, text in step.fields)


def select(step: Select, work: Work) -> Iterator[Goal]:
    return (SelectOption(work, Target(text=label), option) for label, option in step.fields)


def upload(step: Upload, work: Work) -> Iterator[Goal]:
    return (UploadFile(work, Target(text=label), path) for label, path in step.fields)
