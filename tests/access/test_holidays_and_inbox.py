from datetime import date

import pytest

from kalends import Denied, InvalidInput
from kalends.notify import Hub, Inbox, Notification

CHRISTMAS = date(2027, 12, 25)
CSV = b"2027-12-25,Christmas\n2027-12-31,Half day\n"


def test_an_upload_is_loaded_into_the_persons_tenant(customers, app, me):
    assert me.holidays.load("shut", CSV, match="christmas|easter") == {CHRISTMAS: "Christmas"}
    assert me.holidays.dates("shut") == app.holidays.dates("shut", tenant="acme") == [CHRISTMAS]
    me.holidays.remove("shut", CHRISTMAS)
    assert (me.holidays.names(), me.holidays.dates("shut")) == (["shut"], [])


def test_a_bad_upload_names_no_path_and_a_slow_pattern_is_refused(customers, me):
    with pytest.raises(InvalidInput, match=r"^cannot load the file: "):
        me.holidays.load("shut", b"")
    with pytest.raises(InvalidInput, match="repeats"):
        me.holidays.load("shut", CSV, match="(a+)+$")


def test_loading_from_a_path_takes_the_same_rule_as_an_upload(access, app, me, tmp_path):
    file = tmp_path / "days.csv"
    file.write_bytes(CSV)
    with pytest.raises(Denied):
        me.holidays.load("shut", file)
    access.allow("holidays", "create", tenant="acme")
    assert CHRISTMAS in me.holidays.load("shut", str(file))
    assert app.holidays.names(tenant="acme") == ["shut"]


def test_an_inbox_is_its_owners_alone(customers, access, app, me):
    hub = Hub(app, channels=[Inbox()])
    note = Notification(
        scope=("team", "7"), category="news", title="Hello", body="Body", recipients=["ann", "bob"]
    )
    hub.send(note, tenant="acme")
    app.settle()
    assert [message.title for message in me.inbox.list()] == ["Hello"]
    assert len(me.deliveries()) == 2
    for call in (me.inbox.list, me.inbox.unread_count, me.inbox.mark_read):
        with pytest.raises(Denied):
            call("bob")
    me.inbox.mark_read("ann", [message.id for message in hub.inbox("bob", tenant="acme")])
    assert me.inbox.mark_read() == 1
    access.allow("inbox", "read", tenant="acme", recipient=lambda user: "bob")
    assert (me.inbox.unread_count(), me.inbox.unread_count("bob")) == (0, 1)


def test_without_a_hub_there_is_nothing_to_show(customers, me):
    assert (me.inbox.list(), me.inbox.unread_count(), me.deliveries()) == ([], 0, [])
