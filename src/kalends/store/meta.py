"""Single facts about the database as a whole."""

from kalends.db.session import Session

VERSION = "version"
ZONE_RULES = "zone_rules"
"""The newest zone database by which schedules have been armed."""
LOG_PRUNED_BEFORE = "log_pruned_before"


def read(session: Session, name: str) -> str | None:
    value: str | None = session.value(
        "SELECT value FROM kalends_meta WHERE name = :name", name=name
    )
    return value


def write(session: Session, name: str, value: str) -> None:
    session.run(
        """INSERT INTO kalends_meta VALUES (:name, :value)
        ON CONFLICT (name) DO UPDATE SET value = excluded.value""",
        name=name,
        value=value,
    )
