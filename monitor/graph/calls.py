"""A tool call, whichever pilot made it. It names controls by reference and secrets by placeholder, as state must."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from monitor.domain.keys import ENTER, parse_keys
from monitor.domain.page import Page
from monitor.domain.script import Action, Purpose
from monitor.domain.steps import Target
from monitor.domain.verdict import Cause, Finding, PilotName, StepFailed
from monitor.pilots.selector import Found, Selector


@dataclass(frozen=True)
class ToolCall:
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
        """Those that it presses. Raises Refused."""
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
