"""Throughput and lateness over time, for a chart."""

from bisect import bisect_left
from datetime import datetime, timedelta

from kalends.errors import InvalidInput
from kalends.instants import SECOND, Micros, duration, to_datetime, to_micros, to_timedelta
from kalends.model.health import Bucket
from kalends.operations.choices import maybe_tenant
from kalends.operations.core import Core
from kalends.store.statistics import Survey, Tally

_MOST_BUCKETS = 400
# Shared among the buckets. An index entry costs about a tenth of what a row does.
_ROWS_READ = 15_000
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
        end = starts.start + len(starts) * length
        if survey.ended(starts.start, end, _ROWS_READ + 1) <= _ROWS_READ:
            tallies = survey.tallies(starts.start, end, length, _ROWS_READ)
            return [_bucket(start, tallies.get(n, _NOTHING)) for n, start in enumerate(starts)]
        failures = survey.latest_failures()
        return [_sampled(survey, start, length, len(starts), failures) for start in starts]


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


def _sampled(
    survey: Survey, start: Micros, length: Micros, buckets: int, failures: list[Micros]
) -> Bucket:
    end, read = start + length, _ROWS_READ // buckets
    ended = survey.ended(start, end, _ENTRIES_COUNTED // buckets)
    if not ended:
        return _bucket(start, _NOTHING)
    tally = survey.tallies(start, end, length, read).get(0, _NOTHING)
    if ended <= read:
        return _bucket(start, tally)
    # Failures are too rare for a sample to find, and have an index of their own.
    failed = max(tally.failed, bisect_left(failures, end) - bisect_left(failures, start))
    succeeded = max(tally.succeeded, min(tally.succeeded * ended // read, ended - failed))
    return _bucket(start, tally._replace(succeeded=succeeded, failed=failed), exact=False)


def _bucket(start: Micros, tally: Tally, *, exact: bool = True) -> Bucket:
    mean, worst = (
        to_timedelta(max(0, round(each or 0))) for each in (tally.mean_lateness, tally.max_lateness)
    )
    return Bucket(to_datetime(start), tally.succeeded, tally.failed, mean, worst, exact)
