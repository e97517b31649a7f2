"""`click`, `hover`, `fill`, `select`, `tick`, `untick`, `upload` and `press`, which use one control at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated

from monitor.domain import locators
from monitor.domain.page import Control, Target
from monitor.domain.placeholders import names_in
from monitor.domain.script import Purpose
from monitor.domain.text import quoted
from monitor.domain.values import Text, checked_by, parse_keys
from monitor.domain.verdict import Cause, Finding
from monitor.engine import reaction, triage
from monitor.engine.navigation import note_signing_out, session_lost
from monitor.engine.plan import (
    EXPECT_NEXT,
    OneCall,
    Task,
    ToolCall,
)
from monitor.engine.refusal import form_refused
from monitor.engine.rules import Observation, Pending, Rule, hint, proof, veto
from monitor.engine.step import Fields, Step
from monitor.engine.step_run import A_MOMENT, StepRun
from monitor.engine.use_control import NOT_KEPT, UNTICK, PointAt, UseControl
from monitor.pilots import notices
from monitor.steps.expect import Expect
from monitor.steps.options import Texts, labelled, one_text

_TO_PUT_TEXT_BACK = 1.0  # seconds


@dataclass(frozen=True, kw_only=True)
class OnOneControl(Step):
    target: Target

    @property
    def first_label(self) -> str:
        return self.target.text


@dataclass(frozen=True, kw_only=True)
class OnFields(Step):
    fields: Fields = field(metadata=locators.NAMES_AND_VALUES)

    enters_data = True

    @property
    def first_label(self) -> str:
        return self.fields[0][0]


class Click(OnOneControl):
    """Click the control with this name. The page must react, and a confirm dialog is accepted."""

    def tasks(self, step_run: StepRun) -> Iterator[Task]:
        plan = UseControl(step_run, Purpose.CLICK, self.target)
        task = _may_send_a_form(use_control(plan, no_reaction, click_signed_out, new_error_on_page))
        yield replace(task, passed=lambda seen: note_signing_out(step_run))


@dataclass(frozen=True, kw_only=True)
class Hover(Step):
    """Rest the pointer on the control or the text with this name."""

    target: Target

    can_be_skipped = True

    def tasks(self, step_run: StepRun) -> Iterator[Task]:
        yield use_control(PointAt(step_run, self.target))


class Tick(OnOneControl):
    """Turn on the box, radio button or switch with this label."""

    enters_data = True

    def tasks(self, step_run: StepRun) -> Iterator[Task]:
        yield use_control(UseControl(step_run, Purpose.TICK, self.target), not_ticked, control_holds_value)


class Untick(OnOneControl):
    """Turn off the box or switch with this label."""

    enters_data = True

    def tasks(self, step_run: StepRun) -> Iterator[Task]:
        plan = UseControl(step_run, Purpose.TICK, self.target, use=UNTICK)
        yield use_control(plan, still_ticked, control_holds_value)


class Fill(OnFields):
    """Replace the text in each box or code editor, by its label: {City: Oslo}."""

    written_as = labelled(Texts)

    def tasks(self, step_run: StepRun) -> Iterator[Task]:
        for label, text in self.fields:
            plan = UseControl(step_run, Purpose.FILL, Target(text=label), text)
            yield replace(use_control(plan, text_not_kept, control_holds_value), quiet=_time_to_put_text_back)


class Select(OnFields):
    """Choose an option in each drop-down, by its label: {Size: Large}."""

    def tasks(self, step_run: StepRun) -> Iterator[Task]:
        for label, option in self.fields:
            plan = UseControl(step_run, Purpose.SELECT, Target(text=label), option)
            yield use_control(plan, choice_not_shown, control_holds_value)


class Upload(OnFields):
    """Attach a file to each file field. Paths start at the project's folder: {Photo: files/cat.png}."""

    @property
    def files(self) -> list[str]:
        return [path for _, path in self.fields]

    def tasks(self, step_run: StepRun) -> Iterator[Task]:
        for label, path in self.fields:
            yield use_control(UseControl(step_run, Purpose.UPLOAD, Target(text=label), path), file_not_taken)


@dataclass(frozen=True, kw_only=True)
class Press(Step):
    """Press a key, such as Enter, Escape or Ctrl+K."""

    key: str  # as `parse_keys` accepts it

    written_as = one_text(Annotated[Text, checked_by(parse_keys)])

    def tasks(self, step_run: StepRun) -> Iterator[Task]:
        plan = OneCall(step_run, ToolCall("press_key", text=self.key))
        yield _may_send_a_form(Task(plan=plan, to_prove=EXPECT_NEXT))


