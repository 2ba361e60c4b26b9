from datetime import timedelta

from kalends import Context, Daily, LocalTime, Schedule
from tests.support.helpers import eventually, utc


def test_add_keeps_the_local_time(kalends, app):
    line = "runs add job --arg n=7 --key k --at '2027-10-31 02:30' -z Europe/Berlin --expires 4h"
    assert "happens twice" in kalends.error(line)
    shown = kalends.text(f"{line} --ambiguous later")
    assert shown == "Run 1 of job is scheduled for 2027-10-31 02:30 CET.\n"
    run = app.runs.get("k")
    assert run.arguments == {"n": 7}
    assert run.local == LocalTime("2027-10-31T02:30:00", "Europe/Berlin", "later")
    assert run.expires_at == utc("2027-10-31T05:30")


def test_arguments_are_json_or_else_text(bare):
    run = bare.json(
        """runs add t --arg a=1 --arg b=007 --arg 'c="1"' --arg d=[true] --arg e=x=y --arg f=NaN"""
    )
    assert run["arguments"] == {"a": 1, "b": "007", "c": "1", "d": [True], "e": "x=y", "f": "NaN"}
    assert "given twice" in bare.error("runs add t --arg a=1 --arg a=2")
    assert "a name and a value" in bare.error("runs add t --arg a")
    assert "not valid JSON" in bare.error("runs add t --arg a={b:1}")
    assert "256 KiB" in bare.error("runs add t --arg", "a=" + "x" * 300_000)


def test_a_taken_key_names_the_option(kalends):
    kalends("runs add job --key k")
    assert "--replace" in kalends.error("runs add job --key k --arg n=1", code=4)
    replaced = kalends.json("runs add job --key k --arg n=1 --replace --at +1d12h")
    assert replaced["due_at"] == "2027-03-03T00:00:00+00:00"


def test_digits_that_name_two_runs_are_refused(kalends, app, job):
    app.runs.add(job, key="2")
    assert kalends.json("runs get 2")["id"] == 1
    app.runs.add(job)
    assert "--by id or --by key" in kalends.error("runs cancel 2")
    assert kalends.json("runs get 2 --by key")["id"] == 1
    assert kalends.json("runs get 2 --by id")["id"] == 2


def test_a_failed_run_is_listed_read_retried_and_deleted(kalends, app):
    faults = [ValueError("no such account")]

    @app.task(attempts=1)
    def flaky():
        if faults:
            raise faults.pop()

    app.runs.add(flaky, key="k", tenant="acme")
    app.settle()
    assert "ValueError: no such account" in kalends.text("runs list --state failed")
    assert "raise faults.pop()" in kalends.text("runs get k --tenant acme")
    kalends.error("runs get 1 --tenant other", code=3)
    kalends("runs retry 1")
    kalends.error("runs delete 1", code=4)
    app.settle()
    assert kalends.json("runs count --state succeeded") == {"count": 1}
    kalends("runs delete 1")
    assert app.runs.count() == 0


def test_a_schedules_run_is_moved_in_its_zone(kalends, app, job):
    app.schedules.put(Schedule("s", job, Daily("02:00"), zone="Asia/Tokyo"))
    run = app.schedules.trigger("s")
    assert "2027-03-02 09:00 JST" in kalends.text(f"runs reschedule {run.id} 'tomorrow 09:00'")
    assert app.runs.get(run).due_at == utc("2027-03-02T00:00")


def test_cancelling_and_paging(kalends, app, job):
    for key in ("w:1", "w:2", "w:3", "other"):
        app.runs.add(job, key=key, at=timedelta(hours=1))
    assert kalends.text("runs cancel w:1") == "Run 1 of job is cancelled.\n"
    assert "--prefix" in kalends.error("runs cancel-many")
    assert kalends.text("runs cancel-many --prefix w:") == "Cancelled 2 runs.\n"
    assert [run["id"] for run in kalends.json("runs list --limit 2 --after 4")] == [3, 2]
    assert [run["id"] for run in kalends.json("runs list --oldest-first")] == [1, 2, 3, 4]


def test_interrupt(bare, make_app, url):
    app = make_app(clock=None, lease=3)

    @app.task
    def wait(ctx: Context):
        eventually(lambda: ctx.cancelled)

    run = app.runs.add(wait)
    bare.error(f"runs interrupt {run.id} --url {url}", code=4)
    with app.running():
        eventually(lambda: app.runs.get(run).state == "running")
        bare(f"runs interrupt {run.id} --url {url}")
        eventually(lambda: app.runs.get(run).finished_at, seconds=20)
