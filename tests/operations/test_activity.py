from datetime import timedelta

import pytest

from kalends import Fail, NewRun
from kalends.operations import activity as activity_module
from kalends.operations.health import activity, health
from kalends.store import statistics

MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)


@pytest.mark.parametrize(("rows_read", "exact"), [(10, True), (5, False)])
def test_a_noisy_neighbour_hides_nothing_of_a_large_tenant(
    app, clock, job, monkeypatch, rows_read, exact
):
    @app.task
    def doomed():
        raise Fail("no")

    monkeypatch.setattr(statistics, "CAP", 4)
    monkeypatch.setattr(activity_module, "_READ_WHOLE", rows_read)
    monkeypatch.setattr(activity_module, "_ROWS_SAMPLED", rows_read)
    app.runs.add_many([NewRun(job, at=MINUTE, tenant="acme")] * 7)
    app.runs.add(doomed, at=2 * MINUTE, tenant="acme")
    app.runs.add_many([NewRun(doomed, tenant="noisy")] * 12)
    clock.play(app, 3 * MINUTE)

    [bucket] = activity(app.core, since=HOUR, bucket=HOUR, tenant="acme")
    assert (bucket.succeeded, bucket.failed, bucket.exact) == (7, 1, exact)
    assert health(app.core, tenant="acme").failed_runs == 1


def test_a_burst_in_a_quiet_day_is_counted_exactly(app, job, monkeypatch):
    monkeypatch.setattr(activity_module, "_READ_WHOLE", 48)
    monkeypatch.setattr(activity_module, "_ROWS_SAMPLED", 48)
    app.runs.add_many([NewRun(job)] * 30)
    app.settle()
    *_, latest = activity(app.core)
    assert (latest.succeeded, latest.exact) == (30, True)
