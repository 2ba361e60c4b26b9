"""Owed slots, held as spans: counting and cutting them without walking them."""

from collections.abc import Callable, Iterable
from itertools import islice

from kalends.instants import Micros
from kalends.model.records import Outcome, Reason
from kalends.planning.ledger import Entry, Span
from kalends.planning.timetable import ASKED_SLOTS, Timetable


class Backlog:
    """Spans in order of time, each of which begins at a slot."""

    __slots__ = ("_timetable", "spans")

    def __init__(self, timetable: Timetable, spans: list[Span]) -> None:
        self._timetable = timetable
        self.spans = spans

    @classmethod
    def of(cls, timetable: Timetable, spans: Iterable[Span]) -> "Backlog":
        trimmed = filter(None, map(timetable.trimmed, spans))
        return cls(timetable, sorted(trimmed, key=span_order))

    def __bool__(self) -> bool:
        return bool(self.spans)

    def __add__(self, other: "Backlog") -> "Backlog":
        return Backlog(self._timetable, sorted(self.spans + other.spans, key=span_order))

    @property
    def first(self) -> Micros:
        return self.spans[0].after + 1

    def size(self, limit: int) -> int:
        total = 0
        for span in self.spans:
            total += self._timetable.size(span, limit - total)
        return total

    def owed_at(self, span: Span, slot: Micros) -> Micros:
        """When a slot fell due, or will: lateness counts from here."""
        blackouts = self._timetable.blackouts
        if span.stage == "deferred" and blackouts:
            return blackouts.release(slot) or slot
        return span.release or slot

    def next_owed(self) -> Micros | None:
        return min((self.owed_at(span, span.after + 1) for span in self.spans), default=None)

    def split_owed(self, instant: Micros) -> "tuple[Backlog, Backlog]":
        """The slots owed at or before an instant, and the rest."""
        return self._split(lambda span: self._last_owed(span, instant))

    def split_at(self, instant: Micros) -> "tuple[Backlog, Backlog]":
        """The slots at or before an instant, and the rest."""
        return self._split(lambda span: instant)

    def split_newest(self, keep: int) -> "tuple[Backlog, Backlog]":
        """All but the newest `keep` slots, and those."""
        cuts = {}
        for span in reversed(self.spans):
            size = self._timetable.size(span, keep + 1) if keep else 1
            cuts[span] = span.after if size <= keep else self._cut_keeping(span, keep)
            keep -= min(size, keep)
        return self._split(cuts.__getitem__)

    def take(self, most: int) -> "tuple[list[Entry], Backlog]":
        """An entry that produces each of the oldest slots, and what is left."""
        entries: list[Entry] = []
        left = []
        for span in self.spans:
            slots = list(islice(self._timetable.slots(span), most - len(entries)))
            for slot in slots:
                entries.append(
                    Entry(Outcome.PRODUCED, slot, slot, owed_at=self.owed_at(span, slot))
                )
            left.append(self._timetable.trimmed(span._replace(after=slots[-1])) if slots else span)
        return entries, Backlog(self._timetable, list(filter(None, left)))

    def entry(
        self, outcome: Outcome, reason: Reason | None = None, note: str | None = None
    ) -> Entry:
        """One entry that stands for every slot."""
        size, exact, through = 0, True, self.first
        for span in self.spans:
            slots, is_exact = self._timetable.tally(span)
            size, exact = size + slots, exact and is_exact
            through = max(through, span.through if slots > 1 else span.after + 1)
        owed_at = self.owed_at(self.spans[0], self.first)
        return Entry(outcome, self.first, through, size - 1, exact, reason, note, owed_at)

    def skipped(self, reason: Reason, note: str | None = None) -> list[Entry]:
        return [self.entry(Outcome.SKIPPED, reason, note)] if self.spans else []

    def _split(self, cut_of: Callable[[Span], Micros]) -> "tuple[Backlog, Backlog]":
        early, late = [], []
        for span in self.spans:
            cut = cut_of(span)
            if cut >= span.through:
                early.append(span)
            elif cut <= span.after:
                late.append(span)
            else:
                early.append(span._replace(through=cut))
                if rest := self._timetable.trimmed(span._replace(after=cut)):
                    late.append(rest)
        return Backlog(self._timetable, early), Backlog(self._timetable, late)

    def _last_owed(self, span: Span, instant: Micros) -> Micros:
        """The last point of a span that is owed by an instant. Within one, owing keeps order."""
        if span.stage != "deferred" and span.release is None:
            return instant
        low, high = span.after + 1, span.through
        if self.owed_at(span, low) > instant:
            return span.after
        if self.owed_at(span, high) <= instant:
            return high
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.owed_at(span, middle) <= instant else (low, middle)
        return low

    def _cut_keeping(self, span: Span, keep: int) -> Micros:
        """An instant with exactly `keep` of a larger span's slots after it, found by bisection."""
        if keep == 0:
            return span.through
        series = self._timetable.series_of(span.source)
        # The slots cut off will be counted anyway. Counting them first makes the early probes
        # free, so that a short backlog costs a provider no more than one walk.
        self._timetable.size(span, ASKED_SLOTS)
        low, high = span.after, span.through
        while high - low > 1:
            probe = (low + high) // 2
            found = series.count(probe, span.through, keep + 1)
            if found == keep:
                return probe
            low, high = (probe, high) if found > keep else (low, probe)
        return high


def span_order(span: Span) -> Micros:
    return span.after
