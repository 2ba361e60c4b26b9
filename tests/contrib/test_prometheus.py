from datetime import timedelta

import pytest
from prometheus_client import CollectorRegistry, generate_latest

from kalends import Daily, Fail, Schedule, Scheduler
from kalends.contrib.prometheus import instrument
from kalends.model.targets import Target


@pytest.fixture
def registry():
    return CollectorRegistry(auto_describe=True)


def test_events_and_gauges(app, clock, job, registry):
    @app.task
    def doomed():
        raise Fail("no")

    instrument(app, registry)
    app.schedules.put(Schedule("private-key", job, Daily("02:00"), tenant="private-tenant"))
    app.runs.add(doomed)
    app.runs.add(Target("private-task"), expires=timedelta(hours=1))
    clock.advance(timedelta(days=3))
    app.settle()
    app.runs.add(job)
    clock.advance(timedelta(seconds=7))

    value = registry.get_sample_value
    for task, outcome in (("job", "succeeded"), ("doomed", "failed"), ("(unknown)", "expired")):
        assert value("kalends_attempts_total", {"task": task, "outcome": outcome}) == 1
    assert value("kalends_attempt_duration_seconds_count", {"task": "job"}) == 1
    assert value("kalends_slots_total", {"outcome": "produced", "reason": ""}) == 3
    assert (value("kalends_due_runs"), value("kalends_run_lateness_seconds")) == (1, 7)
    assert (value("kalends_healthy"), value("kalends_failed_runs")) == (1, 1)
    assert value("kalends_schedules", {"status": "halted"}) == 0
    assert b"private" not in generate_latest(registry)


def test_instrumenting_opens_no_connection(tmp_path, registry):
    instrument(Scheduler(f"sqlite:///{tmp_path}/kalends.db"), registry)
    assert list(tmp_path.iterdir()) == []


def test_a_scrape_reports_a_database_that_does_not_answer(tmp_path, registry):
    (tmp_path / "kalends.db").write_text("This is not a database. " * 100)
    instrument(Scheduler(f"sqlite:///{tmp_path}/kalends.db"), registry)
    assert registry.get_sample_value("kalends_database_up") == 0
    assert registry.get_sample_value("kalends_healthy") == 0
