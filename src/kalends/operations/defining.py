"""Deciding what a new or changed definition does to a stored schedule."""

from collections.abc import Iterable
from functools import lru_cache

from kalends.calendars import Provider
from kalends.db.session import Session
from kalends.errors import InvalidInput, ProviderError, StateError
from kalends.instants import Micros, to_datetime
from kalends.limits import storable
from kalends.model.policies import CatchUp
from kalends.model.records import Status
from kalends.model.schedule import Schedule, Timing
from kalends.model.targets import Target, Template
from kalends.model.timing_json import timing_to_text
from kalends.operations.core import Core
from kalends.operations.lookup import UNREADABLE, definition_of
from kalends.operations.revising import Revision, Subject, retired_if_spent, with_ledger
from kalends.operations.timetables import Timetables, list_names, lists_used, unregistered
from kalends.planning import edits
from kalends.planning.asking import horizon
from kalends.planning.ledger import Entry, Ledger
from kalends.planning.periods import Life
from kalends.planning.timetable import Timetable, read_timing
from kalends.store import holidays, schedules
from kalends.store.schedules import Stored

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
        retired_for_good=None,
        paused_at=None,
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
    _lock_lists(session, rows)
    stored = {
        (row.tenant, row.key): row
        for tenant in sorted(keys)
        for row in schedules.select(session, schedules.named(tenant, keys[tenant]), lock=True)
    }
    return [Subject(stored.get((row.tenant, row.key), row), row) for row in rows]


def _lock_lists(session: Session, rows: list[Stored]) -> None:
    """An edit of a list that has not committed would not see these rows, nor they it.

    Not a shared lock: two callers who went on to edit the list would deadlock.
    """
    for tenant, names in sorted(lists_used(rows).items()):
        holidays.read(session, tenant, names, lock=True)


def put(core: Core, subject: Subject, timetables: Timetables, now: Micros) -> Revision:
    row, wanted = subject
    assert wanted is not None
    if wanted.provider:
        check_provider(core, read_timing(wanted.timing))
    if not row.id:
        return created(wanted, timetables, now)
    detail = difference(row, wanted)
    if row.status == Status.ORPHANED:  # No code declares it any more, so the caller adopts it.
        row = row._replace(status=Status.ACTIVE.value, note=None, declared=None, declarations=None)
        detail = detail or "No longer declared in code"
    if not detail:
        return Revision(row)
    refuse_if_retired(row)
    return redefined(core, row, wanted, timetables, now)._replace(action="edited", detail=detail)


def created(row: Stored, timetables: Timetables, now: Micros, *, arm: bool = True) -> Revision:
    """A new row. If it comes with a cursor, it owes nothing from before that."""
    timetable = timetables.of(row)
    ledger = edits.opening(timetable, now)
    ledger = ledger._replace(cursor=max(ledger.cursor, row.cursor or ledger.cursor))
    if arm:
        ledger = edits.armed(timetable, ledger)
    row = with_ledger(row._replace(created_at=now), ledger, now)
    revision = Revision(row, "created", _describe(row.timing))
    return retired_if_spent(revision, timetable, now) if arm else revision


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
    if row.status in (Status.FAILED, Status.RETIRED, Status.BLOCKED):
        edited = edited._replace(status=Status.ACTIVE.value, note=None, failures=0)
    new = timetables.of(edited._replace(next_at=None, memo=None))
    if not is_readable(row):
        # What it owed cannot be told, so the new calendar takes over from the same cursor.
        edited = with_ledger(edited, edits.armed(new, Ledger(row.cursor)), now)
        return retired_if_spent(Revision(edited), new, now)

    was = read_timing(row.timing)
    if not (discard or row.status == Status.RETIRED or _slots_differ(was, new.timing)):
        edited = with_ledger(edited, edits.reopened(row.ledger, now), now)
        revision = Revision(edited, former_timing=None if was == new.timing else row.timing)
        return (
            revision
            if was.max_runs == new.timing.max_runs
            else retired_if_spent(revision, new, now)
        )

    # Mending a provider's config, or starting afresh from now, must work though it cannot answer.
    insists = not keep_period if discard else wanted.provider == row.provider
    old, ledger, entries = _left_behind(core, row, timetables, now, discard, insists)
    ledger = edits.switched(old, new, ledger, now, life_of(row, old), keep_period=keep_period)
    if edited.status == Status.ACTIVE:
        edited = edited._replace(note=None)
    revision = Revision(with_ledger(edited, ledger, now), entries=entries, former_timing=row.timing)
    revision = retired_if_spent(revision, new, now)
    return (
        revision._replace(entries=())
        if row.status == revision.row.status == Status.RETIRED
        else revision
    )


def life_of(row: Stored, timetable: Timetable) -> Life:
    return Life(edits.opening(timetable, row.created_at).cursor, row.last_at)


def _left_behind(
    core: Core, row: Stored, timetables: Timetables, now: Micros, discard: bool, insists: bool
) -> tuple[Timetable, Ledger, list[Entry]]:
    """The calendar that is being replaced, and the ledger with its backlog kept or logged."""

    def leave(old: Timetable, through: Micros) -> tuple[Timetable, Ledger, list[Entry]]:
        if not discard:
            return old, edits.detached(old, row.ledger, through), []
        ledger, entries = edits.discarded(old, row.ledger, now)
        return old, edits.detached(old, ledger, now), entries

    old = timetables.without_asking(row)
    if row.status == Status.RETIRED:
        ended = old.timing._replace(until=to_datetime(row.cursor))
        return leave(Timetable(ended, timetables.lists_of(row), old.answers), now)
    if row.provider is None or row.provider in core.providers:
        try:
            return leave(timetables.of(row), now)
        except ProviderError as error:
            if not insists:
                raise ProviderError(
                    f"the slots that {row.key!r} owes are not known, because {error}: try again, "
                    "or reschedule with mode='from_now', which discards them uncounted"
                ) from error
    # The new calendar takes over from the last slot that the provider named, so that no stretch
    # of time is left without one.
    return leave(old, min(now, horizon(old, row.ledger)))


def refuse_if_retired(row: Stored) -> None:
    """One that merely ran out of slots may be given more."""
    if row.retired_for_good:
        raise StateError(f"schedule {row.key!r} was retired for good: delete it to reuse its key")


def difference(row: Stored, wanted: Stored) -> str:
    """What changes, in words; "" if nothing does."""
    is_same = all(getattr(row, name) == getattr(wanted, name) for name in _DEFINING)
    if is_same and row.status != Status.FAILED:
        return ""
    if not is_readable(row):
        return "Replaced a stored form that could not be read"
    old, new = vars(definition_of(row)), vars(definition_of(wanted))
    changed = (name for name in new if old[name] != new[name])
    return storable("; ".join(f"{name}: {old[name]} -> {new[name]}" for name in changed))


def is_readable(row: Stored) -> bool:
    try:
        _ = definition_of(row).target.arguments, row.ledger
    except UNREADABLE:
        return False
    return True


def _slots_differ(old: Timing, new: Timing) -> bool:
    return (old.when, old.zone, old.start, old.until) != (new.when, new.zone, new.start, new.until)


@lru_cache(maxsize=256)
def _describe(timing: str) -> str:
    read = read_timing(timing)
    return storable(f"{read.when} ({read.zone})", 300)
