from datetime import date, timedelta

import pytest

from kalends import Cron, Daily, EverySlot, Exclusion, Holidays, Provider, Schedule
from tests.support.helpers import story, utc


@pytest.fixture
def nightly(app, job):
    app.schedules.put(Schedule("nightly", job, Daily("02:00"), zone="Europe/Stockholm"))


def pass_days(app, clock, days):
    clock.play(app, timedelta(days=days))


def test_put_reads_every_field_and_local_times(kalends, app, job):
    app.holidays.add("company", date(2027, 12, 24), tenant="acme")
    shown = kalends.text(
        "schedules put bill --task job --arg n=7 --when '0 9 L * *' --when '0 9 15 * *' "
        "-z Asia/Tokyo --name Bills --start '2027-03-02 09:00' --until 2028-01-01 --max-runs 9 "
        "--exclude company --misfire every_slot --overlap allow --jitter 5m --tenant acme"
    )
    assert app.schedules.get("bill", tenant="acme").definition == Schedule(
        "bill",
        job.bind(n=7),
        [Cron("0 9 L * *"), Cron("0 9 15 * *")],
        name="Bills",
        zone="Asia/Tokyo",
        start=utc("2027-03-02T00:00"),
        until=date(2028, 1, 1),
        max_runs=9,
        exclude=Holidays("company"),
        misfire=EverySlot(),
        overlap="allow",
        jitter=300,
        tenant="acme",
    )
    assert "2027-03-15 09:00 JST" in shown


def test_list_count_and_paging(kalends, app, job):
    app.schedules.put_many(
        Schedule(key, job, Daily("02:00"), tenant=tenant) for key in "ab" for tenant in ("", "acme")
    )
    keys = [(each["tenant"], each["key"]) for each in kalends.json("schedules list --all")]
    assert keys == [("", "a"), ("", "b"), ("acme", "a"), ("acme", "b")]
    assert "Only the first 3" in kalends("schedules list --limit 3").stderr
    assert kalends("schedules list --limit 4").stderr == ""
    assert [each["key"] for each in kalends.json("schedules list --tenant acme --after a")] == ["b"]
    assert kalends.text("schedules count --prefix a") == "2\n"


def test_an_unknown_key_suggests_a_key_or_a_tenant(kalends, app, job, nightly):
    app.schedules.put(Schedule("bill", job, Daily("02:00"), tenant="acme"))
    for command in ("get", "pause", "history", "changes"):
        assert "did you mean 'nightly'?" in kalends.error(f"schedules {command} nighty", code=3)
    assert "did you mean --tenant 'acme'?" in kalends.error("why bill now", code=3)


def test_preview_marks_exclusions(kalends, app, job):
    freeze = Exclusion(date(2027, 3, 3), date(2027, 3, 3), reason="Freeze", defer=True)
    app.schedules.put(Schedule("s", job, Daily("02:00"), zone="Asia/Tokyo", exclude=freeze))
    assert kalends.text("schedules preview s -n 2").splitlines()[1:] == [
        "Tue  2027-03-02 02:00 JST",
        "Wed  2027-03-03 02:00 JST  deferred  Freeze  2027-03-04 02:00 JST",
    ]


def test_pause_and_resume_are_recorded_under_the_users_name(kalends, app, clock, nightly):
    assert kalends.json("schedules pause nightly --reason Move")["status"] == "paused"
    clock.advance(timedelta(days=2))
    assert kalends.text("schedules resume nightly") == (
        "Resumed nightly. Its next slot is 2027-03-04 02:00 CET. Discarded 2 owed slots.\n"
    )
    changes = [(each["who"], each["action"]) for each in kalends.json("schedules changes nightly")]
    assert changes == [("olga", "resumed"), ("olga", "paused"), ("application", "created")]


def test_resume_can_keep_the_backlog(kalends, app, clock, nightly):
    kalends("schedules pause nightly")
    clock.advance(timedelta(days=2))
    kalends("schedules resume nightly --backlog keep")
    app.settle()
    assert story(app, "nightly") == [("produced", 2)]


