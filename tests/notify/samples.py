import pytest

from kalends.notify import Notification
from tests.support.helpers import sql

on_one_store = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def note(**fields):
    return Notification(**{"title": "Hello", "recipients": ["ann"], **fields})


def titles(hub, recipient="ann", **options):
    return [item.title for item in hub.inbox(recipient, **options)]


def fates(hub, key=None, **options):
    found = hub.deliveries(key, **options)
    return {(each.recipient, each.channel): (each.state, each.attempts) for each in found}


def everything_stored(url):
    tables = ("runs", "notifications", "deliveries")
    return str([sql(url, f"SELECT * FROM kalends_{table}") for table in tables])


class Pager:
    """A channel of one's own."""

    def __init__(self):
        self.tried = []
        self.sent = []
        self.faults = {}
        """By recipient: an exception to raise, or a function to call first."""

    def deliver(self, message):
        self.tried.append(message)
        fault = self.faults.get(message.recipient)
        if isinstance(fault, Exception):
            raise fault
        if fault:
            fault()
        self.sent.append(message)
