from datetime import timedelta

import pytest

from kalends import Conflict, Denied, InvalidInput, NewRun, NotFound


def test_a_customer_manages_runs_without_naming_their_tenant(customers, app, me, report):
    new = NewRun(report, key="k", replace=True)
    [run] = me.runs.add_many([new])
    assert (run.tenant, new.tenant, new.replace) == ("acme", "", True)
    assert me.runs.get("k") == me.runs.get(run.id) == run
    assert me.runs.add(report.bind(account=1), key="k", replace=True).arguments == {"account": 1}
    assert me.runs.cancel("k").state == "cancelled"
    assert me.runs.retry(run).state == "scheduled"
    with pytest.raises(InvalidInput):
        me.runs.cancel_many()
    assert me.runs.cancel_many(task=report) == 1
    me.runs.delete("k")
    assert app.runs.count() == 0


def test_work_that_they_could_not_schedule_is_out_of_reach(customers, app, me, report, wipe):
    for target in (wipe, report.bind(account=2)):
        app.runs.add(target, key="k", replace=True, at=timedelta(days=1), tenant="acme")
        before = app.runs.list()
        for call in (
            lambda target=target: me.runs.add(target),
            lambda: me.runs.add(report, key="k", replace=True),
            lambda: me.runs.retry("k"),
            lambda: me.runs.cancel("k"),
            lambda: me.runs.interrupt("k"),
            lambda: me.runs.delete("k"),
            lambda: me.runs.cancel_many(prefix="k"),
        ):
            with pytest.raises(Denied):
                call()
        assert app.runs.list() == before


def test_without_a_check_stored_arguments_can_be_kept_but_not_passed(access, app, me, report):
    access.allow("runs", "create", "update", targets=[report])
    run = app.runs.add(report.bind(account=2), key="k")
    assert me.runs.cancel(run).state == "cancelled"
    assert me.runs.retry(run).state == "scheduled"
    for target in (report, report.bind(account=3)):
        with pytest.raises(Denied, match="no check"):
            me.runs.add(target, key="k", replace=True)


def test_replacing_takes_update(access, me, report):
    access.allow("runs", "create", targets=[report])
    me.runs.add(report, key="k", replace=True)
    with pytest.raises(Denied, match="update"):
        me.runs.add(report, key="k", replace=True)


def test_a_run_stored_during_the_check_is_not_replaced(access, app, me, report, wipe):
    access.allow(
        "runs", "create", "update", targets=[report], check=lambda *_: app.runs.add(wipe, key="k")
    )
    with pytest.raises(Conflict):
        me.runs.add(report, key="k", replace=True)
    assert app.runs.get("k").task == "admin.wipe"


def test_adding_a_taken_key_does_not_read_the_run(access, app, me, report):
    access.allow("runs", "create", targets=[report], check=lambda *_: True)
    app.runs.add(report.bind(account=13), key="k")
    app.settle()
    assert app.runs.get("k").errors
    assert me.runs.add(report.bind(account=13), key="k").errors == []


def test_a_run_that_can_be_read_is_denied_and_any_other_is_missing(access, app, me, report):
    access.allow("runs", "read", tenant="lab")
    access.allow("runs", "update", tenant="acme", targets=[report])
    with pytest.raises(Denied):
        me.runs.cancel(app.runs.add(report, tenant="lab"))
    with pytest.raises(NotFound):
        me.runs.cancel(app.runs.add(report, tenant="rival"))


def test_health_and_activity_are_the_tenants_own(customers, app, clock, me, report):
    for tenant in ("acme", "rival", "rival"):
        app.runs.add(report, tenant=tenant)
    app.settle()
    app.runs.add(report, tenant="rival")
    clock.advance(timedelta(hours=1))
    assert sum(bucket.succeeded for bucket in me.activity()) == 1
    health = me.health()
    assert (health.ok, health.live_workers, health.due_runs) == (True, None, 0)


def test_cancelling_many_is_judged_by_what_it_cancels(customers, app, me, report, wipe):
    app.runs.cancel(app.runs.add(wipe, key="k1", tenant="acme"))
    app.runs.add(wipe, key="other", tenant="acme")
    me.runs.add(report, key="k2")
    with pytest.raises(Denied):
        me.runs.cancel_many(tenant="acme")
    assert me.runs.cancel_many(prefix="k") == 1
