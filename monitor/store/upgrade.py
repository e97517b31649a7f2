"""Converts what earlier releases stored, once, so that no other code has to know its old form.

Each conversion runs inside the transaction of its migration. If it is interrupted it runs again, so whatever it does to
a file must be safe to repeat.
"""

import json
import logging
import os
import sqlite3
from contextlib import closing, suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from monitor.store.alert_tables import rows_of, write_state
from monitor.store.database import compress, decompress
from monitor.store.fallback import Fallback
from monitor.store.files import write_atomically
from monitor.store.home import Home
from monitor.store.incidents import (
    UNKNOWN,
    Ack,
    AlertState,
    CheckState,
    Episode,
    Fault,
    Incident,
    LastNotice,
    Notification,
)
from monitor.store.mutes import Mute
from monitor.store.scripts import ScriptFolder, all_folders, picture_name
from monitor.store.store import Marker, mark

log = logging.getLogger(__name__)

Json = dict[str, Any]
Tables = dict[str, list[Any]]
_UNREADABLE = (sqlite3.DatabaseError, ValueError, KeyError)
_ONE_DATABASE, _ONE_RESULT_FORM = 3, 4  # versions of the schema


def upgrade_data(db: sqlite3.Connection, home: Home, version: int) -> list[Path]:
    """Does the part of a migration that SQL cannot, and returns the files that the database has now replaced."""
    if version == _ONE_RESULT_FORM:
        _upgrade_retried_runs(db)
        _upgrade_waiting_results(db, home)
        with suppress(OSError):  # a script that cannot be opened must not keep the database shut
            for folder in all_folders(home.scripts) if any(home.scripts.glob("*/screenshots")) else []:
                _copy_step_pictures(folder)
    return import_files(db, home.path) if version == _ONE_DATABASE else []


def _upgrade_result(result: Json) -> bool:
    """Adds the fields that the first release lacked, and returns whether the result was one of its."""
    if "other_attempts" in result:
        return False
    # Its last attempt always decided, and it kept no steps of the others.
    result["other_attempts"] = [{"number": number, "steps": []} for number in range(1, result["attempts"])]
    for step in result["steps"]:
        step["login"] = step["name"] == "login"
    return True


def _upgrade_retried_runs(db: sqlite3.Connection) -> None:
    """Rewrites only retried runs, which keeps a long history quick. The others read rightly with the defaults."""
    old_runs = """
        SELECT id, result, json FROM samples CROSS JOIN runs USING (check_id, ok)
        WHERE started_ms BETWEEN day * 86400000 AND day * 86400000 + 86399999
        AND NOT instr(CAST(json AS TEXT), '"other_attempts":')
    """
    upgraded = []
    for id, compressed, sample in db.execute(old_runs):
        with suppress(*_UNREADABLE):
            text = decompress(compressed, sample)
            if b'"attempts":1,' not in text and _upgrade_result(result := json.loads(text)):
                upgraded.append((compress(json.dumps(result, separators=(",", ":")).encode(), sample), id))
    db.executemany("UPDATE runs SET result = ? WHERE id = ?", upgraded)


def _upgrade_waiting_results(db: sqlite3.Connection, home: Home) -> None:
    """Upgrades the results that have yet to reach the watcher, which groups failures by their `login` field."""
    uncommitted = [home.runs / run_id / "result.json" for (run_id,) in db.execute("SELECT run_id FROM running")]
    for path in [*Fallback(home).waiting().values(), *uncommitted]:
        with suppress(OSError, ValueError, KeyError, TypeError):  # the watcher reports a file that cannot be read
            stored, before = json.loads(path.read_bytes()), path.stat()
            if _upgrade_result(stored if path.name == "result.json" else stored["result"]):
                write_atomically(path, json.dumps(stored).encode())
                os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # which orders the runs of one second


