"""An action that a pilot has chosen, before the tool node has let it through."""

from dataclasses import dataclass

from monitor.domain.page import Control
from monitor.domain.pilots import PilotName
from monitor.domain.script import Job
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.pilots.want import Found

_TEXT_ARGUMENT = {
    "type_text": "text",
    "select_option": "option",
    "press_key": "key",
    "navigate": "url",
    "attach": "file",
}


@dataclass(frozen=True)
class Move:
    tool: str
    found: Found | None = None
    text: str = ""  # with placeholders for secrets
    submits: bool = False  # it sends what was typed
    guess: bool = False  # something better may still be loading, so give the page a little longer
    by: PilotName | None = None  # for a move with no control

    @property
    def control(self) -> Control | None:
        return self.found.control if self.found else None

    @property
    def job(self) -> Job:
        return self.found.want.job if self.found else Job.NONE

    @property
    def pilot(self) -> PilotName | None:
        return self.found.pilot if self.found else self.by

    @property
    def arguments(self) -> dict[str, str]:
        ref = {"ref": self.control.ref} if self.control else {}
        return ref | ({_TEXT_ARGUMENT[self.tool]: self.text} if self.tool in _TEXT_ARGUMENT else {})


def text_of(tool: str, arguments: dict[str, object]) -> str:
    return str(arguments.get(_TEXT_ARGUMENT.get(tool, ""), ""))


class Refused(Exception):
    """The action would break a rule. The model is told so; for any other pilot it ends the step."""

    def __init__(self, reason: str, cause: Cause = Cause.CONTROL_MISSING) -> None:
        super().__init__(reason)
        self.cause = cause

    def failure(self) -> StepFailed:
        return StepFailed(Finding(self.cause, f"The monitor stopped: {self}."))
