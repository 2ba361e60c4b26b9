import json

import pytest

from kalends.model.targets import Target
from tests.support.helpers import eventually, sql

sqlite_only = pytest.mark.parametrize("url", ["sqlite"], indirect=True)
postgres_only = pytest.mark.parametrize("url", ["postgres"], indirect=True)


def call(task, **arguments):
    return Target(task, json.dumps(arguments))


@pytest.mark.parametrize("options", [[], ["--parallel", "2"]])
def test_djangos_test_runner_never_touches_the_real_database(project, url, options):
    assert "\nOK" in project.manage("test", "probe.cases", "--noinput", *options)
    catalogue = "sqlite_master" if "sqlite" in url else "pg_tables WHERE schemaname = 'public'"
    assert sql(url, f"SELECT count(*) FROM {catalogue}") == [(0,)]


@sqlite_only
def test_a_test_database_in_a_file(project, tmp_path):
    project.database["TEST"] = {"NAME": str(tmp_path / "test.db")}
    assert "\nOK" in project.manage("test", "probe.cases")


def test_migrate_makes_the_schema_and_a_worker_runs_what_was_committed(project, url, make_app):
    project.settings["KALENDS"]["MIGRATE"] = False
    project.manage("migrate", "--run-syncdb")
    project.shell("""
from django.db import transaction
from kalends.contrib.django import app
from probe import tasks
with transaction.atomic():
    app.runs.add(tasks.write.bind(text="undone"))
    transaction.set_rollback(True)
with transaction.atomic():
    app.runs.add(tasks.write_once.bind(text="joined"))
app.runs.add(tasks.write.bind(text="alone"))
""")
    app = make_app(clock=None, migrate=False)
    with project.worker("--processes", "2") as worker:
        eventually(lambda: app.runs.count(state="succeeded") == 2, 90)
        worker.terminate()
        assert worker.wait() == 0
    assert sql(url, "SELECT text FROM probe_note ORDER BY text") == [("alone",), ("joined",)]
    listed = project.manage("kalends", "--json", "schedules", "list", "--settings", "settings")
    assert [each["key"] for each in json.loads(listed)] == ["nightly"]


def test_a_schema_made_in_a_transaction_that_rolls_back_is_made_again(project):
    printed = project.shell("""
from django.db import transaction
from kalends.contrib.django import app
from probe import tasks
for keep in (False, True):
    with transaction.atomic():
        app.runs.add(tasks.tick)
        app.runs.add(tasks.tick)
        transaction.set_rollback(not keep)
print(app.runs.count())
""")
    assert printed == "2\n"


@postgres_only
def test_no_connection_of_djangos_outlives_a_handler_or_a_provider(project, url, live_app):
    project.manage("migrate", "--run-syncdb")
    project.shell("""
from kalends import Provider, Schedule
from kalends.contrib.django import app
from probe import tasks
tasks.write("first")
for key in ("notes", "async-notes"):
    app.schedules.put(Schedule(key, tasks.tick, Provider(key), backfill_from="2020-01-01"))
""")
    for n in range(5):
        live_app.runs.add(call("write", text=f"a{n}"))
        live_app.runs.add(call("write_once", text=f"b{n}"))
        live_app.runs.add(call("count", label=f"c{n}"))
    djangos = """SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
        AND application_name = '' AND pid <> pg_backend_pid() AND backend_type = 'client backend'"""
    with project.worker():
        eventually(lambda: live_app.runs.count(state="succeeded") >= 17, 90)
        eventually(lambda: sql(url, djangos) == [(0,)], 20)


@postgres_only
def test_another_alias_and_awkward_settings(project, url, tmp_path):
    project.database["OPTIONS"] = {"application_name": "a b&c", "assume_role": "pg_monitor"}
    project.database["PASSWORD"] = project.database["PASSWORD"] or "p@ss w&rd"
    sql(url, "GRANT ALL ON SCHEMA public TO pg_monitor")
    other = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(tmp_path / "other.db")}
    project.settings["DATABASES"] = {"default": other, "jobs": project.database}
    project.settings["KALENDS"]["DATABASE"] = "jobs"
    project.manage("migrate", "--database", "jobs")
    printed = project.shell("""
from kalends.contrib.django import app
from probe import tasks
app.task("nothing", transactional=True)(lambda: None)
app.runs.add(app.core.tasks["nothing"])
app.settle(raises=True)
print(app, app.runs.count(state="succeeded"))
""")
    assert "password=***" in printed and printed.endswith(" 1\n")
    owners = "SELECT DISTINCT tableowner FROM pg_tables WHERE tablename = 'kalends_runs'"
    assert sql(url, owners) == [("pg_monitor",)]


@sqlite_only
def test_mistakes_are_named(project):
    assert "worker" in project.manage("kalends", "--help")
    assert "no schedule" in project.manage("kalends", "schedules", "pause", "nope", code=3)
    project.settings["KALENDS"] = {"LEESE": 5}
    assert "did you mean 'LEASE'" in project.manage("check", code=1)


@sqlite_only
def test_the_migrations_match_the_models(project):
    assert "No changes" in project.manage("makemigrations", "kalends", "--check")
