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


def test_a_path_is_opened_only_inside_a_rules_folder(customers, access, me, tmp_path):
    public = tmp_path.resolve() / "public"
    public.mkdir()
    (public / "days.csv").write_bytes(CSV)
    (tmp_path / "private.csv").write_bytes(CSV)
    (public / "link.csv").symlink_to(tmp_path / "private.csv")
    with pytest.raises(Denied):
        me.holidays.load("shut", public / "days.csv")
    access.allow("holidays", "create", tenant="acme", folder=public)
    assert CHRISTMAS in me.holidays.load("shut", public / "days.csv")
    for name in ("link.csv", "../private.csv"):
        with pytest.raises(Denied):
            me.holidays.load("shut", public / name)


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
