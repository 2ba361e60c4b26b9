"""Everything that code may yet have to run, a page at a time."""

from typing import NamedTuple

from kalends.db.session import Session


class Pending(NamedTuple):
    id: int
    task: str
    arguments: str
    state: str


def pending_runs(session: Session, after: int, most: int) -> list[Pending]:
    """The runs that have not ended, and the failed ones, which someone may retry."""
    rows = session.run(
        f"""SELECT {", ".join(Pending._fields)} FROM kalends_runs
        WHERE id > :after AND (finished_at IS NULL OR state = 'failed') ORDER BY id LIMIT :most""",
        after=after,
        most=most,
    )
    return list(map(Pending._make, rows))
