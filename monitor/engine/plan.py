"""A plan says what to do next, as tool calls. A task joins a plan to the rules that judge how it went."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from monitor.domain.page import Control, Page, Target
from monitor.domain.script import Action, Purpose
from monitor.domain.text import excerpt, quoted, seconds, words
from monitor.domain.traffic import NAVIGATIONS, Hold, Interaction
from monitor.domain.url_secrets import without_tokens
from monitor.domain.values import ENTER, ESCAPE, parse_keys
from monitor.domain.verdict import Cause, Finding, PilotName, StepFailed
from monitor.engine import triage
from monitor.engine.rules import Observation, Rule
from monitor.engine.step_run import A_MOMENT, Clock, StepRun
from monitor.pilots.meaning import CONSEQUENTIAL, meant
from monitor.pilots.selector import Found, Selector

EXPECT_NEXT = "Follow it with an `expect` for something that only its success shows."
ON_THE_WAY = (Purpose.DISMISS, Purpose.OPEN)  # jobs that only lead to the control that is wanted
TICKS = {"tick": True, "untick": False}  # the tools that click a box, unless it is in this state already
_CLOSING = {"close", "decline", "cancel", "accept", "acknowledge"}
_MOST_UNNAMED, _MOST_SELECTORS = 10, 3  # in a message
_SHORTEST_TRACEABLE = 4  # characters; a shorter text is in every request


@dataclass(frozen=True)
class ToolCall:
    """One action for the tool node to carry out, whichever pilot chose it."""

    tool: str
    ref: str = ""
    text: str = ""
    pilot: PilotName | None = None  # None where the flow itself says what to do
    job: Purpose = Purpose.NONE
    submits: bool = False  # it sends what was typed
    guess: bool = False  # something better may still be loading, so give the page a little longer
    # What the control was chosen for:
    target: Target | None = None
    anchor: str = ""
    due: Action | None = None
    learned: Action | None = None
    # The model's own call, as it came:
    id: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def on(cls, found: Found, tool: str, text: str = "", *, submits: bool = False, guess: bool = False) -> Self:
        call = cls(tool, found.control.ref, text, found.pilot, guess=guess, learned=found.learned)
        return call.serving(found.selector, submits=submits)

    def serving(self, selector: Selector, *, submits: bool = False) -> Self:
        anchor = selector.anchor.ref if selector.anchor else ""
        return replace(
            self, job=selector.job, target=selector.target, anchor=anchor, due=selector.action, submits=submits
        )

    def selector(self, page: Page) -> Selector:
        return Selector(self.job, self.target, page.control(self.anchor), action=self.due)

    @property
    def keys(self) -> tuple[str, ...]:
        """The keys that the call presses. Raises Refused if they are no keys."""
        try:
            return parse_keys(self.text) if self.tool == "press_key" else ()
        except ValueError as error:
            raise Refused(str(error)) from None

    @property
    def is_enter(self) -> bool:
        return self.keys[-1:] == (ENTER,)


@dataclass(frozen=True)
class Obstacle:
    """A control that was found and could not be used."""

    ref: str
    layer: int
    reason: str
    finding: Finding


class Refused(Exception):
    """The action would break a rule. The model is told so; for any other pilot it ends the step."""

    def __init__(self, reason: str, cause: Cause = Cause.CONTROL_MISSING) -> None:
        super().__init__(reason)
        self.cause = cause

    def failure(self) -> StepFailed:
        return StepFailed(Finding(self.cause, f"The monitor stopped: {self}."))


@dataclass(frozen=True)
class Scope:
    """What the flow has asked for, which is all that a pilot may do."""

    secrets: frozenset[str] = frozenset()  # those that may be typed
    words: str = ""  # its instruction or hint, which may name addresses, keys and consequences
    free_form: bool = False  # only those words say which controls it needs


class Plan:
    """Says what to do next. This base has nothing to do, which suits a step that only looks."""

    scope = Scope()
    wanted: tuple[str, ...] = ()  # texts that a snapshot must not leave out
    brief: str | None = None  # its words for the model; None where no control has to be found
    sought: Selector | None = None  # what the model is first offered the likeliest candidates for
    question = ""  # for the model, about its last action
    needs_model = False  # there is no point in trying anything else first
    reads_all_prose = False  # a snapshot keeps a long conversation's texts too

    def __init__(self, step_run: StepRun) -> None:
        self.step_run, self.attempt, self.ladder = step_run, step_run.attempt, step_run.ladder
        self.interactions: list[Interaction] = []  # those that its rules judge
        self.model_first = self.attempt.model_drives and not step_run.may_be_skipped
        step_run.clock, step_run.ruling = Clock(step_run.timeout), None

    @property
    def finished(self) -> bool:
        """Whether everything that a pilot could do has been done."""
        return True

    @property
    def has_just_opened(self) -> bool:
        """Whether the step's last action opened a menu."""
        return any(interaction.job == Purpose.OPEN for interaction in self.step_run.interactions[-1:])

    def awaiting(self, page: Page) -> bool:
        """Whether only the site can move things on now, so that no pilot is asked."""
        return self.finished

    @property
    def idle_for(self) -> float:
        """Seconds for which the task will not end, unless the page or its traffic changes."""
        return 0

    def next_call(self, page: Page) -> ToolCall | None:
        return None

    def seeks_sign_in(self, page: Page) -> bool:
        """Whether it has yet to find the way to a sign-in form, which may be in a closed menu."""
        return False

    def saw(self, page: Page) -> None:
        """Takes note of a new look at the page, before that is judged."""

    def resumes(self, page: Page) -> bool:
        """Whether the model has done enough for the script to take over again."""
        call = self.next_call(page)
        return call is not None and bool(call.ref) and (call.pilot == "replay" or self.has_just_opened)

    def takes_report_of_success(self) -> bool:
        """Whether the model's report that it has finished is news to this plan. The rules still decide."""
        return False

    def drop_question(self) -> None:
        """Takes note that the model has chosen another action in place of an answer."""

    def purpose_of(self, call: ToolCall, page: Page, obstacle: Obstacle | None) -> ToolCall:
        """Returns the model's call with the job that it does in this plan. Raises Refused if it has none."""
        raise Refused(f"this task does not use {call.tool}")

    def carried(self, call: ToolCall) -> tuple[str, ...]:
        """Returns the typed texts that this call would send."""
        only_moves = call.tool in (*NAVIGATIONS, "hover")
        if call.job not in (Purpose.CLICK, Purpose.NONE) or only_moves or call.keys == (ESCAPE,):
            return ()
        texts = [typed.text for typed in self.attempt.unsent]
        return tuple(self.attempt.vault.scrub(text) for text in texts if len(text) >= _SHORTEST_TRACEABLE)

    def hold_for(self, call: ToolCall) -> Hold | None:
        """Returns the limits on what this call may send, where the plan itself has had to guess at the control."""
        return None

    def about_to(self, call: ToolCall) -> None:
        """Takes note of a call that is permitted and comes next."""

    def did(self, call: ToolCall, interaction: Interaction) -> None:
        """Takes note of a call that has reached the page."""

    def stuck(self, page: Page) -> Finding:
        """Says why the plan has got no further, where no rule does."""
        seen = triage.glimpse(page)
        description = f"After {seconds(self.step_run.timeout)} the page had not settled. It shows {seen}."
        return Finding(Cause.TIMEOUT, description, "a settled page", seen)

    def failure(self) -> Finding:
        ruling = self.step_run.ruling
        return (ruling and ruling.finding) or self.stuck(self.step_run.page)