def test_reschedule_and_reevaluate(kalends, app, job, nightly):
    assert "2027-03-02 03:00 JST" in kalends.text(
        "schedules reschedule nightly '0 3 * * *' -z Asia/Tokyo"
    )
    hours = [1]
    app.provider("soon")(lambda ask: ask.after + timedelta(hours=hours[0]))
    app.schedules.put(Schedule("asked", job, Provider("soon")))
    hours[0] = 2
    assert kalends.json("schedules reevaluate asked")["next_at"] == "2027-03-01T14:00:00+00:00"


def test_a_provider_needs_the_app(bare, app, job, url):
    app.provider("soon")(lambda ask: ask.after + timedelta(hours=1))
    app.schedules.put(Schedule("asked", job, Provider("soon")))
    assert "pass --app" in bare.error("schedules preview asked --url", url, code=5)


def test_trigger_and_backfill(kalends, app, nightly):
    assert "produced run 1" in kalends.text("schedules trigger nightly")
    made = kalends.json("schedules backfill nightly '2027-02-27 02:00' yesterday")
    assert sorted(run["slot"] for run in made) == [
        "2027-02-27T01:00:00+00:00",
        "2027-02-28T01:00:00+00:00",
    ]
    assert "0 slots" in kalends.text("schedules backfill nightly 2027-02-27 yesterday")


def test_the_days_of_history_are_the_schedules_own(kalends, app, job, clock):
    app.schedules.put(Schedule("s", job, Daily("02:00"), zone="Asia/Tokyo"))
    pass_days(app, clock, 3)
    [entry] = kalends.json("schedules history s --since 2027-03-03 --until 2027-03-03")
    assert entry["due_at"] == "2027-03-02T17:00:00+00:00"
    assert "2027-03-03 02:00 JST  produced  run 2" in kalends.text("schedules history")


def test_retire_and_delete_leave_the_log(kalends, app, clock, nightly):
    pass_days(app, clock, 1)
    kalends("schedules retire nightly")
    assert "retired" in kalends.error("schedules trigger nightly", code=4)
    kalends("schedules delete nightly")
    assert app.schedules.count() == 0
    assert "produced" in kalends.text("schedules history nightly")


def test_many_at_once(kalends, app, job):
    app.schedules.put_many(Schedule(key, job, Daily("02:00")) for key in ("t:1", "t:2", "kept"))
    assert "--tenant or --prefix" in kalends.error("schedules delete-many")
    assert kalends.text("schedules pause-many --prefix t:") == "Paused 2 schedules.\n"
    assert kalends.json("schedules resume-many --prefix t:1") == {"count": 1}
    assert kalends.json("schedules delete-many --prefix t:") == {"count": 2}
    assert [info.key for info in app.schedules.list()] == ["kept"]


def test_a_deleted_schedule_is_said_to_be(kalends, nightly):
    kalends("schedules delete nightly --yes")
    assert "olga deleted it at 2027-03-01 12:00 UTC" in kalends.error("why nightly now", code=3)


def test_why_reads_the_time_in_the_schedules_zone(kalends, app, clock, nightly):
    pass_days(app, clock, 2)
    sentence = "produced - 2027-03-02 02:00 CET produced run 1, which succeeded.\n"
    for typed in ("2027-03-02T02:00", "yesterday", "yesterday 2:00", "2027-03-02 02:00 CET"):
        assert kalends.text(f"why nightly {typed}") == sentence
    assert kalends.json("why nightly 2027-03-02T02:00Z")["verdict"] == "not_a_slot"


def test_why_finds_the_slot_around_a_clock_change(kalends, app, job):
    app.schedules.put(Schedule("s", job, Daily("02:30"), zone="Europe/Berlin"))
    assert "not_yet - 2027-03-28 03:00 CEST" in kalends.text("why s 2027-03-28T02:30")
    assert "not_yet - 2027-10-31 02:30 CEST" in kalends.text("why s 2027-10-31T02:30")
