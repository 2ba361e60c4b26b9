"""Creating and upgrading the schema."""

from kalends.calendars import zone_rules_version
from kalends.db.dialect import POSTGRES, Dialect, render
from kalends.db.session import Session
from kalends.errors import StoreError
from kalends.store import meta
from kalends.store.schema import STEPS

_ADVISORY_LOCK = int.from_bytes(b"kalends")

# Workers lock these two in either order. An upgrade takes both or neither, and lets go well before
# a deadlock is declared, so that it fails no one and never holds a queue of others behind it.
_LOCK_BUSY_TABLES = """DO $$
DECLARE
    usual text = current_setting('lock_timeout');
BEGIN
    LOOP
        BEGIN
            SET LOCAL lock_timeout = '200ms';
            LOCK TABLE kalends_runs, kalends_schedules;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_sleep(random());
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', usual, true);
END $$"""


class Migrations:
    def __init__(self, *, automatic: bool = True) -> None:
        self._automatic = automatic

    def is_current(self, session: Session) -> bool:
        version = stored_version(session)
        if version > len(STEPS):
            raise StoreError(
                f"the database has schema version {version}, and this Kalends knows only "
                f"{len(STEPS)}: upgrade Kalends"
            )
        if version < len(STEPS) and not self._automatic:
            raise StoreError(
                f"the database has schema version {version} and needs {len(STEPS)}: "
                "run `kalends migrate`, or apply what `kalends migrate --sql` prints"
            )
        return version == len(STEPS)

    def upgrade(self, session: Session) -> None:
        if session.dialect is POSTGRES:
            session.run(f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})")
        # Read again: another process may have done the work while this one waited for the lock.
        for statement in statements(session.dialect, stored_version(session)):
            session.run(statement)


def stored_version(session: Session) -> int:
    """The schema's version; 0 where there is none."""
    # Not to_regclass, whose cache can miss a table made while this transaction waited.
    find_table = (
        "SELECT 1 FROM pg_class WHERE relname = 'kalends_meta' AND pg_table_is_visible(oid)"
        if session.dialect is POSTGRES
        else "SELECT 1 FROM sqlite_master WHERE name = 'kalends_meta'"
    )
    return int(meta.read(session, meta.VERSION) or 0) if session.value(find_table) else 0


def statements(dialect: Dialect, from_version: int = 0) -> list[str]:
    """The SQL that leads from a version to the current one."""
    sql = [render(text, dialect) for step in STEPS[from_version:] for text in step[dialect.name]]
    if from_version == 0:
        sql.append(
            f"INSERT INTO kalends_meta VALUES ('{meta.VERSION}', '0'), "
            f"('{meta.ZONE_RULES}', '{zone_rules_version()}')"
        )
    elif sql and dialect is POSTGRES:
        sql.insert(0, _LOCK_BUSY_TABLES)
    if sql:
        sql.append(f"UPDATE kalends_meta SET value = '{len(STEPS)}' WHERE name = '{meta.VERSION}'")
    return sql
