"""What people ask of the watcher's record."""

from datetime import datetime

from monitor.store.database import read
from monitor.store.home import Home
from monitor.store.incidents import CheckState, Episode, Fault, Incident, Notification, WatcherNotes


def check_states(home: Home, *, in_incidents: bool = False) -> list[CheckState]:
    only = "WHERE json_extract(value, '$.episode') IS NOT NULL" if in_incidents else ""
    return [CheckState.model_validate_json(text) for (text,) in read(home, f"SELECT value FROM check_states {only}")]


def open_episodes(home: Home) -> list[Episode]:
    """Oldest first, including those whose notices are suppressed."""
    episodes = [check.episode for check in check_states(home, in_incidents=True) if check.episode]
    return sorted(episodes, key=lambda episode: episode.since)


def ended_episodes(home: Home, check: str, limit: int = 20) -> list[Episode]:
    """Newest first."""
    return _episodes(home, "check_name = ? ORDER BY settled_at DESC LIMIT ?", check, limit)


def find_episode(home: Home, check: str, since: datetime) -> list[Episode]:
    """The one that began then, and after it the other checks' in its incident. Empty if there is none."""
    still_open = open_episodes(home)
    candidates = [*still_open, *_episodes(home, "check_name = ? AND settled_at >= ?", check, since.timestamp())]
    found = next((one for one in candidates if (one.check, one.since.replace(microsecond=0)) == (check, since)), None)
    if not found:
        return []
    episodes = [*_episodes(home, "incident = ?", found.id), *still_open]
    others = [one for one in episodes if one.id == found.id and one.check != check]
    return [found, *sorted(others, key=lambda episode: episode.since)]


def notifications_of(home: Home, incident: str) -> list[Notification]:
    rows = read(home, "SELECT value FROM notifications WHERE incident = ? ORDER BY rowid", incident)
    return [Notification.model_validate_json(text) for (text,) in rows]


def incident_named(home: Home, id: str) -> Incident | None:
    rows = read(home, "SELECT value FROM incidents WHERE id = ?", id)
    return Incident.model_validate_json(rows[0][0]) if rows else None


def open_faults(home: Home) -> list[Fault]:
    query = "SELECT value FROM incidents WHERE settled_at IS NULL AND json_extract(value, '$.fault') IS NOT NULL"
    incidents = [Incident.model_validate_json(text) for (text,) in read(home, query)]
    return [one.fault for one in incidents if one.fault and not one.until and not one.fault.suspected]


def failed_deliveries(home: Home) -> int:
    [(text,)] = read(home, "SELECT value FROM watcher")
    return WatcherNotes.model_validate_json(text).failed_deliveries


def _episodes(home: Home, condition: str, *values: str | float) -> list[Episode]:
    rows = read(home, f"SELECT value FROM episodes WHERE {condition}", *values)
    return [Episode.model_validate_json(text) for (text,) in rows]
