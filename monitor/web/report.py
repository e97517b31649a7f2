"""Builds the report of one run from its result, its folder and the run that passed before it.

The dashboard shows it as a page, and `report.html` as one file with its pictures inside.
"""

import base64
import logging
import re
import shutil
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from monitor.domain import statuses
from monitor.domain.result import LocationResult, Outline, Result, StepResult
from monitor.domain.script import Fingerprint, Swap
from monitor.domain.site import DESKTOP
from monitor.domain.text import took
from monitor.domain.traffic import CANCELLED, names_request
from monitor.domain.transcript import FailedRequest
from monitor.domain.verdict import Verdict
from monitor.store.evidence import (
    FAILED_REQUESTS,
    FRAME,
    REPORT,
    attempt_folder,
    control_picture,
    location_folder,
    run_file,
    run_file_names,
    run_records,
)
from monitor.store.files import write_atomically
from monitor.store.history import History
from monitor.store.home import STORAGE_ERRORS, Home
from monitor.store.scripts import Heal, ScriptFolder
from monitor.store.store import Store
from monitor.web.rendering import POLICY, encoded, environment

log = logging.getLogger(__name__)


Record = dict[str, Any]
_SILENCE_MS = 1000  # without an answer; a request that began as the attempt ended has had no chance
_LONGEST_PATH = 100  # that a failure's description quotes


@dataclass(frozen=True)
class Repeated:
    first: Record
    times: int
    is_cause: bool = False


def failing_requests(requests: Iterable[Record], ended_ms: int, failure: str) -> list[Repeated]:
    """Groups the requests that failed. `failure` describes the attempt's failure, and names the one it blames."""
    failing = (row for row in requests if _failed(row) or _unanswered(row, ended_ms))
    merged = [Repeated(row.first, row.times, _is_named(row.first, failure)) for row in _merged(failing, _outcome)]
    # A missing icon, or a tracker that is blocked, must not crowd out the outage.
    return sorted(merged, key=lambda row: (not row.is_cause, not _may_be_outage(row.first), row.times > 1))


def console_errors(lines: Iterable[Record]) -> list[Repeated]:
    errors = (line for line in lines if line.get("level") == "error")
    return _merged(errors, lambda line: re.sub(r"\d{4,}", "#", str(line.get("text"))))


def _may_be_outage(request: Record) -> bool:
    status = request.get("status")
    return not status or statuses.is_server_error(status)


def _failed(request: Record) -> bool:
    return statuses.is_error(request.get("status")) or request.get("error") not in (None, CANCELLED)


def _unanswered(request: Record, ended_ms: int) -> bool:
    if request.get("status") or request.get("kind") == "websocket":
        return False
    if request.get("error") == CANCELLED:
        return (request.get("duration_ms") or 0) >= _SILENCE_MS
    return request.get("duration_ms") is None and ended_ms - request.get("ms", ended_ms) >= _SILENCE_MS


def _outcome(request: Record) -> Hashable:
    """Makes a key for requests that ended alike. It leaves out the query, where a tracker puts a counter."""
    return request.get("method"), str(request.get("url")).partition("?")[0], request.get("status"), request.get("error")


def _is_named(request: Record, failure: str) -> bool:
    line = f"{request.get('method')} {(urlsplit(str(request.get('url'))).path or '/')[:_LONGEST_PATH]}"
    return names_request(failure, line)


def _merged(records: Iterable[Record], key: Callable[[Record], Hashable]) -> list[Repeated]:
    alike: dict[Hashable, list[Record]] = {}
    for record in records:
        alike.setdefault(key(record), []).append(record)
    return [Repeated(group[0], len(group)) for group in alike.values()]


_CLOSE_UP = (560, 220)  # the least width and height


