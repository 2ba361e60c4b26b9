"""kalends_preferences and kalends_quiet_hours: what each recipient wants, and when."""

from collections.abc import Sequence

from kalends.db.session import Batch, Row, Session

_RECIPIENTS = Batch("tenant text, recipient text")
_THEIRS = "tenant = :tenant AND recipient = :recipient"


def put(session: Session, tenant: str, recipient: str, rule: tuple[str, str, bool]) -> None:
    category, channel, enabled = rule
    session.run(
        """INSERT INTO kalends_preferences
        VALUES (:tenant, :recipient, :category, :channel, :enabled)
        ON CONFLICT (tenant, recipient, category, channel)
        DO UPDATE SET enabled = excluded.enabled""",
        tenant=tenant,
        recipient=recipient,
        category=category,
        channel=channel,
        enabled=int(enabled),
    )


def delete(session: Session, tenant: str, recipient: str, category: str, channel: str) -> None:
    session.run(
        f"""DELETE FROM kalends_preferences
        WHERE {_THEIRS} AND category = :category AND channel = :channel""",
        tenant=tenant,
        recipient=recipient,
        category=category,
        channel=channel,
    )


def of(session: Session, recipients: Sequence[tuple[str, str]]) -> list[Row]:
    """The tenant, recipient, category, channel and switch of each rule of these recipients."""
    return session.run_batch(
        """SELECT rules.tenant, rules.recipient, category, channel, enabled
        FROM {given} CROSS JOIN kalends_preferences AS rules
        WHERE rules.tenant = given.tenant AND rules.recipient = given.recipient""",
        _RECIPIENTS,
        recipients,
    )


def put_quiet_hours(
    session: Session, tenant: str, recipient: str, starts: str, ends: str, zone: str
) -> None:
    session.run(
        """INSERT INTO kalends_quiet_hours VALUES (:tenant, :recipient, :starts, :ends, :zone)
        ON CONFLICT (tenant, recipient)
        DO UPDATE SET starts = excluded.starts, ends = excluded.ends, zone = excluded.zone""",
        tenant=tenant,
        recipient=recipient,
        starts=starts,
        ends=ends,
        zone=zone,
    )


def delete_quiet_hours(session: Session, tenant: str, recipient: str) -> None:
    sql = f"DELETE FROM kalends_quiet_hours WHERE {_THEIRS}"
    session.run(sql, tenant=tenant, recipient=recipient)


def quiet_hours(session: Session, tenant: str, recipient: str) -> Row | None:
    sql = f"SELECT starts, ends, zone FROM kalends_quiet_hours WHERE {_THEIRS}"
    rows = session.run(sql, tenant=tenant, recipient=recipient)
    return rows[0] if rows else None
