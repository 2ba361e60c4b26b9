"""Throughput and lateness over time, for a chart."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime, timedelta

from kalends.errors import InvalidInput
from kalends.instants import SECOND, Micros, duration, to_datetime, to_micros, to_timedelta
from kalends.model.health import Bucket
from kalends.operations.choices import maybe_tenant
from kalends.operations.core import Core
from kalends.store.statistics import Survey, Tally

_MOST_BUCKETS = 400
_READ_WHOLE = 15_000
# Past that, these are shared among the buckets. An index entry costs a twentieth of a sampled row.
_ROWS_SAMPLED = 2_500
_ENTRIES_COUNTED = 150_000
_NOTHING = Tally(0, 0, 0, None, None)


def activity(
    core: Core,
    *,
    since: datetime | timedelta = timedelta(days=1),
    bucket: timedelta | float = timedelta(hours=1),
    tenant: str | None = None,
) -> list[Bucket]:
    """The runs that ended in each stretch up to now, oldest first, empty stretches included.

    With a `timedelta` for `since`, the stretches begin at round times.
    """
    length = duration(bucket, "bucket", least=SECOND)
    with core.db.session() as session:
        starts = _starts(since, length, session.now())
        survey = Survey(session, maybe_tenant(tenant))
        counts = survey.ended(starts, _ENTRIES_COUNTED // max(1, len(starts)))
        if sum(counts.values()) <= _READ_WHOLE:
            tallies = survey.tallies(starts, _READ_WHOLE + 1)
            # A count that stopped at its bucket's share may have hidden a burst.
            if sum(tally.ended for tally in tallies.values()) <= _READ_WHOLE:
                return [_bucket(start, tallies.get(start, _NOTHING)) for start in starts]
        return list(_sampled(survey, starts, counts))


def _starts(since: datetime | timedelta, length: Micros, now: Micros) -> range:
    if isinstance(since, timedelta):
        first = min((now - duration(since, "since")) // length + 1, now // length) * length
    else:
        first = to_micros(since, "since")
    starts = range(first, now + 1, length)
    if len(starts) > _MOST_BUCKETS:
        raise InvalidInput(
            f"that is {len(starts):,} buckets; the limit is {_MOST_BUCKETS}: make them longer"
        )
    return starts


def _sampled(survey: Survey, starts: range, counts: dict[Micros, int]) -> Iterator[Bucket]:
    read = _ROWS_SAMPLED // len(starts)
    tallies, failures = survey.sampled_tallies(starts, read), survey.latest_failures(starts.start)
    for start in starts:
        tally, ended = tallies.get(start, _NOTHING), counts[start]
        if ended > read:
            # Failures are too rare for a sample to find, and have an index of their own.
            failed = bisect_left(failures, start + starts.step) - bisect_left(failures, start)
            failed = max(tally.failed, failed)
            succeeded = max(tally.succeeded, min(tally.succeeded * ended // read, ended - failed))
            tally = tally._replace(succeeded=succeeded, failed=failed)
        yield _bucket(start, tally, exact=ended <= read)


def _bucket(start: Micros, tally: Tally, *, exact: bool = True) -> Bucket:
    mean, worst = (
        to_timedelta(max(0, round(each or 0))) for each in (tally.mean_lateness, tally.max_lateness)
    )
    return Bucket(to_datetime(start), tally.succeeded, tally.failed, mean, worst, exact)
