"""Brings the status page's record up to date, from the results that have come since the last look.

Today's files say which checks a service has from now on. They say nothing of the time that is already on record.
"""

import json
import logging
import math
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from typing import NamedTuple

from monitor.alerts.checks import LASTING
from monitor.domain.result import Result
from monitor.domain.verdict import ENDING, Cause, Verdict
from monitor.store import public_record
from monitor.store.database import transaction
from monitor.store.fallback import Fallback, UnreadableEntry
from monitor.store.files import locked
from monitor.store.history import History
from monitor.store.home import Home
from monitor.store.public_record import (
    ID_LENGTH,
    CheckRecord,
    CheckSettings,
    IncidentRecord,
    Record,
    ServiceRecord,
    Span,
    Spell,
    Trouble,
)
from monitor.web.public_status import DAYS
from monitor.web.timeline import GAPS, cron_windows, extend, merged, reach_of, seconds_in, within, without

log = logging.getLogger(__name__)

Checks = Mapping[str, CheckSettings]  # by name

_DAY = 86400
_KEPT = 2 * DAYS * _DAY
_SILENCE = 3600  # seconds unobserved, after which more trouble is another incident
_CLOCK_STEP = 60  # seconds; less is only the time between two processes' readings
_RECENT = 20  # runs or incidents to look back over
# These tell the owner of work to do, and no customer can notice them.
_OWNERS_CONCERN = frozenset({*ENDING, Cause.EXPIRY_UNKNOWN, Cause.HEAL_PENDING})


class Run(NamedTuple):
    start: float
    row: int
    check: str
    verdict: str
    run_id: str


def catch_up(home: Home, services: Mapping[str, Checks], moment: datetime) -> tuple[Record, datetime]:
    """Returns the record and the time that it is true of. It writes only at its end, so that no run waits for it."""
    home.create()
    with locked(home.lock("status", "record")), History(home.database) as history:
        record, now = public_record.read(history.db), moment.timestamp()
        written = [service.looked_at for service in record.services]
        written += [said[-1].at for said in record.announcements.values()]
        now = max([now, *(at for at in written if at <= now + _CLOCK_STEP)])  # another process may have got here first
        waiting = _waiting(home)  # first, so that one which the database takes meanwhile is in one or the other
        [(last_run,)] = history.db.execute("SELECT coalesce(max(id), 0) FROM runs")
        changed: list[IncidentRecord] = []
        for service in _match(record, services, now):
            changed += _Look(history, waiting, record, service, now).take(services[service.name], last_run)
        old = {incident.id for incident in record.incidents if _is_old(incident, now)}
        record.incidents = [incident for incident in record.incidents if incident.id not in old]
        try:
            _save(history.db, record, changed, old, now)
        except sqlite3.OperationalError as error:  # as on a full disk, when a page that stood still would stay green
            if not written:
                raise
            log.warning("the status page's record cannot be written (%s); the next update will catch up", error)
    return record, datetime.fromtimestamp(now, UTC)


def _waiting(home: Home) -> dict[str, Result]:
    """Returns the results that a full or locked database could not take, or the page would stay green without them."""
    fallback, results = Fallback(home), {}
    for run_id, path in fallback.waiting().items():
        with suppress(UnreadableEntry, OSError):  # which the watcher reports
            results[run_id] = fallback.read(path)
    return results


def _save(db: sqlite3.Connection, record: Record, changed: list[IncidentRecord], old: set[str], now: float) -> None:
    rows = public_record.rows_of(record.services), public_record.rows_of(changed)
    with transaction(db):
        public_record.write(db, *rows)
        public_record.forget_incidents(db, old)
        for maintenance in record.maintenance:
            if now < maintenance.until:
                public_record.cover_flows(db, maintenance, record, now)


def _is_old(incident: IncidentRecord, now: float) -> bool:
    return not incident.is_open and incident.seen_until < now - _KEPT


