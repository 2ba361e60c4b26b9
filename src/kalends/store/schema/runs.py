"""The one table of work: one-time runs, slots, workflow steps and deliveries."""

TABLES = (
    """CREATE TABLE kalends_runs (
    id {id},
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
    task {name} NOT NULL,
    tenant {name} NOT NULL,
    key {name},
    schedule_key text,
    zone text,
    origin text,  -- What made it, if neither a caller nor a due slot.
    local text,
    trace text,
    arguments text NOT NULL,
    errors text  -- A line of JSON for each failed attempt.
)""",
    # Each index is partial, so that a run pays only for those that can hold it at that moment.
    "CREATE INDEX kalends_runs_ready ON kalends_runs (task, ready_at, id)"
    " WHERE ready_at IS NOT NULL",
    "CREATE INDEX kalends_runs_suspect ON kalends_runs (due_at)"
    " WHERE state = 'scheduled' AND ready_at IS NULL",
    "CREATE INDEX kalends_runs_expiring ON kalends_runs (expires_at)"
    " WHERE state = 'scheduled' AND expires_at IS NOT NULL",
    "CREATE INDEX kalends_runs_state ON kalends_runs (state, id)"
    " WHERE state <> 'scheduled' AND state <> 'succeeded'",
    "CREATE INDEX kalends_runs_task ON kalends_runs (task, id) WHERE finished_at IS NOT NULL",
    "CREATE INDEX kalends_runs_finished ON kalends_runs (finished_at)"
    " WHERE finished_at IS NOT NULL",
    "CREATE UNIQUE INDEX kalends_runs_key ON kalends_runs (tenant, key) WHERE key IS NOT NULL",
    "CREATE INDEX kalends_runs_tenant ON kalends_runs (tenant, id) WHERE tenant <> ''",
    "CREATE INDEX kalends_runs_tenant_finished ON kalends_runs (tenant, finished_at)"
    " WHERE tenant <> '' AND finished_at IS NOT NULL",
    "CREATE INDEX kalends_runs_tenant_state ON kalends_runs (tenant, state, id)"
    " WHERE tenant <> '' AND state <> 'scheduled' AND state <> 'succeeded'",
    "CREATE INDEX kalends_runs_open ON kalends_runs (schedule_id, id)"
    " WHERE schedule_id IS NOT NULL AND finished_at IS NULL",
    "CREATE INDEX kalends_runs_ended ON kalends_runs (schedule_id, id)"
    " WHERE schedule_id IS NOT NULL AND finished_at IS NOT NULL",
)
