"""kalends_flows and kalends_trail. The lock on the application's row guards both."""

from collections.abc import Sequence
from typing import NamedTuple

from kalends.db.session import Batch, Row, Session
from kalends.instants import Micros
from kalends.store import runs, schedules
from kalends.store.filters import Where
from kalends.store.runs import Produced


class Place(NamedTuple):
    """Where a row stands in a workflow."""

    state: str
    run_id: int | None
    run_state: str | None
    """None if there is no run, or it has been deleted."""
    run: Produced
    """What the next step inherits: the tenant, the schedule and the slot."""


_PLACE = Batch("workflow text, tenant text, state text, run_id bigint, row_key text")
_MOVE = Batch("workflow text, from_state text, to_state text, run_id bigint, row_key text")
_ROW = Batch("workflow text, row_key text")


def places(session: Session, workflow: str, row_keys: list[str]) -> dict[str, Place]:
    rows = session.run(
        """SELECT row_key, flows.state, run_id, runs.state, task, arguments, flows.tenant,
            schedule_id, schedule_key, zone, slot, previous_slot, coalesced, origin, due_at
        FROM kalends_flows AS flows LEFT JOIN kalends_runs AS runs ON runs.id = run_id
        WHERE workflow = :workflow AND row_key {in_texts:row_keys}""",
        workflow=workflow,
        row_keys=row_keys,
    )
    return {row[0]: Place(row[1], row[2], row[3], Produced(*row[4:])) for row in rows}


def set_places(session: Session, rows: Sequence[tuple[str, str, str, int | None, str]]) -> None:
    """Each is a workflow, tenant, state, run and row key. With no run, the workflow has ended."""
    session.run_batch(
        """INSERT INTO kalends_flows (workflow, tenant, state, run_id, row_key, ended_at)
        SELECT workflow, tenant, state, run_id, row_key, CASE WHEN run_id IS NULL THEN {now} END
        FROM {given} WHERE TRUE
        ON CONFLICT (workflow, row_key) DO UPDATE SET tenant = excluded.tenant,
            state = excluded.state, run_id = excluded.run_id, ended_at = excluded.ended_at""",
        _PLACE,
        rows,
    )


def add_to_trail(
    session: Session, moves: Sequence[tuple[str, str | None, str, int | None, str]]
) -> None:
    """Each is a workflow, the state left, the state entered, the run that moved, and a row key."""
    session.run_batch(
        """INSERT INTO kalends_trail (workflow, from_state, to_state, run_id, row_key, at)
        SELECT workflow, from_state, to_state, run_id, row_key, {now} FROM {given}""",
        _MOVE,
        moves,
    )


def trail(session: Session, workflow: str, row_key: str) -> list[Row]:
    return session.run(
        """SELECT from_state, to_state, at, run_id FROM kalends_trail
        WHERE workflow = :workflow AND row_key = :row_key ORDER BY id""",
        workflow=workflow,
        row_key=row_key,
    )


def forget_trails(session: Session, rows: Sequence[Row]) -> None:
    """Each is a workflow and a row key."""
    session.run_batch(
        """DELETE FROM kalends_trail WHERE id {in_query}
            SELECT trail.id FROM {given} CROSS JOIN kalends_trail AS trail
            WHERE trail.workflow = given.workflow AND trail.row_key = given.row_key
        {end}""",
        _ROW,
        rows,
    )


def exempt_from_overlap(session: Session, run_id: int) -> None:
    session.run("UPDATE kalends_runs SET idle = 1 WHERE id = :id", id=run_id)


def close_steps(session: Session, run_ids: list[int]) -> None:
    """End steps that their rows have left: a waiting one has done its work, any other will not."""
    schedule_ids = session.column(
        """UPDATE kalends_runs SET state = 'succeeded', attempts = attempts + 1,
            finished_at = {now}, idle = NULL
        WHERE id {in_ints:ids} AND state = 'waiting' RETURNING schedule_id""",
        ids=run_ids,
    )
    unfinished = Where("finished_at IS NULL").add("id {in_ints:ids}", ids=run_ids)
    schedules.wake_held(session, schedule_ids + runs.cancel(session, unfinished))


def prune(session: Session, before: Micros, most: int) -> int:
    """Forget some workflows that ended before a time, and return how many."""
    ended = session.run(
        """DELETE FROM kalends_flows WHERE (workflow, row_key) IN (
            SELECT workflow, row_key FROM kalends_flows WHERE ended_at < :before
            ORDER BY ended_at LIMIT :most {skip_locked}
        ) RETURNING workflow, row_key""",
        before=before,
        most=most,
    )
    forget_trails(session, ended)
    return len(ended)
