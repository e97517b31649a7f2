"""The database's tables, as the changes that lead to them."""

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
)