@dataclass(frozen=True)
class Picture:
    run_id: str
    name: str
    path: Path
    box: Outline | None
    size: tuple[int, int]  # its width and height

    @property
    def close_up(self) -> tuple[int, int, int, int]:
        """This is the part around the control, as left, top, width and height."""
        if not self.box:
            return 0, 0, *self.size
        left, top, right, bottom = self.box
        width = min(max(right - left + 80, _CLOSE_UP[0]), self.size[0])
        height = min(max(bottom - top + 80, width * _CLOSE_UP[1] // _CLOSE_UP[0]), self.size[1])
        x, y = (left + right - width) // 2, (top + bottom - height) // 2
        return min(max(x, 0), self.size[0] - width), min(max(y, 0), self.size[1] - height), width, height


@dataclass(frozen=True)
class StepPictures:
    step: StepResult
    found: Picture | None
    end: Picture | None
    left_out: str | None = None  # why no picture of its end was kept
    unmet: Sequence[Record] = ()  # each expectation that failed
    requests: Sequence[FailedRequest] = ()  # that failed it


@dataclass(frozen=True)
class Still:
    """Holds one frame of a filmstrip."""

    picture: Picture
    moment: str


@dataclass(frozen=True)
class Change:
    """Holds one control of a heal, with its pictures before and after."""

    step: str
    swap: Swap
    old: Picture | None
    new: Picture | None


class AttemptReport:
    """Reads one attempt's files, from a folder within its run's."""

    def __init__(
        self, home: Home, run_id: str, folder: str, number: int, steps: list[StepResult], *, decides: bool
    ) -> None:
        self.number, self.steps = number, steps
        self.decides = decides  # so its steps are the result's
        self.location: str | None = None  # if it is not the one that decides
        self.trace = trace = run_records(home, run_id, f"{folder}/trace.jsonl")
        self.folder, kept = folder, _failed_requests(home, run_id, folder)
        self.frames = _frames(home, run_id, steps, trace, kept)
        self.failure = next((frame for frame in self.frames if frame.step.failed), None)
        shown = self.failure.requests if self.failure else ()
        self.other_requests = [request for request in kept if request not in shown]
        blamed = " ".join(f"{line.get('description')}" for line in trace if line.get("event") == "result")
        ended_ms = max((line.get("ms", 0) for line in trace), default=0)
        requests = run_records(home, run_id, f"{folder}/requests.jsonl")
        self.failing_requests = failing_requests(requests, ended_ms, blamed)
        self.console_errors = console_errors(run_records(home, run_id, f"{folder}/console.jsonl"))

    def repeats(self, focus: StepPictures | None) -> bool:
        """Says whether the same requests failed in the same way as in the step that the report begins with."""

        def outcomes(frame: StepPictures | None) -> list[Hashable]:
            wanted = [line.get("expected") for line in frame.unmet] if frame else []
            return [*wanted, *(_outcome(request.model_dump()) for request in frame.requests)] if frame else []

        return outcomes(self.failure) == outcomes(focus)


class RunReport:
    def __init__(self, home: Home, result: Result, last_pass: Result | None) -> None:
        self.result, self.last_pass, run_id = result, last_pass, result.run_id
        self.attempts = [_attempt(home, result, number) for number in range(1, result.attempts + 1)]
        self.attempts += [_elsewhere(home, run_id, place, place.failure) for place in result.locations if place.failure]
        deciding = next((attempt for attempt in reversed(self.attempts) if attempt.decides), None)
        trace = deciding.trace if deciding else []
        self.frames = deciding.frames if deciding else _frames(home, run_id, result.steps, [], [])
        # The focus is the step at fault, and the last pass's picture is of that same step.
        position = next((n for n, step in enumerate(result.steps) if step is result.step_at_fault), None)
        self.focus = None if position is None else self.frames[position]
        self.was_filmed = deciding is not None and deciding.number > 1
        self.filmstrip = _filmstrip(home, run_id, deciding, position) if deciding and position is not None else []
        if deciding and self.focus:  # a degraded step has not failed, and its requests are shown with it too
            deciding.other_requests = [kept for kept in deciding.other_requests if kept not in self.focus.requests]
        self.last_pass_picture = None
        if last_pass and position is not None and (earlier := _same_step(result, position, last_pass)):
            self.last_pass_picture = _picture(home, last_pass.run_id, earlier.screenshot, earlier.box)
        self.evidence_kept = run_file(home, run_id, "result.json") is not None
        # This is the page at the failure, as a model is shown it.
        self.page_as_read = next((line.get("page") for line in trace if line.get("event") == "page"), None)
        self.heal = _heal_of(home, result)  # as it stands now
        self.changes = _changes(home, run_id, self.heal) if self.heal else []

    @property
    def other_failures(self) -> list[AttemptReport]:
        return [attempt for attempt in self.attempts if attempt.failure and not attempt.decides]

    @property
    def pictures(self) -> list[Picture]:
        """These are all the report's pictures, and those that matter most come first."""
        first = [self.focus.end, self.last_pass_picture, self.focus.found] if self.focus else []
        first += [attempt.failure.end for attempt in self.other_failures if attempt.failure]
        first += [picture for change in self.changes for picture in (change.old, change.new)]
        first += [still.picture for still in self.filmstrip]
        rest = [picture for frame in self.frames for picture in (frame.found, frame.end)]
        return list(dict.fromkeys(filter(None, first + rest)))


def last_pass_before(history: History, result: Result) -> Result | None:
    """Returns the last pass before a run. A run that passed does not find itself."""
    return history.last_pass(result.check, result.started_at - timedelta(milliseconds=result.verdict.ok))


def _same_step(result: Result, position: int, other: Result) -> StepResult | None:
    """Finds a step in another run by name, since the flow may have been edited. Namesakes go by their order."""
    name = result.steps[position].name
    namesakes = [step for step in other.steps if step.name == name]
    return next(iter(namesakes[sum(step.name == name for step in result.steps[:position]) :]), None)


def _heal_of(home: Home, result: Result) -> Heal | None:
    if not result.healed or not result.site:
        return None
    heals = ScriptFolder(home.scripts, result.check, result.site).readable_heals()
    return next((heal for heal in heals if heal.id == (result.heal_id or result.run_id)), None)


def _changes(home: Home, run_id: str, heal: Heal) -> list[Change]:
    def picture(control: Fingerprint | None) -> Picture | None:
        return _picture(home, run_id, *control_picture(home, run_id, control)) if control else None

    swaps = ((step.after.step, swap) for step in heal.steps for swap in step.swaps)
    return [Change(name, swap, picture(swap.old), picture(swap.new)) for name, swap in swaps]


def _failed_requests(home: Home, run_id: str, folder: str) -> list[FailedRequest]:
    kept = []
    for record in run_records(home, run_id, f"{folder}/{FAILED_REQUESTS}"):
        with suppress(ValidationError):
            kept.append(FailedRequest.model_validate(record))
    return kept


def _filmstrip(home: Home, run_id: str, attempt: AttemptReport, position: int) -> list[Still]:
    """Returns a step's frames, between the picture of the step before it and its own."""
    frame, stills = attempt.frames[position], []
    for name in run_file_names(home, run_id):
        found = FRAME.fullmatch(name.removeprefix(f"{attempt.folder}/"))
        if found and int(found["step"]) == position + 1 and (picture := _picture(home, run_id, name, None)):
            stills.append(Still(picture, took(int(found["ms"]))))
    if not stills:
        return []
    before = next((earlier.end for earlier in reversed(attempt.frames[:position]) if earlier.end), None)
    return [*([Still(before, "Before")] if before else []), *stills, *([Still(frame.end, "End")] if frame.end else [])]


def _frames(
    home: Home, run_id: str, steps: list[StepResult], trace: list[Record], requests: list[FailedRequest]
) -> list[StepPictures]:
    left_out = {line.get("step"): line.get("reason") for line in trace if line.get("event") == "screenshot left out"}
    # Of another location's attempt there is only the step that failed.
    ends = (line for line in trace if len(steps) == 1 and line.get("verdict") == steps[0].verdict)
    first = next(ends, {}).get("step", 1)
    return [
        StepPictures(
            step,
            found=_picture(home, run_id, step.found_screenshot, step.found_box),
            end=_picture(home, run_id, step.screenshot, step.box),
            left_out=left_out.get(number),
            unmet=[line for line in trace if line.get("event") == "unmet" and line.get("step") == number],
            requests=[request for request in requests if request.step == number],
        )
        for number, step in enumerate(steps, start=first)
    ]


def _picture(home: Home, run_id: str, name: str | None, box: Outline | None) -> Picture | None:
    if not name or not (path := run_file(home, run_id, name)):
        return None
    with path.open("rb") as file:
        header = file.read(24)
    size = int.from_bytes(header[16:20]) or DESKTOP.width, int.from_bytes(header[20:24]) or DESKTOP.height
    return Picture(run_id, name, path, box, size)


def _attempt(home: Home, result: Result, number: int) -> AttemptReport:
    other = next((attempt for attempt in result.other_attempts if attempt.number == number), None)
    steps = other.steps if other else result.steps
    return AttemptReport(home, result.run_id, attempt_folder(number), number, steps, decides=other is None)


def _elsewhere(home: Home, run_id: str, location: LocationResult, failure: StepResult) -> AttemptReport:
    """Reads the last attempt of a location that failed and does not decide."""
    folder = f"{location_folder(location.name)}/{attempt_folder(location.attempts)}"
    attempt = AttemptReport(home, run_id, folder, location.attempts, [failure], decides=False)
    attempt.location, attempt.trace = location.name, []
    return attempt


_PICTURE_BYTES = 8_000_000  # in all, so that a long flow's report still opens on a phone
_SPARE_BYTES = 20_000_000  # left on the disk for the outbox and the history, which are written next


def render_report(report: RunReport) -> bytes:
    sources: dict[Picture, str] = {}
    room = _PICTURE_BYTES
    for picture in report.pictures:
        if (size := picture.path.stat().st_size) <= room:
            room -= size
            sources[picture] = f"data:image/png;base64,{base64.b64encode(picture.path.read_bytes()).decode()}"
    policy = POLICY.format(images="data:", forms="'none'")
    return encoded(environment().get_template("report.html").render(report=report, sources=sources, policy=policy))


def write_report(home: Home, result: Result, last_pass: Result | None) -> Path:
    folder = home.run_dir(result.run_id)
    folder.mkdir(mode=0o700, exist_ok=True)
    write_atomically(folder / REPORT, render_report(RunReport(home, result, last_pass)))
    return folder / REPORT


def report_if_notable(store: Store, result: Result) -> None:
    """Writes the report of a run that was not healthy, or that healed. It runs within a commit, so it never raises."""
    if result.verdict == Verdict.HEALTHY and not result.healed:
        return
    about = {"check": result.check, "run_id": result.run_id}
    try:
        if shutil.disk_usage(store.home.runs).free < _SPARE_BYTES:
            log.warning("%s gets no report: the disk is nearly full", result.check, extra=about)
            return
        last_pass = None
        with suppress(*STORAGE_ERRORS):  # the commit will say what is wrong
            last_pass = store.with_history(lambda history: last_pass_before(history, result))
        write_report(store.home, result, last_pass)
    except Exception:  # even a bug here must not cost the alert
        log.exception("%s gets no report: it could not be written", result.check, extra=about)
