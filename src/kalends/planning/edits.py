"""What becomes of a ledger when its schedule is created, edited or resumed."""

from datetime import date, timedelta
from zoneinfo import ZoneInfo

from kalends.calendars import day_start, local_day
from kalends.instants import Micros
from kalends.model.records import Reason
from kalends.model.schedule import Timing, first_instant
from kalends.model.timing_json import timing_to_text
from kalends.planning.backlog import Backlog
from kalends.planning.ledger import Entry, Ledger, PeriodTally, Span
from kalends.planning.planner import fresh_span
from kalends.planning.timetable import COUNTED_SLOTS, Timetable


def opening(timetable: Timetable, now: Micros) -> Ledger:
    """A new schedule owes nothing from before now, unless `backfill_from` says so."""
    since = timetable.timing.backfill_from
    return Ledger(min(now, first_instant(since, timetable.zone) - 1) if since else now)


def armed(timetable: Timetable, ledger: Ledger) -> Ledger:
    return ledger._replace(next_at=timetable.next_after(ledger.cursor), outage=None)


def detached(timetable: Timetable, ledger: Ledger, now: Micros) -> Ledger:
    """The ledger with all that is owed tied to this calendar, which is about to be replaced."""
    timing = timetable.timing
    former = timing_to_text(Timing(timing.when, timing.zone, timing.start, timing.until))
    debts = []
    for span in _owed(timetable, ledger, now).spans:
        if span.source is not None:
            debts.append(span)
        elif timetable.answers or timing.when.stored_lists:
            debts.append(timetable.listed(span))
        else:
            debts.append(span._replace(source=former))
    return _moved_on(ledger, now)._replace(debts=tuple(debts))


def reopened(ledger: Ledger, now: Micros) -> Ledger:
    """The ledger with its deferrals to be judged again, as the exclusions are being edited."""
    debts = (
        debt._replace(stage="reopened", release=now) if debt.stage == "deferred" else debt
        for debt in ledger.debts
    )
    return ledger._replace(debts=tuple(debts))


def discarded(
    timetable: Timetable, ledger: Ledger, now: Micros, reason: Reason, note: str | None = None
) -> tuple[Ledger, list[Entry]]:
    """Log the backlog as skipped. A deferred slot that is not yet owed is no part of it."""
    due, later = _owed(timetable, ledger, now).split_owed(max(now, ledger.cursor))
    kept = _moved_on(ledger, now)._replace(debts=tuple(later.spans), approved=None)
    return kept, due.skipped(reason, note)


def written_off(timetable: Timetable, ledger: Ledger, now: Micros) -> list[Entry]:
    """Log all that a schedule that is ending still owes, deferred slots included."""
    entries = _owed(timetable, ledger, now).skipped(Reason.DISCARDED)
    is_known = timetable.known_through(ledger.cursor) >= now
    return [entry._replace(exact=entry.exact and is_known) for entry in entries]


def shares_period(old: Timing, new: Timing) -> bool:
    return old.when.period is not None and old.when.period == new.when.period


def keeping_period(
    old: Timetable, new: Timetable, before: Ledger, ledger: Ledger, now: Micros, born: Micros
) -> Ledger:
    """Make the current period end with a number of slots between what the two calendars give it.

    `before` is the ledger ahead of the edit, and `born` the instant after which slots count.
    """
    first_day, next_first_day = _period(str(old.timing.when.period), local_day(now, old.zone))
    old_start, old_end = _bounds(first_day, next_first_day, old.zone)
    new_start, new_end = _bounds(first_day, next_first_day, new.zone)

    tally = before.tally
    if tally is None or tally.period_start != old_start:
        tally = PeriodTally(old_start, 0, max(old_start, born, tally.through if tally else born))
    had = tally.slots + _count(old, tally.through, now)
    old_total = had + _count(old, max(now, tally.through), old_end)
    fewest, most = sorted([old_total, _count(new, new_start, new_end)])

    # Moving west, the new zone may still be in a period that the old one has finished.
    cursor = max(ledger.cursor, new_start)
    coming = Backlog.of(new, [Span(cursor, new_end)])
    total = had + coming.size(COUNTED_SLOTS)
    if total > most and coming:
        _, kept = coming.split_newest(max(0, most - had))
        cursor = kept.first - 1 if kept else new_end

    # Moving east, it may have begun the next one, whose slots so far are owed as well.
    ahead = list(new.slots(Span(new_end, now)))
    owed = sorted({*_made_up(old, new, new_start, now, fewest - total, before), *ahead})
    debts = ledger.debts
    if owed:
        debts += (Span(owed[0] - 1, owed[-1], tuple(owed), "new", now),)
    if now > new_end:
        tally = PeriodTally(new_end, len(ahead), now)
    else:
        tally = PeriodTally(new_start, had + len(owed), cursor)
    return ledger._replace(cursor=cursor, debts=debts, tally=tally)


def _made_up(
    old: Timetable, new: Timetable, start: Micros, now: Micros, wanted: int, before: Ledger
) -> list[Micros]:
    """Slots for a period that would end short: the new calendar's latest, which have just passed.

    One that the schedule may have had before gives way to the edit's own instant.
    """
    if wanted <= 0:
        return []
    unspoken_for = before.tally.through if before.tally and before.tally.slots else start
    passed = new.slots(Span(max(start, unspoken_for), now))
    slots = [slot for slot in passed if old.next_after(slot - 1) != slot][-wanted:]
    spare = (now - tick for tick in range(1, 2 * wanted + 1) if now - tick not in slots)
    return slots + [next(spare) for _ in range(wanted - len(slots))]


def _owed(timetable: Timetable, ledger: Ledger, now: Micros) -> Backlog:
    fresh = fresh_span(timetable, ledger, now)
    return Backlog.of(timetable, [*ledger.debts, fresh] if fresh else ledger.debts)


def _moved_on(ledger: Ledger, now: Micros) -> Ledger:
    cursor = max(ledger.cursor, now)
    return ledger._replace(cursor=cursor, next_at=None, answers=None, answered_at=None)


def _count(timetable: Timetable, after: Micros, through: Micros) -> int:
    return timetable.count(after, through, COUNTED_SLOTS)


def _period(kind: str, day: date) -> tuple[date, date]:
    """The first day of the period that holds a day, and of the next one."""
    if kind == "day":
        return day, day + timedelta(days=1)
    if kind == "week":
        monday = day - timedelta(days=day.weekday())
        return monday, monday + timedelta(days=7)
    if kind == "month":
        return day.replace(day=1), (day.replace(day=1) + timedelta(days=31)).replace(day=1)
    return date(day.year, 1, 1), date(day.year + 1, 1, 1)


def _bounds(first_day: date, next_first_day: date, zone: ZoneInfo) -> tuple[Micros, Micros]:
    """A period as (after, through]."""
    return day_start(first_day, zone) - 1, day_start(next_first_day, zone) - 1
