"""Accepted notifications, their deliveries (which are also the inbox), and preferences."""

IN_INBOX = "channel = 'inbox' AND state = 'delivered'"
UNREAD = f"{IN_INBOX} AND read_at IS NULL"

TABLES = (
    """CREATE TABLE kalends_notifications (
    id {id},
    accepted_at bigint NOT NULL,
    aged smallint NOT NULL DEFAULT 0,  -- 1 once it has outlived the hub's retention.
    tenant {name} NOT NULL,
    key {name} NOT NULL,
    content text  -- NULL once only the key is remembered.
)""",
    "CREATE UNIQUE INDEX kalends_notifications_key ON kalends_notifications (tenant, key)",
    "CREATE INDEX kalends_notifications_age ON kalends_notifications (aged, accepted_at)",
    """CREATE TABLE kalends_deliveries (
    id {id},
    notification_id bigint NOT NULL,
    run_id bigint,  -- The run that delivers it, unless acceptance settled it.
    finished_at bigint,
    read_at bigint,
    attempts integer NOT NULL,
    state text NOT NULL,
    tenant {name} NOT NULL,
    recipient {name} NOT NULL,
    channel {name} NOT NULL,
    cause text
)""",
    "CREATE UNIQUE INDEX kalends_deliveries_name"
    " ON kalends_deliveries (notification_id, recipient, channel)",
    "CREATE INDEX kalends_deliveries_state ON kalends_deliveries (state, id)"
    " WHERE state <> 'delivered'",
    "CREATE INDEX kalends_deliveries_tenant ON kalends_deliveries (tenant, id) WHERE tenant <> ''",
    "CREATE INDEX kalends_deliveries_inbox ON kalends_deliveries (recipient, tenant, id)"
    f" WHERE {IN_INBOX}",
    "CREATE INDEX kalends_deliveries_unread ON kalends_deliveries (recipient, tenant, id)"
    f" WHERE {UNREAD}",
    """CREATE TABLE kalends_preferences (
    tenant {name} NOT NULL,
    recipient {name} NOT NULL,
    category {name} NOT NULL,
    channel {name} NOT NULL,
    enabled smallint NOT NULL,
    PRIMARY KEY (tenant, recipient, category, channel)
)""",
    """CREATE TABLE kalends_quiet_hours (
    tenant {name} NOT NULL,
    recipient {name} NOT NULL,
    starts text NOT NULL,
    ends text NOT NULL,
    zone text NOT NULL,
    PRIMARY KEY (tenant, recipient)
)""",
)
