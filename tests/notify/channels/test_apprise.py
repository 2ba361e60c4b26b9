import json
import logging
from datetime import timedelta

import pytest

from kalends.notify import Apprise, Hub
from tests.notify.samples import everything_stored, note
from tests.notify.servers import DROP


@pytest.fixture
def url(sqlite_url):
    return sqlite_url


def hub_for(app, address, **options):
    return Hub(app, [Apprise(**options)], addresses=lambda _: {"apprise": address})


def test_it_delivers_a_title_with_or_without_a_body(app, receiver):
    hub = hub_for(app, receiver.url.replace("http", "json"), schemes=["json"])
    hub.send_many([note(body="Hej då"), note()])
    app.settle(raises=True)
    posted = [json.loads(request.body) for request in receiver.requests]
    assert [(p["title"], p["message"]) for p in posted] == [("Hello", "Hej då"), ("", "Hello")]


def test_a_failure_is_retried_and_its_token_is_written_nowhere(app, receiver, clock, url, caplog):
    caplog.set_level(logging.DEBUG)
    receiver.replies["/pathtoken"].extend([(500, {}), DROP])
    hub = hub_for(app, f"json://me:logintoken@127.0.0.1:{receiver.server_port}/pathtoken")
    hub.send(note())
    app.settle()
    assert "500" in hub.deliveries()[0].cause
    clock.play(app, timedelta(days=1))
    assert [(each.state, each.attempts) for each in hub.deliveries()] == [("delivered", 3)]
    written = caplog.text + everything_stored(url)
    assert "pathtoken" not in written
    assert "logintoken" not in written

    logging.getLogger("apprise").warning("the application's own use")
    assert "the application's own use" in caplog.text


@pytest.mark.parametrize(
    ("scheme", "schemes", "cause"),
    [("nonsense", None, "not a URL that Apprise can use"), ("json", ["slack"], "none of these")],
)
def test_an_address_that_cannot_be_used_fails(app, receiver, caplog, scheme, schemes, cause):
    hub = hub_for(app, f"{scheme}://127.0.0.1:{receiver.server_port}/pathtoken", schemes=schemes)
    hub.send(note())
    app.settle()
    [delivery] = hub.deliveries()
    assert (delivery.state, cause in delivery.cause, receiver.requests) == ("failed", True, [])
    assert "pathtoken" not in caplog.text
