"""Runs that a person asks of a schedule. They leave its cursor alone."""

from collections.abc import Iterable
from datetime import date
from itertools import islice

from kalends.errors import Conflict, InvalidInput, StateError
from kalends.instants import Micros, to_datetime
from kalends.model.records import Occurrence, Outcome, Status
from kalends.model.runs import Origin, Run
from kalends.model.schedule import first_instant, last_instant
from kalends.operations.core import Core
from kalends.operations.lookup import find
from kalends.operations.past import Past
from kalends.operations.producing import Step, write_entries
from kalends.operations.timetables import Timetables
from kalends.planning.ledger import Entry
from kalends.store import changes, log, runs
from kalends.store.schedules import Stored

_MOST_SLOTS = 100_000


def trigger(core: Core, who: str, key: str, tenant: str, tx: object) -> Run | Occurrence:
    with core.db.session(tx) as session:
        row, now = find(session, key, tenant), session.now()
    if row.status == Status.RETIRED:
        raise StateError(f"schedule {key!r} is retired: add a run of its task instead")
    return _produce(core, who, row, [now], Origin.TRIGGER, tx)[0]


def backfill(
    core: Core, who: str, key: str, start: date, end: date, force: bool, tenant: str, tx: object
) -> list[Run | Occurrence]:
    with core.db.session(tx) as session:
        past = Past(core, session, find(session, key, tenant))
    first, last = first_instant(start, past.zone), last_instant(end, past.zone, "end")
    if last < first:
        raise InvalidInput(f"end, {end}, is before start, {start}")
    if past.is_pruned(first) and not force:
        raise StateError(
            f"the log of {key!r} has been pruned as far back as {start}, so slots that did run "
            "would run again: pass force=True if that is intended"
        )
    slots = list(islice(past.slots(first - 1, min(last, past.dealt_through)), _MOST_SLOTS + 1))
    if len(slots) > _MOST_SLOTS:
        raise InvalidInput(f"the range has too many slots; the limit is {_MOST_SLOTS:,} at a time")
    ledger = past.row.ledger
    unowed = (slot for slot in slots if not ledger.owes(slot))
    return _produce(core, who, past.row, unowed, Origin.BACKFILL, tx)


def _produce(
    core: Core, who: str, row: Stored, slots: Iterable[Micros], origin: Origin, tx: object
) -> list[Run | Occurrence]:
    maker = core.entities.get(row.entity) if row.entity else None
    if row.entity and maker is None:
        raise StateError(f"schedule {row.key!r} makes rows of {row.entity}, which this app lacks")
    wanted = list(slots)
    if not wanted:
        return []
    with maker.transaction(core.db, tx) if maker else core.db.transaction(tx) as session:
        current, now = find(session, row.key, row.tenant, lock=True), session.now()
        if (current.id, current.entity) != (row.id, row.entity):
            raise Conflict(f"schedule {row.key!r} was replaced meanwhile: try again")
        if origin is Origin.BACKFILL:
            done = log.produced_slots(session, row.id, wanted[0], wanted[-1])
            wanted = [slot for slot in wanted if slot not in done]
        if not wanted:
            return []
        entries = [Entry(Outcome.PRODUCED, slot, slot, owed_at=now) for slot in wanted]
        timetable = Timetables(core, session, [current]).without_asking(current)
        step = Step(current, current.progress, entries, timetable)
        made = write_entries(session, [step], now, maker, origin)
        action, detail = "triggered", ""
        if origin is Origin.BACKFILL:
            first, last = (to_datetime(wanted[index]).isoformat() for index in (0, -1))
            action, detail = "backfilled", f"{len(wanted):,} slots, from {first} to {last}"
        noted = changes.Noted(
            row.id, row.tenant, row.key, now, row.cursor, who, action, detail, None
        )
        changes.append(session, [noted])
        if maker:
            return [*log.latest(session, row.id, wanted[0], wanted[-1], len(wanted))]
        return [*runs.by_ids(session, [each.run_id for each in made if each.run_id])]