def _copy_step_pictures(folder: ScriptFolder) -> None:
    """Gives each control that has no picture the single one that was kept of its step."""
    pictures = [(step, f"screenshots/{step.key}.png") for step in folder.steps()]
    for heal in reversed(folder.readable_heals()):
        for healed in heal.steps:
            stem = f"heals/{heal.id}-{healed.after.key}"
            pictures += [(healed.before, f"{stem}-before.png"), (healed.after, f"{stem}-after.png")]
    for step, name in pictures:
        for control in (action.control for action in step.actions if action.control):
            with suppress(OSError):  # a picture is not worth holding up the upgrade for
                if not (target := folder.path / picture_name(control)).exists():
                    target.parent.mkdir(mode=0o700, exist_ok=True)
                    write_atomically(target, (folder.path / name).read_bytes(), durable=False)


def import_files(db: sqlite3.Connection, folder: Path) -> list[Path]:
    """Imports what stood beside the database: `alerts.db`, markers and notes on accounts. Returns those files."""
    markers, accounts = list(folder.glob("running/*.json")), list(folder.glob("locks/account-*.json"))
    for path in markers:
        with suppress(ValueError):
            mark(db, Marker.model_validate_json(path.read_bytes()))
    db.execute("DELETE FROM running WHERE run_id IN (SELECT run_id FROM runs)")
    db.executemany("INSERT INTO accounts VALUES (?, ?)", [(path.stem, path.read_bytes()) for path in accounts])
    if not (alerts := folder / "alerts.db").exists():
        return [*markers, *accounts]
    try:
        tables = _tables_in(alerts)
        state = _state_in(tables)
    except _UNREADABLE as error:
        log.error("%s cannot be read (%s), so open incidents are announced again", alerts, type(error).__name__)
    else:
        write_state(db, state, rows_of(state), None, datetime.now(UTC))
        silences = [
            (mute.name, mute.kind, mute.since.timestamp(), mute.until.timestamp()) for mute in state.notes.mutes
        ]
        db.executemany("INSERT INTO silences VALUES (?, ?, ?, ?)", silences)
        db.executemany("INSERT INTO acks VALUES (?, ?, 1, ?)", tables["acks"])
    return [*markers, *accounts, alerts]


def earlier_state(folder: Path) -> AlertState | None:
    """Reads the open incidents in `alerts.db`, for a watcher to go on from while the database cannot be upgraded."""
    if (alerts := folder / "alerts.db").exists():
        with suppress(*_UNREADABLE):
            return _state_in(_tables_in(alerts)).model_copy(update={"ended": [], "settled": []})
    return None


def _tables_in(path: Path) -> Tables:
    tables: Tables = {"shared": [], "acks": [], "sent": []}  # which its first version lacks
    with closing(sqlite3.connect(path)) as old:
        for (name,) in old.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            tables[name] = old.execute(f'SELECT * FROM "{name}" ORDER BY rowid').fetchall()
    return tables


def _state_in(tables: Tables) -> AlertState:
    def values(table: str) -> list[Json]:
        return [json.loads(row[-1]) for row in tables[table]]

    state = AlertState(generation=1, ended=[_episode(old) for old in values("closed")])
    state.notes.taken = {run_id for (run_id,) in tables["taken"]}
    for name, since, until, *kind in tables["mutes"]:
        times = datetime.fromtimestamp(since, UTC), datetime.fromtimestamp(until, UTC)
        state.notes.mutes.append(Mute(name, *times, kind[0] if kind else "flow"))
    for old in values("standings"):
        _take_check(state, old)
    for old in values("shared"):
        if incident := state.incidents.get(_episode(old["first"]).id):
            incident.points_of_failure, incident.origin = tuple(old["points_of_failure"]), old["origin"]
            incident.checks = {name: incident.checks.get(name, "passing") for name in old["checks"]}
    for old in values("faults"):
        incident = _incident_of_fault(state, old, old["seen_at"])
        incident.notified = {UNKNOWN: LastNotice(at=old["told_at"], cause=old["cause"])} if old["told_at"] else {}
    for old in values("events"):
        _take_event(state, old)
    for old in values("sent"):
        sent = Notification.model_validate(old | {"to": old["destination"]})
        state.settle(sent, "sent", sent.at)
    for id, _, text in tables["acks"]:
        if incident := state.incidents.get(id):
            incident.ack = Ack.model_validate_json(text)
            for check in state.members(incident):
                check.ack = incident.ack
    return state


