"""Keeps each job's last ping, the secret addresses that jobs call, and the times in which those did not answer.

The addresses are in a file of their own, since replacing a damaged database must not cut every job off.

The times without an answer are kept so that a ping which `serve` could not take is not blamed on the job.
"""

import json
import secrets
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress

from monitor.domain.pings import Gap, Ping, PingRecord
from monitor.store import database
from monitor.store.files import locked, write_atomically
from monitor.store.history import History
from monitor.store.home import STORAGE_ERRORS, Home
from monitor.store.signals import beat, last_beat

PULSE_SECONDS = 5
_SILENT_FOR = 6 * PULSE_SECONDS
_GAPS_KEPT = 400 * 86400  # seconds
_ADDRESSES = "ping_addresses.json"


def take(history: History, check: str, ping: Ping, *, is_scheduled: bool) -> None:
    """Stores a ping. If it changes how a scheduled check stands, the daemon is asked to run that now."""
    db = history.db
    with database.transaction(db):
        db.execute("REPLACE INTO pings VALUES (?1, ?2, ?2, ?3, ?4)", [check, ping.at, ping.failure, ping.by_address])
        latest = history.latest(check)
        if is_scheduled and (not latest or latest.verdict.ok != (ping.failure is None)):
            db.execute("REPLACE INTO run_requests VALUES (?, ?)", [check, ping.at])


def begin_waiting(db: sqlite3.Connection, check: str) -> None:
    """Starts the wait for a first ping. After the clock was set back, a time in the future would put lateness off."""
    now = time.time()
    db.execute(
        "INSERT INTO pings (check_name, awaited_since) VALUES (?1, ?2) ON CONFLICT DO UPDATE"
        " SET awaited_since = ?2, at = min(at, ?2) WHERE awaited_since > ?2",
        [check, now],
    )


def record_of(db: sqlite3.Connection, home: Home, check: str) -> PingRecord:
    row = db.execute("SELECT awaited_since, at, failure, by_address FROM pings WHERE check_name = ?", [check])
    now = time.time()
    since, at, failure, by_address = row.fetchone() or (now, None, None, False)
    if at is None:
        return PingRecord(now=now, awaited_since=since)
    pulse = last_beat(home, "serve")  # first, since `serve` records a gap before it renews its pulse
    gaps = [Gap(*gap) for gap in db.execute("SELECT since, until FROM serve_gaps WHERE until > ?", [at])]
    if pulse and now - pulse.timestamp() > _SILENT_FOR:
        gaps.append(Gap(pulse.timestamp(), now))
    return PingRecord(now=now, awaited_since=since, last=Ping(at, failure, bool(by_address)), gaps=tuple(gaps))


def note_serving(home: Home, *, has_just_started: bool) -> None:
    """Gives the sign of life of `serve`, and records any gap before it. A project with no addresses needs neither."""
    with suppress(*STORAGE_ERRORS):  # each run reports trouble with the state folder
        if not (home.path / _ADDRESSES).exists():
            return
        pulse, now = last_beat(home, "serve"), time.time()
        if pulse and (has_just_started or now - pulse.timestamp() > _SILENT_FOR):
            with database.writing(home) as db:
                db.execute("DELETE FROM serve_gaps WHERE until < ?", [now - _GAPS_KEPT])
                db.execute("INSERT INTO serve_gaps VALUES (?, ?)", [pulse.timestamp(), now])
        beat(home, "serve")


def tokens_for(home: Home, checks: Sequence[str], *, renew: bool = False) -> dict[str, str]:
    """Returns the secret part of each check's address, and makes any that is missing."""
    with locked(home.locks / _ADDRESSES):
        tokens = _tokens(home)
        if new := {check: secrets.token_hex(16) for check in checks if renew or check not in tokens}:
            write_atomically(home.path / _ADDRESSES, json.dumps({"format": 1, "tokens": tokens | new}).encode())
    return {check: new.get(check) or tokens[check] for check in checks}


def check_with(home: Home, token: str) -> str | None:
    offered = token.lower().encode(errors="replace")
    return next((check for check, own in _tokens(home).items() if secrets.compare_digest(own.encode(), offered)), None)


def _tokens(home: Home) -> dict[str, str]:
    """Raises OSError for a file that cannot be understood, which must not be written over."""
    try:
        stored = json.loads((home.path / _ADDRESSES).read_bytes())
        if stored["format"] == 1:
            return {check: str(token) for check, token in stored["tokens"].items()}
    except FileNotFoundError:
        return {}
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise OSError(f"{_ADDRESSES} is damaged, or from a newer synthmon. Restore it, or delete it for new addresses")
