"""Schedules: a definition, and how far it has been dealt with."""

TABLES = (
    """CREATE TABLE kalends_schedules (
    id {id},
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
    tenant {name} NOT NULL,
    key {name} NOT NULL,
    name text NOT NULL,
    task {name},
    entity {name},
    provider {name},
    declared {name},  -- A digest of its definition in code.
    declarations text,  -- The digests that it has had, oldest first.
    lists text,  -- The stored holiday lists that it uses.
    note text,
    timing text NOT NULL,
    memo text,  -- What the planner remembers besides the cursor.
    arguments text NOT NULL
)""",
    "CREATE UNIQUE INDEX kalends_schedules_key ON kalends_schedules (tenant, key)",
    "CREATE INDEX kalends_schedules_target ON kalends_schedules"
    " ((coalesce(task, entity)), tenant, key)",
    "CREATE INDEX kalends_schedules_wake ON kalends_schedules (wake_at) WHERE wake_at IS NOT NULL",
    "CREATE INDEX kalends_schedules_status ON kalends_schedules (status, tenant, key)"
    " WHERE status <> 'active'",
    *(
        f"CREATE INDEX kalends_schedules_{column} ON kalends_schedules ({column})"
        f" WHERE {column} IS NOT NULL"
        for column in ("entity", "provider", "declared", "lacking_since")
    ),
    "CREATE INDEX kalends_schedules_held ON kalends_schedules (id) WHERE held_since IS NOT NULL",
    "CREATE INDEX kalends_schedules_lists ON kalends_schedules (tenant) WHERE lists IS NOT NULL",
)
