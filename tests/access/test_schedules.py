from dataclasses import replace
from datetime import date, timedelta

import pytest

from kalends import (
    Conflict,
    Daily,
    Denied,
    Exclusion,
    InvalidInput,
    NotFound,
    Provider,
    Schedule,
)
from kalends.model.schedule import Timing
from kalends.model.targets import Target, Template
from tests.support.helpers import connect, sql, utc

AT_TWO = Daily("02:00")
FREEZE = Exclusion("2027-03-02", "2027-03-02", reason="merger")
ALL = ("read", "create", "update", "delete")


def nightly(target, key="k", **options):
    return Schedule(key, target, AT_TWO, **options)


def test_a_customer_manages_schedules_without_naming_their_tenant(customers, app, me, report):
    assert me.schedules.put(nightly(report.bind(account=1))).tenant == "acme"
    assert me.schedules.pause("k", "holiday").status == "paused"
    assert me.schedules.resume("k").next_at == utc("2027-03-02T02:00")
    assert me.schedules.reschedule("k", Daily("03:00")).next_at == utc("2027-03-02T03:00")
    assert me.schedules.trigger("k").tenant == "acme"
    assert len(me.schedules.backfill("k", date(2027, 2, 1), date(2027, 2, 2))) == 2
    assert me.schedules.pause_many(prefix="k") == me.schedules.resume_many(prefix="k") == 1
    assert {change.who for change in me.schedules.changes("k")} == {"ann"}
    with pytest.raises(InvalidInput):
        me.schedules.delete_many()
    me.schedules.delete("k")
    assert app.schedules.count() == 0


def test_only_named_targets_with_accepted_arguments(customers, app, me, report, wipe):
    for target in (wipe, report.bind(account=2), Template("reports.send")):
        with pytest.raises(Denied):
            me.schedules.put_many([nightly(report, "fine"), nightly(target)])
    assert app.schedules.count() == 0


def test_arguments_need_a_check(access, me, report):
    access.allow("schedules", "create", targets="reports.send")
    with pytest.raises(Denied, match="check="):
        me.schedules.put(nightly(report.bind(account=1)))
    assert me.schedules.put(nightly(report)).definition is None


@pytest.mark.parametrize("foreign", [Target("admin.wipe"), Target("reports.send", '{"account":2}')])
def test_work_that_they_could_not_schedule_is_out_of_reach(customers, app, me, report, foreign):
    app.schedules.put_many([nightly(foreign, tenant="acme"), nightly(report, "k2", tenant="acme")])
    app.schedules.pause("k", tenant="acme")
    mine = me.schedules
    for call in (
        lambda: mine.put(nightly(report)),
        lambda: mine.trigger("k"),
        lambda: mine.backfill("k", date(2027, 2, 1), date(2027, 2, 2)),
        lambda: mine.pause("k"),
        lambda: mine.resume("k"),
        lambda: mine.reevaluate("k"),
        lambda: mine.reschedule("k", Daily("03:00")),
        lambda: mine.retire("k"),
        lambda: mine.delete("k"),
        lambda: mine.resume_many(prefix="k"),
        lambda: mine.delete_many(prefix="k"),
    ):
        with pytest.raises(Denied):
            call()
    assert [info.status for info in app.schedules.list()] == ["paused", "active"]
    assert app.runs.count() == 0


def test_a_schedule_under_a_tasks_old_name_is_the_same_target(customers, app, me):
    app.schedules.put(nightly(Target("reports.old"), tenant="acme"))
    assert me.schedules.trigger("k").task == "reports.old"


def test_one_rules_targets_do_not_reach_anothers_tenant(access, me, report, wipe):
    access.allow("schedules", "create", tenant="acme", targets=[report])
    access.allow("schedules", "create", tenant="lab", targets=[wipe])
    me.schedules.put_many([nightly(report, tenant="acme"), nightly(wipe, tenant="lab")])
    with pytest.raises(Denied):
        me.schedules.put(nightly(wipe, "other", tenant="acme"))
    with pytest.raises(InvalidInput, match="which of your tenants"):
        me.schedules.put(nightly(wipe, "other"))


def test_a_person_with_two_tenants_pages_through_both(access, app, clock, me, report):
    for tenant in ("a", "b", "c"):
        app.schedules.put_many(nightly(report, key, tenant=tenant) for key in "xy")
    clock.play(app, timedelta(days=2))
    for resource in ("schedules", "runs", "log"):
        for tenant in ("c", "a"):
            access.allow(resource, "read", tenant=tenant)

    def paged(call, cursor):
        found = []
        while page := call(limit=3, after=cursor(found[-1]) if found else None):
            found += page
        return found

    for mine, everyones, cursor in (
        (me.schedules.list, app.schedules.list, lambda info: info),
        (me.runs.list, app.runs.list, lambda run: run.id),
        (me.schedules.history, app.schedules.history, lambda entry: entry.id),
    ):
        assert paged(mine, cursor) == [each for each in everyones() if each.tenant != "b"]
    assert (me.schedules.count(), me.runs.count()) == (4, 8)
    with pytest.raises(InvalidInput, match="not an entry"):
        me.schedules.history(after=app.schedules.history(tenant="b")[0].id)


