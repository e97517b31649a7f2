"""The daemon runs checks on their schedules until it is told to stop, and records the runs that it missed."""

import gc
import logging
import time
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import chain
from threading import Event, Thread

from monitor.config.errors import Problem
from monitor.config.linking import checks_needed
from monitor.config.live_project import LiveProject
from monitor.config.project import Check
from monitor.domain.result import Result
from monitor.runner.housekeeping import clean_up, keep_room
from monitor.runner.job import NotRecorded, Stopped
from monitor.runner.recorder import Recorder
from monitor.runner.run_queue import RunQueue
from monitor.runner.runner import Runner
from monitor.runner.scheduler import Scheduler
from monitor.store.history import MissedRun
from monitor.store.home import Home
from monitor.store.signals import beat, last_beat, save_upcoming, take_requests
from monitor.store.store import backlog
from monitor.web.status import process_of

log = logging.getLogger("monitor.daemon.reports")  # the name that the manual gives, for filters on the log

_REPEAT_AFTER = timedelta(minutes=5)


def log_result(result: Result) -> None:
    verdict = f"{result.verdict} ({result.cause})" if result.cause else result.verdict
    line = f"{result.check} {verdict} in {result.duration_ms / 1000:.1f}s: {result.health_description}"
    extra = result.model_dump(include={"run_id", "verdict", "cause", "duration_ms"}) | {"check": result.check}
    log.log(logging.INFO if result.verdict.ok else logging.WARNING, "%s", line, extra=extra)


