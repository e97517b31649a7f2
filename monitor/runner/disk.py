"""Making room on a disk that runs low, at the cost of the evidence of old passes."""

import os
import shutil
from contextlib import suppress

from monitor.store.files import names_in_folder
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.retention import has_passed, in_use, started_at

# The watcher calls a disk low at 500 MB, a tenth of its size or 1,000 files, and sound again at twice that.
_BYTES, _SHARE, _FILES = 2_000_000_000, 0.25, 10_000


def room_to_keep(size: float) -> float:
    """The bytes to keep free on a disk of this size."""
    return min(_BYTES, size * _SHARE)


def is_low(home: Home) -> bool:
    space = os.statvfs(home.runs)
    few_files = space.f_favail < min(_FILES, space.f_files * _SHARE)  # some file systems count none
    return few_files or space.f_bavail * space.f_frsize < room_to_keep(space.f_blocks * space.f_frsize)


def make_room(home: Home, failures: set[str]) -> int:
    """Delete the folders of passes, oldest first, for as long as the disk is low. Returns how many went.

    `failures` remembers the runs that did not pass, so that a disk that stays low is not read again at each call.
    """
    if not home.runs.is_dir() or not is_low(home):
        return 0
    names = set(names_in_folder(home.runs))  # before `in_use`, since a run is marked before it has a folder
    failures &= names
    spared, deleted = (in_use(home) or set()) | _last_passes(home), 0
    for name in sorted(filter(started_at, names - failures - spared)):
        if not has_passed(home.runs / name):
            failures.add(name)
            continue
        shutil.rmtree(home.runs / name, ignore_errors=True)
        deleted += not (home.runs / name).exists()
        if not is_low(home):
            break
    return deleted


def _last_passes(home: Home) -> set[str]:
    """A failure's report shows its check's last pass. A database that cannot say which must not keep the disk full."""
    found = set()
    with suppress(Exception), History(home.database) as history:
        for check in history.check_names():
            with suppress(ValueError):  # a bad row
                if result := history.last_pass(check):
                    found.add(result.run_id)
    return found
