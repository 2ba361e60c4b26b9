"""The tables, as the steps that build them. A released step never changes: add another."""

from kalends.store.schema import (
    holidays,
    log,
    notifications,
    runs,
    schedules,
    search,
    workers,
    workflows,
)

_META = ("CREATE TABLE kalends_meta (name {name} PRIMARY KEY, value text NOT NULL)",)

_POSTGRES_ONLY = (
    "INSERT INTO kalends_meta VALUES ('identity', CAST(gen_random_uuid() AS text))",
    # Claims walk over dead index entries until a vacuum, which by default waits for a fifth of
    # the table, history included, to die.
    *(
        f"ALTER TABLE {table} SET (autovacuum_vacuum_scale_factor = 0.01,"
        " autovacuum_vacuum_threshold = 10000, vacuum_index_cleanup = on)"
        for table in ("kalends_runs", "kalends_schedules")
    ),
)

_PARTS = (runs, schedules, log, workers, holidays, workflows, notifications)
_FIRST = (*_META, *(statement for part in _PARTS for statement in part.TABLES))

_SECOND = (
    "ALTER TABLE kalends_schedules ADD COLUMN paused_at bigint",
    "ALTER TABLE kalends_schedules ADD COLUMN retired_for_good smallint",
    "UPDATE kalends_schedules SET retired_for_good = 1"
    " WHERE status = 'retired' AND substr(note, 1, 14) = 'It was retired'",
    "CREATE INDEX kalends_runs_unsuccessful ON kalends_runs (schedule_id, state, id)"
    " WHERE schedule_id IS NOT NULL AND finished_at IS NOT NULL AND state <> 'succeeded'",
    "DROP INDEX kalends_runs_tenant_state",
    "CREATE INDEX kalends_runs_tenant_state ON kalends_runs (tenant, state, id)"
    " WHERE tenant <> '' AND state <> 'succeeded'",
)

STEPS: tuple[dict[str, tuple[str, ...]], ...] = (
    {"sqlite": _FIRST, "postgresql": (*_FIRST, *_POSTGRES_ONLY)},
    {"sqlite": (*_SECOND, *search.SQLITE), "postgresql": (*_SECOND, *search.POSTGRES)},
)
"""The statements that lead to each version, by dialect."""
