import json
from pathlib import Path

import pytest

from kalends import InvalidInput
from kalends.model.targets import Target
from kalends.notify import Notification
from kalends.notify.notification import FORMAT_VERSION
from tests.notify.samples import note, on_one_store
from tests.support.helpers import sql

PAYLOADS = Path(__file__).parent / "payloads"
"""What each version stored. A file here never changes: a new format adds one."""

INVOICE = Notification(
    title="Din faktura är klar",
    recipients=["ann", "bo"],
    body="Total: 120 €\nTack!",
    html="<p>Total: 120 €</p>",
    category="billing.invoice",
    scope=("account", "7"),
    data={"invoice": 41, "lines": [{"paid": False, "note": None}]},
    channels=["inbox", "pager"],
    urgent=True,
    idempotency_key="invoice:41",
)


def stored_by(version):
    return json.loads((PAYLOADS / f"version-{version}.json").read_text(encoding="utf-8"))


def nested(levels):
    return {"inner": nested(levels - 1)} if levels else 0


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_what_each_version_stored_is_still_delivered(app, hub, pager, version):
    stored = stored_by(version)
    assert Notification.from_json(stored["arguments"]) == INVOICE
    content = Notification.from_json(stored["content"] | {"recipients": ["bo"]})

    app.runs.add(Target(stored["task"], json.dumps(stored["arguments"])))
    app.settle(raises=True)

    assert pager.sent[1].notification == content
    [item] = hub.inbox("ann")
    assert (item.key, item.scope, item.data) == ("invoice:41", INVOICE.scope, INVOICE.data)
    assert (item.title, item.body, item.html) == (INVOICE.title, INVOICE.body, INVOICE.html)


def test_the_format_changes_only_with_its_version(app, hub, url):
    stored = stored_by(FORMAT_VERSION)
    hub.send(INVOICE)
    delivery = app.runs.list()[0]
    assert {"task": delivery.task, "arguments": delivery.arguments} == stored["delivery"]
    [(content,)] = sql(url, "SELECT content FROM kalends_notifications")
    assert json.loads(content) == stored["content"]
    run = hub.schedule(INVOICE)
    assert (run.task, run.arguments) == (stored["task"], stored["arguments"])


@on_one_store
@pytest.mark.parametrize(
    ("change", "cause"), [({"version": 99}, "upgrade Kalends"), ({"colour": "red"}, "colour")]
)
def test_a_payload_that_cannot_be_read_is_kept_with_the_cause(app, hub, change, cause):
    run = app.runs.add(Target("kalends.notify", json.dumps(stored_by(1)["arguments"] | change)))
    app.settle()
    assert cause in hub.get(run).errors[0].message
    assert hub.deliveries() == []


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"title": None}, "must be strings"),
        ({"recipients": []}, "recipients must not be empty"),
        ({"recipients": [7]}, "must be a string"),
        ({"recipients": ["a\0"]}, "cannot be stored"),
        ({"recipients": map(str, range(10**9))}, "256 KiB"),
        ({"channels": []}, "channels must not be empty"),
        ({"idempotency_key": "k" * 201}, "limit is 200"),
        ({"scope": "user"}, "a kind and an id"),
        ({"body": "é" * 140_000}, "256 KiB"),
        ({"body": "\ud800"}, "cannot be stored"),
        ({"data": nested(70)}, "64 levels"),
        ({"data": {"n": float("nan")}}, "only JSON values"),
        ({"data": {1: 2}}, "strings as keys"),
        ({"urgent": "no"}, "true or false"),
    ],
)
def test_bad_input_is_refused_with_its_cause(fields, cause):
    with pytest.raises(InvalidInput, match=cause):
        note(**fields)


def test_it_keeps_its_own_copy_and_each_recipient_once():
    data = {"items": [1]}
    made = note(data=data, recipients=["bo", "ann", "bo"])
    data["items"].append(2)
    assert (made.data, made.recipients) == ({"items": [1]}, ("bo", "ann"))
    assert note(recipients="ann").recipients == ("ann",)


def test_any_text_comes_back_as_it_was(app, hub):
    text = "\0 {x} %s :name '\"\\ \u2028 🎉" + "x" * 100_000
    hub.schedule(note(title="", body=text, data={text[:20]: [text[:20]]}))
    app.settle(raises=True)
    [item] = hub.inbox("ann")
    assert (item.title, item.body, item.data) == ("", text, {text[:20]: [text[:20]]})
