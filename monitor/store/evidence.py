"""One attempt's files in its run's folder. Whatever is handed in has been scrubbed.

A file that the disk cannot take is left out: the verdict matters more than its evidence.
"""

import json
import re
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from monitor.domain import awake
from monitor.domain.result import Result

_FREE_OF_THE_PAGE = ("trace.jsonl", "requests.jsonl", "traceback.txt")
_BARE_EVENTS = ("step", "result", "screenshot left out")


def attempt_folder(number: int) -> str:
    return f"attempt-{number}"


def location_folder(name: str) -> str:
    """In a run's folder, for the attempts of a location that did not decide it."""
    return f"locations/{name}"


def drop_if_needless(result: Result, run_dir: Path) -> bool:
    """Remove the folder of a run whose result tells everything, and so names none. Returns whether it is such a run."""
    if result.evidence_dir is None:
        shutil.rmtree(run_dir, ignore_errors=True)
    return result.evidence_dir is None


def promote(run_dir: Path, location: str) -> None:
    """Make a location's attempts the run's own."""
    folder = run_dir / location_folder(location)
    with suppress(OSError):
        for attempt in list(folder.iterdir()):
            attempt.rename(run_dir / attempt.name)
        folder.rmdir()


class Evidence:
    def __init__(self, run_dir: Path, attempt: int, for_output: Callable[[str], str] = str) -> None:
        self._folder, self._for_output = run_dir / attempt_folder(attempt), for_output
        self._withheld = False
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._started = awake.now()

    def elapsed_ms(self, moment: float) -> int:
        return round((moment - self._started) * 1000)

    def trace(self, event: str, **details: object) -> None:
        """Written at once, so that a killed worker still leaves its trail."""
        if self._withheld and event not in _BARE_EVENTS:
            return
        with suppress(OSError), (self._folder / "trace.jsonl").open("a", encoding="utf-8") as file:
            file.write(self._line({"ms": self.elapsed_ms(awake.now()), "event": event, **details}))

    def screenshot(self, number: int, step: str, png: bytes) -> str | None:
        """Returns its path from the run's folder."""
        name = f"{number:02d}-{re.sub(r'[^a-z0-9]+', '-', step.lower()).strip('-')[:40] or 'step'}.png"
        return f"{self._folder.name}/{name}" if self.add(name, png) else None

    def text(self, name: str, text: str) -> None:
        self.add(name, self._for_output(text).encode(errors="replace"))

    def lines(self, name: str, records: Iterable[dict[str, object]]) -> None:
        self.add(name, "".join(map(self._line, records)).encode())

    def withhold(self, steps: range, reason: str) -> None:
        """Remove the pictures of these steps and the page's words, and take no more of either."""
        self._withheld, trace = True, self._folder / "trace.jsonl"
        for picture in (path for number in steps for path in self._folder.glob(f"{number:02d}-*.png")):
            with suppress(OSError):
                picture.unlink()
        with suppress(OSError, ValueError):
            lines = trace.read_bytes().splitlines(keepends=True)
            trace.unlink()
            trace.write_bytes(b"".join(line for line in lines if json.loads(line)["event"] in _BARE_EVENTS))
        for number in steps:
            self.trace("screenshot left out", step=number, reason=reason)

    def add(self, name: str, data: bytes) -> bool:
        if self._withheld and name not in _FREE_OF_THE_PAGE:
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
