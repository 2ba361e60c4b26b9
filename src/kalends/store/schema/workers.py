"""Who is running, and what their code has."""

TABLES = (
    """CREATE TABLE kalends_workers (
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
)""",
    """CREATE TABLE kalends_abilities (
    kind text NOT NULL,
    name {name} NOT NULL,
    worker_id bigint NOT NULL,
    PRIMARY KEY (kind, name, worker_id)
)""",
    "CREATE INDEX kalends_abilities_worker ON kalends_abilities (worker_id)",
)