def _match(record: Record, services: Mapping[str, Checks], now: float) -> list[ServiceRecord]:
    """Finds each service's record. A new name takes over that of a name which has gone, if they alone share a flow."""
    by_name = {service.name: service for service in record.services}
    gone = [service for service in record.services if service.name not in services]
    new = {name: {check.flow for check in checks.values()} for name, checks in services.items() if name not in by_name}
    for name, flows in new.items():
        alike = [service for service in gone if service.flows & flows]
        if len(alike) == 1 and sum(bool(alike[0].flows & others) for others in new.values()) == 1:
            by_name[name], alike[0].name = alike[0], name
        else:
            by_name[name] = ServiceRecord(name, looked_at=now - (DAYS + 1) * _DAY, last_run=0)
            record.services.append(by_name[name])
    for service in record.services:
        service.position = None
    for position, (name, badge) in enumerate(_badges(services).items()):
        service = by_name[name]
        service.position, service.badges = position, [*(path for path in service.badges if path != badge), badge]
    return record.on_page


def _badges(names: Iterable[str]) -> dict[str, str]:
    files: dict[str, str] = {}
    for position, name in enumerate(names, start=1):
        stem = re.sub(r"[\W_]+", "-", name.lower()).strip("-")[:50] or "service"
        while f"badges/{stem}.svg" in files.values():
            stem += f"-{position}"
        files[name] = f"badges/{stem}.svg"
    return files


