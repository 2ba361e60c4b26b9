"""An edit keeps the period: the current day, week, month or year ends with no more slots than
the fuller of the two calendars gives it, and no fewer than the sparser."""

from datetime import date, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from kalends.calendars import day_start, local_day
from kalends.instants import Micros
from kalends.planning.backlog import Backlog
from kalends.planning.ledger import Ledger, PeriodTally, Span
from kalends.planning.timetable import COUNTED_SLOTS, Timetable


class Life(NamedTuple):
    born: Micros
    """The instant after which the schedule has owed slots."""
    last_at: Micros | None
    """The latest slot that it produced."""


class _Period(NamedTuple):
    """Named by its dates, so that it is the same period in any zone."""

    kind: str
    first_day: date

    @classmethod
    def holding(cls, kind: str, day: date) -> "_Period":
        first_days = {
            "day": day,
            "week": day - timedelta(days=day.weekday()),
            "month": day.replace(day=1),
            "year": day.replace(month=1, day=1),
        }
        return cls(kind, first_days[kind])

    def following(self) -> "_Period":
        longest = {"day": 1, "week": 7, "month": 31, "year": 366}[self.kind]
        return self.holding(self.kind, self.first_day + timedelta(days=longest))

    def span(self, zone: ZoneInfo) -> Span:
        days = (self.first_day, self.following().first_day)
        return Span(day_start(days[0], zone) - 1, day_start(days[1], zone) - 1)

    def tally(self, slots: int, through: Micros) -> PeriodTally:
        return PeriodTally(self.kind, self.first_day.isoformat(), slots, through)


def across_edit(
    old: Timetable, new: Timetable, ledger: Ledger, now: Micros, life: Life, *, keep: bool
) -> Ledger:
    """Keep the period, where asked to and there is one; either way, count it for the next edit."""
    kind = new.timing.when.period
    if kind is None:
        return ledger._replace(tally=PeriodTally("", "", 0, now))
    period, before = _so_far(kind, old, ledger.tally, now, life)
    had = before.slots + (0 if old.answers else _count(old, before.through, now))
    if not keep or old.timing.when.period != kind:
        is_same = period == _Period.holding(kind, local_day(now, new.zone))
        return ledger._replace(tally=period.tally(had if is_same else 0, now))

    start, end, *_ = period.span(new.zone)
    old_total = had + _count(old, max(now, before.through), period.span(old.zone).through)
    fewest, most = sorted([old_total, _count(new, start, end)])

    # Moving west, the new zone may still be in a period that the old one has finished.
    cursor = max(ledger.cursor, start)
    coming = Backlog.of(new, [Span(cursor, end)])
    total = had + coming.size(COUNTED_SLOTS)
    if total > most and coming:
        _, kept = coming.split_newest(max(0, most - had))
        cursor = kept.first - 1 if kept else end

    # Moving east, it may have begun the next one, whose slots so far are owed as well.
    ahead = list(new.slots(Span(end, now)))
    wanted = max(0, fewest - total) + len(ahead)
    # Before an earlier edit the slots were a third calendar's, and one of those may have run.
    untouched = before.through if before.slots else min(before.through, life.last_at or start)
    owed = _made_up(old, new, Span(max(start, untouched), now), wanted)
    debts = (Span(owed[0] - 1, owed[-1], owed, "new", now),) if owed else ()
    tally = period.tally(had + len(owed), cursor)
    if now > end:
        tally = period.following().tally(len(ahead), now)
    return ledger._replace(cursor=cursor, debts=ledger.debts + debts, tally=tally)


def _so_far(
    kind: str, old: Timetable, tally: PeriodTally | None, now: Micros, life: Life
) -> tuple[_Period, PeriodTally]:
    """The current period, and what it had had when the old calendar took over."""
    period = _Period.holding(kind, local_day(now, old.zone))
    if tally and tally.kind == kind and tally.first_day >= period.first_day.isoformat():
        return _Period(kind, date.fromisoformat(tally.first_day)), tally
    since = tally.through if tally else life.born
    return period, period.tally(0, max(since, period.span(old.zone).after))


def _made_up(old: Timetable, new: Timetable, passed: Span, wanted: int) -> tuple[Micros, ...]:
    """Slots that are owed at once: the new calendar's latest, which have just passed.

    One that the schedule may have had already gives way to the edit's own instant.
    """
    if not wanted:
        return ()
    slots = {*[each for each in new.slots(passed) if old.next_after(each - 1) != each][-wanted:]}
    spare = passed.through
    while len(slots) < wanted:
        slots.add(spare := spare - 1)
    return tuple(sorted(slots))


def _count(timetable: Timetable, after: Micros, through: Micros) -> int:
    return timetable.count(after, through, COUNTED_SLOTS)