class WatcherAlarm:
    """Logs an error while results wait and no watcher is running, since failures then alert nobody."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._raised_at: datetime | None = None

    def look(self, now: datetime) -> None:
        if process_of(self._home, "watcher", now).alive:
            if self._raised_at:
                log.info("a watcher is reading results again")
            self._raised_at = None
        elif (waiting := backlog(self._home)[0]) and (not self._raised_at or now - self._raised_at >= _REPEAT_AFTER):
            self._raised_at = now
            log.error(
                "NO ALERTS ARE BEING SENT: no watcher is taking the results in %s (%d waiting). Start `synthmon watch`",
                self._home.path,
                waiting,
            )


class RunStarter:
    """Queues the runs that are due or asked for, and logs how each ends."""

    def __init__(self, live: LiveProject, queue: RunQueue) -> None:
        self._live, self._queue = live, queue
        self._failing: set[str] = set()

    def on_due(self, check: Check, due: list[datetime]) -> None:
        if slept_through := due[:-1]:
            reason = (
                f"{len(slept_through)} of its scheduled runs were missed while the machine was suspended or stalled"
            )
            self._queue.add_missed(MissedRun(check.name, slept_through[0], "skipped", reason))
        self._start(check, due[-1])

    def on_request(self, name: str) -> None:
        """Starts a check as `synthmon run` would, and so during a backoff too."""
        if (check := self._live.check_named(name)) and not self._queue.has(name):
            self._start(check, None)

    def _start(self, check: Check, due: datetime | None) -> None:
        self._queue.add(check, due).add_done_callback(partial(self._ended, check))

    def _ended(self, check: Check, outcome: Future[Result | None]) -> None:
        try:
            if result := outcome.result():
                log_result(result)
                self._follow_up(check, result)
        except Stopped:
            pass  # the runner has recorded it
        except NotRecorded as error:
            log_result(error.result)
            log.error("%s", error, extra={"check": check.name, "run_id": error.result.run_id})
        except Exception:  # a thread's own traceback would not be a line of the log
            log.exception("%s failed inside synthmon", check.name, extra={"check": check.name})

    def _follow_up(self, check: Check, result: Result) -> None:
        if result.verdict.ok:
            self._failing.discard(check.name)
        elif check.name not in self._failing:
            self._failing.add(check.name)
            self._try_dependencies(check)

    def _try_dependencies(self, check: Check) -> None:
        """Runs the checks that this one needs. If one is down it should be reported, but may not be due yet."""
        for name in chain(*checks_needed(check.flow, check.profile.name, self._live.project.flows)):
            needed = self._live.check_named(name)
            if needed and needed.flow.schedule and name not in self._failing and not self._queue.has(name):
                self._start(needed, datetime.now(UTC))


def record_downtime(recorder: Recorder, checks: Iterable[Check], stopped_at: datetime, now: datetime) -> None:
    """Records a skipped run for each check that has run before, and came due while no daemon was running."""
    for check in checks:
        schedule = check.flow.schedule
        if check.flow.enabled and schedule and (last := recorder.last_result(check.name)):
            if schedule.interval:
                step = timedelta(seconds=schedule.interval)
                due = [last.started_at + step * (max(stopped_at - last.started_at, timedelta()) // step + 1)]
            else:
                due = schedule.next_times(stopped_at, check.flow.timezone, 1)
            if due and due[0] < now:
                reason = f"the daemon was not running until {now:%Y-%m-%d %H:%M:%S} UTC"
                recorder.add_missed(MissedRun(check.name, due[0], "skipped", reason))


_POLL_SECONDS = 2
_SECONDS_BETWEEN_REREADS = 60  # while there are problems, whose fix may be in a file that is not watched
_SECONDS_BETWEEN_SAVES = 600  # of the good versions, since the database may have been full or replaced
_DISK_POLL_SECONDS = 10
_WATCHER_START_UP = 10  # seconds


def wait_for_checks(live: LiveProject, stop: Event) -> bool:
    """Waits until the files give a check to run. Returns False if told to stop first. It writes no pulse."""
    while not live.checks:
        _log_problems(live.problems)
        log.error("no check can run, since none has a good version; waiting for the files to be fixed")
        read_at = time.monotonic()
        while not live.edited() and time.monotonic() - read_at < _SECONDS_BETWEEN_REREADS:
            if stop.wait(_POLL_SECONDS):
                return False
        live.reload()
    return True


def serve(live: LiveProject, stop: Event) -> None:
    """Runs checks until `stop` is set. The caller holds the daemon's lock."""
    home = Home(live.project.home)
    runner, alarm = Runner(live.project), WatcherAlarm(home)
    runner.recorder.recover_abandoned()
    if stopped_at := last_beat(home, "daemon"):
        record_downtime(runner.recorder, live.checks, stopped_at, datetime.now(UTC))
    _log_problems(live.problems)
    runner.prepare_for(live.checks)
    gc.freeze()  # a large project is millions of objects, and each full collection would stop the runs to visit them
    Thread(target=_housekeeping_loop, args=(live, stop), daemon=True).start()
    # The scheduler ends first, so that nothing new starts while the runner ends what is running.
    with runner, RunQueue(runner) as queue, Scheduler((starter := RunStarter(live, queue)).on_due) as scheduler:
        scheduler.update(live.checks)
        started = read_at = saved_at = time.monotonic()
        while not stop.is_set():
            with suppress(OSError):  # a full disk, which each run reports
                beat(home, "daemon")
                save_upcoming(home, scheduler.next_times())
                for name in take_requests(home, datetime.now(UTC)):
                    starter.on_request(name)
            if live.edited() or (live.problems and time.monotonic() - read_at > _SECONDS_BETWEEN_REREADS):
                _reload(live, runner, scheduler)
                read_at = time.monotonic()
            if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                live.save()
                saved_at = time.monotonic()
            if time.monotonic() - started > _WATCHER_START_UP:
                alarm.look(datetime.now(UTC))
            stop.wait(_POLL_SECONDS)
    log.info("stopped")


def _reload(live: LiveProject, runner: Runner, scheduler: Scheduler) -> None:
    edited, known = live.edited(), live.problems
    live.reload()
    if edited or live.problems != known:
        runner.reconfigure(live.project)
        scheduler.update(live.checks)
        _log_problems(live.problems)
        log.info("reloaded the project's files")


def _log_problems(problems: list[Problem]) -> None:
    for problem in problems:
        log.error("%s (the last good version, if any, stays in use)", problem, extra={"file": problem.file or None})


def _housekeeping_loop(live: LiveProject, stop: Event) -> None:
    """Cleans up on a timer. It has a thread of its own, since deleting a month of runs takes a while."""
    failures = set[str]()
    while not stop.is_set():
        clean_up(live.project)
        cleaned_at = polled_at = time.monotonic()
        while not stop.wait(_POLL_SECONDS) and time.monotonic() - cleaned_at < _cleanup_interval(live):
            if time.monotonic() - polled_at >= _DISK_POLL_SECONDS:
                keep_room(Home(live.project.home), failures)
                polled_at = time.monotonic()


def _cleanup_interval(live: LiveProject) -> float:
    retention = live.project.settings.retention
    return min(retention.passed, retention.failed, retention.history, 3600)
