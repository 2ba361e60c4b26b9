from datetime import date, timedelta

from examples.business_day_reminder import add_holiday, app, office_database


def test_reminders_follow_the_holiday_table(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("OFFICE_DATABASE", str(tmp_path / "office.db"))
    clock = sandbox(app, at="2027-03-25T12:00Z")
    clock.play(app, timedelta(days=2), raises=True)
    add_holiday(date(2027, 3, 29))  # Easter Monday, the day after the clocks change.
    clock.advance(timedelta(days=4))
    app.settle(raises=True)

    with office_database() as db:
        days = [day for (day,) in db.execute("SELECT day FROM reminders ORDER BY day")]
    assert days == ["2027-03-26", "2027-03-30", "2027-03-31"]
    assert [run.slot.hour for run in app.runs.list()] == [6, 5, 5]
