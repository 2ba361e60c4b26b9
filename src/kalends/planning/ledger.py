"""How far a schedule has been dealt with, and what it still owes."""

import json
from typing import Literal, NamedTuple, TypeAlias

from kalends.instants import LATEST, Micros
from kalends.model.records import Outcome, Reason

Source: TypeAlias = str | tuple[Micros, ...] | None
"""Whose slots a span holds: the current calendar's (None), a former timing's, or those listed."""

Stage: TypeAlias = Literal["new", "free", "deferred", "reopened"]
"""Not yet held against the exclusions; clear of them; waiting for one to end; or deferred under
exclusions that have since been edited."""


class Span(NamedTuple):
    """The slots in (after, through]. A backlog of any size is a few of these."""

    after: Micros
    through: Micros
    source: Source = None
    stage: Stage = "new"
    release: Micros | None = None
    """When its slots became owed, if not at their own instants."""

    @property
    def is_deferred(self) -> bool:
        return self.stage in ("deferred", "reopened")


class PeriodTally(NamedTuple):
    """How many slots the current day, week, month or year had had when it was last edited."""

    kind: str
    first_day: str
    slots: int
    through: Micros
    """The present calendar's slots count from here."""


class Outage(NamedTuple):
    """A provider's failures in a row."""

    failures: int
    retry_at: Micros


class Ledger(NamedTuple):
    cursor: Micros
    """Every slot up to here is in the log or among the debts."""
    next_at: Micros | None = None
    """The first slot after the cursor, where it is known."""
    debts: tuple[Span, ...] = ()
    approved: Micros | None = None
    """An operator asked for every slot up to here to be replayed, whatever the caps."""
    overlaps: int = 0
    """Slots skipped in a row because earlier work was unfinished."""
    tally: PeriodTally | None = None
    outage: Outage | None = None
    answers: str | None = None
    """What a provider has said about the debts, so that a replay need not ask again."""
    answered_at: Micros | None = None

    def memo(self) -> str | None:
        """All but the cursor and `next_at`, as stored. A schedule that keeps up has none."""
        if not any(self[2:]):
            return None
        fields = zip(self._fields[2:], self[2:], strict=True)
        return json.dumps({name: value for name, value in fields if value}, separators=(",", ":"))

    @classmethod
    def read(cls, cursor: Micros, next_at: Micros | None, memo: str | None) -> "Ledger":
        if memo is None:
            return cls(cursor, next_at)
        data = json.loads(memo)
        data["debts"] = tuple(
            Span(after, through, tuple(source) if isinstance(source, list) else source, *rest)
            for after, through, source, *rest in data.get("debts", ())
        )
        for name, kind in (("tally", PeriodTally), ("outage", Outage)):
            if name in data:
                data[name] = kind(*data[name])
        return cls(cursor, next_at, **data)

    @property
    def next_slot(self) -> Micros | None:
        """The first slot to be dealt with, deferred ones last. A stored debt begins at a slot."""
        firsts = [(debt.is_deferred, debt.after + 1) for debt in self.debts]
        return (
            min([*firsts, (self.next_at is None, self.next_at or LATEST)])[1]
            if firsts
            else self.next_at
        )

    def owes(self, slot: Micros) -> Span | None:
        return next((debt for debt in self.debts if debt.after < slot <= debt.through), None)


class Entry(NamedTuple):
    """A line for the log, standing for the slot at `due_at` and `coalesced` more."""

    outcome: Outcome
    due_at: Micros
    through: Micros
    coalesced: int = 0
    exact: bool = True
    reason: Reason | None = None
    note: str | None = None
    owed_at: Micros | None = None
    """When a produced slot's work falls due, if not at `due_at`."""
