"""File operations that hold up against crashes and a full disk, and the locks that keep other processes out."""

import fcntl
import hashlib
import os
import stat
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


def write_atomically(path: Path, data: bytes, mode: int = 0o600, *, durable: bool = True) -> None:
    """Writes a file so that readers see all of the old or all of the new, and if `durable`, after a power cut too."""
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
    """Yields names one at a time, since there can be millions. A missing or closed folder has none."""
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError), os.scandir(folder) as entries:
        yield from (entry.name for entry in entries)


# Not for writing, so that a lock that exists still works on a read-only disk.
_LOCK_FILE, _LOCK_FOLDER = os.O_RDONLY | os.O_CREAT, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


@contextmanager
def locked(path: Path, *, is_folder: bool = False, while_waiting: Callable[[], None] | None = None) -> Iterator[None]:
    """Waits for a lock that keeps other threads and processes out, and that dies with its holder.

    `while_waiting` is called five times a second, and may raise to give up.
    """
    with _opened(path, _LOCK_FOLDER if is_folder else _LOCK_FILE) as descriptor:
        if while_waiting:
            _lock_on_a_thread(descriptor, while_waiting)
        else:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def locked_if_free(path: Path, *, is_folder: bool = False) -> Iterator[bool]:
    """Takes the same lock as `locked`, but says whether it got it instead of waiting."""
    with _opened(path, _LOCK_FOLDER if is_folder else _LOCK_FILE) as descriptor:
        is_ours = False
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = True
        yield is_ours


def _lock_on_a_thread(descriptor: int, while_waiting: Callable[[], None]) -> None:
    """Polling would never get the lock beside a busy daemon, and a blocked `flock` cannot be woken.

    So a thread blocks on a copy of the descriptor. The lock lasts until both are closed.
    """
    copy, taken = os.dup(descriptor), threading.Event()

    def take() -> None:
        fcntl.flock(copy, fcntl.LOCK_EX)
        os.close(copy)
        taken.set()

    threading.Thread(target=take, daemon=True).start()
    while not taken.wait(0.2):
        while_waiting()


def lock_name(file: IO[bytes], name: str) -> bool:
    """Locks the byte of `file` that stands for `name`, unless another process has it, and says whether it did.

    Thousands of names then need a single open file. Unlike `locked`, this does not keep other threads out.
    """
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _byte_of(name))
    except (BlockingIOError, PermissionError):
        return False
    return True


def unlock_name(file: IO[bytes], name: str) -> None:
    fcntl.lockf(file, fcntl.LOCK_UN, 1, _byte_of(name))


def _byte_of(name: str) -> int:
    return int.from_bytes(hashlib.sha256(name.encode(errors="replace")).digest()[:7])


@contextmanager
def _opened(path: Path, flags: int) -> Iterator[int]:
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
    """Returns `folder`, or the spare room if only that has space for a browser's own files."""
    return spare_room() if _free(folder) < _FOR_A_BROWSER <= _free(spare_room()) else folder


def _free(folder: Path) -> int:
    space = os.statvfs(folder)
    has_inodes = space.f_favail > _FILES_FOR_A_BROWSER or not space.f_files  # some file systems do not count them
    return space.f_bavail * space.f_frsize if has_inodes and os.access(folder, os.W_OK) else 0


def spare_for(folder: Path) -> Path:
    """Names a folder's stand-in in the spare room. It is the same for all this user's processes."""
    digest = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:16]
    return spare_room() / f"synthmon-{os.geteuid()}-{digest}"


def is_private(folder: Path) -> bool:
    """Returns whether a folder is this user's alone, since anyone can make one in the spare room."""
    try:
        status = folder.lstat()
    except OSError:
        return False
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o077
