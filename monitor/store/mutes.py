"""When a flow's notices are held. An ended mute is kept a while, for a watcher that is behind."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from monitor.store import alerts_db
from monitor.store.home import Home

_KEPT = timedelta(days=30)


@dataclass(frozen=True)
class Mute:
    flow: str
    since: datetime
    until: datetime


def mutes(home: Home) -> list[Mute]:
    rows = alerts_db.read(home, "SELECT flow, since, until FROM mutes")
    return [Mute(flow, *(datetime.fromtimestamp(moment, UTC) for moment in span)) for flow, *span in rows]


def muted_until(home: Home, now: datetime) -> dict[str, datetime]:
    """By flow, for those that are muted now."""
    return {one.flow: one.until for one in mutes(home) if one.until > now}


def mute(home: Home, flow: str, now: datetime, until: datetime) -> None:
    """Replaces a mute in force, whether that is longer or shorter."""
    with alerts_db.writing(home) as db:
        db.execute("DELETE FROM mutes WHERE until < ?", [(now - _KEPT).timestamp()])
        db.execute("UPDATE mutes SET until = :now WHERE flow = :flow AND until > :now", _at(flow, now))
        # Whole seconds, as the times of results are.
        db.execute("INSERT INTO mutes VALUES (?, ?, ?)", [flow, int(now.timestamp()), until.timestamp()])


def unmute(home: Home, flow: str, now: datetime) -> bool:
    """Whether it was muted."""
    with alerts_db.writing(home) as db:
        ended = db.execute("UPDATE mutes SET until = :now WHERE flow = :flow AND until > :now", _at(flow, now))
        return ended.rowcount > 0


def _at(flow: str, now: datetime) -> dict[str, str | float]:
    return {"flow": flow, "now": now.timestamp()}
