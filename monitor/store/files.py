"""File operations that hold up against crashes and against other processes."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def write_atomically(path: Path, data: bytes, mode: int = 0o600, *, durable: bool = True) -> None:
    """Readers see the old content or all of the new. If it is `durable`, that holds after a power cut too."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.chmod(mode)
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    if durable:
        with _opened(path.parent, os.O_RDONLY) as folder:
            os.fsync(folder)


def names_in_folder(folder: Path) -> Iterator[str]:
    """One at a time, since there can be millions. There are none in a folder that is missing or closed to us."""
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError), os.scandir(folder) as entries:
        yield from (entry.name for entry in entries)


def copy_if_there(source: Path | None, target: Path) -> None:
    if source and source.exists():
        shutil.copy(source, target)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for our turn among threads and processes. The lock dies with its holder."""
    with _opened(path) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def locked_if_free(path: Path) -> Iterator[bool]:
    """Like `locked`, but says whether it got the lock instead of waiting for it."""
    with _opened(path) as descriptor:
        yield try_lock(descriptor)


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def _opened(path: Path, flags: int = os.O_RDONLY | os.O_CREAT) -> Iterator[int]:
    """Not for writing, so that a lock that exists still works on a read-only disk."""
    descriptor = os.open(path, flags, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
