import base64
import logging
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
import standardwebhooks

from kalends import InvalidInput
from kalends.notify import Endpoint, Hub, Webhook
from kalends.notify.channels.destinations import Destinations
from tests.notify.samples import everything_stored, note
from tests.notify.servers import DRIP, DROP, HANG, http_server

WEEK = timedelta(days=7)
SECRET, OTHER = (f"whsec_{base64.b64encode(bytes([n]) * 32).decode()}" for n in (1, 2))


@pytest.fixture
def url(sqlite_url):
    return sqlite_url


def send(app, address, secret=SECRET, **options):
    channel = Webhook(secret, **{"allow_private": ["127.0.0.1"], **options})
    hub = Hub(app, [channel], addresses=lambda _: {"webhook": address})
    hub.send(note(category="invoice.paid", body="120 €", data={"n": 1}, idempotency_key="k"))
    app.settle()
    return lambda: hub.deliveries("k")[0]


def verify(request, secret=SECRET):
    return standardwebhooks.Webhook(secret).verify(request.body, request.headers)


def test_the_reference_library_verifies_it_with_each_secret(app, receiver):
    assert send(app, f"{receiver.url}/in?a=b", [SECRET, OTHER])().state == "delivered"
    [request] = receiver.requests
    assert request.path == "/in?a=b"
    assert verify(request, OTHER) == verify(request)
    assert verify(request) == {
        "type": "invoice.paid",
        "timestamp": "2027-03-01T12:00:00+00:00",
        "data": {
            "key": "k",
            "tenant": "",
            "recipient": "ann",
            "scope": None,
            "title": "Hello",
            "body": "120 €",
            "html": None,
            "data": {"n": 1},
        },
    }


def test_an_endpoint_is_signed_for_with_its_own_secret_alone(app, receiver):
    send(app, Endpoint(receiver.url, OTHER))
    assert verify(receiver.requests[0], OTHER)["type"] == "invoice.paid"
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        verify(receiver.requests[0])


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((500, {}), "HTTP 500"),
        ((404, {}), "HTTP 404"),
        ((429, {"retry-after": "soon"}), "HTTP 429"),
        ((503, {"retry-after": "9" * 400}), "HTTP 503"),
        (DROP, "the connection failed"),
    ],
)
def test_a_passing_fault_is_retried_under_one_id(app, receiver, clock, reply, cause):
    receiver.replies["/"].append(reply)
    delivery = send(app, receiver.url)
    assert (delivery().state, cause in delivery().cause) == ("pending", True)
    clock.play(app, WEEK)
    assert (delivery().state, delivery().attempts) == ("delivered", 2)
    first, second = receiver.requests
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    assert verify(first) == verify(second)


@pytest.mark.parametrize("reply", [HANG, DRIP])
def test_an_answer_that_never_ends_times_out(app, receiver, reply):
    receiver.replies["/"].append(reply)
    delivery = send(app, receiver.url, timeout=0.5)()
    assert (delivery.state, delivery.cause) == ("pending", "timed out: no answer within 0.5 s")


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_heeded(app, receiver, clock, as_date):
    date = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    receiver.replies["/"].append((429, {"retry-after": date if as_date else "3600"}))
    delivery = send(app, receiver.url)
    clock.play(app, timedelta(minutes=55))
    assert len(receiver.requests) == 1
    clock.play(app, timedelta(minutes=6))
    assert delivery().state == "delivered"


@pytest.mark.parametrize("status", [410, 302, 307])
def test_gone_and_redirects_fail_at_once(app, receiver, clock, status):
    receiver.replies["/"].append((status, {"location": f"{receiver.url}/elsewhere"}))
    delivery = send(app, receiver.url)
    clock.play(app, WEEK)
    assert (delivery().state, f"HTTP {status}" in delivery().cause) == ("failed", True)
    assert [request.path for request in receiver.requests] == ["/"]


@pytest.mark.parametrize("host", ["127.0.0.1", "hooks.test"])
def test_loopback_is_refused_whatever_it_is_called(app, receiver, host):
    address = f"http://{host}:{receiver.server_port}"
    delivery = send(app, address, allow_private=False, resolver=lambda _: ["127.0.0.1"])()
    assert (delivery.state, receiver.requests) == ("failed", [])
    assert "private or loopback" in delivery.cause


@pytest.mark.parametrize(("host", "state"), [("hooks.test", "delivered"), ("x.test", "pending")])
def test_the_address_judged_is_dialled_and_tls_checks_the_name(app, tls, host, state):
    asked = []

    def resolver(name):
        asked.append(name)
        return ["127.0.0.1"]

    with http_server(tls[0]) as receiver:
        place = f"{host}:{receiver.server_port}"
        delivery = send(app, f"https://{place}", resolver=resolver, tls=tls[1])()
    assert (asked, delivery.state) == ([host], state)
    assert [each.headers["host"] for each in receiver.requests] == [place] * (state == "delivered")


def test_which_addresses_count_as_public():
    """A pure check: nothing is dialled."""
    private = """0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.16.0.1 192.0.0.99 192.168.0.1
        224.0.0.1 255.255.255.255 :: ::1 ::7f00:1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::
        fc00::1 fe80::1%1 fec0::1 ff0e::1"""
    public = ["93.184.216.34", "2606:2800::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]
    everything = [*private.split(), *public]
    assert [each for each in everything if each in Destinations(False)] == public
    assert [e for e in everything if e in Destinations(["10.1.0.0/16"])] == ["10.1.2.3", *public]
    assert all(each in Destinations(True) for each in everything)


@pytest.mark.parametrize("address", ["ftp://{}/", "http://{}/\r\nX-Evil: 1", "{}", "http://"])
def test_an_address_that_is_no_http_url_fails(app, receiver, address):
    delivery = send(app, address.format(receiver.url.removeprefix("http://")))()
    assert (delivery.state, receiver.requests) == ("failed", [])
    assert "not a valid http or https URL" in delivery.cause


def test_no_secret_reaches_a_log_or_a_row(app, receiver, clock, url, caplog):
    caplog.set_level(logging.DEBUG)
    path = "/hook/pathtoken?key=querytoken"
    receiver.replies[path].extend([DROP, (500, {}), (410, {})])
    delivery = send(app, receiver.url.replace("//", "//me:logintoken@") + path)
    clock.play(app, WEEK)
    assert (delivery().state, delivery().attempts) == ("failed", 3)
    login = base64.b64encode(b"me:logintoken").decode()
    assert receiver.requests[0].headers["authorization"] == f"Basic {login}"
    written = caplog.text + everything_stored(url)
    secrets = ["pathtoken", "querytoken", "logintoken", login, SECRET[6:]]
    assert [secret for secret in secrets if secret in written] == []


@pytest.mark.parametrize("secret", ["", "whsec_", "not base64!", [], 7])
def test_a_bad_secret_is_refused_without_being_quoted(secret):
    with pytest.raises(InvalidInput, match=r"^a webhook's secret must be whsec_ .* base64$"):
        Webhook(secret)
