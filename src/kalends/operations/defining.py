"""Deciding what a new or changed definition does to a stored schedule."""

from collections.abc import Iterable
from functools import lru_cache

from kalends.calendars import Provider
from kalends.db.session import Session
from kalends.errors import InvalidInput, StateError
from kalends.instants import Micros
from kalends.limits import storable
from kalends.model.policies import CatchUp
from kalends.model.records import Reason, Status
from kalends.model.schedule import Schedule, Timing
from kalends.model.targets import Target, Template
from kalends.model.timing_json import timing_to_text
from kalends.operations.core import Core
from kalends.operations.lookup import UNREADABLE, definition_of
from kalends.operations.revising import Revision, Subject, retired_if_spent, with_ledger
from kalends.operations.timetables import Timetables, list_names, unregistered
from kalends.planning import edits
from kalends.planning.ledger import Entry, Ledger
from kalends.planning.timetable import Timetable, read_timing
from kalends.store import schedules
from kalends.store.schedules import Stored

RETIRED_BY_HAND = "It was retired"

_DEFINING = ("name", "task", "entity", "arguments", "timing", "provider", "lists")
_timing_text = lru_cache(maxsize=256)(timing_to_text)


def row_for(schedule: Schedule) -> Stored:
    """A schedule as a row that is not stored yet."""
    if not isinstance(schedule, Schedule):
        raise InvalidInput(f"expected a Schedule, not {schedule!r:.60}")
    target, timing = schedule.target, schedule.timing
    return Stored(
        id=0,
        version=0,
        cursor=0,
        next_at=None,
        memo=None,
        status=Status.ACTIVE.value,
        wake_at=None,
        held_since=None,
        last_at=None,
        runs_created=0,
        failures=0,
        note=None,
        lacking_since=None,
        created_at=0,
        tenant=schedule.tenant,
        name=schedule.name,
        task=target.name if isinstance(target, Target) else None,
        entity=target.name if isinstance(target, Template) else None,
        arguments=target.payload,
        timing=_timing_text(timing),
        provider=timing.when.key if isinstance(timing.when, Provider) else None,
        lists=list_names(timing.stored_lists),
        declared=None,
        declarations=None,
        key=schedule.key,
    )


def check_provider(core: Core, timing: Timing) -> None:
    if not isinstance(timing.when, Provider):
        return
    provider = core.providers.get(timing.when.key)
    if provider is None:
        raise InvalidInput(unregistered(core, timing.when.key))
    policy = timing.misfire
    if (
        isinstance(policy, CatchUp)
        and policy.overflow == "skip_oldest"
        and not provider.deterministic
    ):
        raise InvalidInput(
            f"overflow='skip_oldest' needs a provider that always gives the same answer: register "
            f"{provider.key!r} with deterministic=True, or use overflow='halt'"
        )


def lock_for(session: Session, wanted: Iterable[Stored]) -> list[Subject]:
    """Pair each wanted row with the stored one that has its key, or with itself."""
    rows = list(wanted)
    keys: dict[str, list[str]] = {}
    for row in rows:
        keys.setdefault(row.tenant, []).append(row.key)
    stored = {
        (row.tenant, row.key): row
        for tenant in sorted(keys)
        for row in schedules.select(session, schedules.named(tenant, keys[tenant]), lock=True)
    }
    return [Subject(stored.get((row.tenant, row.key), row), row) for row in rows]


def put(core: Core, subject: Subject, timetables: Timetables, now: Micros) -> Revision:
    row, wanted = subject
    assert wanted is not None
    if not row.id:
        return retired_if_spent(created(wanted, timetables, now), now)
    if not (detail := difference(row, wanted)):
        return Revision(row)
    refuse_if_retired(row)
    return redefined(core, row, wanted, timetables, now)._replace(action="edited", detail=detail)


