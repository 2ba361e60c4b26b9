import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psycopg
import pytest

from kalends import Conflict, Daily, InvalidInput, LocalTime, NotFound, Schedule, StateError
from kalends.notify import Apprise, Email, Hub, Inbox, Notification, Webhook
from kalends.testing import sandbox
from tests.notify.samples import Pager, fates, note, on_one_store, titles
from tests.support.helpers import connect, utc

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def test_the_inbox_has_it_at_once_and_a_worker_does_the_rest(app, hub, pager):
    key = hub.send(note(recipients=["ann", "bo"])).key
    assert titles(hub) == titles(hub, "bo") == ["Hello"]
    assert fates(hub, key, state="pending").keys() == {("ann", "pager"), ("bo", "pager")}

    app.settle(raises=True)

    assert list(fates(hub, key).values()) == [("delivered", 1)] * 4
    assert [(each.address, each.notification.recipients) for each in pager.sent] == [
        ("pager-of-ann", ("ann",)),
        ("pager-of-bo", ("bo",)),
    ]


def test_a_key_is_accepted_once_whichever_way_it_comes(app, hub, pager):
    first, again = note(idempotency_key="k"), note(idempotency_key="k", title="Again")
    assert [each.duplicate for each in hub.send_many([first, again])] == [False, True]
    assert hub.send(again).duplicate
    run = hub.schedule(again)
    app.settle(raises=True)
    assert (titles(hub), len(pager.sent), hub.get(run).state) == (["Hello"], 1, "succeeded")


def test_sends_without_a_key_are_all_delivered(hub):
    assert hub.send(note()).key != hub.send(note()).key
    assert hub.unread_count("ann") == 2


def test_racing_batches_accept_each_key_once(hub):
    notes = [note(idempotency_key=f"k{n}") for n in range(40)]
    with ThreadPoolExecutor(6) as pool:
        batches = list(pool.map(hub.send_many, [notes, notes[::-1]] * 3))
    assert sum(not receipt.duplicate for batch in batches for receipt in batch) == 40
    assert hub.unread_count("ann") == 40


def test_tenants_share_nothing(app, pager):
    hub = Hub(app, [Inbox(), pager], addresses=lambda who, tenant: {"pager": f"{tenant}/{who}"})
    hub.preferences.set("ann", enabled=False)
    hub.send(note(idempotency_key="k"))
    hub.send(note(idempotency_key="k", title="A"), tenant="a")
    hub.schedule(note(title="B"), key="k", tenant="b")
    app.settle(raises=True)

    assert [titles(hub, tenant=tenant) for tenant in ("", "a", "b")] == [[], ["A"], ["B"]]
    assert [each.address for each in pager.sent] == ["a/ann", "b/ann"]
    assert [each.tenant for each in hub.deliveries()] == ["b", "b", "a", "a", "", ""]
    assert {each.tenant for each in hub.deliveries("k")} == {""}
    assert hub.deliveries("k", tenant="b") == hub.deliveries(tenant="b") != []
    assert hub.mark_read("ann", hub.inbox("ann", tenant="a"), tenant="b") == 0


def test_every_write_follows_the_callers_transaction(app, hub, pager, url):
    hub.send(note(title="Before", idempotency_key="taken", channels=["inbox"]))
    for finish in ("rollback", "commit"):
        with connect(url) as tx:
            assert hub.send(note(idempotency_key="taken"), tx=tx).duplicate
            assert not hub.send(note(title="Now", idempotency_key="k"), tx=tx).duplicate
            hub.schedule(note(title="Later"), tx=tx)
            hub.cancel(hub.schedule(note(title="Never"), tx=tx), tx=tx)
            hub.preferences.set("bo", enabled=False, tx=tx)
            assert hub.mark_read("ann", tx=tx) == 2
            assert (titles(hub), app.runs.count(), hub.preferences.list("bo")) == (
                ["Before"],
                0,
                [],
            )
            getattr(tx, finish)()
    app.settle(raises=True)
    assert (titles(hub), len(pager.sent)) == (["Later", "Now", "Before"], 2)


