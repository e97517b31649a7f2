"""Keeps the mutes. One that has ended is kept a while, for a watcher that is behind."""

import shlex
import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal, Protocol

from monitor.store import database
from monitor.store.home import Home

Kind = Literal["flow", "check", "profile", "tag", "all"]
_KEPT = timedelta(days=30)
_END = "UPDATE silences SET until = :now WHERE until > :now AND kind = :kind AND name = :name"


class OfCheck(Protocol):
    @property
    def check(self) -> str: ...
    @property
    def flow(self) -> str: ...
    @property
    def profile(self) -> str: ...


@dataclass(frozen=True)
class Mute:
    name: str
    since: datetime
    until: datetime
    kind: Kind = "flow"

    def covers(self, about: OfCheck, tags: Collection[str]) -> bool:
        match self.kind:
            case "check":  # with no `for_each` values, the name stands for all of them
                return about.check == self.name or about.check.startswith(f"{self.name}[")
            case "flow":
                return about.flow == self.name
            case "profile":
                return about.profile == self.name
            case "tag":
                return self.name in tags
        return True

    def as_typed(self) -> str:
        """Returns the arguments that name this mute to `mute` and `unmute`."""
        if self.kind == "all":
            return "--all"
        return (f"--{self.kind} " if self.kind in ("profile", "tag") else "") + shlex.quote(self.name)


def in_words(name: str, kind: Kind) -> str:
    return {"all": "everything", "profile": f"profile {name}", "tag": f"tag {name}"}.get(kind, name)


def mutes(db: sqlite3.Connection) -> list[Mute]:
    rows = db.execute("SELECT name, kind, since, until FROM silences")
    return [
        Mute(name, datetime.fromtimestamp(since, UTC), datetime.fromtimestamp(until, UTC), kind)
        for name, kind, since, until in rows
    ]


def in_force(home: Home, now: datetime) -> list[Mute]:
    with database.opened(home) as db:
        return [mute for mute in mutes(db) if mute.until > now]


def longest(candidates: Iterable[Mute], about: OfCheck, tags: Collection[str]) -> Mute | None:
    """Returns the mute that lasts longest among those that cover this check."""
    return max((mute for mute in candidates if mute.covers(about, tags)), key=lambda mute: mute.until, default=None)


def mute(home: Home, name: str, now: datetime, until: datetime, kind: Kind = "flow") -> None:
    """Stores a mute. It replaces one of the same thing, whether that is longer or shorter."""
    with database.writing(home) as db:
        db.execute("DELETE FROM silences WHERE until < ?", [(now - _KEPT).timestamp()])
        db.execute(_END, {"name": name, "kind": kind, "now": now.timestamp()})
        # Whole seconds, as the times of results are.
        db.execute("INSERT INTO silences VALUES (?, ?, ?, ?)", [name, kind, int(now.timestamp()), until.timestamp()])


def unmute(home: Home, name: str, now: datetime, kind: Kind = "flow") -> bool:
    """Ends a mute, and returns whether there was one."""
    with database.writing(home) as db:
        return db.execute(_END, {"name": name, "kind": kind, "now": now.timestamp()}).rowcount > 0