def _take_check(state: AlertState, old: Json) -> None:
    check = state.checks[old["check"]] = _check(old)
    if notified := old.get("told"):  # it may have recovered since, in a mute
        episode = _episode(notified["incident"])
        incident = _incident(state, episode, check)
        incident.notified = {UNKNOWN: _last_notice(episode, notified["at"])}
        if check.episode:  # to everybody else, it is still that incident
            check.episode = check.episode.model_copy(update={"id": episode.id})
    if check.episode:
        incident = _incident(state, check.episode, check)
        incident.checks[check.check], incident.until = "open", None


def _take_event(state: AlertState, old: Json) -> None:
    about, delivered = old["about"], frozenset(old["delivered"])
    quoted: CheckState | Fault
    if "check" in about:
        quoted, notified = _check(about), about.get("told")
        before = _last_notice(_episode(notified["incident"]), notified["at"]) if notified else None
        episode = _episode(notified["incident"] if notified else about["incident"])
        incident = _incident(state, episode, quoted)
    else:
        quoted, before = Fault.model_validate(about), LastNotice(at=old["at"], cause=about["cause"])
        incident = _incident_of_fault(state, about, about["seen_at"] or old["at"], until=old["at"])
    # Each check of a shared incident had an event of its own, of which a destination got only the first.
    same = [row for row in state.pending.values() if (row.incident, row.reason) == (incident.id, old["reason"])]
    if same and old.get("shared"):
        same[-1].skip |= delivered
        return
    row = Notification(incident=incident.id, at=old["at"], reason=old["reason"], destination=UNKNOWN, skip=delivered)
    row.about, row.before, row.pages = quoted, before, incident.pages
    row.until = (incident.until or row.at) if row.reason == "recovered" else None
    state.pending[row.id] = row


def _check(old: Json) -> CheckState:
    episode = _episode(old["incident"]) if old.get("incident") else None
    check = CheckState.model_validate(
        old | {"episode": episode, "schedule": None, "unsteady": bool(old.get("flapping"))}
    )
    check.overdue = episode is not None and episode.verdict == "overdue"
    check.trouble, check.last_healthy = None if check.overdue else episode, check.last_pass
    check.bad_runs, check.bad_since = check.failures, check.failing_since
    return check


def _episode(old: Json) -> Episode:
    episode = Episode.model_validate(old)
    own_id = sha256(f"{episode.check} {episode.since.timestamp()}".encode(errors="replace")).hexdigest()[:12]
    return episode.model_copy(update={"id": episode.shared or own_id})


def _last_notice(episode: Episode, at: Any) -> LastNotice:
    verdict = episode.verdict
    return LastNotice(
        at=at, verdict=verdict, flapping=episode.flapping, cause=episode.cause, verdicts=frozenset({verdict})
    )


def _incident(state: AlertState, episode: Episode, check: CheckState) -> Incident:
    """Finds or makes an episode's incident. A new one is closed until one of its checks is found to be failing."""
    if episode.id not in state.incidents:
        since, pages = episode.since, (episode.shared or episode.check,)
        state.incidents[episode.id] = Incident(
            id=episode.id,
            opened_at=since,
            since=since,
            until=check.last_pass or since,
            pages=pages,
            last_to_leave=check,
        )
    state.incidents[episode.id].checks.setdefault(check.check, "passing")
    return state.incidents[episode.id]


def _incident_of_fault(state: AlertState, old: Json, since: Any, until: Any = None) -> Incident:
    fault = Fault.model_validate(old)
    new = Incident(opened_at=since, since=since, until=until, fault=fault, pages=(fault.key,))
    found = next((known for known in state.incidents.values() if known.fault and known.fault.key == fault.key), new)
    return state.incidents.setdefault(found.id, found)
