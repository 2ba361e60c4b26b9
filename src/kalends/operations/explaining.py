"""Saying what happened at an instant, and what is coming."""

from datetime import datetime
from itertools import islice

from kalends.instants import LATEST, SECOND, Micros, maybe_datetime, to_datetime, to_micros
from kalends.model.records import (
    DEALT_WITH,
    Explanation,
    Occurrence,
    Outcome,
    Reason,
    Slot,
    Status,
    Verdict,
    standing_for,
)
from kalends.model.runs import Run, State
from kalends.operations.core import Core
from kalends.operations.lookup import find
from kalends.operations.past import Past
from kalends.operations.timetables import Timetables
from kalends.planning.ledger import Span
from kalends.planning.timetable import Timetable
from kalends.store import log, runs

_BECAUSE = {
    Reason.OVERLAP: "earlier work had not ended (overlap)",
    Reason.EXCLUDED: "it is excluded",
    Reason.LATE: "it was too late when a worker looked",
    Reason.TOO_OLD: "it was older than max_age when a worker looked",
    Reason.OVERFLOW: "the backlog was over max_occurrences",
    Reason.PAUSED: "the schedule was paused",
    Reason.DISCARDED: "the backlog was discarded",
}


def why(core: Core, key: str, instant: datetime, tenant: str) -> Explanation:
    at = to_micros(instant)
    with core.db.session() as session:
        past = Past(core, session, find(session, key, tenant))
        exact = log.page(session, log.LogFilter(past.row.id, since=at, until=at), limit=100)
        exact.sort(key=lambda entry: (entry.outcome is not Outcome.PRODUCED, entry.manual))
        entries = exact + log.stretches_over(session, past.row.id, at)
        own = (each for each in (*exact, standing_for(entries)) if each)
        entry = next((each for each in own if each.outcome in DEALT_WITH), None)
        run = runs.by_ids(session, [entry.run_id]) if entry and entry.run_id else []
    words = _Words(past, at)
    if entry and entry.due_at == to_datetime(at):
        return words.dealt_with(entry, *run)
    debt = past.row.ledger.owes(at)
    if not (debt or entry) and past.born < at <= past.row.cursor and past.is_pruned(at):
        return words.say(Verdict.PRUNED, "is past retention: the log of that time has been pruned")
    if not debt and (not_a_slot := words.not_a_slot()):
        return not_a_slot
    if debt and not words.is_in(debt):
        return words.say(Verdict.NOT_A_SLOT, "is not one of its slots")
    if debt and debt.is_deferred:
        return words.deferred(next((e for e in entries if e.outcome is Outcome.DEFERRED), None))
    return words.dealt_with(entry, *run) if entry and not debt else words.unlogged(debt)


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


class _Words:
    """The sentences about one instant, with times in the schedule's zone."""

    def __init__(self, past: Past, at: Micros) -> None:
        self._past = past
        self._at = at

    def say(
        self, verdict: Verdict, rest: str, entry: Occurrence | None = None, run: Run | None = None
    ) -> Explanation:
        return Explanation(verdict, f"{self._time(self._at)} {rest.rstrip('.')}.", entry, run)

    def dealt_with(self, entry: Occurrence, run: Run | None = None) -> Explanation:
        if entry.outcome is Outcome.UNKNOWN_TARGET:
            return self.say(Verdict.SKIPPED, f"produced nothing. {entry.note}", entry)
        if entry.reason:
            detail = f" ({entry.note})" if entry.note else ""
            rest = f"was skipped because {_BECAUSE[entry.reason]}{detail}"
            return self.say(Verdict.SKIPPED, rest, entry)
        work = f"run {entry.run_id}" if entry.row is None else f"row {entry.row}"
        if run and entry.row is None:
            work += f", which {_fate(run)}"
        if entry.due_at == to_datetime(self._at):
            how = "was run by hand, and produced" if entry.manual else "produced"
            return self.say(Verdict.PRODUCED, f"{how} {work}", entry, run)
        oldest = self._time(to_micros(entry.due_at))
        rest = f"was missed, and coalesced with the slot of {oldest} into {work}"
        return self.say(Verdict.COALESCED, rest, entry, run)

    def deferred(self, entry: Occurrence | None) -> Explanation:
        detail = f" ({entry.note})" if entry else ""
        return self.say(Verdict.DEFERRED, f"is deferred by an exclusion{detail}", entry)

    def not_a_slot(self) -> Explanation | None:
        past, at = self._past, self._at
        timetable = past.timetable_at(at)
        if timetable is None:
            return self.say(Verdict.NOT_A_SLOT, "is not a slot: an edit left its period full")
        following = timetable.next_after(at - 1)
        if following != at:
            hint = f"; the next is {self._time(following)}" if following else ""
            return self.say(Verdict.NOT_A_SLOT, f"is not one of its slots{hint}")
        if at <= past.born:
            stored = self._time(past.row.created_at)
            return self.say(Verdict.NOT_A_SLOT, f"is before the schedule was stored, at {stored}")
        if past.row.status == Status.RETIRED and at > past.row.cursor:
            return self.say(Verdict.NOT_A_SLOT, f"is after the schedule's end. {past.row.note}")
        return None

    def is_in(self, debt: Span) -> bool:
        if isinstance(debt.source, tuple):
            return self._at in debt.source
        return self.not_a_slot() is None

    def unlogged(self, debt: Span | None) -> Explanation:
        past, row = self._past, self._past.row
        status = f"the schedule is {row.status}" + (f" ({row.note})" if row.note else "")
        if self._at > past.now:
            detail = "" if row.status == Status.ACTIVE else f", and {status}"
            return self.say(Verdict.NOT_YET, f"is a slot that has not come yet{detail}")
        if not debt and self._at <= row.cursor:
            return self.say(Verdict.NOT_A_SLOT, "was not a slot when it came: the calendar changed")
        if row.status != Status.ACTIVE or row.note:
            cause = status
        elif debt or row.held_since:
            cause = "it is waiting for earlier work to end"
        else:
            cause = "no worker has looked at it"
        return self.say(Verdict.NEVER_LOOKED, f"is owed and has not been dealt with: {cause}")

    def _time(self, instant: Micros) -> str:
        local = to_datetime(instant).astimezone(self._past.zone)
        clock = "%H:%M:%S" if instant % (60 * SECOND) else "%H:%M"
        return f"{local:%Y-%m-%d {clock} %Z}"


def _fate(run: Run) -> str:
    if run.state is State.FAILED and run.errors:
        error = run.errors[-1]
        return f"failed: {error.type}: {error.message:.200}"
    if run.state is State.SCHEDULED:
        return "is waiting to be retried" if run.attempts else "no worker has started yet"
    verb = {State.RUNNING: "is ", State.WAITING: "is ", State.CANCELLED: "was "}.get(run.state, "")
    return f"{verb}{run.state}"
