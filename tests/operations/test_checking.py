from datetime import date, timedelta

from kalends import SLOT, Daily, Holidays, NewRun, Provider, Schedule
from kalends.model.targets import Target, Template
from kalends.operations.checking import check
from tests.support.helpers import sql

AT_TWO = Daily("02:00")


def kinds(app):
    return [(each.severity, each.kind, each.subject, each.count) for each in check(app.core)]


def test_code_that_can_run_everything_has_no_findings(app, job, seen):
    app.schedules.put(Schedule("k", job.bind(n=1), AT_TWO))
    app.runs.add(job)
    app.runs.cancel(app.runs.add(Target("gone")))
    app.schedules.put(Schedule("over", Target("gone"), AT_TWO))
    app.schedules.retire("over")
    assert (check(app.core), seen) == ([], [])


def test_a_renamed_task_is_found_until_it_has_an_alias(app, make_app, job):
    app.schedules.put(Schedule("k", job, AT_TWO, tenant="acme"))
    app.runs.add_many([NewRun(job)] * 2_001)
    renamed, aliased = make_app(), make_app()
    renamed.task("jobs")(job)
    aliased.task("jobs", aliases=["job"])(job)
    assert [str(finding) for finding in check(renamed.core)] == [
        "Schedule 'k' of tenant 'acme': this code has no task 'job'; did you mean 'jobs'?",
        "Runs 1, 2, 3, 4, 5 and 1,996 more: this code has no task 'job'; did you mean 'jobs'?",
    ]
    assert check(aliased.core) == []


def test_arguments_that_no_longer_fit(app, make_app, job):
    app.runs.add(Target("job", '{"n":"one"}'))
    app.settle()
    app.runs.add(job.bind(n=1))
    new = make_app()

    @new.task("job", attempts=1)
    def changed(n: str, account: int): ...

    [finding] = check(new.core)
    assert (finding.kind, finding.count) == ("arguments", 2)
    assert "account" in finding.message
    new.runs.retry(1)
    new.settle()
    assert kinds(new) == [("warning", "arguments", "job", 2)]


def test_providers_entities_lists_and_unreadable_rows(app, make_app, job, url):
    app.provider("own")(lambda ask: ask.after + timedelta(days=1))
    app.holidays.add("shut", date(2030, 1, 1))
    app.holidays.add("ending", date(2027, 3, 5))
    app.schedules.put_many(
        [
            Schedule("a", job, Provider("own")),
            Schedule("b", Template("Bill"), AT_TWO),
            Schedule("c", job, AT_TWO, exclude=Holidays("shut")),
            Schedule("d", job, AT_TWO),
        ]
    )
    sql(url, "DELETE FROM kalends_holiday_lists WHERE name = 'shut'")
    sql(url, "UPDATE kalends_schedules SET timing = 'nonsense', lists = '{' WHERE key = 'd'")
    new = make_app()
    new.task("job")(job)
    assert kinds(new) == [
        ("error", "provider", "own", 1),
        ("error", "unknown_entity", "Bill", 1),
        ("error", "missing_list", "shut", 1),
        ("error", "unreadable", "", 1),
        ("warning", "expiring_list", "ending", 1),
    ]


def test_declarations_are_judged_as_they_will_be_after_the_deploy(app, make_app, job):
    kept = Schedule("kept", job, AT_TWO)
    app.declare(kept, Schedule("changed", Target("gone"), AT_TWO), Schedule("dropped", job, AT_TWO))
    app.settle()
    app.schedules.put(Schedule("kept", Target("edited"), AT_TWO))
    new = make_app()
    new.task("job")(job)
    new.declare(kept, Schedule("changed", job, AT_TWO, exclude=Holidays("absent")))
    assert kinds(new) == [
        ("error", "unknown_task", "edited", 1),
        ("error", "missing_list", "absent", 1),
        ("warning", "undeclared", "", 1),
    ]


def test_a_template_whose_table_has_changed(app, make_app, url):
    def deployed():
        new = make_app()
        new.entity("Bill", table="bills")
        return kinds(new)

    sql(url, "CREATE TABLE bills (account integer, day date)")
    bills = app.entity("Bill", table="bills")
    app.schedules.put(Schedule("k", bills.template(account=1, day=SLOT), AT_TWO))
    assert deployed() == []
    sql(url, "ALTER TABLE bills RENAME COLUMN account TO customer")
    assert deployed() == [("error", "template", "Bill", 1)]
    sql(url, "DROP TABLE bills")
    assert deployed() == [("error", "missing_table", "Bill", 1)]
