"""Defines what a worker is asked to do, what it says back, and how a run can end without a recorded result."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monitor.config.project import Check
from monitor.config.settings import LOCAL, BrowserSettings, ModelSettings
from monitor.domain.pings import PingRecord
from monitor.domain.result import Outcome, Result, StepResult
from monitor.domain.script import Scripts
from monitor.domain.session import Session
from monitor.domain.site import Site

if TYPE_CHECKING:
    from monitor.engine.attempt import Attempt


class Stopped(Exception):
    """The runner was closed, so there is no result."""

    def __init__(self, cut_short: Outcome | None = None) -> None:
        super().__init__()
        self.cut_short = cut_short  # the attempt that was under way


class NotRecorded(Exception):
    """There is a result, but it could not be stored."""

    def __init__(self, result: Result, why: str) -> None:
        super().__init__(f"the result of {result.check} could not be recorded: {why}")
        self.result = result


OnStep = Callable[[str, StepResult | None], None]


@dataclass(frozen=True, kw_only=True)
class PortableJob:
    """The part of a job that is sent to another location as it is."""

    site: Site
    model: ModelSettings
    token_allowance: int
    scripts: Scripts
    run_id: str
    attempt: int
    location: str = LOCAL
    connectivity: tuple[str, ...] = ()
    trace_id: str | None = None
    shares_session: bool = False
    session: Session | None = field(default=None, repr=False)
    pings: PingRecord | None = None  # for a flow with a `heartbeat`


@dataclass(frozen=True, kw_only=True)
class Job(PortableJob):
    check: Check
    browser: BrowserSettings
    root: Path
    run_dir: Path
    cache: Path | None = None
    reference_hosts: tuple[tuple[str, int], ...] = ()  # asked when there is no `connectivity`, and only from here
    pause: bool = False  # at a failure, until a person has looked
    procedure: "Callable[[Attempt], Outcome] | None" = None  # called instead of taking the flow's steps

    @property
    def browser_options(self) -> dict[str, Any] | None:
        """Returns what its browser is started with, or None if it needs none."""
        return dict(self.browser, ca=self.site.ca) if self.procedure or self.check.flow.needs_browser else None


@dataclass(frozen=True)
class StepEvent:
    name: str
    result: StepResult | None  # None as the step starts
