"""The planner. It serves built-in calendars and providers alike, and touches no database."""

from typing import NamedTuple

from kalends.instants import HOUR, LATEST, Micros
from kalends.model.policies import CatchUp
from kalends.model.records import Outcome, Reason, Status
from kalends.planning.backlog import Backlog, span_order
from kalends.planning.excluding import judge
from kalends.planning.ledger import Entry, Ledger, Span
from kalends.planning.misfires import deal
from kalends.planning.timetable import Timetable

_MOST_PER_PLAN = 1_000
_LARGEST_RULE_CHANGE = 3 * HOUR


class Work(NamedTuple):
    """What a schedule has produced."""

    created: int | None = 0
    """None where producing makes nothing at all, because the target is gone."""
    unfinished: int | None = 0
    """None where producing leaves nothing to wait for, as with a row that no workflow tracks."""


class Plan(NamedTuple):
    ledger: Ledger
    entries: tuple[Entry, ...] = ()
    status: Status = Status.ACTIVE
    wake_at: Micros | None = None
    is_held: bool = False
    """Slots are waiting for the schedule's own work to end."""


def plan(
    timetable: Timetable, ledger: Ledger, now: Micros, work: Work, horizon: Micros = LATEST
) -> Plan:
    """Deal with what is due. Slots past `horizon`, which a provider has not named, are left."""
    max_runs = timetable.timing.max_runs
    is_endless = max_runs is None or work.created is None
    runs_left = _MOST_PER_PLAN + 1 if is_endless else (max_runs or 0) - (work.created or 0)
    if runs_left <= 0:
        return _spent(timetable, ledger, [], now)
    places = _places(timetable, work)
    if places <= 0 and timetable.overlap == "wait":
        return Plan(ledger, is_held=True)

    entries: list[Entry] = []
    debts, unnamed = _split_at_horizon(ledger.debts, horizon)
    fresh = fresh_span(timetable, ledger, min(now, horizon))
    cursor = fresh.through if fresh else ledger.cursor
    owed = judge(timetable, [*debts, fresh] if fresh else debts, entries)
    due, later = owed.split_owed(max(now, cursor))

    overlaps = ledger.overlaps
    if due and timetable.overlap == "skip" and work.unfinished:
        # A replay under way keeps its slots: only those that have just come due are consumed.
        replays = isinstance(timetable.timing.misfire, CatchUp)
        due, consumed = due.split_at(ledger.cursor) if replays else (Backlog(timetable, []), due)
        entries += consumed.skipped(Reason.OVERLAP)
        overlaps += 1 + entries[-1].coalesced if consumed else 0
    produced, halts = 0, False
    if due and places > 0:
        room = min(places, runs_left, _MOST_PER_PLAN)
        dealt, due, halts = deal(timetable, due, now, room, ledger.approved)
        entries += dealt
        produced = sum(entry.outcome is Outcome.PRODUCED for entry in dealt)

    debts = sorted([*due.spans, *later.spans, *unnamed], key=span_order)
    if produced == runs_left:
        return _spent(timetable, ledger._replace(cursor=cursor, debts=tuple(debts)), entries, now)
    ledger = ledger._replace(
        cursor=cursor,
        next_at=timetable.next_after(cursor if fresh else _dealt_through(ledger)),
        debts=tuple(debts),
        approved=ledger.approved if debts else None,
        overlaps=0 if produced else overlaps,
    )
    if halts:
        return Plan(ledger, tuple(entries), Status.HALTED)
    if ledger.next_at is None and not debts and horizon == LATEST:
        return _retired(ledger, entries, now, "Its calendar has no slot left.")
    is_held = bool(due) and produced >= places
    # Behind slots that a provider has yet to name, the next one cannot be reached.
    wakes = (None if unnamed else ledger.next_at, later.next_owed())
    wake_at = now if due and not is_held else min(filter(None, wakes), default=None)
    return Plan(ledger, tuple(entries), Status.ACTIVE, wake_at, is_held)


def fresh_span(timetable: Timetable, ledger: Ledger, now: Micros) -> Span | None:
    """The slots that have come due since the cursor last moved."""
    return timetable.trimmed(Span(_dealt_through(ledger), now))


def _dealt_through(ledger: Ledger) -> Micros:
    """Where the search for new slots starts.

    When a zone's rules change, the armed slot moves a little, and is found again. The slot before
    it may move too, to just past the cursor: that one has been dealt with, and is passed over.
    """
    if ledger.next_at is None:
        return ledger.cursor
    return max(ledger.cursor, ledger.next_at - _LARGEST_RULE_CHANGE - 1)


def _places(timetable: Timetable, work: Work) -> int:
    """How many more pieces of work may be unfinished at once."""
    if timetable.overlap == "allow" or work.unfinished is None:
        return _MOST_PER_PLAN + 1
    policy = timetable.timing.misfire
    return (policy.max_pending if isinstance(policy, CatchUp) else 1) - work.unfinished


def _split_at_horizon(debts: tuple[Span, ...], horizon: Micros) -> tuple[list[Span], list[Span]]:
    named, unnamed = [], []
    for debt in debts:
        if debt.source is not None or debt.through <= horizon:
            named.append(debt)
        else:
            named.append(debt._replace(through=horizon))
            unnamed.append(debt._replace(after=max(debt.after, horizon)))
    return named, unnamed


def _spent(timetable: Timetable, ledger: Ledger, entries: list[Entry], now: Micros) -> Plan:
    """After its last run a schedule has no slots. But what the log shows as deferred is closed."""
    deferred = Backlog(timetable, [debt for debt in ledger.debts if debt.is_deferred])
    end = min([ledger.cursor, *(debt.after for debt in ledger.debts if not debt.is_deferred)])
    note = f"It has reached max_runs, {timetable.timing.max_runs:,}."
    entries = entries + deferred.skipped(Reason.DISCARDED, note)
    return _retired(ledger._replace(cursor=end), entries, now, note)


def _retired(ledger: Ledger, entries: list[Entry], now: Micros, note: str) -> Plan:
    entry = Entry(Outcome.RETIRED, now, now, note=note)
    return Plan(Ledger(ledger.cursor, tally=ledger.tally), (*entries, entry), Status.RETIRED)
