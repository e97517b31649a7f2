"""What a step asks a pilot for, and what it gets back."""

from dataclasses import dataclass

from monitor.domain.page import Control, Page
from monitor.domain.pilots import PilotName
from monitor.domain.script import Action, Purpose
from monitor.domain.steps import Target

LABELLED = frozenset({Purpose.CLICK, Purpose.FILL, Purpose.SELECT, Purpose.TICK, Purpose.UPLOAD})


@dataclass(frozen=True)
class Selector:
    job: Purpose
    target: Target | None = None  # the flow's words for it
    anchor: Control | None = None  # a control that it goes with: the box of a send button, a field of a form
    earlier: Page | None = None  # the page before anything was typed
    exclude: frozenset[str] = frozenset()  # references that have been tried
    action: Action | None = None  # the very line of a script that is due

    @property
    def label(self) -> str:
        return self.target.text if self.target else ""


@dataclass(frozen=True)
class Found:
    selector: Selector
    control: Control
    pilot: PilotName
    learned: Action | None = None  # the line of the script that it answers to


class Ambiguous(Exception):
    """Several controls fit equally well, and do different things."""

    def __init__(self, controls: list[Control]) -> None:
        super().__init__(f"{len(controls)} controls fit")
        self.controls = controls
