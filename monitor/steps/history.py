"""`reload` and `back`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from monitor.domain.steps import Step

if TYPE_CHECKING:
    from monitor.graph.context import StepRun


@dataclass(frozen=True, kw_only=True)
class Reload(Step):
    """Load the current page again."""

    def run(self, step_run: "StepRun") -> None:
        _navigate(step_run, "reload", "reloading the page")


@dataclass(frozen=True, kw_only=True)
class Back(Step):
    """Go to the page before, as the browser's own button does."""

    def run(self, step_run: "StepRun") -> None:
        _navigate(step_run, "back", "going back")


def _navigate(step_run: "StepRun", tool: Literal["reload", "back"], subject: str) -> None:
    from monitor.graph import tasks
    from monitor.graph.calls import ToolCall

    tasks.open_site(step_run)
    tasks.run_task(tasks.navigation(step_run, ToolCall(tool), subject))
