"""Writes and reads a run's files. Whatever is handed in has been scrubbed.

A file that the disk cannot take is left out: the verdict matters more than its evidence.
"""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from monitor.domain import awake
from monitor.domain.result import Outline
from monitor.domain.script import Fingerprint
from monitor.store.home import Home, file_name_for
from monitor.store.scripts import PlaceFile, picture_name

HAR, FAILED_REQUESTS = "requests.har", "failed_requests.jsonl"
FRAME = re.compile(r"(?P<step>\d+)-frame_(?P<ms>\d+)\.png")  # no step's own picture has an underscore
_FREE_OF_THE_PAGE = ("trace.jsonl", "requests.jsonl", HAR, "traceback.txt")
_BARE_EVENTS = ("step", "result", "screenshot left out")


def attempt_folder(number: int) -> str:
    return f"attempt-{number}"


def location_folder(name: str) -> str:
    """Names the folder, within a run's, for the attempts of a location that did not decide the run."""
    return f"locations/{name}"


def promote(run_dir: Path, location: str) -> None:
    """Makes a location's attempts the run's own."""
    folder = run_dir / location_folder(location)
    with suppress(OSError):
        for attempt in list(folder.iterdir()):
            attempt.rename(run_dir / attempt.name)
        folder.rmdir()


class Evidence:
    def __init__(self, run_dir: Path, attempt: int, for_output: Callable[[str], str] = str) -> None:
        self._folder, self._for_output = run_dir / attempt_folder(attempt), for_output
        self.withheld = False
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._started = awake.now()

    def elapsed_ms(self, moment: float) -> int:
        return round((moment - self._started) * 1000)

    def trace(self, event: str, **details: object) -> None:
        """Adds an event to the trace at once, so that a killed worker still leaves its trail."""
        if self.withheld and event not in _BARE_EVENTS:
            return
        with suppress(OSError), (self._folder / "trace.jsonl").open("ab") as file:
            file.write(self._line({"ms": self.elapsed_ms(awake.now()), "event": event, **details}).encode())

    def screenshot(self, number: int, step: str, png: bytes) -> str | None:
        """Saves a step's picture, and returns its path from the run's folder."""
        name = f"{number:02d}-{re.sub(r'[^a-z0-9]+', '-', step.lower()).strip('-')[:40] or 'step'}.png"
        return f"{self._folder.name}/{name}" if self.add(name, png) else None

    def frame(self, number: int, ms: int, png: bytes) -> None:
        """Saves a frame of a step's filmstrip, which is named for its time in the step."""
        self.add(f"{number:02d}-frame_{ms:06d}.png", png)

    def text(self, name: str, text: str) -> None:
        self.add(name, self._for_output(text).encode(errors="replace"))

    def lines(self, name: str, records: Iterable[dict[str, object]]) -> None:
        self.add(name, "".join(map(self._line, records)).encode())

    def withhold(self, steps: range, reason: str) -> None:
        """Removes the pictures of these steps and the page's words, and takes no more of either."""
        self.withheld = True
        self.remove_pages(steps, reason)

    def remove_pages(self, steps: range, reason: str) -> None:
        """Removes the pictures of these steps, and the page's words so far."""
        trace, pictures = self._folder / "trace.jsonl", [f"{number:02d}-*.png" for number in steps]
        for picture in (path for pattern in (*pictures, "page.html.txt") for path in self._folder.glob(pattern)):
            with suppress(OSError):
                picture.unlink()
        with suppress(OSError, ValueError):
            lines = trace.read_bytes().splitlines(keepends=True)
            trace.unlink()
            trace.write_bytes(b"".join(line for line in lines if json.loads(line)["event"] in _BARE_EVENTS))
        for number in steps:
            self.trace("screenshot left out", step=number, reason=reason)

    def add(self, name: str, data: bytes) -> bool:
        if self.withheld and name not in _FREE_OF_THE_PAGE:
            return False
        try:
            (self._folder / name).write_bytes(data)
        except OSError:
            with suppress(OSError):
                (self._folder / name).unlink()  # half a picture would be linked and uploaded
            return False
        return True

    def _line(self, record: dict[str, object]) -> str:
        shown = {key: self._for_output(value) if isinstance(value, str) else value for key, value in record.items()}
        return json.dumps(shown, ensure_ascii=False).encode(errors="replace").decode() + "\n"


REPORT = "report.html"


def run_file(home: Home, run_id: str, name: str) -> Path | None:
    """Returns the path of a run's file, or None unless it lies in the run's folder once every link is followed."""
    with suppress(OSError, ValueError, RuntimeError):  # a name that is too long or holds NUL; a loop of links
        folder = home.runs.resolve() / file_name_for(run_id)
        path = (folder / name).resolve()
        if path.is_relative_to(folder) and path.is_file():
            return path
    return None


def run_file_names(home: Home, run_id: str) -> list[str]:
    folder = home.run_dir(run_id)
    names = (path.relative_to(folder).as_posix() for path in sorted(folder.rglob("*")))
    return [name for name in names if run_file(home, run_id, name)]


def run_records(home: Home, run_id: str, name: str) -> list[dict[str, Any]]:
    """Returns the objects in a `.jsonl` file. A worker that was killed can leave half a line, which is skipped."""
    records = []
    for line in path.read_bytes().splitlines() if (path := run_file(home, run_id, name)) else []:
        with suppress(ValueError):
            records.append(json.loads(line))
    return [record for record in records if isinstance(record, dict)]


def control_picture(home: Home, run_id: str, control: Fingerprint) -> tuple[str, Outline | None]:
    """Returns the name of a control's picture in the run's folder, where it may be missing, and its place there."""
    box = None
    if place := run_file(home, run_id, picture_name(control, "json")):
        with suppress(ValidationError):
            box = PlaceFile.model_validate_json(place.read_bytes()).box
    return picture_name(control), box
