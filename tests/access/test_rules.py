from types import SimpleNamespace

import pytest

from kalends import Daily, Denied, InvalidInput, Schedule
from kalends.access import Access, Acting
from kalends.notify import Hub, Inbox
from tests.support.helpers import sql


@pytest.fixture
def url(sqlite_url):
    return sqlite_url


async def always(user):
    return True


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        (("schedule", "read"), {}, "schedules"),
        (("schedules",), {}, "say what"),
        (("schedules", "write"), {}, "write"),
        (("log", "delete"), {}, "read"),
        (("schedules", "create"), {}, "targets"),
        (("runs", "update"), {}, "targets"),
        (("log", "read"), {"recipient": str}, "inbox"),
        (("runs", "read"), {"when": True}, "function"),
        (("runs", "read"), {"when": always}, "function"),
        (("runs", "create"), {"targets": [7]}, "name"),
    ],
)
def test_a_faulty_rule_is_refused(access, arguments, options, words):
    with pytest.raises(InvalidInput, match=words):
        access.allow(*arguments, **options)
    assert access.rules == ()


@pytest.mark.parametrize(
    "options",
    [
        {"when": lambda user: False},
        {"when": lambda user: user.missing},
        {"when": lambda user: user.id.isupper},
        {"tenant": lambda user: None},
        {"tenant": lambda user: ""},
        {"tenant": lambda user: 7},
        {"tenant": lambda user: user.missing},
    ],
)
def test_a_function_with_no_usable_answer_denies(access, me, options):
    access.allow("schedules", "read", **options)
    with pytest.raises(Denied):
        me.schedules.list()


def test_a_rule_without_when_is_for_anybody_who_is_signed_in(access, acting_as):
    access.allow("runs", "read")
    assert acting_as("ann").runs.list() == []
    signed_out = [SimpleNamespace(is_authenticated=each) for each in (False, None, 0)]
    for nobody in (None, False, "", {}, {"is_authenticated": False}, *signed_out):
        with pytest.raises(Denied):
            acting_as(nobody).runs.list()


def test_a_right_that_is_taken_away_is_gone_at_the_next_call(customers, me, ann):
    assert me.schedules.count() == 0
    ann.org = None
    with pytest.raises(Denied):
        me.schedules.count()


def test_can_tells_what_to_offer(access, me):
    access.allow("runs", "read", tenant="acme")
    assert me.can("runs", "read")
    assert not me.can("runs", "read", tenant="rival")
    assert not me.can("runs", "update")
    assert not me.can("workers", "read")
    with pytest.raises(Denied):
        me.workers()
    access.allow("runs", "read")
    assert me.can("workers", "read")
    assert me.workers() == []


def test_target_binds_only_what_a_rule_allows(customers, me, report, wipe):
    assert me.targets() == ["reports.send"]
    assert me.target("reports.old", {"account": 1}) == report.bind(account=1)
    with pytest.raises(Denied, match="those arguments"):
        me.target("reports.send", {"account": 2})
    with pytest.raises(InvalidInput, match="account"):
        me.target("reports.send", {"account": "one"})
    refusals = []
    for name in ("admin.wipe", "admin.wip"):
        with pytest.raises(Denied) as refused:
            me.target(name, {"x": 1})
        refusals.append(str(refused.value).replace(name, ""))
    assert refusals[0] == refusals[1]


@pytest.mark.parametrize(
    ("user", "who"),
    [
        ("ann", "ann"),
        ({"email": "ann@example.org", "id": 3}, "ann@example.org"),
        (SimpleNamespace(id=3, password="hunter2"), "3"),
        (SimpleNamespace(password="hunter2"), "SimpleNamespace"),
    ],
)
def test_changes_record_a_name_and_never_a_repr(app, wipe, user, who):
    operator = Acting(app.core, Access.for_operator(app.core, allow_changes=True), user)
    operator.schedules.put(Schedule("k", operator.target("admin.wipe"), Daily("02:00")))
    assert [change.who for change in app.schedules.changes("k")] == [who]


def test_the_app_wires_its_own_rules(app):
    app.access.allow("runs", "read", when=lambda user: user == "ann")
    assert app.acting_as("ann").runs.count() == 0
    with pytest.raises(Denied):
        app.acting_as("bob").runs.count()


def test_an_operator_is_not_offered_the_tasks_that_kalends_starts(app, url, report):
    sql(url, "CREATE TABLE bills (id integer PRIMARY KEY, state text)")
    bills = app.entity("Bill", table="bills")
    flow = app.workflow("bill", tracks=bills, field="state", initial="new", success=["done"])
    flow.state("new")(lambda item: "done")
    Hub(app, channels=[Inbox()])
    operator = Acting(app.core, Access.for_operator(app.core, allow_changes=True), "olga")
    assert operator.targets() == ["Bill", "reports.send"]