class OneCall(Plan):
    """The plan of a step that says exactly what to do, so that no control has to be found."""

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


@dataclass(kw_only=True)
class Task:
    """A plan, and the rules that judge how it went."""

    plan: Plan
    rules: Sequence[Rule[Any]] = ()  # on what `describe` gives
    describe: Callable[[Observation], Observation] = field(default=lambda seen: seen)  # adds the step's own facts
    quiet: Callable[[Any], float | None] = field(default=lambda _: A_MOMENT)  # before a pass; None for no wait
    to_prove: str | None = None
    passed: Callable[[Any], None] = field(default=lambda _: None)


def not_found(
    what: str, page: Page, nearest: Sequence[Control] = (), unnamed: Sequence[tuple[Control, str]] = (), why: str = ""
) -> Finding:
    """`unnamed` has controls with no words, each with the name that would reach it."""
    seen, address = triage.outline(page), excerpt(without_tokens(page.url), 120)
    listed = ", ".join(f"{control.role} {quoted(control.name, 40)}" for control in nearest)
    description = f"Could not find {what}{f' at {address}' if address else ''}. The site shows {seen}."
    description += f" {why}" if why else ""
    description += f" The nearest controls: {listed}." if listed else ""
    left_out = [name for _, name in unnamed if name.startswith("css=")][_MOST_SELECTORS:]
    names = Counter(f"{control.role} {quoted(name)}" for control, name in unnamed if name not in left_out)
    entries = [name if count == 1 else f"{name} ({count} of them)" for name, count in names.items()]
    if more := len(entries[_MOST_UNNAMED:]) + len(left_out):
        entries[_MOST_UNNAMED:] = [f"and {more} more"]
    description += f" Controls with no label can be named as: {', '.join(entries)}." if entries else ""
    return Finding(Cause.CONTROL_MISSING, description, what, seen)


def as_dismissal(call: ToolCall, step_run: StepRun, obstacle: Obstacle | None) -> ToolCall | None:
    """Returns the model's call as the closing of an overlay, if it is that, which any task allows."""
    page, control = step_run.page, step_run.page.control(call.ref)
    if call.keys == (ESCAPE,):
        return call
    if call.tool != "click" or not control or not control.layer or meant(control) & CONSEQUENTIAL:
        return None
    covers = any(other.covered and other.layer != control.layer for other in page.controls)
    has_fields = any(other.editable and other.layer == control.layer for other in page.controls)
    pages_before = [interaction.before for interaction in step_run.uses_of_controls]
    we_opened_it = any(all(other.layer != control.layer for other in before.controls) for before in pages_before)
    closes = meant(control) & _CLOSING or (not words(control.name) and not has_fields)
    is_over_the_obstacle = obstacle and obstacle.layer != control.layer
    is_in_the_way = (covers and closes and not we_opened_it) or is_over_the_obstacle
    return replace(call, job=Purpose.DISMISS) if is_in_the_way and not control.covered else None
