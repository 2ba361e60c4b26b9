"""What became of each slot, and who changed each schedule."""

TABLES = (
    """CREATE TABLE kalends_log (
    id {id},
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
    tenant {name} NOT NULL,
    schedule_key text NOT NULL,
    row_key text,
    note text
)""",
    # The second line of defence: even a wrong cursor cannot produce a slot twice.
    "CREATE UNIQUE INDEX kalends_log_slot ON kalends_log (schedule_id, due_at, once)",
    "CREATE INDEX kalends_log_due ON kalends_log (due_at, id)",
    "CREATE INDEX kalends_log_stretch ON kalends_log (schedule_id, due_at) WHERE through > due_at",
    "CREATE INDEX kalends_log_outcome ON kalends_log (outcome, due_at, id)"
    " WHERE outcome <> 'produced'",
    "CREATE INDEX kalends_log_unusual ON kalends_log (schedule_id, outcome, due_at, id)"
    " WHERE outcome <> 'produced'",
    "CREATE INDEX kalends_log_tenant ON kalends_log (tenant, due_at, id) WHERE tenant <> ''",
    """CREATE TABLE kalends_changes (
    id {id},
    schedule_id bigint NOT NULL,
    at bigint NOT NULL,
    cursor bigint NOT NULL,  -- After the change.
    tenant {name} NOT NULL,
    schedule_key {name} NOT NULL,
    who text NOT NULL,
    action text NOT NULL,
    detail text NOT NULL,
    former_timing text
)""",
    "CREATE INDEX kalends_changes_key ON kalends_changes (tenant, schedule_key, id)",
)