def test_put_is_create_or_update_by_what_exists(access, acting_as, report):
    for action in ("create", "update"):
        access.allow(
            "schedules", action, when=lambda user, action=action: user == action, targets=[report]
        )
    with pytest.raises(Denied, match="create"):
        acting_as("update").schedules.put(nightly(report))
    acting_as("create").schedules.put(nightly(report))
    with pytest.raises(Denied, match="update"):
        acting_as("create").schedules.put(nightly(report, name="Mine"))
    acting_as("update").schedules.put(nightly(report, name="Mine"))


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
def test_a_schedule_stored_during_the_check_is_not_overwritten(access, app, me, report, wipe):
    access.allow(
        "schedules", "create", targets=[report], check=lambda *_: app.schedules.put(nightly(wipe))
    )
    with pytest.raises(Conflict):
        me.schedules.put(nightly(report))
    assert app.schedules.get("k").definition.target == wipe.bind()


def test_a_schedule_stored_while_a_provider_is_asked_is_judged(customers, app, me, report, wipe):
    @app.provider("slow")
    def slow(ask):
        app.schedules.put(nightly(wipe, tenant="acme"))
        return ask.after + timedelta(days=1)

    with pytest.raises(Denied):
        me.schedules.put(Schedule("k", report, Provider("slow")))
    assert app.schedules.get("k", tenant="acme").definition.target == wipe.bind()


def test_writes_join_the_callers_transaction(customers, app, me, report, url):
    app.now()
    with connect(url) as connection:
        me.schedules.put(nightly(report), tx=connection)
        me.runs.cancel(me.schedules.trigger("k", tx=connection), tx=connection)
        connection.rollback()
    assert app.schedules.count() == app.runs.count() == 0


def test_a_template_is_judged_like_a_task(access, app, me, url):
    sql(url, "CREATE TABLE bills (id integer PRIMARY KEY, account integer)")
    bills = app.entity("Bill", table="bills")
    access.allow(
        "schedules", *ALL, targets=[bills], check=lambda u, t: t.arguments["account"] in u.accounts
    )
    assert me.targets() == ["Bill"]
    me.schedules.put(nightly(me.target("Bill", {"id": 1, "account": 1}), "mine"))
    app.schedules.put(nightly(bills.template(id=2, account=2)))
    me.schedules.trigger("mine")
    with pytest.raises(Denied):
        me.schedules.trigger("k")
    assert sql(url, "SELECT account FROM bills") == [(1,)]


def test_the_log_is_its_own_resource_and_hands_out_no_run(access, app, clock, me, report):
    app.schedules.put(nightly(report.bind(account=13)))
    clock.play(app, timedelta(days=1))
    slot = utc("2027-03-02T02:00")
    access.allow("schedules", "read", when=lambda user: user.org)
    for call in (lambda: me.schedules.why("k", slot), me.schedules.history):
        with pytest.raises(Denied):
            call()
    access.allow("log", "read")
    said = me.schedules.why("k", slot)
    assert (said.run, said.sentence) == (None, "2027-03-02 02:00 UTC produced run 1.")
    access.allow("runs", "read")
    assert "the secret" in me.schedules.why("k", slot).sentence


def test_changes_quote_no_definition_to_a_reader_of_the_log_alone(access, app, me, report):
    app.schedules.put(nightly(report.bind(account=1)))
    app.schedules.put(nightly(report.bind(account=2)))
    access.allow("log", "read")
    assert [(c.action, c.what) for c in me.schedules.changes("k")] == [
        ("edited", ""),
        ("created", ""),
    ]


def test_exclusions_with_a_rule_of_their_own(customers, access, app, clock, acting_as, me, report):
    frozen = nightly(report, exclude=FREEZE, tenant="acme")
    me.schedules.put(frozen)
    assert me.schedules.get("k").definition == frozen
    access.allow("exclusions", "read", "update", when=lambda user: user == "hr")
    clock.play(app, timedelta(days=1))

    seen = me.schedules.get("k").definition
    assert seen.exclude == ()
    everything = (me.schedules.list(), me.schedules.history("k"), me.schedules.changes("k"))
    assert "merger" in repr(app.schedules.history()) and "merger" not in repr(everything)
    for call in (
        lambda: me.schedules.put(seen),
        lambda: me.schedules.put(replace(frozen, key="other")),
        lambda: me.schedules.delete("k"),
        lambda: me.schedules.preview("k"),
        lambda: me.schedules.why("k", utc("2027-03-02T02:00")),
        lambda: acting_as("hr").schedules.put(replace(seen, name="Renamed")),
    ):
        with pytest.raises(Denied):
            call()
    me.schedules.reschedule("k", Daily("03:00"))
    acting_as("hr").schedules.put(replace(seen, when=Daily("03:00")))
    assert app.schedules.get("k", tenant="acme").definition.exclude == ()


