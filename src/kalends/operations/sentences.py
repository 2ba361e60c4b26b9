"""The words of `why`."""

from typing import Literal, NamedTuple, TypeAlias

from kalends.instants import LATEST, SECOND, Micros, to_datetime, to_micros
from kalends.model.records import Explanation, Occurrence, Outcome, Reason, Status, Verdict
from kalends.model.runs import Run, State
from kalends.operations.past import Past
from kalends.planning.ledger import Span
from kalends.store.changes import Noted
from kalends.store.workers import Kind

Lack: TypeAlias = Kind | Literal["worker"]

_BECAUSE = {
    Reason.OVERLAP: "earlier work had not ended (overlap)",
    Reason.EXCLUDED: "it is excluded",
    Reason.LATE: "it was too late when a worker looked",
    Reason.TOO_OLD: "it was older than max_age when a worker looked",
    Reason.OVERFLOW: "the backlog was over max_occurrences",
    Reason.PAUSED: "the schedule was paused",
    Reason.DISCARDED: "the backlog was discarded",
}
_LACKS: dict[Lack | None, str] = {
    "worker": "no worker is running",
    "declared": "no running worker declares the schedule",
    "entity": "no running worker has its entity",
    "task": "no running worker serves its task",
}


class Facts(NamedTuple):
    """What bears on an instant, besides the schedule and its log."""

    run: Run | None = None
    ready_at: Micros | None = None
    lacking: Lack | None = None
    """What keeps the run from starting or, with no entry, the schedule from being looked at."""
    deletion: Noted | None = None
    """Of an earlier schedule, which had the key then."""


class Words:
    """The sentences about one instant, with times in the schedule's zone."""

    def __init__(self, past: Past, at: Micros, facts: Facts) -> None:
        self._past = past
        self._at = at
        self._facts = facts

    def say(
        self, verdict: Verdict, rest: str, entry: Occurrence | None = None, run: Run | None = None
    ) -> Explanation:
        return Explanation(verdict, f"{self._time(self._at)} {rest.rstrip('.')}.", entry, run)

    def dealt_with(self, entry: Occurrence) -> Explanation:
        if entry.outcome is Outcome.UNKNOWN_TARGET:
            return self.say(Verdict.SKIPPED, f"produced nothing. {entry.note}", entry)
        if entry.reason:
            detail = f" ({entry.note})" if entry.note else ""
            rest = f"was skipped because {_BECAUSE[entry.reason]}{detail}"
            return self.say(Verdict.SKIPPED, rest, entry)
        work = f"run {entry.run_id}" if entry.row is None else f"row {entry.row}"
        run = self._facts.run
        if run and entry.row is None:
            work += f", which {self._fate(run)}"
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
        end = past.row.cursor if past.row.status == Status.RETIRED else LATEST
        if at > end:
            return self.say(Verdict.NOT_A_SLOT, f"is after the schedule's end. {past.row.note}")
        if deletion := self._facts.deletion:
            fate = f"{deletion.who} deleted one with its key at {self._time(deletion.at)}"
            return self.say(Verdict.NOT_A_SLOT, f"is before this schedule was stored: {fate}")
        timetable = past.timetable_at(at)
        if timetable is None:
            return self.say(Verdict.NOT_A_SLOT, "is not a slot: an edit left its period full")
        following = timetable.next_after(at - 1)
        if following != at:
            hint = "none follows"
            if following and following <= end:
                hint = f"the next is {self._time(following)}"
            return self.say(Verdict.NOT_A_SLOT, f"is not one of its slots; {hint}")
        if at <= past.born:
            stored = self._time(past.row.created_at)
            return self.say(Verdict.NOT_A_SLOT, f"is before the schedule was stored, at {stored}")
        return None

    def is_in(self, debt: Span) -> bool:
        if isinstance(debt.source, tuple):
            return self._at in debt.source
        return self.not_a_slot() is None

    def unlogged(self, debt: Span | None) -> Explanation:
        past, row = self._past, self._past.row
        if self._at > past.now:
            detail = "" if row.status == Status.ACTIVE else f", and {self._status()}"
            return self.say(Verdict.NOT_YET, f"is a slot that has not come yet{detail}")
        if not debt and self._at <= row.cursor:
            return self.say(Verdict.NOT_A_SLOT, "was not a slot when it came: the calendar changed")
        rest = f"is owed and has not been dealt with: {self._holdup()}"
        return self.say(Verdict.NEVER_LOOKED, rest)

    def _holdup(self) -> str:
        row = self._past.row
        if row.status == Status.PAUSED and row.paused_at and self._at <= row.paused_at:
            since = self._time(row.paused_at)
            return f"it was overdue before the pause at {since}, and {self._status()}"
        if row.status != Status.ACTIVE or row.failures or row.ledger.outage:
            return self._status()
        if row.held_since:
            return self._and_lack("it is waiting for earlier work to end")
        return self._and_lack("no worker has looked at it")

    def _status(self) -> str:
        row = self._past.row
        return f"the schedule is {row.status}" + (f" ({row.note})" if row.note else "")

    def _fate(self, run: Run) -> str:
        error = f"{run.errors[-1].type}: {run.errors[-1].message:.200}" if run.errors else None
        if run.state is State.FAILED and error:
            return f"failed: {error}"
        if run.state is not State.SCHEDULED:
            verbs = {State.RUNNING: "is ", State.WAITING: "is ", State.CANCELLED: "was "}
            return f"{verbs.get(run.state, '')}{run.state}"
        ready_at = self._facts.ready_at
        when = f" at {self._time(ready_at)}" if ready_at and ready_at > self._past.now else ""
        if run.attempts and error:
            return self._and_lack(f"is waiting to be retried{when}, after {error}")
        return self._and_lack(f"is due{when}" if when else "no worker has started yet")

    def _and_lack(self, clause: str) -> str:
        lack = _LACKS.get(self._facts.lacking)
        return f"{clause}; {lack}" if lack else clause

    def _time(self, instant: Micros) -> str:
        local = to_datetime(instant).astimezone(self._past.zone)
        clock = "%H:%M:%S" if instant % (60 * SECOND) else "%H:%M"
        return f"{local:%Y-%m-%d {clock} %Z}"
