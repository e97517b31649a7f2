"""The SQLite file and its schema."""

import os
import sqlite3
from pathlib import Path

from monitor.store.files import locked

# The schema's version is the number of these that have been applied. Append; never edit one that has shipped.
MIGRATIONS = (
    """
    CREATE TABLE results (
        run_id      TEXT PRIMARY KEY,
        check_name  TEXT NOT NULL,
        flow        TEXT NOT NULL,
        profile     TEXT NOT NULL,
        started_ms  INTEGER NOT NULL,  -- since the epoch
        duration_ms INTEGER NOT NULL,
        ok          INTEGER NOT NULL,
        verdict     TEXT NOT NULL,
        cause       TEXT,
        tokens      INTEGER NOT NULL,
        result      TEXT NOT NULL      -- as in result.json
    );
    CREATE INDEX results_by_check ON results (check_name, started_ms);
    CREATE INDEX results_by_health ON results (check_name, ok, started_ms);
    CREATE INDEX results_by_time ON results (started_ms);

    -- Apart from the results, so that a short retention cannot refill the day's budget.
    CREATE TABLE daily_tokens (day TEXT PRIMARY KEY, tokens INTEGER NOT NULL);
    CREATE TRIGGER count_tokens AFTER INSERT ON results WHEN new.tokens > 0 BEGIN
        INSERT INTO daily_tokens VALUES (date(new.started_ms / 1000, 'unixepoch'), new.tokens)
        ON CONFLICT (day) DO UPDATE SET tokens = tokens + excluded.tokens;
    END;

    CREATE TABLE missed_turns (
        check_name TEXT NOT NULL,
        due_ms     INTEGER NOT NULL,
        kind       TEXT NOT NULL,
        reason     TEXT NOT NULL,
        run_id     TEXT
    );
    CREATE INDEX missed_turns_by_check ON missed_turns (check_name, due_ms);
    CREATE INDEX missed_turns_by_time ON missed_turns (due_ms);

    CREATE TABLE backoffs (check_name TEXT PRIMARY KEY, until_ms INTEGER NOT NULL);
    """,
    """
    -- So that 30 days of uptime is 720 rows, however often a check runs.
    CREATE TABLE hourly (
        check_name TEXT NOT NULL,
        hour       INTEGER NOT NULL,  -- since the epoch
        runs       INTEGER NOT NULL,
        passed     INTEGER NOT NULL,
        PRIMARY KEY (check_name, hour)
    ) WITHOUT ROWID;
    INSERT INTO hourly SELECT check_name, started_ms / 3600000, count(*), sum(ok) FROM results GROUP BY 1, 2;

    -- Never reduced, since Prometheus reads a counter that falls as a restart.
    CREATE TABLE totals (
        check_name TEXT NOT NULL,
        verdict    TEXT NOT NULL,
        runs       INTEGER NOT NULL,
        heals      INTEGER NOT NULL,
        tokens     INTEGER NOT NULL,
        PRIMARY KEY (check_name, verdict)
    ) WITHOUT ROWID;
    INSERT INTO totals SELECT check_name, verdict, count(*), sum(json_extract(result, '$.healed') IS 1), sum(tokens)
    FROM results GROUP BY 1, 2;

    CREATE TRIGGER tally AFTER INSERT ON results BEGIN
        INSERT INTO hourly VALUES (new.check_name, new.started_ms / 3600000, 1, new.ok)
        ON CONFLICT (check_name, hour) DO UPDATE SET runs = runs + 1, passed = passed + new.ok;
        INSERT INTO totals
        VALUES (new.check_name, new.verdict, 1, json_extract(new.result, '$.healed') IS 1, new.tokens)
        ON CONFLICT (check_name, verdict)
        DO UPDATE SET runs = runs + 1, heals = heals + excluded.heals, tokens = tokens + new.tokens;
    END;
    CREATE TRIGGER untally AFTER DELETE ON results BEGIN
        UPDATE hourly SET runs = runs - 1, passed = passed - old.ok
        WHERE check_name = old.check_name AND hour = old.started_ms / 3600000;
        DELETE FROM hourly WHERE check_name = old.check_name AND hour = old.started_ms / 3600000 AND runs = 0;
    END;
    """,
)
BUSY_SECONDS = 30


class NewerDatabase(sqlite3.DatabaseError):
    """The file was written by a later synthmon, whose data this one could damage."""


def connect(path: Path, *, shared: bool = False) -> sqlite3.Connection:
    """Open the database in autocommit mode, creating or upgrading it if need be.

    One that is `shared` may pass between threads, and leaves the waiting for other writers to its user.
    """
    # SQLite does not wait its turn when switching to WAL, and the daemon and the watcher often start together.
    with locked(path.with_suffix(".lock")):
        if not path.exists() or not path.stat().st_size:
            _start_afresh(path)
        connection = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=not shared)
        try:
            _migrate(connection, path)
            if shared:
                connection.execute("PRAGMA busy_timeout = 0")
        except BaseException:
            connection.close()
            raise
    return connection


def _start_afresh(path: Path) -> None:
    """A process may still hold the old files open, and their log must not be taken for the new database's."""
    for ending in ("-shm", "-wal", ""):
        Path(f"{path}{ending}").unlink(missing_ok=True)
    os.close(os.open(path, os.O_CREAT, 0o600))  # the WAL files inherit this mode


def version_of(connection: sqlite3.Connection, path: Path | str, known: int) -> int:
    """Raises NewerDatabase."""
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > known:
        raise NewerDatabase(
            f"{path} was written by a newer synthmon (schema {version}; this one knows {known}). "
            "Upgrade synthmon, or set SYNTHMON_HOME to another folder."
        )
    return int(version)


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    version = version_of(connection, path, len(MIGRATIONS))
    connection.execute("PRAGMA journal_mode = WAL")
    for number, script in enumerate(MIGRATIONS[version:], start=version + 1):
        connection.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT;")