def test_rules_with_a_rule_of_their_own(customers, access, app, acting_as, me, report, wipe):
    app.schedules.put_many([nightly(report, tenant="acme"), nightly(wipe, "w", tenant="acme")])
    access.allow(
        "rules", "update", when=lambda user: user == "planner", tenant="acme", targets=[report]
    )
    info = me.schedules.get("k")
    assert (info.definition, info.next_at) == (None, None)
    with pytest.raises(Denied):
        me.schedules.reschedule("k", Daily("03:00"))
    with pytest.raises(Denied):
        me.schedules.put(nightly(report, zone="Europe/Rome"))
    me.schedules.put(nightly(report, name="Renamed"))
    planner = acting_as("planner").schedules
    assert planner.reschedule("k", Daily("03:00")).next_at == utc("2027-03-02T03:00")
    with pytest.raises(Denied):
        planner.reschedule("w", Daily("03:00"))


def test_a_rule_on_rules_that_names_no_target_moves_no_foreign_one(
    customers, access, app, me, wipe
):
    app.schedules.put(nightly(wipe, tenant="acme"))
    access.allow("rules", *ALL)
    with pytest.raises(Denied):
        me.schedules.reschedule("k", Daily("03:00"))


def test_a_draft_is_previewed_and_not_stored(customers, app, me):
    slots = me.schedules.preview_definition(Timing(AT_TWO, exclude=(FREEZE,)), 2)
    assert [(slot.at.day, slot.excluded) for slot in slots] == [(2, True), (3, False)]
    assert app.schedules.count() == 0


def test_a_reader_cannot_put_questions_to_a_provider(access, app, me):
    app.provider("own")(lambda ask: None)
    access.allow("schedules", "read")
    with pytest.raises(Denied):
        me.schedules.preview_definition(Timing(Provider("own", "any config")))


def test_slots_span_the_past_an_edit_and_the_future(customers, app, clock, me, report):
    me.schedules.put(nightly(report, max_runs=5))
    clock.play(app, timedelta(days=2))
    me.schedules.reschedule("k", Daily("03:00"))

    def slots(start, end, **options):
        found = me.schedules.slots("k", utc(start), utc(end), **options)
        return [(slot.at.day, slot.at.hour) for slot in found]

    assert slots("2027-02-01", "2027-04-01") == [(2, 2), (3, 2), (4, 3), (5, 3), (6, 3)]
    assert slots("2027-03-03T02:00", "2027-03-05T03:00") == [(3, 2), (4, 3)]
    assert slots("2027-03-06", "2027-04-01") == [(6, 3)]
    assert slots("2027-02-01", "2027-04-01", limit=3) == [(2, 2), (3, 2), (4, 3)]
    with pytest.raises(NotFound):
        me.schedules.slots("other", utc("2027-03-01"), utc("2027-04-01"))


def test_steering_a_schedule_passes_no_arguments_so_takes_no_check(access, app, me, report):
    access.allow("schedules", "update", targets=[report])
    app.schedules.put(Schedule("k", report.bind(account=2), Daily("02:00")))
    me.schedules.pause("k")
    me.schedules.resume("k")
    me.schedules.reschedule("k", Daily("03:00"))
    stored = app.schedules.get("k")
    assert (stored.status, stored.definition.when) == ("active", Daily("03:00"))
    with pytest.raises(Denied, match="no check"):
        me.schedules.put(Schedule("k", report.bind(account=3), Daily("04:00")))


def test_a_rule_on_a_part_lets_nobody_pass_arguments(access, app, me, report):
    for part in ("rules", "exclusions"):
        access.allow(part, "update", targets=[report])
    app.schedules.put(Schedule("k", report.bind(account=2), Daily("02:00")))
    me.schedules.put(Schedule("k", report.bind(account=2), Daily("03:00")))
    for key in ("k", "new"):
        with pytest.raises(Denied):
            me.schedules.put(Schedule(key, report.bind(account=3), Daily("04:00")))
    assert app.schedules.get("k").definition.when == Daily("03:00")


def test_triggering_shows_arguments_only_to_a_reader(access, app, me, report):
    access.allow("schedules", "update", targets=[report])
    app.schedules.put(Schedule("k", report.bind(account=2), Daily("02:00")))
    assert me.schedules.trigger("k").arguments == {}
    access.allow("schedules", "read")
    assert me.schedules.trigger("k").arguments == {"account": 2}