def created(row: Stored, timetables: Timetables, now: Micros, *, arm: bool = True) -> Revision:
    ledger = edits.opening(timetables.of(row), now)
    row = row._replace(created_at=now, cursor=ledger.cursor)
    if arm:
        ledger = edits.armed(timetables.of(row), ledger)
    return Revision(with_ledger(row, ledger, now), "created", _describe(row.timing))


def redefined(
    core: Core,
    row: Stored,
    wanted: Stored,
    timetables: Timetables,
    now: Micros,
    *,
    discard: bool = False,
    keep_period: bool = True,
) -> Revision:
    """Give a row another definition. What it owes is kept, or with `discard` logged."""
    edited = row._replace(**{name: getattr(wanted, name) for name in _DEFINING})
    timetables.lists_of(edited)
    if row.status in (Status.FAILED, Status.RETIRED, Status.BLOCKED):
        edited = edited._replace(status=Status.ACTIVE.value, note=None, failures=0)
    try:
        before = row.ledger
        old = _former(core, row, timetables)
    except UNREADABLE:
        # What it owed cannot be told, so the new calendar takes over from the same cursor.
        ledger = edits.armed(timetables.of(edited, fresh=True), Ledger(row.cursor))
        return retired_if_spent(Revision(with_ledger(edited, ledger, now)), now)

    was, becomes = old.timing, read_timing(edited.timing)
    is_over = row.status == Status.RETIRED
    ledger = Ledger(max(row.cursor, now)) if is_over else before
    if not (discard or is_over or _slots_differ(was, becomes)):
        revised = with_ledger(edited, edits.reopened(ledger, now), now)
        return Revision(revised, former_timing=row.timing if was != becomes else None)

    entries: list[Entry] = []
    if discard:
        ledger, entries = edits.discarded(old, ledger, now, Reason.DISCARDED)
    ledger = edits.reopened(edits.detached(old, ledger, now), now)
    # An earlier edit may have moved the cursor ahead, past slots that its period had no room for.
    ledger = ledger._replace(cursor=max(now, row.last_at or now), tally=None)
    new = timetables.of(edited._replace(cursor=ledger.cursor, next_at=None, memo=None), fresh=True)
    if keep_period and not is_over and edits.shares_period(was, becomes):
        born = edits.opening(old, row.created_at).cursor
        ledger = edits.keeping_period(old, new, before, ledger, now, born)
    if edited.status == Status.ACTIVE:
        edited = edited._replace(note=None)
    revised = with_ledger(edited, edits.armed(new, ledger), now)
    return retired_if_spent(Revision(revised, entries=entries, former_timing=row.timing), now)


def refuse_if_retired(row: Stored) -> None:
    """One that merely ran out of slots may be given more."""
    if is_retired_for_good(row):
        raise StateError(f"schedule {row.key!r} was retired for good: delete it to reuse its key")


def is_retired_for_good(row: Stored) -> bool:
    return row.status == Status.RETIRED and (row.note or "").startswith(RETIRED_BY_HAND)


def difference(row: Stored, wanted: Stored) -> str:
    """What changes, in words; "" if nothing does."""
    if all(getattr(row, name) == getattr(wanted, name) for name in _DEFINING):
        return ""
    try:
        old, new = vars(definition_of(row)), vars(definition_of(wanted))
        changed = (name for name in new if old[name] != new[name])
        return storable("; ".join(f"{name}: {old[name]} -> {new[name]}" for name in changed))
    except UNREADABLE:
        return "Replaced a definition that could not be read"


def _former(core: Core, row: Stored, timetables: Timetables) -> Timetable:
    if row.provider and row.provider not in core.providers:
        # Its code is gone, so all that can still be owed is what it has already named.
        return timetables.without_asking(row)
    return timetables.of(row)


def _slots_differ(old: Timing, new: Timing) -> bool:
    return (old.when, old.zone, old.start, old.until) != (new.when, new.zone, new.start, new.until)


@lru_cache(maxsize=256)
def _describe(timing: str) -> str:
    read = read_timing(timing)
    return storable(f"{read.when} ({read.zone})", 300)
