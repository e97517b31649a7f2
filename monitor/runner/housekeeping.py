"""Keeps a machine from filling up over months. The daemon does this on a timer, and `run` when it ends.

When the disk runs low, the evidence of old passes goes first.
"""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from monitor.config.project import Project
from monitor.runner.retention import has_passed, in_use, prune, started_at
from monitor.runner.spawn import sweep
from monitor.store.errors import STORAGE_ERRORS, explain
from monitor.store.files import names_in_folder
from monitor.store.history import History
from monitor.store.home import Home

log = logging.getLogger(__name__)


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


def tidy(project: Project) -> None:
    """It never raises, and a chore that fails stops no other."""
    home = Home(project.home)
    with _chore(home, "abandoned workers could not be cleared up"):
        if swept := sweep():
            log.info("cleared up after %d abandoned workers", swept)
    with _chore(home, "old runs could not be deleted"):
        pruned = prune(home, project.settings.retention, datetime.now(UTC))
        if pruned.folders or pruned.rows:
            log.info("deleted the evidence of %d runs, and %d rows of history", pruned.folders, pruned.rows)
    keep_room(home, set())


def keep_room(home: Home, failures: set[str]) -> None:
    """It never raises, and costs next to nothing while the disk has room. `failures` is as for `make_room`."""
    with _chore(home, "no room could be made on the disk"):
        if deleted := make_room(home, failures):
            log.warning("the disk is running low, so the evidence of %d old passes was deleted early", deleted)


@contextmanager
def _chore(home: Home, failure: str) -> Iterator[None]:
    try:
        yield
    except STORAGE_ERRORS as error:
        log.error("%s: %s", failure, explain(home, error))
    except Exception:  # even a bug must not end housekeeping until the next restart
        log.exception(failure)
