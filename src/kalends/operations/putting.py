"""Putting many schedules, all or none."""

from collections.abc import Sequence

from kalends.db.session import Session
from kalends.errors import InvalidInput, KalendsError
from kalends.instants import Micros
from kalends.model.schedule import Schedule
from kalends.operations import defining
from kalends.operations.core import Core
from kalends.operations.revising import Revision, Subject, revise
from kalends.operations.timetables import Timetables
from kalends.store.schedules import Stored


def put_all(
    core: Core, who: str, definitions: Sequence[Schedule], tx: object, *, dry_run: bool = False
) -> list[Revision]:
    """What became of each. A dry run makes the same decisions, so it meets the same refusals."""
    rows: dict[tuple[str, str], Stored] = {}
    for definition in definitions:
        row = defining.row_for(definition)
        if rows.setdefault((row.tenant, row.key), row) is not row:
            raise InvalidInput(f"two of the schedules have the key {row.key!r}")
    unwritten: dict[tuple[str, str], Revision] = {}

    def lock(session: Session) -> list[Subject]:
        for name in core.entities.keys() & {row.entity for row in rows.values()}:
            core.entities[name].check_home(session)
        return defining.lock_for(session, rows.values())

    def decide(subject: Subject, timetables: Timetables, now: Micros) -> Revision:
        row = subject.row
        try:
            revision = defining.put(core, subject, timetables, now)
        except KalendsError as error:
            raise type(error)(f"{row.key!r}: {error}") from error.__cause__
        if not dry_run:
            return revision
        unwritten[row.tenant, row.key] = revision
        return Revision(row)

    revisions = revise(core, who, tx, lock, decide)
    return [unwritten[name] for name in rows] if dry_run else revisions
