from datetime import time, timedelta

import pytest

from kalends import InvalidInput
from kalends.notify import Preference, QuietHours
from kalends.notify.preferences import objection
from tests.notify.samples import fates, note, on_one_store, titles
from tests.support.helpers import utc

RULES = [
    Preference("*", "sms", False),
    Preference("digest.*", "*", False),
    Preference("digest.*", "inbox", True),
    Preference("digest.weekly.*", "*", True),
    Preference("digest.morning", "email", True),
]


@pytest.mark.parametrize(
    ("category", "channel", "is_wanted"),
    [
        ("billing", "email", True),
        ("billing", "sms", False),
        ("digestion", "email", True),
        ("digest.evening", "email", False),
        ("digest.evening", "inbox", True),
        ("digest.morning", "email", True),
        ("digest.morning.extra", "email", False),
        ("digest.weekly.jobs", "sms", True),
    ],
)
def test_the_most_precise_rule_decides(category, channel, is_wanted):
    for rules in (RULES, RULES[::-1]):
        assert (objection(rules, category, channel) is None) == is_wanted


def test_preferences_are_read_when_it_fires(app, hub, clock):
    hub.preferences.set("bo", enabled=False)
    hub.schedule(note(category="digest.morning", recipients=["ann", "bo"]), timedelta(hours=1))
    hub.preferences.set("ann", category="digest.*", channel="pager", enabled=True)
    hub.preferences.set("ann", category="digest.*", channel="pager", enabled=False)
    hub.preferences.unset("bo")
    clock.play(app, timedelta(hours=2))

    [held] = hub.deliveries(state="suppressed")
    assert (held.recipient, held.channel, held.attempts) == ("ann", "pager", 0)
    assert "digest.*" in held.cause
    assert len(hub.deliveries(state="delivered")) == 3
    assert hub.preferences.list("ann") == [("digest.*", "pager", False)]


def test_quiet_hours_postpone_and_spend_no_attempt(app, hub, pager, clock):
    hub.preferences.set_quiet_hours("ann", "20:00", "07:00", zone="Tokyo Standard Time")
    assert hub.preferences.quiet_hours("ann") == QuietHours(time(20), time(7), "Asia/Tokyo")
    key = hub.send(note()).key  # At 21:00 in Tokyo.
    hub.send(note(title="Fire", urgent=True))
    clock.play(app, timedelta(hours=9, minutes=59))
    assert [each.notification.title for each in pager.sent] == ["Fire"]
    assert titles(hub) == ["Fire", "Hello"]
    [held] = hub.deliveries(key, state="pending")
    assert "quiet hours, until 2027-03-01T22:00" in held.cause

    clock.play(app, timedelta(minutes=1))
    assert (fates(hub, key)["ann", "pager"], pager.sent[-1].attempt) == (("delivered", 1), 1)
    hub.preferences.clear_quiet_hours("ann")
    assert hub.preferences.quiet_hours("ann") is None


def test_opting_out_during_the_night_is_heeded(app, hub, pager, clock):
    hub.preferences.set_quiet_hours("ann", "11:00", "13:00", zone="UTC")
    hub.send(note())
    app.settle(raises=True)
    hub.preferences.set("ann", channel="pager", enabled=False)
    clock.play(app, timedelta(days=1))
    assert (fates(hub)["ann", "pager"], pager.tried) == (("suppressed", 0), [])


@pytest.mark.parametrize(
    ("now", "end"),
    [
        ("2027-03-01T20:59", None),
        ("2027-03-01T21:00", "2027-03-02T01:30"),
        ("2027-03-02T01:30", None),
        ("2027-03-27T23:00", "2027-03-28T01:00"),  # 02:30 does not exist.
        ("2027-10-30T23:00", "2027-10-31T00:30"),  # 02:30 happens twice,
        ("2027-10-31T01:10", None),  # and the second 02:10 does not hold it for a day.
    ],
)
def test_quiet_hours_follow_the_recipients_clock(now, end):
    quiet = QuietHours(time(22), time(2, 30), "Europe/Berlin")
    assert quiet.holds_until(utc(now)) == (end and utc(end))


@on_one_store
def test_a_rule_that_could_never_apply_is_refused(hub):
    with pytest.raises(InvalidInput, match="no channel 'email'"):
        hub.preferences.set("ann", channel="email", enabled=False)
    with pytest.raises(InvalidInput, match="only at its end"):
        hub.preferences.set("ann", category="*.morning", enabled=False)
    with pytest.raises(InvalidInput, match="true or false"):
        hub.preferences.set("ann", enabled="false")
    with pytest.raises(InvalidInput, match="two different times"):
        hub.preferences.set_quiet_hours("ann", "07:00", time(7), zone="UTC")
    with pytest.raises(InvalidInput, match="unknown zone"):
        hub.preferences.set_quiet_hours("ann", "22:00", "07:00", zone="Mars")
