"""Room in memory, for the little that must be written when the disk cannot take it."""

import hashlib
import os
import stat
from pathlib import Path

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
