"""What becomes of a ledger when its schedule is created, edited or resumed."""

from typing import NamedTuple

from kalends.instants import Micros
from kalends.model.records import Reason
from kalends.model.schedule import Timing, first_instant
from kalends.model.timing_json import timing_to_text
from kalends.planning.asking import horizon
from kalends.planning.backlog import Backlog
from kalends.planning.excluding import judge
from kalends.planning.ledger import Entry, Ledger
from kalends.planning.periods import Life, across_edit
from kalends.planning.planner import fresh_span
from kalends.planning.timetable import Timetable


class Pause(NamedTuple):
    since: Micros
    reason: str | None


def opening(timetable: Timetable, now: Micros) -> Ledger:
    """A new schedule owes nothing from before now, unless `backfill_from` says so."""
    since = timetable.timing.backfill_from
    return Ledger(min(now, first_instant(since, timetable.zone) - 1) if since else now)


def armed(timetable: Timetable, ledger: Ledger) -> Ledger:
    return ledger._replace(next_at=timetable.next_after(ledger.cursor), outage=None)


def switched(
    old: Timetable, new: Timetable, ledger: Ledger, now: Micros, life: Life, *, keep_period: bool
) -> Ledger:
    """The ledger, once `detached` from the old calendar, armed by the new."""
    # An earlier edit may have moved the cursor ahead, past slots that its period had no room for.
    cursor = min(ledger.cursor, max(now, life.last_at or now))
    ledger = reopened(ledger._replace(cursor=cursor), now)
    return armed(new, across_edit(old, new, ledger, now, life, keep=keep_period))


def detached(timetable: Timetable, ledger: Ledger, through: Micros) -> Ledger:
    """The ledger with all that is owed tied to this calendar, which is about to be replaced."""
    timing = timetable.timing
    former = timing_to_text(Timing(timing.when, timing.zone, timing.start, timing.until))
    debts = []
    for span in _owed(timetable, ledger, through).spans:
        if span.source is not None:
            debts.append(span)
        elif timetable.answers or timing.when.stored_lists:
            debts.append(timetable.listed(span))
        else:
            debts.append(span._replace(source=former))
    return _moved_on(ledger, through)._replace(debts=tuple(debts))


def reopened(ledger: Ledger, now: Micros) -> Ledger:
    """The ledger with its debts to be judged again, as the exclusions may have changed."""
    debts = list(ledger.debts)
    for index, debt in enumerate(debts):
        if debt.stage == "deferred":
            debts[index] = debt._replace(stage="reopened", release=now)
        elif debt.stage == "free":
            debts[index] = debt._replace(stage="new")
    return ledger._replace(debts=tuple(debts))


def discarded(
    timetable: Timetable, ledger: Ledger, now: Micros, pause: Pause | None = None
) -> tuple[Ledger, list[Entry]]:
    """Log the backlog as skipped. A deferred slot that is not yet owed is no part of it."""
    entries: list[Entry] = []
    spans = _owed(timetable, ledger, now).spans
    deferred = judge(timetable, [span for span in spans if span.is_deferred], entries)
    others = Backlog(timetable, [span for span in spans if not span.is_deferred])
    due, later = (deferred + others).split_owed(max(now, ledger.cursor))
    kept = _moved_on(ledger, now)._replace(debts=tuple(later.spans), approved=None)
    if pause:
        overdue, missed = due.split_owed(pause.since)
        dropped = overdue.skipped(Reason.DISCARDED, "already overdue when the schedule was paused")
        dropped += missed.skipped(Reason.PAUSED, pause.reason)
    else:
        dropped = due.skipped(Reason.DISCARDED)
    return kept, entries + _as_far_as_known(timetable, ledger, now, dropped)


def written_off(timetable: Timetable, ledger: Ledger, now: Micros) -> list[Entry]:
    """Log all that a schedule that is ending still owes, deferred slots included."""
    entries = _owed(timetable, ledger, now).skipped(Reason.DISCARDED)
    return _as_far_as_known(timetable, ledger, now, entries)


def _as_far_as_known(
    timetable: Timetable, ledger: Ledger, now: Micros, entries: list[Entry]
) -> list[Entry]:
    """A provider that cannot be asked may have had more slots than it has named."""
    if timetable.answers is None or timetable.answers.can_ask or horizon(timetable, ledger) >= now:
        return entries
    return [entry._replace(through=now, exact=False) for entry in entries]


def _owed(timetable: Timetable, ledger: Ledger, now: Micros) -> Backlog:
    fresh = fresh_span(timetable, ledger, now)
    return Backlog.of(timetable, [*ledger.debts, fresh] if fresh else ledger.debts)


def _moved_on(ledger: Ledger, now: Micros) -> Ledger:
    cursor = max(ledger.cursor, now)
    return ledger._replace(cursor=cursor, next_at=None, answers=None, answered_at=None)
