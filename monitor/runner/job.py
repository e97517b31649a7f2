"""What a worker is asked to do, and what it says back."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from monitor.config.project import Check
from monitor.config.settings import BrowserSettings, ModelSettings
from monitor.domain.result import StepResult
from monitor.domain.script import Scripts
from monitor.domain.site import Site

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


@dataclass(frozen=True)
class StepNews:
    name: str
    result: StepResult | None  # None as the step starts
