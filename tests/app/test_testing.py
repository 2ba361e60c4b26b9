from datetime import timedelta

import pytest

from kalends import Daily, InvalidInput, Schedule, Scheduler
from kalends.testing import Clock


def test_a_sandbox_leaves_the_real_database_alone(sandbox, tmp_path):
    app, calls = Scheduler(f"sqlite:///{tmp_path}/real.db"), []
    app.declare(Schedule("s", app.task("t")(lambda: calls.append(1)), Daily("02:00")))
    clock = sandbox(app, at="2027-03-01T12:00Z")
    clock.play(app, timedelta(days=3))
    clock.advance(timedelta(days=7))
    app.settle()
    assert len(calls) == 4
    assert list(tmp_path.iterdir()) == []


def test_settle_does_all_that_follows(app):
    calls = []

    @app.task
    def count_down(n: int):
        calls.append(n)
        if n:
            app.runs.add(count_down.bind(n=n - 1))

    app.runs.add(count_down.bind(n=3))
    app.settle(raises=True)
    assert calls == [3, 2, 1, 0]


def test_a_clock_refuses_a_naive_time_and_another_apps_play(app):
    with pytest.raises(InvalidInput, match="naive"):
        Clock("2027-03-01T12:00")
    with pytest.raises(InvalidInput, match="this clock"):
        Clock().play(app, timedelta(days=1))
