"""Works out how everything stands right now, from the project's files and the database."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import product
from typing import Literal, NamedTuple

from pydantic import BaseModel

from monitor.config.flow import Flow
from monitor.config.live_project import LiveProject
from monitor.domain.result import LocationResult, Result, check_name
from monitor.domain.verdict import Cause, FaultCause, Verdict
from monitor.store import mutes
from monitor.store.alert_tables import acks_in_force, check_states, open_faults
from monitor.store.files import locked_if_free
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.incidents import Ack, Episode
from monitor.store.signals import last_beat
from monitor.store.store import backlog, markers

_SILENCE = {"daemon": timedelta(seconds=20), "watcher": timedelta(minutes=1)}
_LAST_BEAT = timedelta(seconds=2)  # after which a daemon can still have begun a run
_SLACK = timedelta(minutes=1)  # for a run to get a worker and a browser
_WITHOUT_A_SCHEDULE = timedelta(days=1)  # for which a pass stands
NOT_RUNNING = "It is not running: a file has a mistake, and no good version of it is stored."


class Process(BaseModel):
    alive: bool
    last_seen: datetime | None


class CheckStatus(BaseModel):
    check: str
    flow: str
    profile: str
    vars: dict[str, str]
    enabled: bool
    schedule: str | None
    # Of its latest run, if it has had one.
    run_id: str | None = None
    verdict: Verdict | None = None
    health: Literal["OK", "ERROR"] | None = None
    cause: Cause | None = None
    health_description: str | None = None
    started_at: datetime | None = None
    duration_ms: int | None = None
    locations: list[LocationResult] = []

    failing_since: datetime | None
    incident: Episode | None
    muted_until: datetime | None
    backoff_until: datetime | None
    muted_as: str | None = None  # as `unmute` takes it
    ack: Ack | None = None  # of its open incident
    suppressed_by: str | None = None  # the rule that keeps back the alerts of that incident
    tags: tuple[str, ...] = ()
    problems: list[str] = []  # the mistakes in its own files
    stale: bool = False  # its latest run passed, but too long ago to say how things stand
    running_since: datetime | None = None  # while a run is under way


_OF_THE_RUN = CheckStatus.model_fields.keys() - {"flow", "profile", "vars"}


class Status(BaseModel):
    daemon: Process
    watcher: Process
    outbox: int  # results that the watcher has not finished with
    tokens_today: int
    problems: list[str]
    faults: list[str]  # of the monitor itself, as the watcher has found them
    checks: Sequence[CheckStatus]


class _Listed(NamedTuple):
    check: str
    flow: str
    profile: str
    vars: dict[str, str]
    read: Flow | None  # as much of its flow as is sound


def status_of(live: LiveProject, history: History, now: datetime) -> Status:
    home = Home(live.project.home)
    in_incidents = {state.check: state for state in check_states(home, in_incidents=True)}
    acks, muted = acks_in_force(home), mutes.in_force(home, now)
    daemon = process_of(home, "daemon", now)
    began = _runs_under_way(home)

    def is_stale(last: Result | None, flow: Flow | None) -> bool:
        """A pass is stale once the next run is late, or the daemon that would make that run has stopped."""
        if not (last and last.verdict.ok and flow and flow.enabled):
            return False
        if not flow.schedule:
            return now - last.ended_at > _WITHOUT_A_SCHEDULE
        due = flow.schedule.next_times(last.ended_at, flow.timezone, 1)
        has_stopped = not daemon.alive and daemon.last_seen and daemon.last_seen + _LAST_BEAT > last.started_at
        return bool(has_stopped) or any(now - at > _longest_run(live, flow) for at in due)

    def status(listed: _Listed) -> CheckStatus:
        shown = last = history.latest(listed.check)
        flow = listed.read
        state, tags = in_incidents.get(listed.check), flow.tags if flow else ()
        mute = mutes.longest(muted, listed, tags)
        paused_until = history.backoff_until(listed.check)
        if last and last.verdict.ok and not live.check_named(listed.check):  # an old pass must not look like good news
            unknown: dict[str, object] = {"verdict": Verdict.INCONCLUSIVE, "cause": None, "locations": []}
            shown = last.model_copy(update=unknown | {"health_description": NOT_RUNNING})
        is_failing = last and not last.verdict.ok and last.cause != Cause.NO_PING_YET
        return CheckStatus(
            check=listed.check,
            flow=listed.flow,
            profile=listed.profile,
            vars=listed.vars,
            enabled=flow.enabled if flow else True,
            schedule=flow.schedule.describe() if flow and flow.schedule else None,
            failing_since=_failing_since(history, last) if last and is_failing else None,
            incident=state.episode if state else None,
            muted_until=mute.until if mute else None,
            backoff_until=paused_until if paused_until and paused_until > now else None,
            muted_as=mute.as_typed() if mute else None,
            ack=acks.get(listed.check),
            suppressed_by=state.suppressed_by if state else None,
            tags=tags,
            stale=is_stale(shown, flow),
            running_since=began.get(listed.check),
            problems=list(map(str, live.problems_of(listed.flow, listed.profile))),
            **(shown.model_dump(include=_OF_THE_RUN) if shown else {}),
        )

    runnable = [_Listed(item.name, item.flow.name, item.profile.name, item.vars, item.flow) for item in live.checks]
    listed = {item.check: item for item in (*runnable, *(_left_out(live, history, runnable) if live.problems else ()))}
    return Status(
        daemon=daemon,
        watcher=process_of(home, "watcher", now),
        outbox=backlog(home)[0],
        tokens_today=history.tokens_spent(now.date()),
        problems=list(map(str, live.problems)),
        faults=[fault.description for fault in open_faults(home) if fault.cause != FaultCause.PROJECT_BROKEN],
        checks=list(map(status, listed.values())),
    )


def _runs_under_way(home: Home) -> dict[str, datetime]:
    """Returns when each began, by its check. A process that was killed leaves its marker behind, but not its lock."""
    began = {}
    for marker in markers(home):
        with suppress(OSError), locked_if_free(home.lock("check", marker.check)) as is_abandoned:
            if not is_abandoned:
                began[marker.check] = marker.started_at
    return began


def _longest_run(live: LiveProject, flow: Flow) -> timedelta:
    attempts = 1 + (live.settings.retries if flow.retries is None else flow.retries)
    return timedelta(seconds=flow.timeout * attempts * max(len(flow.locations), 1)) + _SLACK


def _left_out(live: LiveProject, history: History, runnable: list[_Listed]) -> Iterator[_Listed]:
    """Yields the checks that a mistake keeps from loading, since they may be down."""
    loaded = {item.check for item in runnable}
    for name in live.project.flow_files:
        if flow := live.flow_named(name):
            for profile, values in product(flow.profile, flow.combinations()):
                if (check := check_name(name, profile, values)) not in loaded and profile in live.profiles:
                    yield _Listed(check, name, profile, values, flow)
    in_doubt = live.project.flow_files.keys() - {item.flow for item in runnable}
    for check in history.check_names():  # the mistake may be in the very keys that name its checks
        if check.partition("/")[0] in in_doubt:
            [last] = history.newest(check, 1)
            yield _Listed(check, last.flow, last.profile, last.vars, live.flow_named(last.flow))


def _failing_since(history: History, last: Result) -> datetime:
    passed = history.last_pass(last.check)
    return (history.first_failure(last.check, after=passed.started_at if passed else None) or last).started_at


def process_of(home: Home, name: str, now: datetime) -> Process:
    seen = last_beat(home, name)
    return Process(alive=seen is not None and abs(now - seen) < _SILENCE[name], last_seen=seen)
