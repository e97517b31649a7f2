"""Where a project keeps its state."""

import errno
import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

_RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*")


def file_name_for(run_id: str) -> str:
    """A run id can come from a file or a command line, so it must never be able to name another folder."""
    if not _RUN_ID.fullmatch(run_id):
        raise ValueError(f"{run_id!r} is not a run id")
    return run_id


@dataclass(frozen=True)
class Home:
    path: Path

    @property
    def runs(self) -> Path:
        return self.path / "runs"

    @property
    def outbox(self) -> Path:
        """For the results that the database could not take."""
        return self.path / "outbox"

    @property
    def scripts(self) -> Path:
        return self.path / "scripts"

    @property
    def locks(self) -> Path:
        return self.path / "locks"

    @property
    def sessions(self) -> Path:
        return self.path / "sessions"

    @property
    def database(self) -> Path:
        return self.path / "history.db"

    def run_dir(self, run_id: str) -> Path:
        return self.runs / file_name_for(run_id)

    def lock(self, kind: str, name: str) -> Path:
        """`name` may be any text, and may hold a username."""
        return self.locks / f"{kind}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:24]}"

    def create(self) -> None:
        """Make what is missing, for its owner only: evidence shows signed-in pages."""
        for folder in (self.path, self.runs, self.outbox, self.scripts, self.locks):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def ensure_writable(self) -> None:
        """Raises OSError."""
        self.create()
        for folder in (self.path, self.runs, self.outbox):
            if not os.access(folder, os.W_OK):
                raise PermissionError(errno.EACCES, "It is read-only", str(folder))
