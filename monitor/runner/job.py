"""What a worker is asked to do, and what it says back."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.config.project import Check
from monitor.config.settings import BrowserSettings, ModelSettings
from monitor.domain.attempt import Outcome
from monitor.domain.result import StepResult
from monitor.domain.script import Scripts
from monitor.domain.site import Site

if TYPE_CHECKING:
    from monitor.graph.context import Attempt

OnStep = Callable[[str, StepResult | None], None]


@dataclass(frozen=True, kw_only=True)
class Job:
    check: Check
    site: Site
    browser: BrowserSettings
    model: ModelSettings
    token_allowance: int
    scripts: Scripts
    root: Path
    run_dir: Path
    run_id: str
    attempt: int
    connectivity: tuple[str, ...] = ()
    errand: "Callable[[Attempt], Outcome] | None" = None  # done with the browser instead of the flow's steps


@dataclass(frozen=True)
class StepNews:
    name: str
    result: StepResult | None  # None as the step starts