class _Look:
    """Takes one service's record from its last look until now. The first look reads the whole of the page's period."""

    def __init__(
        self, history: History, waiting: Mapping[str, Result], record: Record, service: ServiceRecord, now: float
    ) -> None:
        self._history, self._waiting, self._record, self._service, self._now = history, waiting, record, service, now
        self._is_first = not service.checks
        self._announced = merged(record.windows_of(service))
        own = [incident for incident in record.incidents if incident.service == service.id]
        self._incidents = [incident for incident in own if not record.is_withdrawn(incident)]
        self._changed = {incident.id: incident for incident in own if incident.is_open}
        self._open = {
            (spell.check, incident.trouble): (incident, spell)
            for incident in self._changed.values()
            for spell in incident.spells
            if spell.is_open
        }
        self._new: list[IncidentRecord] = []

    def take(self, wanted: Checks, last_run: int) -> list[IncidentRecord]:
        """Returns the incidents that have begun or changed."""
        service = self._service
        if self._now < service.looked_at:
            self._set_clock_back()
        wanted = self._with_unreadable(wanted)
        joining = [name for name in wanted if name not in service.checks or not service.checks[name].settings]
        runs = [run for name in joining for run in self._join(name, wanted[name], last_run)]
        running = {}
        for name, check in service.checks.items():
            if check.settings:
                self._add_windows(check, check.settings, max(service.looked_at, check.joined_at), self._now)
                settings = wanted.get(name, check.settings)
                if settings.runs or check.settings.runs or self._is_first:
                    running[name] = settings
        runs += self._new_runs(running.keys() - joining, last_run)
        for result in self._waiting.values():
            start = round(result.started_at.timestamp() * 1000) / 1000  # as the history will have it
            runs.append(Run(start, 0, result.check, result.verdict, result.run_id))
        for run in sorted(runs):
            if run.check in running:
                self._take_run(run, service.checks[run.check], running[run.check])
        for name, check in service.checks.items():
            self._follow_files(name, check, wanted.get(name))
        self._close_for_those_that_left()
        service.looked_at, service.last_run = self._now, last_run
        return self._finish()

    def _with_unreadable(self, wanted: Checks) -> Checks:
        """A flow that cannot be read is given by its own name, and stands for the checks that it last had."""
        checks = dict(wanted)
        had = [name for name, check in self._service.checks.items() if check.settings]
        for flow in [name for name, settings in wanted.items() if name == settings.flow]:
            known = self._history.check_names() if self._is_first else had
            if names := [name for name in known if name.startswith(f"{flow}/")]:
                checks |= dict.fromkeys(names, checks.pop(flow))
        return checks

    def _set_clock_back(self) -> None:
        """The time that will now come again is recorded again. Incidents that have ended stay as they were told."""
        for name, check in self._service.checks.items():
            self._cut(name, check, self._now)
            check.counted, check.windows = (within(spans, 0, self._now) for spans in (check.counted, check.windows))
            check.joined_at, check.counts_from = min(check.joined_at, self._now), check.counts_from and self._now
            check.starts, check.failing_since, check.degraded_since = [], None, None
        for _, spell in self._open.values():
            spell.since, spell.seen_until = min(spell.since, self._now), min(spell.seen_until, self._now)
        self._service.looked_at = self._now

    def _join(self, name: str, settings: CheckSettings, last_run: int) -> list[Run]:
        """Adds a check, and returns its runs. One that ran before, as for another service, brings no past with it."""
        service, since = self._service, self._service.looked_at * 1000
        own = "check_id = (SELECT id FROM checks WHERE name = ?) AND id <= ? AND started_ms"
        earlier = list(self._runs(f"{own} < ? ORDER BY started_ms DESC LIMIT {_RECENT}", name, last_run, since))
        runs = [*earlier, *self._runs(f"{own} >= ?", name, last_run, since)]
        before = service.checks.get(name)
        check = CheckRecord(settings, joined_at=self._now if earlier and not self._is_first else service.looked_at)
        if before:
            check.counted, check.known, check.down = before.counted, before.known, before.down
            check.windows = before.windows
        service.checks[name] = check
        if self._is_first:  # degradation that is over was never told, and is no news now
            last_healthy = max((run.start for run in runs if run.verdict == Verdict.HEALTHY), default=0)
            for position, run in enumerate(runs):
                if run.verdict == Verdict.DEGRADED and run.start < last_healthy:
                    runs[position] = run._replace(verdict=Verdict.HEALTHY)
        return runs

    def _new_runs(self, checks: Iterable[str], last_run: int) -> Iterator[Run]:
        named = "+check_id IN (SELECT id FROM checks WHERE name IN (SELECT value FROM json_each(?)))"
        if names := list(checks):
            yield from self._runs(
                f"id > ? AND id <= ? AND {named}", self._service.last_run, last_run, json.dumps(names)
            )

    def _runs(self, condition: str, *values: str | float) -> Iterator[Run]:
        columns = "started_ms / 1000.0, id, check_name, verdict, run_id"
        query = f"SELECT {columns} FROM results WHERE run_id NOT IN (SELECT run_id FROM trials) AND {condition}"
        return map(Run._make, self._history.db.execute(query, values))

    def _add_windows(self, check: CheckRecord, settings: CheckSettings, since: float, until: float) -> None:
        if settings.maintenance:
            period = datetime.fromtimestamp(since, UTC), datetime.fromtimestamp(until, UTC)
            for window in within(cron_windows(settings.maintenance, settings.zone, *period), since, until):
                extend(check.windows, window)

    def _take_run(self, run: Run, check: CheckRecord, settings: CheckSettings) -> None:
        if run.start > self._now + _CLOCK_STEP or (check.starts and run.start <= check.starts[-1]):
            return  # another clock dated it, or it or a newer result already stands
        check.starts = [*check.starts[-GAPS:], run.start]
        start = max(min(run.start, self._now), check.joined_at)
        span = Span(start, run.start + reach_of(check.starts, settings.interval))
        check.counts_from = start if check.counts_from is None else check.counts_from
        self._cut(run.check, check, start)
        if check.known and start - check.known[-1].end > _SILENCE:
            self._close(run.check, "outage", "degraded")
            check.failing_since = check.degraded_since = None
        if span.end <= span.start:
            return
        if run.verdict == Verdict.UNHEALTHY:
            self._take_failure(run, check, span, settings.after_failures)
        elif run.verdict in (Verdict.HEALTHY, Verdict.DEGRADED):
            self._take_pass(run, check, span)

    def _take_failure(self, run: Run, check: CheckRecord, span: Span, after_failures: int) -> None:
        if any(within(windows, span.start, span.start + 0.001) for windows in (check.windows, self._announced)):
            return  # it says nothing of the time after the window
        extend(check.known, span)
        extend(check.down, span)
        check.failures, check.bad_runs = check.failures + 1, check.bad_runs + 1
        check.failing_since, check.degraded_since = check.failing_since or span.start, None
        if check.failures >= after_failures or (run.check, "outage") in self._open:
            self._close(run.check, "degraded")
            self._prolong(run, "outage", check.failing_since, span.end)

    def _take_pass(self, run: Run, check: CheckRecord, span: Span) -> None:
        extend(check.known, span)
        check.failures, check.failing_since = 0, None
        self._close(run.check, "outage")
        if run.verdict == Verdict.HEALTHY or self._cause_of(run) in _OWNERS_CONCERN:
            check.bad_runs, check.degraded_since = 0, None
            self._close(run.check, "degraded")
            return
        check.bad_runs, check.degraded_since = check.bad_runs + 1, check.degraded_since or span.start
        # The run in which an outage ends often passes on its retry, so one degraded run alone is never told.
        if (check.bad_runs >= LASTING and check.degraded_since < span.start) or (run.check, "degraded") in self._open:
            self._prolong(run, "degraded", check.degraded_since, span.end)

    def _cause_of(self, run: Run) -> Cause | None:
        try:
            result = self._waiting.get(run.run_id) or self._history.get(run.run_id)
        except (sqlite3.DataError, ValueError):  # one damaged result must not stop the page for good
            return None
        return result.cause if result else None

    def _cut(self, name: str, check: CheckRecord, moment: float) -> None:
        """Ends the time for which the check's last result stands."""
        for spans in (check.known, check.down):
            while spans and spans[-1].end > moment:
                if (start := spans.pop().start) < moment:
                    spans.append(Span(start, moment))
        for trouble in ("outage", "degraded"):
            if found := self._open.get((name, trouble)):
                found[1].seen_until = min(found[1].seen_until, moment)

    def _close(self, name: str, *troubles: Trouble) -> None:
        for trouble in troubles:
            if found := self._open.pop((name, trouble), None):
                found[1].is_open = False

    def _prolong(self, run: Run, trouble: Trouble, since: float, until: float) -> None:
        """Adds to a check's spell, or begins one. Spells that overlap are one incident."""
        name = run.check
        if found := self._open.get((name, trouble)):
            found[1].seen_until = until
            return
        spell, still_open = Spell(name, since, until), [incident for incident, _ in self._open.values()]
        for incident in [*still_open, *self._incidents[-_RECENT:]]:
            if incident.is_open:
                touches = since <= incident.seen_until + _SILENCE
            else:  # one that ends after now is from before the clock was set back
                touches = incident.since <= until and since <= incident.seen_until <= self._now
            if touches and incident.trouble == trouble and not self._record.is_withdrawn(incident):
                incident.spells.append(spell)
                break
        else:
            # A look that could not be saved is made again, and must give the feed the same id.
            id = sha256(f"{self._service.id} {run.run_id} {since}".encode()).hexdigest()[:ID_LENGTH]
            incident = IncidentRecord(id, self._service.id, trouble, [spell])
            self._incidents.append(incident)
            self._new.append(incident)
        self._open[name, trouble], self._changed[incident.id] = (incident, spell), incident

    def _follow_files(self, name: str, check: CheckRecord, settings: CheckSettings | None) -> None:
        """Applies today's files from now on. Nothing is known of a check that does not run."""
        now, runs = self._now, settings is not None and settings.runs
        if not runs:
            self._cut(name, check, now)
        if check.counts_from is not None:
            # Nobody can say when it left, or stopped before our first look, so its last silence is not counted.
            has_stopped = not settings or (self._is_first and not runs)
            until = (check.known[-1].end if check.known else 0) if has_stopped else now
            if check.counts_from < until:
                extend(check.counted, Span(check.counts_from, until))
        check.counts_from = now if settings and (check.counts_from is not None or not runs) else None
        check.settings, check.windows = settings, within(check.windows, now - _KEPT, now)
        if settings:
            self._add_windows(check, settings, now, now + 1)
        kept = (within(spans, now - _KEPT, math.inf) for spans in (check.counted, check.known, check.down))
        check.counted, check.known, check.down = kept

    def _close_for_those_that_left(self) -> None:
        """A flow may only have been renamed, so its trouble is not over until the service's checks have spoken."""
        checks = self._service.checks

        def has_spoken(name: str, check: CheckRecord) -> bool:
            is_known = bool(check.known) and check.known[-1].end > self._now
            return is_known and (not check.failures or (name, "outage") in self._open)

        if all(has_spoken(name, check) for name, check in checks.items() if check.settings):
            for name in [name for name, _ in self._open if not checks[name].settings]:
                self._close(name, "outage", "degraded")

    def _finish(self) -> list[IncidentRecord]:
        for incident in self._new:
            if incident.is_open or incident.since < incident.seen_until:
                self._record.incidents.append(incident)
            else:  # it was over before its check joined
                del self._changed[incident.id]
        for incident in self._changed.values():
            observed = []
            for spell in incident.spells:
                check, period = self._service.checks[spell.check], (spell.since, spell.seen_until)
                spans = within(check.down if incident.trouble == "outage" else check.known, *period)
                observed += without(spans, within(check.windows, *period))
            incident.seconds = seconds_in(without(merged(observed), self._announced), 0, self._now)
        return list(self._changed.values())
