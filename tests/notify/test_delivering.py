import asyncio
import threading
from contextlib import asynccontextmanager, nullcontext
from datetime import timedelta

import pytest

from kalends import Fail, NewRun
from kalends.errors import StoreUnavailable
from kalends.notify import Hub, Inbox
from kalends.notify.grouping import Groups
from kalends.store import deliveries
from tests.notify.samples import Pager, everything_stored, fates, note, on_one_store, titles
from tests.support.helpers import connect, eventually, sql

WEEK = timedelta(days=7)


def test_a_failing_recipient_repeats_no_other_and_can_be_retried(app, hub, pager, clock):
    pager.faults = {"ann": OSError("no signal"), "bo": Fail("no such pager")}
    hub.send(note(recipients=["ann", "bo", "cy"], channels=["pager"]))
    app.settle()
    assert [each.recipient for each in pager.sent] == ["cy"]
    clock.play(app, WEEK)

    cy, bo, ann = hub.deliveries()
    assert (ann.state, ann.attempts, ann.cause) == ("failed", 10, "OSError: no signal")
    assert (bo.state, bo.attempts, bo.cause) == ("failed", 1, "no such pager")
    assert (cy.state, cy.attempts, cy.cause) == ("delivered", 1, None)

    pager.faults = {}
    app.runs.retry(ann.run_id)
    app.settle(raises=True)
    assert [each.recipient for each in pager.sent] == ["cy", "ann"]
    assert fates(hub)["ann", "pager"] == ("delivered", 11)
    assert len({each.id for each in pager.tried}) == 3


@pytest.mark.parametrize("hanging", ["channel", "recipient"])
def test_what_hangs_holds_up_nothing_else(live_app, hanging):
    slow, quick, release = Pager(), Pager(), threading.Event()
    slow.name, slow.needs_address, quick.needs_address = "slow", False, False
    hub = Hub(live_app, [Inbox(), slow, quick])
    stuck = [f"r{n}" for n in range(30)] if hanging == "channel" else ["ann"] * 30
    slow.faults = dict.fromkeys(stuck, release.wait)
    hub.send_many(note(recipients=[each], channels=["slow"]) for each in stuck)
    with live_app.running():
        try:
            eventually(lambda: slow.tried)
            hub.schedule(note(recipients=["bo"]))
            eventually(lambda: quick.sent and hub.inbox("bo"))
            if hanging == "recipient":
                assert eventually(lambda: slow.sent)[0].recipient == "bo"
        finally:
            release.set()
        eventually(lambda: len(hub.deliveries(state="delivered")) == 33)
    assert len(slow.tried) == 31


@on_one_store
def test_addresses_are_looked_up_at_each_attempt(app, pager, clock):
    book = {"bo": None}
    hub = Hub(app, [pager], addresses=lambda who: book[who])
    hub.send(note(recipients=["ann", "bo"]))
    app.settle()
    assert [(each.state, each.cause) for each in hub.deliveries()] == [
        ("suppressed", "the recipient has no address for pager"),
        ("pending", "KeyError: 'ann'"),
    ]
    book["ann"] = {"pager": "555"}
    clock.play(app, WEEK)
    assert [each.address for each in pager.sent] == ["555"]


@on_one_store
def test_an_address_that_a_channel_quotes_is_kept_out(app, pager, url, caplog):
    address = "https://pager.test/send/" + "tok" + "en123"
    hub = Hub(app, [pager], addresses=lambda _: {"pager": address})
    pager.faults = {"ann": OSError(f"cannot post to {address[18:]}"), "bo": Fail(f"{address}?x")}
    hub.send(note(recipients=["ann", "bo"]))
    app.settle()
    assert "cannot post to" in caplog.text
    assert "token123" not in caplog.text + everything_stored(url) + repr(pager.tried)


@asynccontextmanager
async def async_scope():
    yield


@on_one_store
@pytest.mark.parametrize("scope", [None, nullcontext, async_scope])
def test_channels_and_lookups_may_be_async_under_any_scope(make_app, scope):
    sent = []

    class Chat:
        async def deliver(self, message):
            await asyncio.sleep(0)
            sent.append(message.address)

    async def look_up(recipient):
        return {"chat": f"@{recipient}"}

    app = make_app(scope=scope)
    Hub(app, [Chat()], addresses=look_up).schedule(note())
    app.settle(raises=True)
    assert sent == ["@ann"]


def test_a_delivery_whose_run_is_cancelled_does_not_stay_pending(app, hub):
    hub.send(note(channels=["pager"]))
    app.runs.cancel(hub.deliveries()[0].run_id)
    app.settle(raises=True)
    [delivery] = hub.deliveries()
    assert (delivery.state, delivery.cause) == ("failed", "its run is cancelled")


@on_one_store
def test_a_short_outage_after_the_channel_took_it_repeats_nothing(app, hub, pager, monkeypatch):
    def unavailable_once(*arguments, **options):
        monkeypatch.undo()
        raise StoreUnavailable("the database is restarting")

    monkeypatch.setattr(deliveries, "record", unavailable_once)
    hub.send(note())
    app.settle(raises=True)
    assert (fates(hub)["ann", "pager"], len(pager.tried)) == (("delivered", 1), 1)


def test_hand_overs_share_transactions_and_one_that_is_refused_fails_alone(live_app, url):
    hub = Hub(live_app, attempts=1)
    notes = [note(recipients=[f"r{n}"], idempotency_key=f"k{n % 250}") for n in range(300)]
    live_app.runs.add_many(NewRun(hub.target(each)) for each in notes)
    if url.startswith("sqlite"):
        refuse = """CREATE TRIGGER refuse BEFORE INSERT ON kalends_deliveries
            WHEN NEW.recipient = 'r99' BEGIN SELECT RAISE(ABORT, 'refused'); END"""
    else:
        refuse = "ALTER TABLE kalends_deliveries ADD CHECK (recipient <> 'r99')"
    sql(url, refuse)
    with live_app.running():
        eventually(lambda: live_app.runs.count(state="succeeded") == 299)

    [failed] = live_app.runs.list(state="failed")
    assert failed.arguments["recipients"] == ["r99"]
    accepted = hub.deliveries(limit=1000)
    assert len(accepted) == len({each.key for each in accepted}) == 249
    assert len({each.created_at for each in accepted}) < 50


def test_an_outage_is_not_blamed_on_each_member_in_turn():
    calls = []

    def commit(items):
        calls.append(items)
        raise StoreUnavailable("down")

    async def join_together():
        groups = Groups(commit)
        return await asyncio.gather(*map(groups.join, range(3)), return_exceptions=True)

    assert [type(each) for each in asyncio.run(join_together())] == [StoreUnavailable] * 3
    assert calls == [(0, 1, 2)]


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
@pytest.mark.parametrize(("finish", "title"), [("commit", "Sent"), ("rollback", "Scheduled")])
def test_a_key_in_an_open_transaction_holds_up_no_other(live_app, url, finish, title):
    hub = Hub(live_app, attempts=1)
    held = hub.schedule(note(title="Scheduled", idempotency_key="held"))
    for key in ("a", "z"):
        hub.schedule(note(recipients=["bo"], idempotency_key=key))
    with connect(url) as tx:
        hub.send(note(title="Sent", idempotency_key="held"), tx=tx)
        with live_app.running():
            eventually(lambda: hub.unread_count("bo") == 2)
            eventually(lambda: hub.get(held).state == "waiting")
            getattr(tx, finish)()
            eventually(lambda: hub.get(held).state == "succeeded")
    assert titles(hub) == [title]
