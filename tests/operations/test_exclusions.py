from dataclasses import replace
from datetime import date, timedelta

import pytest

from kalends import (
    BusinessDays,
    CatchUp,
    Daily,
    Every,
    EverySlot,
    Exclusion,
    Holidays,
    InvalidInput,
    NotFound,
    Schedule,
    Skip,
)
from tests.support.helpers import log_of, slots_dealt_with, sql, story, utc

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
FREEZE = Exclusion(date(2027, 3, 3), date(2027, 3, 4), reason="freeze", defer=True)


def march(day):
    return date(2027, 3, day)


def test_an_excluded_slot_is_logged_with_its_reason_even_in_an_outage(app, clock, job, seen):
    audit = Exclusion(march(3), march(4), reason="audit")
    app.schedules.put(Schedule("s", job, Daily("09:00"), exclude=[audit]))
    assert [slot.reason for slot in app.schedules.preview("s", 4)] == [None, "audit", "audit", None]
    clock.advance(5 * DAY)
    app.settle()
    assert story(app, "s") == [("produced", 3), ("excluded", 2)]
    verdicts = [app.schedules.why("s", utc(f"2027-03-0{day}T09:00")) for day in range(2, 7)]
    assert [e.verdict for e in verdicts] == [
        "produced",
        "skipped",
        "skipped",
        "coalesced",
        "coalesced",
    ]
    assert "audit" in str(verdicts[2])


def test_deferred_slots_keep_their_instants_and_form_a_backlog(app, clock, job, seen):
    app.schedules.put(Schedule("s", job, Daily("09:00"), exclude=[FREEZE], misfire=EverySlot()))
    app.schedules.put(Schedule("once", job, Daily("09:00"), exclude=[FREEZE]))
    clock.play(app, 3 * DAY)
    assert app.schedules.why("s", utc("2027-03-03T09:00")).verdict == "deferred"
    clock.play(app, DAY)
    runs = app.runs.list(schedule="s")
    assert [(run.slot.day, run.due_at.day) for run in runs] == [(2, 2), (3, 5), (4, 5), (5, 5)]
    assert [(c.slot.day, c.coalesced) for c in seen if c.schedule_key == "once"] == [(2, 0), (3, 2)]
    assert app.schedules.why("once", utc("2027-03-04T09:00")).verdict == "coalesced"


@pytest.mark.parametrize("misfire", [Skip(), CatchUp(5, HOUR)])
def test_lateness_counts_from_the_release(app, clock, job, seen, misfire):
    when = Daily("09:00", weekdays="wed")
    app.schedules.put(Schedule("s", job, when, exclude=[FREEZE], misfire=misfire))
    clock.play(app, 5 * DAY)
    assert story(app, "s") == [("deferred", 1), ("produced", 1)]


def test_a_long_deferral_is_a_few_spans_and_loses_nothing(app, url, clock, job, seen):
    app.schedules.put(Schedule("s", job, Every(hours=2), exclude=[FREEZE], misfire=EverySlot()))
    clock.play(app, 3.4 * DAY)
    assert sql(url, "SELECT memo FROM kalends_schedules")[0][0].count("deferred") == 2
    clock.play(app, 1.6 * DAY)
    assert len({c.slot for c in seen}) == slots_dealt_with(log_of(app, "s")) == 60


@pytest.mark.parametrize(("last", "released"), [(None, "03T12:00"), (6, "07T09:00")])
def test_editing_an_exclusion_moves_what_it_deferred(app, clock, job, last, released):
    schedule = Schedule("s", job, Daily("09:00", weekdays="wed"), exclude=[FREEZE])
    app.schedules.put(schedule)
    clock.play(app, 2 * DAY)
    exclude = [Exclusion(march(3), march(last), defer=True)] if last else []
    app.schedules.put(replace(schedule, exclude=exclude))
    clock.play(app, 5 * DAY)
    assert [run.due_at for run in app.runs.list()] == [utc(f"2027-03-{released}")]
    assert story(app, "s") == [("deferred", 1), ("produced", 1)]


def test_a_deferred_last_slot_still_runs(app, clock, job, seen):
    app.schedules.put(Schedule("s", job, Daily("09:00"), until=march(3), exclude=[FREEZE]))
    clock.play(app, 9 * DAY)
    assert [c.slot.day for c in seen] == [2, 3]
    assert app.schedules.get("s").status == "retired"