def _may_send_a_form(task: Task) -> Task:
    """Adds the rule on refused forms, which needs to know what the next step expects."""
    following = task.plan.step_run.following
    expectation = following.expectation if isinstance(following, Expect) else None

    def describe(seen: Observation) -> Observation:
        return replace(task.describe(seen), expectation=expectation)

    return replace(task, rules=(form_refused, *task.rules), describe=describe)


def _time_to_put_text_back(seen: Observation) -> float:
    """A page that refuses an edit restores the box a little later, so one that held other text is watched longer."""
    box = seen.interactions[0].control
    held_other_text = box and box.raw_value and not reaction.holds(box, seen.reveal(seen.text))
    return min(_TO_PUT_TEXT_BACK, seen.timeout / 2) if held_other_text else A_MOMENT


def use_control(plan: UseControl, *rules: Rule[Observation]) -> Task:
    def describe(seen: Observation) -> Observation:
        return replace(seen, subject=plan.called, text=plan.text)

    return Task(plan=plan, rules=rules, describe=describe, to_prove=EXPECT_NEXT)


@veto
def no_reaction(seen: Observation) -> Pending | None:
    """Nothing happened after the click: the page did not change, and did not send what the click should."""
    known = seen.script.sends if seen.script else None
    if reaction.reacted(seen.interactions[-1], seen.page, seen.traffic, known or ()):
        return None
    return dead_control(seen, f"Nothing happens when {seen.subject} is clicked.")


@veto
def text_not_kept(seen: Observation) -> Pending | None:
    """The box does not contain the text that was typed into it."""
    box = _used_control(seen)
    if not box:  # a box may give way to the next as soon as it is full
        return None
    kept = bool(box.value) if "totp" in names_in(seen.text) else reaction.holds(box, seen.reveal(seen.text))
    return None if kept else dead_control(seen, NOT_KEPT.format(seen.subject))


@veto
def choice_not_shown(seen: Observation) -> Pending | None:
    """The drop-down does not show the option that was chosen."""
    picker = _used_control(seen) or seen.interactions[-1].control
    if picker and reaction.shows_choice(picker, seen.interactions[-1].text, seen.page):
        return None
    return dead_control(seen, f"{seen.subject} does not show {quoted(seen.text)} after it was chosen.")


@veto
def not_ticked(seen: Observation) -> Pending | None:
    """The box did not stay ticked, or left the page without having been ticked.

    A box may leave the page once it is ticked, as a finished task does, but so it does when a link is followed.
    """
    if box := _used_control(seen):
        return None if box.checked else dead_control(seen, f"{seen.subject} does not stay ticked.")
    if reaction.was_set(seen.interactions[-1], seen.page, seen.own, on=True):
        return None
    return dead_control(seen, f"{seen.subject} left the page without having been ticked.")


@veto
def still_ticked(seen: Observation) -> Pending | None:
    """The box did not stay unticked, or left the page without having been unticked."""
    if box := _used_control(seen):
        return dead_control(seen, f"{seen.subject} does not stay unticked.") if box.checked or box.mixed else None
    if reaction.was_set(seen.interactions[-1], seen.page, seen.own, on=False):
        return None
    return dead_control(seen, f"{seen.subject} left the page without having been unticked.")


@veto
def file_not_taken(seen: Observation) -> Pending | None:
    """The page did not react to the file that was attached."""
    taken = reaction.reacted(seen.interactions[-1], seen.page, seen.traffic)
    return None if taken else dead_control(seen, f"{seen.subject} did not take the file.")


@proof
def control_holds_value(seen: Observation) -> str | None:
    """The control is still on the page, and has the value that the step gave it."""
    return f"{seen.subject} holds what it was given." if _used_control(seen) else None


@hint
def click_signed_out(seen: Observation) -> Finding | str | None:
    """The click led back to the sign-in form, which fails the step if it is the flow's last.

    A control that we cannot read may be meant to sign out, which a next step can tell.
    """
    finding = session_lost(seen)
    return finding if seen.is_last or not finding else finding.description


@hint
def new_error_on_page(seen: Observation) -> str | None:
    """The page showed an error after the click, which is recorded but does not change the verdict."""
    new = [block for block in seen.page.blocks_new_since(seen.interactions[-1].before) if block.announced]
    errors = [block.text for block in new if block.alarming or notices.is_failure(block.text)]
    return f"It shows {quoted(errors[0])}" if errors else None


def _used_control(seen: Observation) -> Control | None:
    used = seen.interactions[-1].control
    return used and reaction.redrawn(used, seen.page)


def dead_control(seen: Observation, description: str) -> Pending:
    return Pending(Finding(Cause.CONTROL_DEAD, description, seen=triage.glimpse(seen.page)))
