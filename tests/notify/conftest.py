import ssl

import pytest
import trustme

from kalends.notify import Hub, Inbox
from tests.notify.samples import Pager
from tests.notify.servers import http_server, smtp_server


@pytest.fixture
def pager():
    return Pager()


@pytest.fixture
def hub(app, pager):
    return Hub(app, [Inbox(), pager], addresses=lambda who: {"pager": f"pager-of-{who}"})


@pytest.fixture
def mailbox():
    with smtp_server() as server:
        yield server


@pytest.fixture
def receiver():
    with http_server() as server:
        yield server


@pytest.fixture(scope="session")
def tls():
    """A server's context, and that of a client who trusts it."""
    authority = trustme.CA()
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1", "hooks.test").configure_cert(server)
    authority.configure_trust(client)
    return server, client