def test_editing_a_list_rearms_its_schedules_and_leaves_the_past(app, clock, job, seen):
    app.holidays.add("company", march(2), "Founders' day")
    when = BusinessDays("09:00", holidays=Holidays("company"))
    app.schedules.put(Schedule("s", job, when, misfire=EverySlot()))
    app.holidays.add("company", march(3))
    assert app.schedules.get("s").next_at == utc("2027-03-04T09:00")
    clock.advance(3 * DAY)
    app.holidays.remove("company", march(2))
    app.holidays.add("company", march(4))
    clock.play(app, DAY)
    assert [c.slot.day for c in seen] == [4, 5]
    assert app.holidays.dates("company", 2027) == [march(3), march(4)]


def test_an_exclusion_by_list_takes_effect_at_once(app, clock, job):
    app.holidays.add("company", march(20), tenant="acme")
    app.schedules.put(
        Schedule("s", job, Daily("09:00"), exclude=[Holidays("company")], tenant="acme")
    )
    app.holidays.add("company", march(2), "Founders' day", tenant="acme")
    clock.play(app, DAY)
    (entry,) = app.schedules.history("s", tenant="acme")
    assert (entry.reason, entry.note) == ("excluded", "Founders' day")


def test_a_missing_list_is_named(app, job):
    app.holidays.add("company", march(2), tenant="acme")
    with pytest.raises(InvalidInput, match="'company'"):
        app.schedules.put(Schedule("s", job, Daily("09:00"), exclude=[Holidays("company")]))
    with pytest.raises(NotFound):
        app.holidays.dates("company", 2027)
    with pytest.raises(NotFound):
        app.holidays.remove("company", march(2))
    assert (app.schedules.count(), app.holidays.names()) == (0, [])


def test_load_returns_what_it_added_and_never_half_loads(app, tmp_path):
    file = tmp_path / "days.csv"
    app.holidays.add("company", date(2027, 12, 25), "Kept")
    file.write_text("date;name\n25/12/2027;Christmas\n01/05/2027;May Day\n")
    assert app.holidays.load("company", file) == {date(2027, 5, 1): "May Day"}
    file.write_text("date;name\n01/06/2027;Either\n02/06/2027;Way\n")
    with pytest.raises(InvalidInput, match="day_first"):
        app.holidays.load("company", file)
    assert list(app.holidays.labels("company").values()) == ["May Day", "Kept"]


def test_discarding_a_backlog_spares_what_is_deferred(app, clock, job, seen):
    schedule = Schedule("s", job, Daily("09:00", weekdays="wed"), exclude=[FREEZE])
    app.schedules.put(schedule)
    clock.play(app, 2 * DAY)
    assert app.schedules.put(replace(schedule, name="Renamed")).next_at == utc("2027-03-10T09:00")
    assert app.schedules.reevaluate("s").discarded == 0
    clock.play(app, 3 * DAY)
    assert [c.slot.day for c in seen] == [3]


def test_the_last_run_closes_what_was_deferred(app, clock, job):
    options = {"exclude": [FREEZE], "misfire": EverySlot(), "max_runs": 2}
    app.schedules.put(Schedule("s", job, Daily("09:00"), **options))
    clock.play(app, 6 * DAY)
    said = [app.schedules.why("s", utc(f"2027-03-0{day}T09:00")) for day in (3, 4, 5)]
    assert [each.verdict for each in said] == ["produced", "skipped", "not_a_slot"]
    assert "max_runs" in str(said[2])
    assert [run.slot.day for run in app.schedules.backfill("s", march(2), march(9))] == [4]


def test_an_exclusion_added_in_a_halt_applies_to_the_replay(app, clock, job, seen):
    schedule = Schedule("s", job, Daily("09:00"), misfire=CatchUp(2, 99 * DAY))
    app.schedules.put(schedule)
    clock.advance(4 * DAY)
    app.settle()
    app.schedules.put(replace(schedule, exclude=[Exclusion(march(3), march(4))]))
    app.schedules.resume("s")
    app.settle()
    assert [c.slot.day for c in seen] == [2, 5]


@pytest.mark.parametrize(("nth", "today", "holiday"), [(-1, 30, 31), (2, 2, 2)])
def test_editing_a_list_neither_loses_nor_doubles_a_monthly_slot(
    app, clock, job, seen, nth, today, holiday
):
    app.holidays.add("company", date(2027, 12, 25))
    app.schedules.put(
        Schedule("s", job, BusinessDays("09:00", holidays=Holidays("company"), nth=nth))
    )
    clock.play(app, (today - 1) * DAY)
    app.holidays.add("company", march(holiday))
    clock.play(app, (32 - today) * DAY)
    assert [c.slot.day for c in seen] == [today]
