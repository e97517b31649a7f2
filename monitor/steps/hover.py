"""`hover`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from monitor.domain.steps import Step, Target

if TYPE_CHECKING:
    from monitor.graph.context import StepRun


@dataclass(frozen=True, kw_only=True)
class Hover(Step):
    """Rest the pointer on the control or the text that a person would call this."""

    target: Target

    def run(self, step_run: "StepRun") -> None:
        from monitor.graph import tasks
        from monitor.graph.plans.controls import PointAt

        tasks.open_site(step_run)
        tasks.run_task(tasks.use_control(PointAt(step_run, self.target)))
