"""What keeps a machine from filling up over months. The daemon does it on a timer, and `run` when it ends."""

import logging
from datetime import UTC, datetime

from monitor.config.project import Project
from monitor.runner.leftovers import sweep
from monitor.store.errors import STORAGE_ERRORS, explain
from monitor.store.home import Home
from monitor.store.retention import prune

log = logging.getLogger(__name__)


def tidy(project: Project) -> None:
    if swept := sweep():
        log.info("cleared up after %d abandoned workers", swept)
    home = Home(project.home)
    try:
        pruned = prune(home, project.settings.retention, datetime.now(UTC))
    except STORAGE_ERRORS as error:
        log.error("old runs could not be deleted: %s", explain(home, error))
        return
    if pruned.folders or pruned.rows:
        log.info("deleted the evidence of %d runs, and %d rows of history", pruned.folders, pruned.rows)
