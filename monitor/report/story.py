"""What a page about one run tells, gathered from its result, its folder and the run that passed before it."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from monitor.domain.access import DESKTOP
from monitor.domain.result import Outline, Result, StepResult
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.run_files import run_file, run_records

Record = dict[str, Any]


@dataclass(frozen=True)
class Picture:
    run_id: str
    name: str
    path: Path
    box: Outline | None
    size: tuple[int, int]  # its width and height


@dataclass(frozen=True)
class Frame:
    step: StepResult
    found: Picture | None
    end: Picture | None
    left_out: str | None = None  # why no picture of its end was kept


@dataclass(frozen=True)
class Attempt:
    number: int
    trace: list[Record]
    failing_requests: list[Record]
    console_errors: list[Record]


@dataclass(frozen=True)
class Story:
    result: Result
    frames: list[Frame]
    focus: Frame | None  # the step at fault, else the first that was healed
    last_pass: Result | None
    last_pass_picture: Picture | None  # of that same step
    attempts: list[Attempt]
    evidence_kept: bool
    page_as_read: str | None = None  # at the failure, as a model is shown a page

    @property
    def pictures(self) -> list[Picture]:
        """Those that matter most come first."""
        first = [self.focus.end, self.last_pass_picture, self.focus.found] if self.focus else []
        rest = [picture for frame in self.frames for picture in (frame.found, frame.end)]
        return list(dict.fromkeys(filter(None, first + rest)))


def last_pass_before(history: History, result: Result) -> Result | None:
    """A run that passed must not find itself."""
    return history.last_pass(result.check, result.started_at - timedelta(milliseconds=result.verdict.ok))


def story_of(home: Home, result: Result, last_pass: Result | None) -> Story:
    attempts = [_attempt(home, result.run_id, number) for number in range(1, result.attempts + 1)]
    trace = _deciding(attempts, result)
    left_out = {one.get("step"): one.get("reason") for one in trace if one.get("event") == "screenshot left out"}
    frames = [_frame(home, result.run_id, step, left_out.get(n)) for n, step in enumerate(result.steps, 1)]
    at_fault = (n for n, step in enumerate(result.steps) if step.cause and step.cause == result.cause)
    position = next(at_fault, next((n for n, step in enumerate(result.steps) if step.heals), None))
    earlier = _same_step(result, position, last_pass) if last_pass and position is not None else None
    return Story(
        result=result,
        frames=frames,
        focus=None if position is None else frames[position],
        last_pass=last_pass,
        last_pass_picture=_frame(home, last_pass.run_id, earlier).end if last_pass and earlier else None,
        attempts=attempts,
        evidence_kept=run_file(home, result.run_id, "result.json") is not None,
        page_as_read=next((one.get("page") for one in trace if one.get("event") == "page"), None),
    )


def _same_step(result: Result, position: int, other: Result) -> StepResult | None:
    """By name, since the flow may have been edited in between. Steps of one name are told apart by their order."""
    name = result.steps[position].name
    namesakes = [step for step in other.steps if step.name == name]
    return next(iter(namesakes[sum(step.name == name for step in result.steps[:position]) :]), None)


def _frame(home: Home, run_id: str, step: StepResult, left_out: str | None = None) -> Frame:
    def picture(name: str | None, box: Outline | None) -> Picture | None:
        return (
            Picture(run_id, name, path, box, _size_of(path))
            if name and (path := run_file(home, run_id, name))
            else None
        )

    return Frame(step, picture(step.found_screenshot, step.found_box), picture(step.screenshot, step.box), left_out)


def _size_of(png: Path) -> tuple[int, int]:
    with png.open("rb") as file:
        header = file.read(24)
    return int.from_bytes(header[16:20]) or DESKTOP.width, int.from_bytes(header[20:24]) or DESKTOP.height


def _deciding(attempts: list[Attempt], result: Result) -> list[Record]:
    """The trace of the attempt whose steps the result lists."""
    told = [(step.name, step.verdict) for step in result.steps if step.verdict != "skipped"]
    for attempt in reversed(attempts):
        if told == [(one.get("name"), one.get("verdict")) for one in attempt.trace if one.get("event") == "result"]:
            return attempt.trace
    return attempts[-1].trace if attempts else []


def _attempt(home: Home, run_id: str, number: int) -> Attempt:
    trace, requests, console = (
        run_records(home, run_id, f"attempt-{number}/{name}.jsonl") for name in ("trace", "requests", "console")
    )
    failing = [one for one in requests if _failed(one)]
    failing.sort(key=lambda one: (one.get("status") or 500) < 500)  # a missing icon must not crowd out the outage
    return Attempt(number, trace, failing, [line for line in console if line.get("level") == "error"])


def _failed(request: Record) -> bool:
    """An aborted request is one that the page itself gave up, as on leaving, or at the end of a stream."""
    return (request.get("status") or 0) >= 400 or request.get("error") not in (None, "net::ERR_ABORTED")
