"""One attempt's files in its run's folder. Whatever is handed in has been scrubbed.

A file that the disk cannot take is left out: the verdict matters more than its evidence.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from monitor.domain import awake


def attempt_folder(number: int) -> str:
    return f"attempt-{number}"


def location_folder(name: str) -> str:
    """In a run's folder, for the attempts of a location that did not decide it."""
    return f"locations/{name}"


def promote(run_dir: Path, location: str) -> None:
    """Make a location's attempts the run's own."""
    folder = run_dir / location_folder(location)
    with suppress(OSError):
        for attempt in list(folder.iterdir()):
            attempt.rename(run_dir / attempt.name)
        folder.rmdir()


class Evidence:
    def __init__(self, run_dir: Path, attempt: int) -> None:
        self._folder = run_dir / attempt_folder(attempt)
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._started = awake.now()

    def elapsed_ms(self, moment: float) -> int:
        return round((moment - self._started) * 1000)

    def trace(self, event: str, **details: object) -> None:
        """Written at once, so that a killed worker still leaves its trail."""
        with suppress(OSError), (self._folder / "trace.jsonl").open("a", encoding="utf-8") as file:
            file.write(_line({"ms": self.elapsed_ms(awake.now()), "event": event, **details}))

    def screenshot(self, number: int, step: str, png: bytes) -> str | None:
        """Returns its path from the run's folder."""
        name = f"{number:02d}-{re.sub(r'[^a-z0-9]+', '-', step.lower()).strip('-')[:40] or 'step'}.png"
        return f"{self._folder.name}/{name}" if self.add(name, png) else None

    def text(self, name: str, text: str) -> None:
        self.add(name, text.encode(errors="replace"))

    def lines(self, name: str, records: Iterable[dict[str, object]]) -> None:
        self.text(name, "".join(map(_line, records)))

    def add(self, name: str, data: bytes) -> bool:
        try:
            (self._folder / name).write_bytes(data)
        except OSError:
            with suppress(OSError):
                (self._folder / name).unlink()  # half a picture would be linked and uploaded
            return False
        return True


def _line(record: dict[str, object]) -> str:
    return json.dumps(record, ensure_ascii=False).encode(errors="replace").decode() + "\n"
