"""These file operations hold up against crashes, other processes and a full disk."""

import fcntl
import hashlib
import os
import shutil
import stat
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


_FOR_A_BROWSER = 20_000_000  # bytes
_FILES_FOR_A_BROWSER = 500


def spare_room() -> Path:
    memory = Path("/dev/shm")
    return memory if memory.is_dir() else Path("/tmp")


def with_room(folder: Path) -> Path:
    """`folder`, unless it is too full for a browser's own files and the spare room is not."""
    return spare_room() if _free(folder) < _FOR_A_BROWSER <= _free(spare_room()) else folder


def _free(folder: Path) -> int:
    space = os.statvfs(folder)
    has_inodes = space.f_favail > _FILES_FOR_A_BROWSER or not space.f_files  # some file systems do not count them
    return space.f_bavail * space.f_frsize if has_inodes and os.access(folder, os.W_OK) else 0


def spare_for(folder: Path) -> Path:
    """The same for every process of this user, whatever its environment."""
    digest = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:16]
    return spare_room() / f"synthmon-{os.geteuid()}-{digest}"


def is_private(folder: Path) -> bool:
    """Anyone can make a folder in the spare room, so one must be shown to be ours."""
    try:
        status = folder.lstat()
    except OSError:
        return False
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o077
