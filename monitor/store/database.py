"""Opens the one SQLite file, upgrades it by the migrations listed here, and makes transactions on it.

To change the schema, add to `MIGRATIONS`. Never edit an entry that has been released.
"""

import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from monitor.store.files import locked
from monitor.store.home import Home, is_damage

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
    """
    CREATE TABLE checks (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, latest INTEGER);

    -- A result is compressed against a sample: its check's first that day to have passed, or to have failed.
    CREATE TABLE samples (check_id INTEGER NOT NULL, day INTEGER NOT NULL, ok INTEGER NOT NULL, json BLOB NOT NULL);
    CREATE UNIQUE INDEX samples_by_check ON samples (check_id, day, ok);
    CREATE TABLE runs (
        id         INTEGER PRIMARY KEY,
        run_id     TEXT NOT NULL UNIQUE,
        check_id   INTEGER NOT NULL,
        started_ms INTEGER NOT NULL,
        ok         INTEGER NOT NULL,
        verdict    TEXT NOT NULL,
        healed     INTEGER NOT NULL,
        tokens     INTEGER NOT NULL,
        result     BLOB NOT NULL
    );
    CREATE INDEX runs_by_check ON runs (check_id, started_ms);
    CREATE INDEX runs_by_health ON runs (check_id, ok, started_ms);

    INSERT INTO checks (name) SELECT DISTINCT check_name FROM results;
    INSERT OR IGNORE INTO samples
    SELECT id, started_ms / 86400000, ok, CAST(result AS BLOB) FROM results CROSS JOIN checks ON name = check_name;
    INSERT INTO runs
    SELECT results.rowid, run_id, id, started_ms, results.ok, verdict,
        json_valid(result) AND instr(result, '"healed":true') > 0, tokens, compress(CAST(result AS BLOB), json)
    FROM results CROSS JOIN checks ON name = check_name
    CROSS JOIN samples ON (check_id, day, samples.ok) = (id, started_ms / 86400000, results.ok);
    UPDATE checks SET latest = (SELECT id FROM runs WHERE check_id = checks.id ORDER BY started_ms DESC, id DESC);
    DROP TABLE results;
    DROP TABLE hourly;

    CREATE VIEW results AS SELECT runs.*, name AS check_name, (
        SELECT json FROM samples WHERE check_id = runs.check_id AND day = started_ms / 86400000 AND ok = runs.ok
    ) AS sample FROM runs JOIN checks ON checks.id = check_id;

    CREATE TRIGGER tally AFTER INSERT ON runs BEGIN
        INSERT INTO daily_tokens SELECT date(new.started_ms / 1000, 'unixepoch'), new.tokens WHERE new.tokens > 0
        ON CONFLICT (day) DO UPDATE SET tokens = tokens + new.tokens;
        INSERT INTO totals SELECT name, new.verdict, 1, new.healed, new.tokens FROM checks WHERE id = new.check_id
        ON CONFLICT (check_name, verdict)
        DO UPDATE SET runs = runs + 1, heals = heals + new.healed, tokens = tokens + new.tokens;
    END;

    CREATE TABLE running (run_id TEXT PRIMARY KEY, check_name TEXT NOT NULL, value TEXT NOT NULL);
    CREATE TABLE queue (run_id TEXT NOT NULL UNIQUE, at REAL NOT NULL);  -- for the watcher, in the order of rowid
    CREATE TABLE run_requests (check_name TEXT PRIMARY KEY, at REAL NOT NULL);
    CREATE TABLE accounts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE last_good (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE silences (name TEXT NOT NULL, kind TEXT NOT NULL, since REAL NOT NULL, until REAL NOT NULL);
    CREATE TABLE acks (incident TEXT NOT NULL, at REAL NOT NULL, taken INTEGER NOT NULL, value TEXT NOT NULL);

    -- Only the watcher writes these. Each `value` is a model of store/incidents.py as JSON.
    CREATE TABLE watcher (generation INTEGER NOT NULL, value TEXT NOT NULL);
    INSERT INTO watcher VALUES (0, '{}');
    CREATE TABLE check_states (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE incidents (id TEXT PRIMARY KEY, settled_at REAL, value TEXT NOT NULL);
    CREATE INDEX incidents_by_time ON incidents (settled_at);
    CREATE TABLE episodes (incident TEXT NOT NULL, check_name TEXT NOT NULL, settled_at REAL, value TEXT NOT NULL);
    CREATE INDEX episodes_by_check ON episodes (check_name, settled_at);
    CREATE INDEX episodes_by_incident ON episodes (incident);
    CREATE INDEX episodes_by_time ON episodes (settled_at);
    CREATE TABLE notifications (id TEXT PRIMARY KEY, incident TEXT NOT NULL, settled_at REAL, value TEXT NOT NULL);
    CREATE INDEX notifications_by_incident ON notifications (incident);
    CREATE INDEX notifications_by_time ON notifications (settled_at);
    """,
    "",  # no table changes; upgrade.py brings the first release's results and pictures up to date
    """
    CREATE TABLE pings (
        check_name    TEXT PRIMARY KEY,
        awaited_since REAL NOT NULL,
        at            REAL,  -- of the last ping, if there has been one
        failure       TEXT,
        by_address    INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE serve_gaps (since REAL NOT NULL, until REAL NOT NULL);
    """,
    """
    CREATE TABLE trials (run_id TEXT PRIMARY KEY) WITHOUT ROWID;  -- the runs that were not for the watcher
    CREATE TRIGGER forget_trial AFTER DELETE ON runs BEGIN DELETE FROM trials WHERE run_id = old.run_id; END;

    -- The status page's record. Each `value` is a class of store/public_record.py as JSON.
    CREATE TABLE public_services (id TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE public_incidents (id TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE announcements (id INTEGER PRIMARY KEY, about TEXT NOT NULL, value TEXT NOT NULL);
    CREATE TABLE maintenance (id TEXT PRIMARY KEY, since REAL NOT NULL, until REAL NOT NULL, services TEXT NOT NULL);
    CREATE TABLE maintenance_flows (
        flow    TEXT NOT NULL,
        id      TEXT NOT NULL,
        left_at REAL,  -- when the files took it out of that maintenance
        PRIMARY KEY (flow, id)
    ) WITHOUT ROWID;
    """,
    """
    -- Each `value` is a summary of store/summaries.py. Those of earlier runs are made by `serve`, in the background.
    CREATE TABLE summaries (
        check_id INTEGER NOT NULL,
        hours    INTEGER NOT NULL,  -- 1 or 24
        start_ms INTEGER NOT NULL,
        runs     INTEGER NOT NULL,
        value    BLOB NOT NULL
    );
    CREATE UNIQUE INDEX summaries_by_check ON summaries (check_id, hours, start_ms);
    """,
    """
    ALTER TABLE trials ADD check_name TEXT;
    UPDATE trials SET check_name = (SELECT check_name FROM results WHERE results.run_id = trials.run_id);
    CREATE INDEX trials_by_check ON trials (check_name);

    -- When the watcher found that a check had been deleted or disabled.
    CREATE TABLE stops (check_name TEXT NOT NULL, at_ms INTEGER NOT NULL, PRIMARY KEY (check_name, at_ms));
    """,
)


