"""Finds every public call by introspection, so that a new one cannot go without a check."""

import inspect
from datetime import date, timedelta

import pytest

from kalends import Daily, Denied, Holidays, KalendsError, NewRun, Schedule
from kalends.access import Access, Acting
from kalends.notify import Hub, Inbox, Notification
from tests.support.helpers import sql, utc

FACADES = ("schedules", "runs", "holidays", "inbox")
TELL_NOTHING = {"now", "can", "targets"}
TABLES = ("schedules", "runs", "log", "changes", "holiday_lists")
DAY = date(2027, 3, 10)


def public_methods(thing):
    return {n: m for n, m in inspect.getmembers(thing, inspect.ismethod) if not n.startswith("_")}


def calls_of(acting):
    calls = {name: m for name, m in public_methods(acting).items() if name not in TELL_NOTHING}
    for facade in FACADES:
        calls |= {f"{facade}.{n}": m for n, m in public_methods(getattr(acting, facade)).items()}
    return calls


def outcomes(acting, report, tenant, run):
    """What each call gives when it is aimed at a tenant's rows, or with None at no tenant."""
    where = {"tenant": tenant} if tenant else {}
    schedule = Schedule("nightly", report, Daily("03:00"), **where)
    values = {
        "key": "nightly",
        "prefix": "n",
        "run": run,
        "schedule": schedule,
        "schedules": [schedule],
        "definition": Schedule("x", report, Daily("03:00"), exclude=Holidays("shut"), **where),
        "target": report,
        "runs": [NewRun(report, key="nightly", replace=True, **where)],
        "when": Daily("04:00"),
        "at": None,
        "instant": utc("2027-03-02T02:00"),
        "start": utc("2027-02-01T00:00"),
        "end": utc("2027-03-09T00:00"),
        "name": "shut",
        "path": b"2027-12-25,Christmas\n",
        "day": DAY,
        **where,
    }
    results = {}
    # Those that write come last, since they may make rows in the person's own tenant.
    writers = ("put", "put_many", "add", "add_many", "load")
    for name, call in sorted(calls_of(acting).items(), key=lambda c: c[0].endswith(writers)):
        parameters = inspect.signature(call).parameters.values()
        wanted = [
            p.name for p in parameters if p.default is p.empty or p.name in ("tenant", "prefix")
        ]
        try:
            results[name] = call(**{n: values[n] for n in wanted if n in values or n != "tenant"})
        except KalendsError as error:
            results[name] = (type(error), str(error))
    return results


def dump(url, tenant):
    return [sql(url, f"SELECT * FROM kalends_{t} WHERE tenant = '{tenant}'") for t in TABLES]


@pytest.fixture
def hub(app):
    return Hub(app, channels=[Inbox()])


@pytest.fixture
def populate(app, clock, report, hub):
    def fill(tenant):
        app.holidays.add("shut", DAY, tenant=tenant)
        app.holidays.add("shuts", DAY, tenant=tenant)
        app.schedules.put(Schedule("nightly", report, Daily("02:00"), tenant=tenant))
        note = Notification(
            scope=("user", "ann"), category="news", title="Hello", body="Body", recipients=["ann"]
        )
        hub.send(note, tenant=tenant)
        clock.play(app, timedelta(days=2))
        return app.runs.add(report, key="nightly", tenant=tenant)

    return fill


def test_with_no_rule_every_call_is_denied(me, report, populate, url):
    run = populate("")
    before = dump(url, "")
    results = outcomes(me, report, None, run.id)
    assert len(results) > 40
    assert [n for n, r in results.items() if not (isinstance(r, tuple) and r[0] is Denied)] == []
    assert dump(url, "") == before
    assert me.targets() == []
    assert not me.can("schedules", "read")


def test_no_attribute_escapes_the_walk(me):
    assert {name for name in vars(me) if not name.startswith("_")} == set(FACADES)
    for facade in FACADES:
        assert [name for name in vars(getattr(me, facade)) if not name.startswith("_")] == []


@pytest.mark.parametrize("facade", ["schedules", "runs", "holidays"])
def test_each_call_of_the_app_has_a_twin_with_the_same_parameters(app, me, facade):
    def shape(method):
        return [(p.name, p.kind, p.default) for p in inspect.signature(method).parameters.values()]

    twins = public_methods(getattr(me, facade))
    for name, method in public_methods(getattr(app, facade)).items():
        assert shape(twins[name]) == shape(method), name


@pytest.mark.usefixtures("customers")
@pytest.mark.parametrize("run", ["nightly", 1])
def test_naming_another_tenant_gives_what_it_would_if_that_were_empty(
    app, me, report, populate, clock, url, run
):
    start = clock.now()
    empty = outcomes(me, report, "rival", run)
    populate("rival")
    assert app.runs.get(run, tenant="rival")
    clock.set(start)
    before = dump(url, "rival")
    assert outcomes(me, report, "rival", run) == empty
    assert dump(url, "rival") == before


@pytest.mark.usefixtures("customers")
@pytest.mark.parametrize("tenant", ["rival", ""])
def test_naming_no_tenant_reaches_nothing_of_another(me, report, populate, url, hub, tenant):
    run = populate(tenant)
    before = dump(url, tenant)
    results = outcomes(me, report, None, run.id)
    assert dump(url, tenant) == before
    assert hub.unread_count("ann", tenant=tenant) == 1
    answers = {name for name, result in results.items() if result and type(result) is not tuple}
    wrote = {"schedules.put", "schedules.put_many", "runs.add", "runs.add_many", "holidays.load"}
    assert answers == {"health", "activity", *wrote}
    assert results["health"].due_runs == 0
    assert not any(bucket.succeeded for bucket in results["activity"])
    assert "did you mean" not in repr(results)


def test_a_read_only_operator_sees_every_tenant_and_changes_nothing(app, report, populate, url):
    run = populate("rival")
    before = dump(url, "rival")
    operator = Acting(app.core, Access.for_operator(app.core), "operator")
    results = outcomes(operator, report, "rival", run.id)
    assert dump(url, "rival") == before
    assert results["runs.get"] == run
    assert results["schedules.count"] == len(results["deliveries"]) == 1
    assert results["schedules.trigger"][0] is Denied
    assert app.access.rules == ()
