"""All that the watcher remembers. It works on this copy, and so goes on alerting when nothing can be written."""

import logging
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self, TypeVar

from pydantic import BaseModel, ValidationError

from monitor.store import alerts_db, pulse
from monitor.store.errors import is_damage
from monitor.store.events import Event, Fault
from monitor.store.home import Home
from monitor.store.incidents import CheckState, Incident, SharedIncident
from monitor.store.sent import Sent

log = logging.getLogger(__name__)

M = TypeVar("M", bound=BaseModel)
DAMAGED, EMPTIED, REMOVED = "was damaged", "was emptied", "was removed"


@dataclass
class LedgerContents:
    check_states: dict[str, CheckState] = field(default_factory=dict)  # by check
    events: dict[str, Event] = field(default_factory=dict)  # by id, oldest first
    faults: dict[str, Fault] = field(default_factory=dict)  # by key
    taken: set[str] = field(default_factory=set)  # runs that have been counted, and may still be in the outbox
    shared: dict[str, SharedIncident] = field(default_factory=dict)  # by id, oldest first
    # Since the last save.
    closed: list[Incident] = field(default_factory=list)
    sent: list[Sent] = field(default_factory=list)

    def copy(self) -> Self:
        return type(self)(**{name: part.copy() for name, part in vars(self).items()})


class Ledger:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.now, self._stored = LedgerContents(), LedgerContents()
        self._stamp: object = None  # of the file, when it held what `_stored` does
        self._loss: str | None = None
        self._damaged = False  # and not yet set aside

    @property
    def saved(self) -> bool:
        return self.now == self._stored and not self._damaged

    def take_loss(self) -> str | None:
        """What became of the file, if it has lost its contents since this was last asked."""
        loss, self._loss = self._loss, None
        return loss

    def load(self) -> None:
        """Catch up with another watcher's work, unless that would lose some of ours."""
        stamp = alerts_db.stamp(self._home)
        is_up_to_date = stamp is not None and stamp == self._stamp
        if not self.saved or is_up_to_date:
            return
        try:
            stored = self._read()
        except (sqlite3.Error, ValidationError) as error:
            if isinstance(error, sqlite3.Error) and not is_damage(error):
                raise
            self._lose(DAMAGED)
            return
        if not self._notice_if_gone():
            self._stored, self.now, self._stamp = stored, stored.copy(), stamp

    def save(self) -> None:
        """All or nothing, so that a result is never counted without the notice that it caused."""
        if self.saved:
            return
        if self._damaged:
            if aside := alerts_db.set_aside(self._home):
                log.error("alerts.db is damaged, and is set aside as %s", aside)
            self._damaged = False
        elif self._stored != LedgerContents():
            self._notice_if_gone()
        try:
            self._write(self.now, self._stored)
        except sqlite3.Error as error:
            if is_damage(error):
                self._lose(DAMAGED)
            raise
        self.now.closed.clear()
        self.now.sent.clear()
        self._stored, self._stamp = self.now.copy(), alerts_db.stamp(self._home)

    def _notice_if_gone(self) -> bool:
        path = alerts_db.path_in(self._home)
        was_written = self._stored != LedgerContents() or pulse.last_beat(self._home, "watcher") is not None
        if not was_written or (path.exists() and path.stat().st_size):
            return False
        self._lose(EMPTIED if path.exists() else REMOVED)
        return True

    def _lose(self, how: str) -> None:
        """Whatever is in memory is then written afresh."""
        self._loss, self._damaged, self._stored = how, how == DAMAGED, LedgerContents()
        self._stamp = None

    def _read(self) -> LedgerContents:
        with alerts_db.reading(self._home) as db:
            return LedgerContents(
                _load(db, "standings", CheckState),
                _load(db, "events", Event),
                _load(db, "faults", Fault),
                {run_id for (run_id,) in db.execute("SELECT run_id FROM taken")},
                _load(db, "shared", SharedIncident),
            )

    def _write(self, now: LedgerContents, stored: LedgerContents) -> None:
        with alerts_db.writing(self._home) as db:
            _save(db, "standings", now.check_states, stored.check_states)
            _save(db, "events", now.events, stored.events)
            _save(db, "faults", now.faults, stored.faults)
            _save(db, "shared", now.shared, stored.shared)
            db.executemany("INSERT OR IGNORE INTO taken VALUES (?)", zip(now.taken - stored.taken))
            db.executemany("DELETE FROM taken WHERE run_id = ?", zip(stored.taken - now.taken))
            for incident in now.closed:
                _close(db, incident)
            for sent in now.sent:
                db.execute(
                    "INSERT INTO sent VALUES (?, ?, ?)", [sent.incident, sent.at.timestamp(), sent.model_dump_json()]
                )
                db.execute("DELETE FROM sent WHERE at < ?", [(sent.at - alerts_db.KEPT).timestamp()])


def _load(db: sqlite3.Connection, table: str, model: type[M]) -> dict[str, M]:
    rows = db.execute(f"SELECT key, value FROM {table} ORDER BY rowid")
    return {key: model.model_validate_json(text) for key, text in rows}


def _save(db: sqlite3.Connection, table: str, now: Mapping[str, M], stored: Mapping[str, M]) -> None:
    replaced = (key for key, value in now.items() if stored.get(key) is not value)  # far quicker than comparing
    changed = [(key, now[key].model_dump_json()) for key in replaced if stored.get(key) != now[key]]
    db.executemany(f"INSERT INTO {table} VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value", changed)
    db.executemany(f"DELETE FROM {table} WHERE key = ?", zip(stored.keys() - now.keys()))


def _close(db: sqlite3.Connection, incident: Incident) -> None:
    until = incident.until or incident.since
    db.execute("INSERT INTO closed VALUES (?, ?, ?)", [incident.check, until.timestamp(), incident.model_dump_json()])
    too_old = (until - alerts_db.KEPT).timestamp()
    db.execute("DELETE FROM closed WHERE check_name = ? AND until < ?", [incident.check, too_old])
