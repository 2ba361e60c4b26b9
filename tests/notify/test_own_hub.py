"""`Hub(app, accept=...)`."""

import asyncio
from datetime import timedelta

from kalends.notify import Hub
from tests.notify.samples import note
from tests.support.helpers import connect


def test_each_attempt_hands_over_the_same_key(app, clock):
    offered = []

    def its_send(notification):
        offered.append(notification)
        raise ConnectionError("down")

    hub = Hub(app, accept=its_send, attempts=3)
    run = hub.schedule(note(channels=["their-own"]))
    clock.play(app, timedelta(days=1))
    assert offered == [note(channels=["their-own"], idempotency_key=f"run:{run.id}")] * 3
    assert (hub.get(run).state, hub.deliveries()) == ("failed", [])


def test_it_may_be_async_and_ask_for_the_tenant(app):
    offered = []

    async def its_send(notification, *, tenant):
        await asyncio.sleep(0)
        offered.append((tenant, notification.idempotency_key))

    hub = Hub(app, accept=its_send)
    hub.send(note(idempotency_key="now"), tenant="a")
    assert offered == [("a", "now")]
    hub.schedule(note(), key="k", tenant="a")
    hub.schedule(note(), key="k", tenant="b")
    app.settle(raises=True)
    assert offered[1:] == [("a", "a/key:k"), ("b", "b/key:k")]


def test_within_a_transaction_it_is_called_only_after_the_commit(app, url):
    offered = []
    hub = Hub(app, accept=offered.append)
    app.now()
    with connect(url) as tx:
        hub.send(note(title="Undone"), tx=tx)
        tx.rollback()
        key = hub.send(note(), tx=tx).key
        assert offered == []
        tx.commit()
    app.settle(raises=True)
    assert offered == [note(idempotency_key=key)]


def test_a_callable_that_is_falsy_is_still_called(app):
    class Outbox(list):
        __call__ = list.append

    outbox = Outbox()
    Hub(app, channels=[], accept=outbox).schedule(note())
    app.settle(raises=True)
    assert [each.title for each in outbox] == ["Hello"]
