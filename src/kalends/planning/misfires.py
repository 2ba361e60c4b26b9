"""What each misfire policy does with the slots that are due."""

from typing import NamedTuple

from kalends.instants import Micros, duration
from kalends.model.policies import CatchUp, Skip
from kalends.model.records import Outcome, Reason
from kalends.planning.backlog import Backlog
from kalends.planning.ledger import Entry
from kalends.planning.timetable import Timetable


class Dealt(NamedTuple):
    entries: list[Entry]
    left: Backlog
    halts: bool = False


def deal(
    timetable: Timetable, due: Backlog, now: Micros, room: int, approved: Micros | None
) -> Dealt:
    """Apply the schedule's policy to a backlog, producing at most `room` times."""
    policy = timetable.timing.misfire
    if isinstance(policy, CatchUp):
        return _catch_up(timetable, policy, due, now, room, approved)
    entries = _skip(policy, due, now) if isinstance(policy, Skip) else [due.entry(Outcome.PRODUCED)]
    return Dealt(entries, Backlog(timetable, []))


def _skip(policy: Skip, due: Backlog, now: Micros) -> list[Entry]:
    late, timely = due.split_owed(now - duration(policy.grace, "grace", least=0) - 1)
    passed_over, newest = timely.split_newest(1)
    return (late + passed_over).skipped(Reason.LATE) + newest.take(1)[0]


def _catch_up(
    timetable: Timetable,
    policy: CatchUp,
    due: Backlog,
    now: Micros,
    room: int,
    approved: Micros | None,
) -> Dealt:
    entries: list[Entry] = []
    exempt, capped = due.split_at(approved) if approved else (Backlog(timetable, []), due)
    if policy.max_age is not None:
        too_old, capped = capped.split_owed(now - duration(policy.max_age, "max_age") - 1)
        entries += too_old.skipped(Reason.TOO_OLD)
    cap = policy.max_occurrences
    if cap is not None and capped.size(cap + 1) > cap:
        if policy.overflow == "skip_oldest":
            overflow, capped = capped.split_newest(cap)
            entries += overflow.skipped(Reason.OVERFLOW)
        elif not exempt:
            return Dealt([*entries, _halt(timetable, capped, cap)], capped, halts=True)
        else:
            # What was approved is replayed first; the halt comes once that is done.
            produced, left = exempt.take(room)
            return Dealt(entries + produced, left + capped)
    produced, left = (exempt + capped).take(room)
    return Dealt(entries + produced, left)


def _halt(timetable: Timetable, backlog: Backlog, cap: int) -> Entry:
    note = f"Its backlog is over max_occurrences, {cap:,}. Resume it, and keep or drop the slots."
    if timetable.answers:  # A full count would cost more questions, only to be reported.
        return Entry(
            Outcome.HALTED, backlog.first, backlog.spans[-1].through, cap, False, None, note
        )
    return backlog.entry(Outcome.HALTED, note=note)
