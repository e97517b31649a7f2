BEGIN TRANSACTION;
CREATE TABLE backoffs (check_name TEXT PRIMARY KEY, until_ms INTEGER NOT NULL);
CREATE TABLE daily_tokens (day TEXT PRIMARY KEY, tokens INTEGER NOT NULL);
CREATE TABLE hourly (
        check_name TEXT NOT NULL,
        hour       INTEGER NOT NULL,  -- since the epoch
        runs       INTEGER NOT NULL,
        passed     INTEGER NOT NULL,
        PRIMARY KEY (check_name, hour)
    ) WITHOUT ROWID;
INSERT INTO "hourly" VALUES('muted/acme',499498,1,0);
INSERT INTO "hourly" VALUES('over/acme',499498,2,1);
INSERT INTO "hourly" VALUES('pending/acme',499498,1,0);
INSERT INTO "hourly" VALUES('told/acme',499498,1,0);
INSERT INTO "hourly" VALUES('untaken/acme',499498,1,0);
CREATE TABLE missed_turns (
        check_name TEXT NOT NULL,
        due_ms     INTEGER NOT NULL,
        kind       TEXT NOT NULL,
        reason     TEXT NOT NULL,
        run_id     TEXT
    );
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
INSERT INTO "results" VALUES('20261225T100000Z-af0c33','over/acme','over','acme',1798192800000,4210,0,'unhealthy','server_error',0,'{"format":1,"run_id":"20261225T100000Z-af0c33","flow":"over","profile":"acme","vars":{},"verdict":"unhealthy","cause":"server_error","failed_step":"chat","health_description":"Round 1 got no reply: POST /api/chat answered 500.","started_at":"2026-12-25T10:00:00Z","duration_ms":4210,"attempts":1,"healed":false,"evidence_dir":".synthmon/runs/20261225T100000Z-af0c33","model":{"calls":0,"input_tokens":0,"output_tokens":0,"cost_usd":0.0},"steps":[{"name":"login","verdict":"healthy","cause":null,"pilot":null,"duration_ms":0,"rounds":[],"description":null,"expected":null,"seen":null,"heals":[],"screenshot":null,"cleanup":false,"box":null,"found_screenshot":null,"found_box":null},{"name":"chat","verdict":"unhealthy","cause":"server_error","pilot":null,"duration_ms":0,"rounds":[],"description":null,"expected":"a reply with 799","seen":"POST /api/chat answered 500","heals":[],"screenshot":"attempt-1/02-chat.png","cleanup":false,"box":null,"found_screenshot":null,"found_box":null}],"site":"https://chat.example.com","description":null,"runbook":null,"health":"ERROR"}');
INSERT INTO "results" VALUES('20261225T100100Z-deda7b','over/acme','over','acme',1798192860000,4210,1,'healthy',NULL,0,'{"format":1,"run_id":"20261225T100100Z-deda7b","flow":"over","profile":"acme","vars":{},"verdict":"healthy","cause":null,"failed_step":null,"health_description":"Signed in and chatted.","started_at":"2026-12-25T10:01:00Z","duration_ms":4210,"attempts":1,"healed":false,"evidence_dir":".synthmon/runs/20261225T100100Z-deda7b","model":{"calls":0,"input_tokens":0,"output_tokens":0,"cost_usd":0.0},"steps":[],"site":"https://chat.example.com","description":null,"runbook":null,"health":"OK"}');
INSERT INTO "results" VALUES('20261225T100200Z-9bb90a','told/acme','told','acme',1798192920000,4210,0,'unhealthy','server_error',0,'{"format":1,"run_id":"20261225T100200Z-9bb90a","flow":"told","profile":"acme","vars":{},"verdict":"unhealthy","cause":"server_error","failed_step":"chat","health_description":"Round 1 got no reply: POST /api/chat answered 500.","started_at":"2026-12-25T10:02:00Z","duration_ms":4210,"attempts":1,"healed":false,"evidence_dir":".synthmon/runs/20261225T100200Z-9bb90a","model":{"calls":0,"input_tokens":0,"output_tokens":0,"cost_usd":0.0},"steps":[{"name":"login","verdict":"healthy","cause":null,"pilot":null,"duration_ms":0,"rounds":[],"description":null,"expected":null,"seen":null,"heals":[],"screenshot":null,"cleanup":false,"box":null,"found_screenshot":null,"found_box":null},{"name":"chat","verdict":"unhealthy","cause":"server_error","pilot":null,"duration_ms":0,"rounds":[],"description":null,"expected":"a reply with 799","seen":"POST /api/chat answered 500","heals":[],"screenshot":"attempt-1/02-chat.png","cleanup":false,"box":null,"found_screenshot":null,"found_box":null}],"site":"https://chat.example.com","description":null,"runbook":null,"health":"ERROR"}');
INSERT INTO "results" VALUES('20261225T100300Z-9d8e64','muted/acme','muted','acme',1798192980000,4210,0,'unhealthy','server_error',0,'{"format":1,"run_id":"20261225T100300Z-9d8e64","flow":"muted","profile":"acme","vars":{},"verdict":"unhealthy","cause":"server_error","failed_step":"chat","health_description":"Round 1 got no reply: POST /api/chat answered 500.","started_at":"2026-12-25T10:03:00Z","duration_ms":4210,"attempts":1,"healed":false,"evidence_dir":".synthmon/runs/20261225T100300Z-9d8e64","model":{"calls":0,"input_tokens":0,"output_tokens":0,"cost_usd":0.0},"steps":[{"name":"login","verdict":"healthy","cause":null,"pilot":null,"duration_ms":0,"rounds":[],"description":null,"expected":null,"seen":null,"heals":[],"screenshot":null,"cleanup":false,"box":null,"found_screenshot":null,"found_box":null},{"name":"chat","verdict":"unhealthy","cause":"server_error","pilot":null,"duration_ms":0,"rounds":[],"description":null,"expected":"a reply with 799","seen":"POST /api/chat answered 500","heals":[],"screenshot":"attempt-1/02-chat.png","cleanup":false,"box":null,"found_screenshot":null,"found_box":null}],"site":"https://chat.example.com","description":null,"runbook":null,"health":"ERROR"}');
INSERT INTO "results" VALUES('20261225T100500Z-9794c5','pending/acme','pending','acme',1798193100000,4210,0,'unhealthy','server_error',0,'{"format":1,"run_id":"20261225T100500Z-9794c5","flow":"pending","profile":"acme","vars":{},"verdict":"unhealthy","cause":"server_error","failed_step":"chat","health_description":"Round 1 got no reply: POST /api/chat answered 500.","started_at":"2026-12-25T10:05:00Z","duration_ms":4210,"attempts":1,"healed":false,"evidence_dir":".synthmon/runs/20261225T100500Z-9794c5","model":{"calls":0,"input_tokens":0,"output_tokens":0,"cost_usd":0.0},"steps":[{"name":"login","verdict":"healthy","cause":null,"pilot":null,"duration_ms":0,"rounds":[],"description":null,"expected":null,"seen":null,"heals":[],"screenshot":null,"cleanup":false,"box":null,"found_screenshot":null,"found_box":null},{"name":"chat","verdict":"unhealthy","cause":"server_error","pilot":null,"duration_ms":0,"rounds":[],"description":null,"expected":"a reply with 799","seen":"POST /api/chat answered 500","heals":[],"screenshot":"attempt-1/02-chat.png","cleanup":false,"box":null,"found_screenshot":null,"found_box":null}],"site":"https://chat.example.com","description":null,"runbook":null,"health":"ERROR"}');
INSERT INTO "results" VALUES('20261225T100600Z-3792f1','untaken/acme','untaken','acme',1798193160000,4210,0,'unhealthy','server_error',0,'{"format":1,"run_id":"20261225T100600Z-3792f1","flow":"untaken","profile":"acme","vars":{},"verdict":"unhealthy","cause":"server_error","failed_step":"chat","health_description":"Round 1 got no reply: POST /api/chat answered 500.","started_at":"2026-12-25T10:06:00Z","duration_ms":4210,"attempts":1,"healed":false,"evidence_dir":".synthmon/runs/20261225T100600Z-3792f1","model":{"calls":0,"input_tokens":0,"output_tokens":0,"cost_usd":0.0},"steps":[{"name":"login","verdict":"healthy","cause":null,"pilot":null,"duration_ms":0,"rounds":[],"description":null,"expected":null,"seen":null,"heals":[],"screenshot":null,"cleanup":false,"box":null,"found_screenshot":null,"found_box":null},{"name":"chat","verdict":"unhealthy","cause":"server_error","pilot":null,"duration_ms":0,"rounds":[],"description":null,"expected":"a reply with 799","seen":"POST /api/chat answered 500","heals":[],"screenshot":"attempt-1/02-chat.png","cleanup":false,"box":null,"found_screenshot":null,"found_box":null}],"site":"https://chat.example.com","description":null,"runbook":null,"health":"ERROR"}');
CREATE TABLE totals (
        check_name TEXT NOT NULL,
        verdict    TEXT NOT NULL,
        runs       INTEGER NOT NULL,
        heals      INTEGER NOT NULL,
        tokens     INTEGER NOT NULL,
        PRIMARY KEY (check_name, verdict)
    ) WITHOUT ROWID;
INSERT INTO "totals" VALUES('muted/acme','unhealthy',1,0,0);
INSERT INTO "totals" VALUES('over/acme','healthy',1,0,0);
INSERT INTO "totals" VALUES('over/acme','unhealthy',1,0,0);
INSERT INTO "totals" VALUES('pending/acme','unhealthy',1,0,0);
INSERT INTO "totals" VALUES('told/acme','unhealthy',1,0,0);
INSERT INTO "totals" VALUES('untaken/acme','unhealthy',1,0,0);
CREATE INDEX results_by_check ON results (check_name, started_ms);
CREATE INDEX results_by_health ON results (check_name, ok, started_ms);
CREATE INDEX results_by_time ON results (started_ms);
CREATE TRIGGER count_tokens AFTER INSERT ON results WHEN new.tokens > 0 BEGIN
        INSERT INTO daily_tokens VALUES (date(new.started_ms / 1000, 'unixepoch'), new.tokens)
        ON CONFLICT (day) DO UPDATE SET tokens = tokens + excluded.tokens;
    END;
CREATE INDEX missed_turns_by_check ON missed_turns (check_name, due_ms);
CREATE INDEX missed_turns_by_time ON missed_turns (due_ms);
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
COMMIT;
PRAGMA user_version = 2;
