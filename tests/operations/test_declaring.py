from dataclasses import replace
from datetime import timedelta

import pytest

from kalends import Conflict, Context, Daily, Every, EverySlot, InvalidInput, Schedule
from tests.support.helpers import utc

DAY, HOUR = timedelta(days=1), timedelta(hours=1)


@pytest.fixture
def deploy(make_app, seen):
    """A worker whose code declares a daily schedule at a time, or with None does not."""

    def deploy(at):
        app = make_app(lease=2 * HOUR)

        @app.task
        def job(ctx: Context):
            seen.append(f"{ctx.slot:%d %H:%M}")

        if at:
            app.declare(Schedule("s", job, Daily(at), misfire=EverySlot()))
        app.settle()
        return app

    return deploy


def side_by_side(clock, hours, *apps):
    for _ in range(hours):
        clock.advance(HOUR)
        for app in apps:
            app.settle()


def test_a_restart_keeps_the_cursor_a_pause_and_an_operators_edit(deploy):
    app = deploy("02:00")
    app.schedules.put(replace(app.schedules.get("s").definition, when=Daily("05:00")))
    before = app.schedules.pause("s")
    app.close()
    assert deploy("02:00").schedules.get("s") == before
    changed = deploy("03:00").schedules.get("s")
    assert (changed.definition.when, changed.status) == (Daily("03:00"), "paused")


def test_a_rolling_deploy_and_its_rollback_lose_and_double_nothing(deploy, clock, seen):
    old = deploy("02:00")
    clock.play(old, utc("2027-03-02T02:30") - clock.now())
    new = deploy("03:00")
    side_by_side(clock, 30, old, new, restarted := deploy("02:00"))
    assert old.schedules.get("s").definition.when == Daily("03:00")
    new.close()
    side_by_side(clock, 24, old, restarted)
    assert seen == ["02 02:00", "03 03:00", "04 02:00"]
    assert deploy("03:00").schedules.get("s").definition.when == Daily("03:00")


def test_one_removed_from_the_code_stops_is_orphaned_and_revives(deploy, clock, seen):
    old, new = deploy("02:00"), deploy(None)
    side_by_side(clock, 24, new, old)
    old.close()
    clock.play(new, HOUR / 2)
    assert new.schedules.get("s").status == "active"
    side_by_side(clock, 48, new)
    assert (new.schedules.get("s").status, len(seen)) == ("orphaned", 1)
    assert deploy("02:00").schedules.get("s").status == "active"
    assert seen == ["02 02:00", "03 02:00", "04 02:00"]


def test_time_with_no_worker_at_all_orphans_nothing(deploy, clock):
    deploy("02:00").close()
    deploy(None).close()
    clock.advance(9 * DAY)
    assert deploy(None).schedules.get("s").status == "active"


def test_a_deleted_one_returns_at_the_next_start_and_a_retired_one_never(deploy):
    app = deploy("02:00")
    app.schedules.delete("s")
    app.settle()
    assert app.schedules.count() == 0
    deploy("02:00").schedules.retire("s")
    assert deploy("04:00").schedules.get("s").status == "retired"


def test_two_definitions_of_one_key_are_refused(app, job):
    app.declare(*[Schedule("s", job, Daily("02:00"))] * 2)
    with pytest.raises(Conflict, match="'s'"):
        app.declare(Schedule("s", job, Daily("03:00")))


def test_put_adopts_an_orphan(deploy, clock, seen):
    deploy("02:00").close()
    app = deploy(None)
    side_by_side(clock, 2, app)
    adopted = app.schedules.put(app.schedules.get("s").definition)
    side_by_side(clock, 20, app)
    assert (adopted.status, adopted.declared, seen) == ("active", False, ["02 02:00"])


def test_one_that_returns_does_not_backfill_again(make_app):
    calls = []
    for _ in range(2):
        app = make_app()
        options = {"misfire": EverySlot(), "backfill_from": utc("2027-02-27T00:00")}
        app.declare(
            Schedule("s", app.task("t")(lambda: calls.append(1)), Daily("02:00"), **options)
        )
        app.settle()
        app.schedules.delete("s")
    assert len(calls) == 3


def test_a_calendar_that_never_matches_is_refused_at_import(app, job):
    with pytest.raises(InvalidInput, match="never match"):
        app.declare(Schedule("s", job, Every(7 * DAY, weekdays="mon")))
