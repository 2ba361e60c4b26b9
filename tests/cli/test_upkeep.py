"""holidays, health, check and migrate."""

import sys
from datetime import date, timedelta
from pathlib import Path

from kalends import Target
from kalends.store.schema import STEPS
from tests.support.helpers import connect, eventually, sql


def test_holidays_are_loaded_edited_and_listed(kalends, app):
    Path("days.csv").write_text("date;name\n01/02/2027;Founding\n03/04/2028;Picnic\n")
    assert "pass --day-first or --month-first" in kalends.error("holidays load company days.csv")
    assert kalends.json("holidays load company days.csv --day-first --match found") == [
        {"day": "2027-02-01", "label": "Founding"}
    ]
    assert "Added 1 day to" in kalends.text("holidays load company days.csv --day-first")
    kalends("holidays add company 2027-12-24 Eve")
    kalends("holidays remove company 2027-02-01")

    assert app.holidays.dates("company") == [date(2027, 12, 24), date(2028, 4, 3)]
    assert kalends.text("holidays dates company 2027").splitlines()[1:] == ["Fri  2027-12-24  Eve"]
    assert kalends.json("holidays list") == [
        {"name": "company", "days": 2, "first": "2027-12-24", "last": "2028-04-03"}
    ]
    assert "did you mean 'company'?" in kalends.error("holidays remove compny 2027-12-24", code=3)
    assert "No such file" in kalends.error("holidays load company absent.csv")


def test_health_follows_workers_and_lateness(kalends, app, clock):
    assert "No worker is running" in kalends("health", code=1).stdout
    app.runs.add(Target("elsewhere"))
    clock.advance(timedelta(minutes=10))
    with app.running():
        eventually(app.workers)
        assert "'elsewhere' has waited 10 min" in kalends("health", code=1).stdout
        assert kalends.json("health --max-lateness 1h")["ok"] is True


def test_check_fails_on_errors_and_strictly_on_warnings(kalends, app):
    app.runs.add(Target("job"))
    assert "can run everything" in kalends.text("check")
    app.holidays.add("company", date(2027, 3, 5))
    assert "0 errors, 1 warning" in kalends.text("check")
    kalends("check --strict", code=1)
    app.runs.add(Target("jobb"))
    assert "did you mean 'job'?" in kalends("check", code=1).stdout
    assert kalends.json("check", code=1)["findings"][0]["kind"] == "unknown_task"


def test_migrate_serves_an_app_that_does_not_migrate_itself(bare, make_app, url):
    assert bare.json("migrate --url", url)["from_version"] == 0
    assert make_app(migrate=False).runs.count() == 0
    assert "was already at" in bare.text("migrate --url", url)
    assert bare.json("migrate --sql --url", url)["statements"] == []


def test_the_printed_sql_makes_a_working_schema(bare, make_app, url):
    script = bare.text("migrate --sql --url", url)
    assert not Path("kalends.db").exists()
    assert script == bare.text("migrate --sql --from-version 0 --url", url)
    with connect(url) as connection:
        getattr(connection, "executescript", connection.execute)(script)
    assert make_app(migrate=False).runs.add(Target("job")).id == 1


def test_a_later_schema_is_refused(bare, url):
    bare("migrate --url", url)
    sql(url, f"UPDATE kalends_meta SET value = '999' WHERE value = '{len(STEPS)}'")
    for line in ("migrate", "migrate --sql"):
        assert "upgrade Kalends" in bare.error(f"{line} --url {url}", code=5)


def test_check_before_a_first_deploy_warns_and_makes_no_tables(kalends):
    assert [each["kind"] for each in kalends.json("check")["findings"]] == ["no_tables"]
    kalends("check --strict", code=1)
    assert kalends.json("migrate")["from_version"] == 0


def test_an_older_schema_is_upgraded_only_when_asked(bare, url, monkeypatch):
    bare("migrate --url", url)
    Path("next_release.py").write_text("import kalends\napp = kalends.Scheduler()\n")
    monkeypatch.delitem(sys.modules, "next_release", raising=False)
    step = dict.fromkeys(STEPS[0], ("CREATE TABLE kalends_novelty (id integer)",))
    for module in ("kalends.store.migrations", "kalends.cli.migrate"):
        monkeypatch.setattr(f"{module}.STEPS", [*STEPS, step])

    for line in ("check next_release:app", "health", "runs list", "schedules list", "why a now"):
        assert "run `kalends migrate`" in bare.error(f"{line} --url {url}", code=5)
    assert bare.json("migrate --url", url)["from_version"] == len(STEPS)
    assert bare.json("runs list --url", url) == []
