"""`download`, and the rules on the file that it brings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from http import HTTPStatus
from pathlib import Path

from monitor.domain import streams
from monitor.domain.script import Purpose
from monitor.domain.traffic import Request
from monitor.domain.verdict import Cause, Finding, StepFailed
from monitor.engine.navigation import document_opened, sign_in_form_is_back
from monitor.engine.plan import Task
from monitor.engine.rules import Observation, Pending, proof, veto
from monitor.engine.step_run import StepRun
from monitor.engine.use_control import UseControl
from monitor.steps.controls import OnOneControl, dead_control

_FILE_START = 64_000  # bytes
_HTML_BY_NAME = re.compile(r"\.(x?html?|xls|doc)$", re.IGNORECASE)  # office programs open HTML under their own names


class Download(OnOneControl):
    """Click this control, and wait for a file of up to 100 MB. An empty file, a web page or a JSON error fails."""

    def tasks(self, step_run: StepRun) -> Iterator[Task]:
        tab, plan = step_run.attempt.tab, UseControl(step_run, Purpose.CLICK, self.target)
        earlier, stopped_earlier = len(tab.downloads.files), len(tab.downloads.too_large)

        def describe(seen: Observation) -> Downloading:
            if len(tab.downloads.too_large) > stopped_earlier:
                description = (
                    f"{plan.called} gave a file that is larger than the {tab.downloads.LIMIT // 10**6} MB that the "
                    "monitor takes. Download a smaller one. The site may be fine."
                )
                raise StepFailed(Finding(Cause.TOO_LARGE, description))
            files = [File(path.name, None if tab.remote else _start_of(path)) for path in tab.downloads.files[earlier:]]
            return Downloading(**vars(replace(seen, subject=plan.called)), files=files)

        yield Task(
            plan=plan,
            rules=(file_is_a_page, sign_in_form_is_back, no_file, file_arrived),
            describe=describe,
            to_prove="A browser on another machine keeps its files, so only a local one can look inside.",
            passed=lambda seen: tab.leave_file() if _shown_file(seen) else None,
        )


@dataclass(frozen=True)
class File:
    name: str
    start: bytes | None  # None where the browser is on another machine


@dataclass(frozen=True, kw_only=True)
class Downloading(Observation):
    files: Sequence[File] = ()


@veto
def no_file(seen: Downloading) -> Pending | None:
    """The click gave no file, or an empty one."""
    if any(file.start != b"" for file in seen.files) or _shown_file(seen):
        return None
    return dead_control(seen, f"{seen.subject} gave {'an empty' if seen.files else 'no'} file.")


@veto
def file_is_a_page(seen: Downloading) -> Finding | None:
    """The downloaded file is really a web page, such as the sign-in page, or an error in JSON."""
    for file in seen.files:
        if what := _instead_of_a_file(file):
            description = f"{seen.subject} gave {what} instead of the file."
            return Finding(Cause.EXPECTATION_FAILED, description, "the file", what)
    return None


@proof
def file_arrived(seen: Downloading) -> str | None:
    """A file that is not empty was saved, or the browser opened one, as it does a PDF."""
    if request := _shown_file(seen):
        return f"{request.line} answered with {request.media}."
    return "A file arrived, and is not empty." if any(file.start for file in seen.files) else None


def _shown_file(seen: Downloading) -> Request | None:
    """Returns the request for a file that the browser opened instead of saving, as it does a PDF."""
    document = document_opened(seen)
    if not document or seen.files:
        return None
    came_whole = document.status == HTTPStatus.OK and not document.error and not document.failed
    is_file = document.media == "application/pdf" or document.media.startswith(("image/", "audio/", "video/"))
    return document if came_whole and is_file and document.size != 0 else None


def _instead_of_a_file(file: File) -> str | None:
    text = (file.start or b"").decode("utf-8-sig", errors="replace").strip()
    if re.match(r"(<!--.*?-->\s*)*<(!doctype html|html|head|body|meta|title|h1|form)\b", text, re.I | re.DOTALL):
        if re.search(r"type\s*=\s*[\"']?password", text, re.IGNORECASE):
            return "the sign-in page"
        return None if _HTML_BY_NAME.search(file.name) else "a web page"
    return "an error in JSON" if streams.holds_only_errors(streams.parsed(text)) else None


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_FILE_START)
