"""Putting into words what went wrong in the parent's part of a run."""

import logging

from monitor.config.errors import SecretUnavailable
from monitor.domain.text import excerpt
from monitor.domain.vault import Vault
from monitor.domain.verdict import Cause, Finding
from monitor.runner.run import Run
from monitor.store.errors import explain, is_disk_full
from monitor.store.home import Home

log = logging.getLogger(__name__)


def finding_for(error: Exception, run: Run) -> Finding:
    if isinstance(error, SecretUnavailable):
        return Finding(Cause.SECRET_UNAVAILABLE, f"The check could not start: {error}")
    if is_disk_full(error):
        return Finding(Cause.INTERNAL, f"The monitor could not work: {explain(Home(run.project.home), error)}.")
    # Before the site is resolved there is nothing to scrub with, so only the system's own words are used.
    said = Vault(run.site).scrub(str(error)) if run.site else error.strerror if isinstance(error, OSError) else None
    detail = f": {excerpt(said)}" if said else ""
    extra = {"check": run.check.name, "run_id": run.id}
    log.info("%s failed inside synthmon", run.check.name, exc_info=error, extra=extra)
    return Finding(Cause.INTERNAL, f"The monitor itself failed ({type(error).__name__}{detail}). The site may be fine.")