def test_it_waits_for_an_instant_a_delay_or_a_local_time(app, hub, clock):
    hub.schedule(note(title="instant"), at=utc("2027-03-01T13:00"))
    hub.schedule(note(title="delay"), at=2 * HOUR)
    local = LocalTime("2027-03-01T16:00", "W. Europe Standard Time")
    run = hub.schedule(note(title="local"), at=local)
    assert Notification.from_json(hub.get(run).arguments) == note(title="local")
    assert hub.get(run).local == local
    for expected in ([], ["instant"], ["delay", "instant"], ["local", "delay", "instant"]):
        app.settle(raises=True)
        assert titles(hub) == expected
        clock.advance(HOUR)


def test_expiry_cancelling_and_rescheduling(app, hub, clock):
    hub.schedule(note(title="late"), HOUR, key="late", expires=HOUR)
    hub.schedule(note(title="dropped"), HOUR, key="dropped")
    assert hub.cancel("dropped").state == "cancelled"
    clock.advance(3 * HOUR)
    app.settle(raises=True)
    assert (hub.get("late").state, hub.deliveries()) == ("expired", [])

    hub.reschedule("late", HOUR)
    hub.reschedule("dropped", 2 * HOUR)
    clock.play(app, DAY)
    assert titles(hub) == ["dropped", "late"]
    assert fates(hub, "late")["ann", "inbox"] == ("delivered", 1)
    with pytest.raises(StateError):
        hub.cancel("late")
    with pytest.raises(StateError):
        hub.reschedule("late", HOUR)


def test_the_hub_cancels_no_other_run(app, hub, job):
    with pytest.raises(NotFound, match="not a scheduled notification"):
        hub.cancel(app.runs.add(job))


@pytest.mark.parametrize("key", [None, "digest", "k" * 200])
def test_a_schedule_sends_once_for_each_slot_and_trigger(app, hub, clock, key):
    target = hub.target(note(idempotency_key=key))
    app.schedules.put(Schedule("digest", target, Daily("08:00")))
    clock.play(app, 3 * DAY)
    app.schedules.trigger("digest")
    app.settle(raises=True)
    assert [len(hub.deliveries(item.key)) for item in hub.inbox("ann")] == [2] * 4


def test_the_inbox_pages_and_keeps_read_marks(hub, clock):
    hub.send_many(note(title=str(n), recipients=["ann", "bo"]) for n in range(5))
    page = hub.inbox("ann", limit=2)
    assert titles(hub, limit=2, after=page[-1]) == ["2", "1"]
    assert hub.mark_read("bo", page) == hub.mark_read("ann", []) == 0
    assert hub.mark_read("ann", [page[0].id, page[1]]) == 2
    assert titles(hub, unread_only=True) == ["2", "1", "0"]
    assert (hub.inbox("ann")[0].read_at, hub.unread_count("ann")) == (clock.now(), 3)
    assert (hub.mark_read("ann"), hub.unread_count("ann"), hub.unread_count("bo")) == (3, 0, 5)


def test_deliveries_page_newest_first(hub):
    hub.send_many(note(idempotency_key=key) for key in "abc")
    [first] = hub.deliveries(state="pending", limit=1)
    assert [each.key for each in hub.deliveries(state="pending", after=first)] == ["b", "a"]
    assert hub.deliveries("unknown") == []


def test_only_the_list_of_everyones_deliveries_is_cut_unasked(hub):
    crowd = note(recipients=[f"r{n}" for n in range(120)], channels=["inbox"])
    assert len(hub.deliveries(hub.send(crowd).key)) == 120
    hub.send_many([note(channels=["inbox"])] * 120)
    assert (len(hub.inbox("ann")), len(hub.deliveries())) == (120, 100)


def test_a_receipt_finds_its_deliveries_in_its_own_tenant(hub):
    hub.send(note(idempotency_key="k"))
    receipt = hub.send(note(idempotency_key="k"), tenant="a")
    assert [each.tenant for each in hub.deliveries(receipt)] == ["a", "a"]


