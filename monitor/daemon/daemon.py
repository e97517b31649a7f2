"""Runs checks on their schedules until told to stop."""

import gc
import logging
import time
from contextlib import suppress
from datetime import UTC, datetime
from threading import Event, Thread

from monitor.config.errors import Problem
from monitor.daemon.reload import LiveProject
from monitor.daemon.reports import WatcherAlarm
from monitor.daemon.scheduler import Scheduler
from monitor.daemon.turns import Turns, note_downtime
from monitor.runner.housekeeping import keep_room, tidy
from monitor.runner.runner import Runner
from monitor.runner.turn_queue import TurnQueue
from monitor.store import pulse
from monitor.store.home import Home
from monitor.store.run_requests import take_requests
from monitor.store.upcoming import announce

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 2
_SECONDS_BETWEEN_REREADS = 60  # while there are problems, whose fix may be in a file that is not watched
_SECONDS_BETWEEN_SAVES = 600  # of the good versions, since the database may have been full or replaced
_SECONDS_BETWEEN_LOOKS_AT_THE_DISK = 10
_WATCHER_START_UP = 10  # seconds


def wait_for_checks(live: LiveProject, stop: Event) -> bool:
    """Wait until the files give a check to run. Returns False if told to stop first. It shows no sign of life."""
    while not live.checks:
        _report(live.problems)
        log.error("no check can run, since none has a good version; waiting for the files to be fixed")
        read_at = time.monotonic()
        while not live.edited() and time.monotonic() - read_at < _SECONDS_BETWEEN_REREADS:
            if stop.wait(_SECONDS_BETWEEN_LOOKS):
                return False
        live.reload()
    return True


def serve(live: LiveProject, stop: Event) -> None:
    """The caller holds the daemon's lock."""
    home = Home(live.project.home)
    runner, alarm = Runner(live.project), WatcherAlarm(home)
    runner.books.settle_abandoned()
    if stopped_at := pulse.last_beat(home, "daemon"):
        note_downtime(runner.books, live.checks, stopped_at, datetime.now(UTC))
    _report(live.problems)
    runner.prepare_for(live.checks)
    gc.freeze()  # a large project is millions of objects, and each full collection would stop the runs to visit them
    Thread(target=_keep_house, args=(live, stop), daemon=True).start()
    # The scheduler ends first, so that nothing new starts while the runner ends what is running.
    with (
        runner,
        TurnQueue(runner) as queue,
        Scheduler((turns := Turns(live, queue)).take) as scheduler,
    ):
        scheduler.update(live.checks)
        started = read_at = saved_at = time.monotonic()
        while not stop.is_set():
            with suppress(OSError):  # a full disk, which each run reports
                pulse.beat(home, "daemon")
                announce(home, scheduler.next_times())
                for name in take_requests(home, datetime.now(UTC)):
                    turns.take_by_hand(name)
            if live.edited() or (live.problems and time.monotonic() - read_at > _SECONDS_BETWEEN_REREADS):
                _reload(live, runner, scheduler)
                read_at = time.monotonic()
            if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                live.save()
                saved_at = time.monotonic()
            if time.monotonic() - started > _WATCHER_START_UP:
                alarm.look(datetime.now(UTC))
            stop.wait(_SECONDS_BETWEEN_LOOKS)
    log.info("stopped")


def _reload(live: LiveProject, runner: Runner, scheduler: Scheduler) -> None:
    edited, known = live.edited(), live.problems
    live.reload()
    if edited or live.problems != known:
        runner.reconfigure(live.project)
        scheduler.update(live.checks)
        _report(live.problems)
        log.info("reloaded the project's files")


def _report(problems: list[Problem]) -> None:
    for problem in problems:
        log.error("%s (the last good version, if any, stays in use)", problem, extra={"file": problem.file or None})


def _keep_house(live: LiveProject, stop: Event) -> None:
    """On a thread of its own, since deleting a month of runs takes a while."""
    failures = set[str]()
    while not stop.is_set():
        tidy(live.project)
        tidied = looked = time.monotonic()
        while not stop.wait(_SECONDS_BETWEEN_LOOKS) and time.monotonic() - tidied < _tidy_every(live):
            if time.monotonic() - looked >= _SECONDS_BETWEEN_LOOKS_AT_THE_DISK:
                keep_room(Home(live.project.home), failures)
                looked = time.monotonic()


def _tidy_every(live: LiveProject) -> float:
    retention = live.project.settings.retention
    return min(retention.passed, retention.failed, retention.history, 3600)
