"""What keeps a machine from filling up over months. The daemon does it on a timer, and `run` when it ends."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from monitor.config.project import Project
from monitor.runner.disk import make_room
from monitor.runner.leftovers import sweep
from monitor.store.errors import STORAGE_ERRORS, explain
from monitor.store.home import Home
from monitor.store.retention import prune

log = logging.getLogger(__name__)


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