def test_retention_keeps_keys_and_what_is_unread_for_400_days(app, hub, clock):
    read, unread = note(idempotency_key="read"), note(idempotency_key="unread")
    hub.send(read)
    hub.mark_read("ann")
    hub.send(unread)
    for days, kept in ((89, ["unread", "read"]), (2, ["unread"]), (308, ["unread"])):
        clock.advance(days * DAY)
        app.settle(raises=True)
        assert [item.key for item in hub.inbox("ann")] == kept
        assert hub.send(read).duplicate
    clock.advance(2 * DAY)
    app.settle(raises=True)
    assert hub.deliveries() == []
    assert [each.duplicate for each in hub.send_many([read, unread])] == [False, False]


def test_a_delivery_outwaits_retention_for_a_worker_with_its_channel(make_app, app, hub, clock):
    hub.send(note(channels=["pager"]))
    without_pager = make_app()
    Hub(without_pager)
    clock.advance(500 * DAY)
    without_pager.settle(raises=True)
    assert fates(hub) == {("ann", "pager"): ("pending", 0)}
    app.settle(raises=True)
    assert app.runs.count(state="succeeded") == 1


def test_async_twins(app, hub):
    async def use():
        await hub.aio.preferences.set("ann", channel="pager", enabled=False)
        receipt = await hub.aio.send(note())
        await hub.aio.cancel(await hub.aio.schedule(note(title="Never"), HOUR))
        await hub.aio.schedule(note(title="Second"))
        await app.aio.settle(raises=True)
        assert len(await hub.aio.deliveries(receipt.key, state="suppressed")) == 1
        return [item.title for item in await hub.aio.inbox("ann")]

    assert asyncio.run(use()) == ["Second", "Hello"]


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
def test_an_async_transaction(hub, url):
    async def use():
        async with await psycopg.AsyncConnection.connect(url) as tx:
            await hub.aio.send(note(title="Undone"), tx=tx)
            await tx.rollback()
            await hub.aio.send(note(), tx=tx)

    asyncio.run(use())
    assert titles(hub) == ["Hello"]


@on_one_store
def test_a_sandbox_takes_the_hub_along(app, hub):
    with sandbox(app):
        hub.schedule(note())
        app.settle(raises=True)
        assert titles(hub) == ["Hello"]
    assert titles(hub) == []


@on_one_store
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"channels": []}, "at least one"),
        ({"channels": [Inbox]}, "not its class"),
        ({"channels": [object()]}, "no deliver"),
        ({"channels": [Inbox(), Inbox()]}, "two channels"),
        ({"channels": [Pager()]}, "needs addresses"),
        ({"addresses": {}}, "must be a function"),
        ({"channels": [Inbox()], "accept": print}, "leave out channels"),
        ({"retries": 3}, "list of pauses"),
        ({"attempts": 0}, "attempts"),
    ],
)
def test_a_hub_that_is_refused_leaves_the_app_as_it_was(app, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        Hub(app, **options)
    Hub(app)
    with pytest.raises(Conflict, match="already has a Hub"):
        Hub(app)


@on_one_store
def test_a_misspelt_channel_is_refused_before_anything_is_stored(hub):
    with pytest.raises(InvalidInput, match="did you mean 'pager'"):
        hub.send_many([note(), note(channels=["pagr"])])
    assert hub.deliveries() == []


@on_one_store
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda hub: Hub([Inbox()]), "the Scheduler first"),
        (lambda hub: hub.send_many(note()), "takes a list"),
        (lambda hub: Notification.from_json("{}"), "is a mapping"),
        (lambda hub: Email(b"smtp://localhost:25", sender="a@example.org"), "takes a URL"),
        (lambda hub: Email("smtp://localhost", sender="a@example.org", tls=True), "SSLContext"),
        (lambda hub: Webhook(tls=False), "SSLContext"),
        (lambda hub: Webhook(resolver={}), "must be a function"),
        (lambda hub: Apprise(schemes=[None]), "list of names"),
    ],
)
def test_the_wrong_kind_of_argument_is_refused_at_once(hub, call, cause):
    with pytest.raises(InvalidInput, match=cause):
        call(hub)
