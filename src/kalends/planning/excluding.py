"""Holding due slots against a schedule's exclusions."""

from collections.abc import Iterable

from kalends.calendars import Window
from kalends.instants import to_datetime
from kalends.model.records import Outcome, Reason
from kalends.planning.backlog import Backlog, span_order
from kalends.planning.ledger import Entry, Span
from kalends.planning.timetable import Timetable


def judge(timetable: Timetable, spans: Iterable[Span], entries: list[Entry]) -> Backlog:
    """Log what is excluded, and return what is owed, now or after a deferral."""
    owed: list[Span] = []
    for span in spans:
        rest = timetable.trimmed(span)
        if rest and span.stage in ("free", "deferred"):
            owed.append(rest)
            continue
        while rest:
            piece, window = _first_piece(timetable, rest)
            if window is None:
                _append(timetable, owed, piece._replace(stage="free"))
            elif window.defer:
                _append(timetable, owed, _deferred(timetable, piece, window, entries))
            else:
                note = window.reason or None
                entries += Backlog(timetable, [piece]).skipped(Reason.EXCLUDED, note)
            rest = timetable.trimmed(Span(piece.through, *rest[1:]))
    return Backlog(timetable, sorted(owed, key=span_order))


def _first_piece(timetable: Timetable, span: Span) -> tuple[Span, Window | None]:
    """The span's opening stretch that is wholly inside, or wholly outside, one window."""
    window = timetable.blackouts and timetable.blackouts.next_window(span.after, span.through)
    if not window:
        return span, None
    if window.first > span.after + 1:
        return span._replace(through=window.first - 1), None
    return span._replace(through=min(span.through, window.last)), window


def _deferred(timetable: Timetable, piece: Span, window: Window, entries: list[Entry]) -> Span:
    deferred = piece._replace(stage="deferred", release=None)
    if timetable.answers and piece.source is None:
        deferred = timetable.listed(deferred)
    if piece.stage == "new":
        backlog = Backlog(timetable, [deferred])
        release = to_datetime(backlog.owed_at(deferred, backlog.first)).astimezone(timetable.zone)
        note = f"{window.reason or 'Excluded'}: owed at {release.isoformat()}"
        entries.append(backlog.entry(Outcome.DEFERRED, note=note))
    return deferred


def _append(timetable: Timetable, owed: list[Span], span: Span) -> None:
    """Add a span, joined to the one before if it continues it, so that debts stay few."""
    if not owed or not _continues(timetable, last := owed[-1], span):
        owed.append(span)
    elif isinstance(last.source, tuple) and isinstance(span.source, tuple):
        owed[-1] = last._replace(through=span.through, source=last.source + span.source)
    else:
        owed[-1] = last._replace(through=span.through)


def _continues(timetable: Timetable, last: Span, span: Span) -> bool:
    if (last.stage, last.release) != (span.stage, span.release) or last.through > span.after:
        return False
    if span.stage == "deferred":
        joined, window = _first_piece(timetable, last._replace(through=span.through))
        if window is None or joined.through < span.through:
            return False
    if isinstance(last.source, tuple) and isinstance(span.source, tuple):
        return last.source[-1] <= last.through and span.source[0] > span.after
    if last.source != span.source:
        return False
    return timetable.series_of(span.source).next_after(last.through) == span.after + 1
