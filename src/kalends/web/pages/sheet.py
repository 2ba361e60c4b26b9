"""A window of a schedule's calendar: each slot, marked with what became of it.

The work is bounded. A window with more slots than can be drawn shows only its latest trouble,
and leads to closer windows.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from kalends.access import Acting
from kalends.calendars import Provider
from kalends.errors import Denied, ProviderError
from kalends.model.records import Occurrence, Outcome, ScheduleInfo, Slot, Status, standing_for
from kalends.model.runs import State
from kalends.web.pages.windows import Window

MEANINGS = {
    "succeeded": "Succeeded",
    "produced": "Produced",
    "pending": "Under way",
    "failed": "Failed",
    "cancelled": "Cancelled or expired",
    "coalesced": "Folded into another run",
    "skipped": "Skipped",
    "deferred": "Deferred",
    "halted": "Halted",
    "owed": "Owed",
    "unlogged": "No entry",
    "coming": "Coming",
    "excluded": "Will be skipped",
    "postponed": "Will be deferred",
}
_BY_STATE = {
    State.SUCCEEDED: "succeeded",
    State.FAILED: "failed",
    State.CANCELLED: "cancelled",
    State.EXPIRED: "cancelled",
}
_BY_OUTCOME = {
    Outcome.PRODUCED: "produced",
    Outcome.SKIPPED: "skipped",
    Outcome.UNKNOWN_TARGET: "skipped",
    Outcome.DEFERRED: "deferred",
    Outcome.HALTED: "halted",
    Outcome.FAILED: "halted",
}
"""Where several entries stand for one slot, the earliest kind here is the last word on it."""
_RANKS = {outcome: rank for rank, outcome in enumerate(_BY_OUTCOME)}

MOST_SLOTS = 1_500
_MOST_ASKED = 250
_MOST_TROUBLE = 100
_MOST_STRETCHES = 20
_TICK = timedelta(microseconds=1)


@dataclass(frozen=True, slots=True)
class Mark:
    at: datetime
    kind: str


@dataclass
class Sheet:
    window: Window
    asks_provider: bool
    marks: list[Mark] = field(default_factory=list)
    is_crowded: bool = False
    fault: str | None = None
    """Why the calendar could not name its slots, so that only the log is shown."""

    @property
    def cells(self) -> list[tuple[datetime, datetime, list[Mark]]]:
        instants = [mark.at for mark in self.marks]
        return [
            (start, end, self.marks[bisect_left(instants, start) : bisect_left(instants, end)])
            for start, end in self.window.cells
        ]

    @property
    def legend(self) -> list[tuple[str, int]]:
        counts = Counter(mark.kind for mark in self.marks)
        return [(kind, counts[kind]) for kind in MEANINGS if counts[kind]]


def draw(acting: Acting, info: ScheduleInfo, window: Window, now: datetime) -> Sheet:
    asks = info.definition is not None and isinstance(info.definition.when, Provider)
    sheet, reader = Sheet(window, asks), _Reader(acting, info, window)
    most = _MOST_ASKED if asks else MOST_SLOTS
    slots: list[Slot] = []
    try:
        if info.definition:
            slots = acting.schedules.slots(
                info.key, window.start, window.end, limit=most + 1, tenant=info.tenant
            )
    except (Denied, ProviderError) as error:
        sheet.fault = str(error)
    # A slot has at most two entries, when it is deferred and when it is dealt with.
    entries = [] if len(slots) > most else reader.log(2 * MOST_SLOTS + 1)
    sheet.is_crowded = len(slots) > most or len(entries) > 2 * MOST_SLOTS
    if sheet.is_crowded:
        kinds = dict(reader.trouble())
    else:
        kinds = {slot.at: _unlogged(slot, info, now) for slot in slots}
        kinds |= _logged(entries + reader.reaching_in(), list(kinds), reader.states(entries))
    if asks:  # What it says of the past today need not be what it said then.
        kinds = {at: kind for at, kind in kinds.items() if kind != "unlogged"}
    inside = (at for at in sorted(kinds) if window.start <= at < window.end)
    sheet.marks = [Mark(at, kinds[at]) for at in inside]
    return sheet


def _unlogged(slot: Slot, info: ScheduleInfo, now: datetime) -> str:
    if slot.at > now:
        return "postponed" if slot.deferred_to else "excluded" if slot.excluded else "coming"
    if info.status is Status.PAUSED:
        return "owed" if slot.at > (info.last_at or info.created_at) else "unlogged"
    return "owed" if info.next_at and slot.at >= info.next_at else "unlogged"


def _logged(
    entries: list[Occurrence], slots: list[datetime], states: dict[int, State]
) -> dict[datetime, str]:
    """Each entry marks the slots that it stands for. The more telling ones are laid on top."""
    entries = [entry for entry in entries if entry.outcome in _RANKS]
    over: dict[datetime, list[Occurrence]] = {}
    for entry in entries:
        for slot in slots[bisect_left(slots, entry.due_at) : bisect_right(slots, entry.through)]:
            over.setdefault(slot, []).append(entry)
    kinds: dict[datetime, str] = {}
    for slot, stretches in over.items():
        if stretch := standing_for(stretches):
            kind = _BY_OUTCOME[stretch.outcome]
            kinds[slot] = "coalesced" if kind == "produced" else kind
    for entry in sorted(entries, key=lambda each: -_RANKS[each.outcome]):
        kind = _BY_OUTCOME[entry.outcome]
        if entry.run_id in states and entry.row is None:
            kind = _BY_STATE.get(states[entry.run_id], "pending")
        if kind not in ("deferred", "halted") or kinds.get(entry.due_at, "deferred") == "deferred":
            kinds[entry.due_at] = kind
    return kinds


class _Reader:
    """What the person may read of a schedule's log and runs, within a window."""

    def __init__(self, acting: Acting, info: ScheduleInfo, window: Window) -> None:
        self._acting, self._info, self._window = acting, info, window
        self._reads_runs = acting.can("runs", "read", tenant=info.tenant)

    def log(self, limit: int, outcome: Outcome | None = None) -> list[Occurrence]:
        return self._history(self._window.start, self._window.end, limit, outcome)

    def reaching_in(self) -> list[Occurrence]:
        """The entries from before the window that stand for slots inside it."""
        start = self._window.start
        before = self._history(None, start, _MOST_STRETCHES, None)
        return [entry for entry in before if entry.through >= start]

    def states(self, entries: list[Occurrence]) -> dict[int, State]:
        """The runs of neighbouring slots are neighbours, so that a page or two holds them all."""
        unknown = sorted(entry.run_id for entry in entries if entry.run_id)
        states: dict[int, State] = {}
        while unknown and self._reads_runs:
            runs = self._acting.runs.list(
                schedule=self._info.key,
                tenant=self._info.tenant,
                after=unknown[0] - 1,
                limit=len(unknown),
            )
            states |= {run.id: run.state for run in runs}
            unknown = unknown[bisect_right(unknown, runs[-1].id) :] if runs else []
        return states

    def trouble(self) -> Iterator[tuple[datetime, str]]:
        for outcome in (Outcome.HALTED, Outcome.DEFERRED, Outcome.UNKNOWN_TARGET, Outcome.SKIPPED):
            for entry in self.log(_MOST_TROUBLE, outcome):
                yield entry.due_at, _BY_OUTCOME[outcome]
        if self._reads_runs:
            failed = self._acting.runs.list(
                state=State.FAILED,
                schedule=self._info.key,
                tenant=self._info.tenant,
                limit=_MOST_TROUBLE,
                newest_first=True,
            )
            yield from ((run.slot, "failed") for run in failed if run.slot)

    def _history(
        self, start: datetime | None, end: datetime, limit: int, outcome: Outcome | None
    ) -> list[Occurrence]:
        if not self._acting.can("log", "read", tenant=self._info.tenant):
            return []
        return self._acting.schedules.history(
            self._info.key,
            since=start,
            until=end - _TICK,
            outcome=outcome,
            tenant=self._info.tenant,
            limit=limit,
        )