BUSY_SECONDS = 30
_ENDINGS = ("-shm", "-wal", "")


class NewerDatabase(sqlite3.DatabaseError):
    """The file was written by a later synthmon, whose data this one could damage."""


def connect(path: Path, *, shared: bool = False) -> sqlite3.Connection:
    """Opens the database in autocommit mode, and creates or upgrades it if need be.

    A `shared` connection may pass between threads, and leaves the waiting for other writers to its user.
    """
    # SQLite does not wait for others when switching to WAL, and the daemon and the watcher often start together.
    with locked(path.with_suffix(".lock")):
        if not path.exists() or not path.stat().st_size:
            _start_afresh(path)
        try:
            return _open(path, "mode=rw", shared=shared)
        except sqlite3.OperationalError as error:
            # A full or read-only disk cannot take the log's index. With nothing in the log, it can be read without.
            log = Path(f"{path}-wal")
            if is_damage(error) or (log.exists() and log.stat().st_size):
                raise
            with suppress(sqlite3.OperationalError):
                return _open(path, "immutable=1", shared=shared)
            raise


def _open(path: Path, mode: str, *, shared: bool) -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?{mode}"
    db = sqlite3.connect(address, BUSY_SECONDS, isolation_level=None, check_same_thread=not shared, uri=True)
    try:
        _migrate(db, path)
        if shared:
            db.execute("PRAGMA busy_timeout = 0")
    except BaseException:
        db.close()
        raise
    return db


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    """Commits the block's changes together. Inside another transaction, it is part of that one."""
    if db.in_transaction:
        yield
        return
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def opened(home: Home) -> closing[sqlite3.Connection]:
    home.create()
    return closing(connect(home.database))


def read(home: Home, query: str, *values: str | float) -> list[Any]:
    with opened(home) as db:
        return db.execute(query, values).fetchall()


@contextmanager
def writing(home: Home) -> Iterator[sqlite3.Connection]:
    with opened(home) as db, transaction(db):
        yield db


def set_aside_if_ruined(path: Path) -> Path | None:
    """Renames a database that no longer opens, and returns its new name. One that opens may be mostly sound."""
    with locked(path.with_suffix(".lock")):
        try:
            with closing(sqlite3.connect(path)) as db:
                db.execute("SELECT count(*) FROM sqlite_master")
            return None
        except sqlite3.Error as error:
            if not is_damage(error):
                raise
        aside = path.with_name(f"{path.name}.damaged-{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}")
        for ending in _ENDINGS:
            with suppress(FileNotFoundError):
                Path(f"{path}{ending}").rename(f"{aside}{ending}")
        return aside


def compress(text: bytes, sample: bytes) -> bytes:
    compressor = zlib.compressobj(memLevel=5, zdict=sample)
    return compressor.compress(text) + compressor.flush()


def decompress(compressed: bytes, sample: bytes) -> bytes:
    try:
        return zlib.decompressobj(zdict=sample).decompress(compressed)
    except (zlib.error, TypeError) as error:
        raise sqlite3.DataError(f"a stored result is damaged ({error})") from None


def _start_afresh(path: Path) -> None:
    """Makes an empty file. A process may still hold the old ones open, and their log must not be taken for its."""
    for ending in _ENDINGS:
        Path(f"{path}{ending}").unlink(missing_ok=True)
    os.close(os.open(path, os.O_CREAT, 0o600))  # the WAL files inherit this mode


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    [(version,)] = db.execute("PRAGMA user_version")
    if version > len(MIGRATIONS):
        raise NewerDatabase(
            f"{path} was written by a newer synthmon (schema {version}; this one knows {len(MIGRATIONS)}). "
            "Upgrade synthmon, or set SYNTHMON_HOME to another folder."
        )
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA journal_size_limit = 16000000")  # or the log stays as large as the largest transaction
    for number, script in enumerate(MIGRATIONS[version:], start=version + 1):
        from monitor.store.upgrade import upgrade_data

        db.create_function("compress", 2, compress)
        db.execute("PRAGMA secure_delete = FAST")  # wiping a dropped table would need as much room again
        with db:
            db.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number};")
            imported = upgrade_data(db, Home(path.parent), number)
        for file in imported:
            file.rename(file.with_name(f"{file.name}.upgraded"))
