"""Reading a run's folder by names that came from a request or a stored result."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from monitor.store.home import Home, file_name_for

REPORT = "report.html"


def run_file(home: Home, run_id: str, name: str) -> Path | None:
    """None unless it is a file that lies in the run's folder once every link has been followed."""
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
    """The objects in a `.jsonl` file. A worker that was killed can leave half a line."""
    records = []
    for line in path.read_bytes().splitlines() if (path := run_file(home, run_id, name)) else []:
        with suppress(ValueError):
            records.append(json.loads(line))
    return [record for record in records if isinstance(record, dict)]
