BEGIN TRANSACTION;
CREATE TABLE kalends_abilities (
    kind text NOT NULL,
    name text NOT NULL,
    worker_id bigint NOT NULL,
    PRIMARY KEY (kind, name, worker_id)
);
CREATE TABLE kalends_changes (
    id integer PRIMARY KEY AUTOINCREMENT,
    schedule_id bigint NOT NULL,
    at bigint NOT NULL,
    cursor bigint NOT NULL,  -- After the change.
    tenant text NOT NULL,
    schedule_key text NOT NULL,
    who text NOT NULL,
    action text NOT NULL,
    detail text NOT NULL,
    former_timing text
);
INSERT INTO "kalends_changes" VALUES(1,1,1803902400000000,1803902400000000,'','asked','application','created','Whenever the provider ''daily'' says (UTC)',NULL);
INSERT INTO "kalends_changes" VALUES(2,2,1803902400000000,1803902400000000,'','deferred','application','created','Every day at 09:00 (Europe/Rome)',NULL);
INSERT INTO "kalends_changes" VALUES(3,3,1803902400000000,1803902400000000,'','edited','application','created','Every month on the 15th at 09:00 (UTC)',NULL);
INSERT INTO "kalends_changes" VALUES(4,4,1803902400000000,1803902400000000,'','listed','application','created','On the last working day of each month at 08:00, with holidays on the list ''company'' off (UTC)',NULL);
INSERT INTO "kalends_changes" VALUES(5,5,1803902400000000,1803902400000000,'','union','application','created','At 00:00 on the last day of the month in February; and every year on the 1st in January at 09:00, from 1 January 2028 09:00 (UTC)',NULL);
INSERT INTO "kalends_changes" VALUES(6,3,1803902400000000,1803902400000000,'','edited','application','rescheduled','when: Every month on the 15th at 09:00 -> Every month on the 2nd at 09:00','{"jitter":60.0,"until":"2028-01-01","when":{"at":["09:00"],"days":[15],"kind":"monthly","v":1}}');
INSERT INTO "kalends_changes" VALUES(7,3,1804161600000000,1806537599999999,'','edited','application','edited','when: Every month on the 2nd at 09:00 -> Every month on the 15th at 09:00','{"jitter":60.0,"until":"2028-01-01","when":{"at":["09:00"],"days":[2],"kind":"monthly","v":1}}');
CREATE TABLE kalends_deliveries (
    id integer PRIMARY KEY AUTOINCREMENT,
    notification_id bigint NOT NULL,
    run_id bigint,  -- The run that delivers it, unless acceptance settled it.
    finished_at bigint,
    read_at bigint,
    attempts integer NOT NULL,
    state text NOT NULL,
    tenant text NOT NULL,
    recipient text NOT NULL,
    channel text NOT NULL,
    cause text
);
CREATE TABLE kalends_flows (
    run_id bigint,  -- The one run that may act on the row next; NULL once the workflow has ended.
    ended_at bigint,
    workflow text NOT NULL,
    row_key text NOT NULL,
    tenant text NOT NULL,
    state text NOT NULL,
    PRIMARY KEY (workflow, row_key)
);
CREATE TABLE kalends_holiday_lists (
    tenant text NOT NULL,
    name text NOT NULL,
    days text NOT NULL,  -- A JSON object from ISO date to label.
    PRIMARY KEY (tenant, name)
);
INSERT INTO "kalends_holiday_lists" VALUES('','company','{"2027-03-31": "Stocktaking"}');
CREATE TABLE kalends_log (
    id integer PRIMARY KEY AUTOINCREMENT,
    schedule_id bigint NOT NULL,
    due_at bigint NOT NULL,
    through bigint NOT NULL,  -- The end of the stretch that it stands for.
    at bigint NOT NULL,
    run_id bigint,
    coalesced integer NOT NULL,
    exact smallint NOT NULL,
    manual smallint NOT NULL,
    once smallint,  -- 1 where it produced its slot, else NULL, which never conflicts.
    outcome text NOT NULL,
    reason text,
    tenant text NOT NULL,
    schedule_key text NOT NULL,
    row_key text,
    note text
);
INSERT INTO "kalends_log" VALUES(1,2,1803974400000000,1803974400000000,1804161600000000,NULL,0,1,0,NULL,'deferred',NULL,'','deferred',NULL,'freeze: owed at 2027-03-06T09:00:00+01:00');
INSERT INTO "kalends_log" VALUES(2,2,1804060800000000,1804060800000000,1804161600000000,NULL,0,1,0,NULL,'deferred',NULL,'','deferred',NULL,'freeze: owed at 2027-03-06T09:00:00+01:00');
INSERT INTO "kalends_log" VALUES(3,2,1804147200000000,1804147200000000,1804161600000000,NULL,0,1,0,NULL,'deferred',NULL,'','deferred',NULL,'freeze: owed at 2027-03-06T09:00:00+01:00');
INSERT INTO "kalends_log" VALUES(4,3,1803978000000000,1803978000000000,1804161600000000,3,0,1,0,1,'produced',NULL,'','edited',NULL,NULL);
INSERT INTO "kalends_log" VALUES(5,1,1803988800000000,1803988800000000,1804161600000000,4,0,1,0,1,'produced',NULL,'','asked',NULL,NULL);
CREATE TABLE kalends_meta (name text PRIMARY KEY, value text NOT NULL);
INSERT INTO "kalends_meta" VALUES('version','2');
CREATE TABLE kalends_notifications (
    id integer PRIMARY KEY AUTOINCREMENT,
    accepted_at bigint NOT NULL,
    aged smallint NOT NULL DEFAULT 0,  -- 1 once it has outlived the hub's retention.
    tenant text NOT NULL,
    key text NOT NULL,
    content text  -- NULL once only the key is remembered.
);
CREATE TABLE kalends_preferences (
    tenant text NOT NULL,
    recipient text NOT NULL,
    category text NOT NULL,
    channel text NOT NULL,
    enabled smallint NOT NULL,
    PRIMARY KEY (tenant, recipient, category, channel)
);
CREATE TABLE kalends_quiet_hours (
    tenant text NOT NULL,
    recipient text NOT NULL,
    starts text NOT NULL,
    ends text NOT NULL,
    zone text NOT NULL,
    PRIMARY KEY (tenant, recipient)
);
CREATE TABLE kalends_runs (
    id integer PRIMARY KEY AUTOINCREMENT,
    created_at bigint NOT NULL,
    due_at bigint NOT NULL,
    ready_at bigint,  -- When it may be claimed; NULL while it may not.
    expires_at bigint,
    started_at bigint,
    finished_at bigint,
    waiting_since bigint,  -- When it first ended an attempt by waiting.
    token bigint,  -- The claim's, while it is running.
    lease_until bigint,
    worker_id bigint,
    schedule_id bigint,
    slot bigint,
    previous_slot bigint,
    coalesced integer,
    attempts integer NOT NULL DEFAULT 0,  -- Those that have ended.
    lost integer NOT NULL DEFAULT 0,  -- Leases lost in a row.
    interrupted smallint,
    stuck smallint,
    idle smallint,  -- Set on unfinished work that does not hold back its schedule.
    state text NOT NULL DEFAULT 'scheduled',
    task text NOT NULL,
    tenant text NOT NULL,
    key text,
    schedule_key text,
    zone text,
    origin text,  -- What made it, if neither a caller nor a due slot.
    local text,
    trace text,
    arguments text NOT NULL,
    errors text  -- A line of JSON for each failed attempt.
);
INSERT INTO "kalends_runs" VALUES(1,1803902400000000,1824946200000000,1824946200000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,NULL,'scheduled','job','acme','later',NULL,'Europe/Berlin',NULL,'["2027-10-31T02:30", "Europe/Berlin", "later", 1824946200000000]',NULL,'{"on":"2027-01-02"}',NULL);
INSERT INTO "kalends_runs" VALUES(2,1803902400000000,1803902400000000,NULL,NULL,1804161600000000,1804161600000000,NULL,NULL,NULL,7744466849813282,NULL,NULL,NULL,NULL,1,0,NULL,NULL,NULL,'failed','broken','','failed',NULL,NULL,NULL,NULL,NULL,'{}','[1, 0, "ZeroDivisionError", "division by zero", ""]');
INSERT INTO "kalends_runs" VALUES(3,1804161600000000,1803978037418521,1803978037418521,NULL,NULL,NULL,NULL,NULL,NULL,NULL,3,1803978000000000,NULL,0,0,0,NULL,NULL,NULL,'scheduled','job','',NULL,'edited','UTC',NULL,NULL,NULL,'{"on":"2027-01-02"}',NULL);
INSERT INTO "kalends_runs" VALUES(4,1804161600000000,1803988800000000,1803988800000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,1803988800000000,NULL,0,0,0,NULL,NULL,NULL,'scheduled','job','',NULL,'asked','UTC',NULL,NULL,NULL,'{"on":"2027-01-02"}',NULL);
CREATE TABLE kalends_schedules (
    id integer PRIMARY KEY AUTOINCREMENT,
    version bigint NOT NULL,
    created_at bigint NOT NULL,
    cursor bigint NOT NULL,
    next_at bigint,
    wake_at bigint,  -- When a worker must look; NULL unless it is active.
    last_at bigint,
    held_since bigint,  -- Set while it waits for its own work to end.
    lacking_since bigint,  -- Set while no live worker has what it needs.
    runs_created bigint NOT NULL,
    failures integer NOT NULL,
    status text NOT NULL,
    tenant text NOT NULL,
    key text NOT NULL,
    name text NOT NULL,
    task text,
    entity text,
    provider text,
    declared text,  -- A digest of its definition in code.
    declarations text,  -- The digests that it has had, oldest first.
    lists text,  -- The stored holiday lists that it uses.
    note text,
    timing text NOT NULL,
    memo text,  -- What the planner remembers besides the cursor.
    arguments text NOT NULL
, paused_at bigint, retired_for_good smallint);
INSERT INTO "kalends_schedules" VALUES(1,2,1803902400000000,1804161600000000,1804248000000000,1804161601000000,1803988800000000,1804161600000000,NULL,1,0,'active','','asked','','job',NULL,'daily',NULL,NULL,NULL,NULL,'{"misfire":{"kind":"catch_up","max_age":8553600.0,"max_occurrences":9,"max_pending":1,"overflow":"halt"},"when":{"config":"c","key":"daily","kind":"provider","v":1}}','{"debts":[[1804075199999999,1804161600000000,null,"free",null]],"answers":"eAFjCJh1f3sGGwNDwnVZEQYgQKMBkBgHJw==","answered_at":1804161600000000}','{"on":"2027-01-02"}',NULL,NULL);
INSERT INTO "kalends_schedules" VALUES(2,1,1803902400000000,1804161600000000,1804233600000000,1804233600000000,NULL,NULL,NULL,0,0,'active','','deferred','','job',NULL,NULL,NULL,NULL,NULL,NULL,'{"exclude":[{"defer":true,"end":"2027-03-05","kind":"exclusion","reason":"freeze","start":"2027-03-02","v":1}],"misfire":{"kind":"every_slot","max_pending":1},"when":{"at":["09:00"],"kind":"daily","v":1},"zone":"Europe/Rome"}','{"debts":[[1803974399999999,1804028399999999,null,"deferred",null],[1804060799999999,1804114799999999,null,"deferred",null],[1804147199999999,1804161600000000,null,"deferred",null]]}','{"on":"2027-01-02"}',NULL,NULL);
INSERT INTO "kalends_schedules" VALUES(3,3,1803902400000000,1806537599999999,1807779600000000,1807779600000000,1803978000000000,NULL,NULL,1,0,'active','','edited','Bill','job',NULL,NULL,NULL,NULL,NULL,NULL,'{"jitter":60.0,"until":"2028-01-01","when":{"at":["09:00"],"days":[15],"kind":"monthly","v":1}}','{"tally":["month","2027-03-01",1,1806537599999999]}','{"on":"2027-01-02"}',NULL,NULL);
INSERT INTO "kalends_schedules" VALUES(4,0,1803902400000000,1803902400000000,1806393600000000,1806393600000000,NULL,NULL,NULL,0,0,'active','','listed','','job',NULL,NULL,NULL,NULL,'"company"',NULL,'{"when":{"at":["08:00"],"holidays":[{"kind":"holidays","name":"company"}],"kind":"business_days","nth":[-1],"v":1}}',NULL,'{"on":"2027-01-02"}',NULL,NULL);
INSERT INTO "kalends_schedules" VALUES(5,0,1803902400000000,1803902400000000,1830330000000000,1830330000000000,NULL,NULL,NULL,0,0,'active','','union','','job',NULL,NULL,NULL,NULL,NULL,NULL,'{"when":{"kind":"any_of","members":[{"expression":"0 0 L 2 *","kind":"cron"},{"kind":"rrule","text":"DTSTART:20280101T090000\nRRULE:FREQ=YEARLY"}],"v":1}}',NULL,'{"on":"2027-01-02"}',NULL,NULL);
CREATE TABLE kalends_search (
    block integer PRIMARY KEY,
    texts text NOT NULL  -- A JSON object from the rest of the id to text.
);
INSERT INTO "kalends_search" VALUES(0,'{"1":"asked ","2":"deferred ","3":"edited Bill","4":"listed ","5":"union "}');
CREATE TABLE kalends_trail (
    id integer PRIMARY KEY AUTOINCREMENT,
    at bigint NOT NULL,
    run_id bigint,
    workflow text NOT NULL,
    row_key text NOT NULL,
    from_state text,
    to_state text NOT NULL
);
CREATE TABLE kalends_workers (
    id bigint PRIMARY KEY,
    started_at bigint NOT NULL,
    seen_at bigint NOT NULL,
    live_until bigint NOT NULL,
    progress_at bigint NOT NULL,
    pid integer NOT NULL,
    running integer NOT NULL,
    stuck integer NOT NULL,
    host text NOT NULL,
    queues text NOT NULL
);
CREATE INDEX kalends_runs_ready ON kalends_runs (task, ready_at, id) WHERE ready_at IS NOT NULL;
CREATE INDEX kalends_runs_suspect ON kalends_runs (due_at) WHERE state = 'scheduled' AND ready_at IS NULL;
CREATE INDEX kalends_runs_expiring ON kalends_runs (expires_at) WHERE state = 'scheduled' AND expires_at IS NOT NULL;
CREATE INDEX kalends_runs_state ON kalends_runs (state, id) WHERE state <> 'scheduled' AND state <> 'succeeded';
CREATE INDEX kalends_runs_task ON kalends_runs (task, id) WHERE finished_at IS NOT NULL;
CREATE INDEX kalends_runs_finished ON kalends_runs (finished_at) WHERE finished_at IS NOT NULL;
CREATE UNIQUE INDEX kalends_runs_key ON kalends_runs (tenant, key) WHERE key IS NOT NULL;
CREATE INDEX kalends_runs_tenant ON kalends_runs (tenant, id) WHERE tenant <> '';
CREATE INDEX kalends_runs_tenant_finished ON kalends_runs (tenant, finished_at) WHERE tenant <> '' AND finished_at IS NOT NULL;
CREATE INDEX kalends_runs_open ON kalends_runs (schedule_id, id) WHERE schedule_id IS NOT NULL AND finished_at IS NULL;
CREATE INDEX kalends_runs_ended ON kalends_runs (schedule_id, id) WHERE schedule_id IS NOT NULL AND finished_at IS NOT NULL;
CREATE UNIQUE INDEX kalends_schedules_key ON kalends_schedules (tenant, key);
CREATE INDEX kalends_schedules_target ON kalends_schedules ((coalesce(task, entity)), tenant, key);
CREATE INDEX kalends_schedules_wake ON kalends_schedules (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX kalends_schedules_status ON kalends_schedules (status, tenant, key) WHERE status <> 'active';
CREATE INDEX kalends_schedules_entity ON kalends_schedules (entity) WHERE entity IS NOT NULL;
CREATE INDEX kalends_schedules_provider ON kalends_schedules (provider) WHERE provider IS NOT NULL;
CREATE INDEX kalends_schedules_declared ON kalends_schedules (declared) WHERE declared IS NOT NULL;
CREATE INDEX kalends_schedules_lacking_since ON kalends_schedules (lacking_since) WHERE lacking_since IS NOT NULL;
CREATE INDEX kalends_schedules_held ON kalends_schedules (id) WHERE held_since IS NOT NULL;
CREATE INDEX kalends_schedules_lists ON kalends_schedules (tenant) WHERE lists IS NOT NULL;
CREATE UNIQUE INDEX kalends_log_slot ON kalends_log (schedule_id, due_at, once);
CREATE INDEX kalends_log_due ON kalends_log (due_at, id);
CREATE INDEX kalends_log_stretch ON kalends_log (schedule_id, due_at) WHERE through > due_at;
CREATE INDEX kalends_log_outcome ON kalends_log (outcome, due_at, id) WHERE outcome <> 'produced';
CREATE INDEX kalends_log_unusual ON kalends_log (schedule_id, outcome, due_at, id) WHERE outcome <> 'produced';
CREATE INDEX kalends_log_tenant ON kalends_log (tenant, due_at, id) WHERE tenant <> '';
CREATE INDEX kalends_changes_key ON kalends_changes (tenant, schedule_key, id);
CREATE INDEX kalends_abilities_worker ON kalends_abilities (worker_id);
CREATE INDEX kalends_flows_ended ON kalends_flows (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX kalends_trail_row ON kalends_trail (workflow, row_key, id);
CREATE UNIQUE INDEX kalends_notifications_key ON kalends_notifications (tenant, key);
CREATE INDEX kalends_notifications_age ON kalends_notifications (aged, accepted_at);
CREATE UNIQUE INDEX kalends_deliveries_name ON kalends_deliveries (notification_id, recipient, channel);
CREATE INDEX kalends_deliveries_state ON kalends_deliveries (state, id) WHERE state <> 'delivered';
CREATE INDEX kalends_deliveries_tenant ON kalends_deliveries (tenant, id) WHERE tenant <> '';
CREATE INDEX kalends_deliveries_inbox ON kalends_deliveries (recipient, tenant, id) WHERE channel = 'inbox' AND state = 'delivered';
CREATE INDEX kalends_deliveries_unread ON kalends_deliveries (recipient, tenant, id) WHERE channel = 'inbox' AND state = 'delivered' AND read_at IS NULL;
CREATE INDEX kalends_runs_unsuccessful ON kalends_runs (schedule_id, state, id) WHERE schedule_id IS NOT NULL AND finished_at IS NOT NULL AND state <> 'succeeded';
CREATE INDEX kalends_runs_tenant_state ON kalends_runs (tenant, state, id) WHERE tenant <> '' AND state <> 'succeeded';
CREATE TRIGGER kalends_search_insert AFTER INSERT ON kalends_schedules
    BEGIN INSERT INTO kalends_search
    VALUES (new.id / 32,
        json_object(CAST(new.id % 32 AS text), new.key || ' ' || new.name))
    ON CONFLICT (block) DO UPDATE SET texts = json_patch(texts, excluded.texts); END;
CREATE TRIGGER kalends_search_update AFTER UPDATE OF name ON kalends_schedules
    WHEN old.name <> new.name BEGIN INSERT INTO kalends_search
    VALUES (new.id / 32,
        json_object(CAST(new.id % 32 AS text), new.key || ' ' || new.name))
    ON CONFLICT (block) DO UPDATE SET texts = json_patch(texts, excluded.texts); END;
CREATE TRIGGER kalends_search_delete AFTER DELETE ON kalends_schedules BEGIN
        UPDATE kalends_search SET texts = json_remove(texts, '$.' || (old.id % 32))
        WHERE block = old.id / 32;
        DELETE FROM kalends_search WHERE block = old.id / 32 AND texts = json_object();
    END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('kalends_schedules',5);
INSERT INTO "sqlite_sequence" VALUES('kalends_changes',7);
INSERT INTO "sqlite_sequence" VALUES('kalends_runs',4);
INSERT INTO "sqlite_sequence" VALUES('kalends_log',5);
COMMIT;
