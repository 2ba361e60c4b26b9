"""Saying what happened at an instant, and what is coming."""

from datetime import datetime
from itertools import islice

from kalends.db.session import Session
from kalends.instants import LATEST, Micros, maybe_datetime, to_datetime, to_micros
from kalends.model.records import (
    DEALT_WITH,
    Explanation,
    Occurrence,
    Outcome,
    Slot,
    Status,
    Verdict,
    standing_for,
)
from kalends.model.runs import State
from kalends.operations.core import Core
from kalends.operations.lookup import find
from kalends.operations.past import Past
from kalends.operations.sentences import Facts, Lack, Words
from kalends.operations.timetables import Timetables
from kalends.planning.ledger import Span
from kalends.planning.timetable import Timetable
from kalends.store import changes, log, runs, workers
from kalends.store.schedules import Stored
from kalends.store.workers import Kind


def why(core: Core, key: str, instant: datetime, tenant: str) -> Explanation:
    at = to_micros(instant)
    with core.db.session() as session:
        past = Past(core, session, find(session, key, tenant))
        entry, deferral = _logged(session, past.row.id, at)
        is_earlier = not entry and at <= past.born
        deletion = changes.deletion_since(session, tenant, key, at) if is_earlier else None
        if deletion:
            entry, _ = _logged(session, deletion.schedule_id, at)
        words = Words(past, at, _facts(session, past.row, entry)._replace(deletion=deletion))
    if entry and entry.due_at == to_datetime(at):
        return words.dealt_with(entry)
    debt = past.row.ledger.owes(at)
    if not (debt or entry) and past.born < at <= past.row.cursor and past.is_pruned(at):
        return words.say(Verdict.PRUNED, "is past retention: the log of that time has been pruned")
    if not debt and (not_a_slot := words.not_a_slot()):
        return not_a_slot
    if debt and not words.is_in(debt):
        return words.say(Verdict.NOT_A_SLOT, "is not one of its slots")
    if debt and debt.is_deferred:
        return words.deferred(deferral)
    return words.dealt_with(entry) if entry and not debt else words.unlogged(debt)


def _logged(
    session: Session, schedule_id: int, at: Micros
) -> tuple[Occurrence | None, Occurrence | None]:
    """The entry that dealt with an instant, and the one that deferred it."""
    exact = log.page(session, log.LogFilter(schedule_id, since=at, until=at), limit=100)
    exact.sort(key=lambda entry: (entry.outcome is not Outcome.PRODUCED, entry.manual))
    entries = exact + log.stretches_over(session, schedule_id, at)
    own = (each for each in (*exact, standing_for(entries)) if each)
    return (
        next((each for each in own if each.outcome in DEALT_WITH), None),
        next((each for each in entries if each.outcome is Outcome.DEFERRED), None),
    )


def _facts(session: Session, row: Stored, entry: Occurrence | None) -> Facts:
    if not entry:
        return Facts(lacking=_lacking(session, {"declared": row.declared, "entity": row.entity}))
    run = next(iter(runs.by_ids(session, [entry.run_id])), None) if entry.run_id else None
    if not run or run.state is not State.SCHEDULED:
        return Facts(run)
    return Facts(run, runs.ready_at(session, run.id), _lacking(session, {"task": run.task}))


def _lacking(session: Session, needs: dict[Kind, str | None]) -> Lack | None:
    if not workers.any_live(session):
        return "worker"
    for kind, name in needs.items():
        if name and not workers.any_live_has(session, kind, name):
            return kind
    return None


def preview(core: Core, key: str, count: int, tenant: str) -> list[Slot]:
    with core.db.session() as session:
        row, now = find(session, key, tenant), session.now()
        timetables = Timetables(core, session, [row])
    if row.status == Status.RETIRED:
        return []
    return coming_slots(timetables.of(row), max(now, row.cursor), count, row.runs_created)


def coming_slots(timetable: Timetable, after: Micros, count: int, created: int = 0) -> list[Slot]:
    blackouts, max_runs = timetable.blackouts, timetable.timing.max_runs
    slots = []
    for at in islice(timetable.slots(Span(after, LATEST)), count):
        if max_runs is not None and created >= max_runs:
            break
        window = blackouts and blackouts.next_window(at - 1, at)
        if blackouts and window:
            release = maybe_datetime(blackouts.release(at))
            slots.append(Slot(to_datetime(at), True, window.reason or None, release))
        else:
            slots.append(Slot(to_datetime(at)))
        created += not window or window.defer
    return slots
