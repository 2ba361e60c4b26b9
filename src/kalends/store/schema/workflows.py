"""Where each row stands in each workflow, and how it got there."""

TABLES = (
    """CREATE TABLE kalends_flows (
    run_id bigint,  -- The one run that may act on the row next; NULL once the workflow has ended.
    ended_at bigint,
    workflow {name} NOT NULL,
    row_key {name} NOT NULL,
    tenant text NOT NULL,
    state text NOT NULL,
    PRIMARY KEY (workflow, row_key)
)""",
    "CREATE INDEX kalends_flows_ended ON kalends_flows (ended_at) WHERE ended_at IS NOT NULL",
    """CREATE TABLE kalends_trail (
    id {id},
    at bigint NOT NULL,
    run_id bigint,
    workflow {name} NOT NULL,
    row_key {name} NOT NULL,
    from_state text,
    to_state text NOT NULL
)""",
    "CREATE INDEX kalends_trail_row ON kalends_trail (workflow, row_key, id)",
)
