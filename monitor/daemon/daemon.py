"""Runs checks on their schedules until told to stop."""

import logging
import sqlite3
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from threading import Event

from monitor.config.project import Check, Project
from monitor.daemon.reports import WatcherAlarm, log_result
from monitor.daemon.scheduler import scheduling
from monitor.runner.runner import Runner, Stopped
from monitor.store.home import Home
from monitor.store.outbox import Outbox

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 10


def serve(project: Project, checks: Sequence[Check], stop: Event) -> None:
    alarm = WatcherAlarm(Outbox(Home(project.home).outbox))
    # The scheduler ends first, so that nothing new starts while the runner kills what is running.
    with Runner(project) as runner, scheduling(checks, partial(_run, runner)):
        while not stop.wait(_SECONDS_BETWEEN_LOOKS):
            alarm.look(datetime.now(UTC))
    log.info("stopped")


def _run(runner: Runner, check: Check) -> None:
    try:
        log_result(runner.run(check))
    except Stopped:
        log.info("%s was interrupted", check.name)
    except (OSError, sqlite3.Error) as error:
        log.error("%s could not be recorded: %s", check.name, error)
