from datetime import timedelta
from urllib.parse import quote

import pytest
from fastapi.testclient import TestClient

from kalends import Daily, Schedule
from kalends.notify import Hub, Notification
from kalends.web import create_app
from tests.web.support import on_sqlite

NIGHTLY = {"task": "job", "arguments": {"n": 7}, "when": "0 2 * * *", "zone": "Europe/Stockholm"}


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def test_the_life_of_a_schedule(app, clock, client, seen):
    made = ok(client.put("/api/schedules/nightly", json=NIGHTLY))
    assert made["next_at"] == "2027-03-02T01:00:00+00:00"
    assert ok(client.put("/api/schedules/nightly", json=made["definition"])) == made

    clock.play(app, timedelta(days=1))
    named = {"schedule": "nightly"}
    why = ok(client.get("/api/why", params=named | {"at": made["next_at"]}))
    assert (why["verdict"], why["run"]["arguments"]) == ("produced", {"n": 7})

    paused = ok(client.post("/api/schedules/nightly/pause", json={"reason": "Audit"}))
    assert (paused["status"], paused["note"]) == ("paused", "Audit")
    clock.advance(timedelta(days=2))
    assert ok(client.post("/api/schedules/nightly/resume"))["discarded"] == 2
    days = {"start": "2027-03-02", "end": "2027-03-04"}
    assert len(ok(client.post("/api/schedules/nightly/backfill", json=days))) == 2
    ok(client.post("/api/schedules/nightly/trigger"))
    app.settle()
    assert len(seen) == len(ok(client.get("/api/history?outcome=produced"))) == 4

    ok(client.post("/api/schedules/nightly/reschedule", json={"when": "0 15 * * *"}))
    assert ok(client.get("/api/upcoming", params=named))[0]["at"] == "2027-03-04T14:00:00+00:00"
    assert ok(client.post("/api/schedules/nightly/retire"))["status"] == "retired"
    assert {each["who"] for each in ok(client.get("/api/changes", params=named))} == {"ada"}
    ok(client.delete("/api/schedules/nightly"))
    assert client.get("/api/schedules/nightly").status_code == 404


def test_the_life_of_a_run(client):
    local = {"time": "2027-10-31T02:30", "zone": "Europe/Berlin", "ambiguous": "later"}
    new = {"task": "job", "key": "a/b", "at": local, "expires": {"seconds": 60}}
    run = ok(client.post("/api/runs", json=new))
    assert (run["due_at"], run["expires_at"][11:16]) == ("2027-10-31T01:30:00+00:00", "01:31")
    assert ok(client.post("/api/runs", json=new)) == ok(client.get("/api/runs-by-key/a/b")) == run
    assert client.post("/api/runs", json=new | {"arguments": {"n": 1}}).status_code == 409

    here = f"/api/runs/{run['id']}"
    assert client.delete(here).json()["error"] == "StateError"
    moved = ok(client.post(f"{here}/reschedule", json={"at": "2027-04-01T09:00+02:00"}))
    assert moved["due_at"] == "2027-04-01T07:00:00+00:00"
    assert ok(client.post(f"{here}/cancel"))["state"] == "cancelled"
    assert ok(client.post(f"{here}/retry"))["state"] == "scheduled"
    assert ok(client.post("/api/bulk/cancel-runs?task=job")) == {"count": 1}
    ok(client.delete(here))
    assert ok(client.get("/api/runs")) == []


@on_sqlite
@pytest.mark.parametrize("key", ["a/b", "a/pause", "å ?#%"])
def test_any_key_has_an_address(app, job, client, key):
    app.schedules.put(Schedule("a", job, Daily("02:00")))
    here = f"/api/schedules/{quote(key, safe='')}"
    ok(client.put(here, json=NIGHTLY))
    ok(client.post(f"{here}/pause"))
    assert {each.key: each.status for each in app.schedules.list()} == {
        "a": "active",
        key: "paused",
    }


def test_paging_crosses_tenants(app, job, client):
    names = [(tenant, key) for tenant in ("", "x", "y") for key in "ab"]
    app.schedules.put_many(Schedule(key, job, Daily("02:00"), tenant=t) for t, key in names)
    found, place = [], {}
    while page := ok(client.get("/api/schedules", params={"limit": 1} | place)):
        found.append((page[0]["tenant"], page[0]["key"]))
        place = {"after": page[0]["key"], "after_tenant": page[0]["tenant"]}
    assert found == names


def test_a_tenant_sees_only_its_own(app, job):
    app.schedules.put_many(Schedule(f"of-{t}", job, Daily("02:00"), tenant=t) for t in "xy")
    theirs = app.schedules.trigger("of-y", tenant="y")
    for resource in ("schedules", "runs", "log"):
        app.access.allow(resource, "read", tenant=lambda user: user)
    client = TestClient(create_app(app, user=lambda request: "x"))

    assert [each["key"] for each in ok(client.get("/api/schedules"))] == ["of-x"]
    for path in ("/", "/schedules", "/runs", "/log", "/schedule?key=of-x", "/schedules?tenant=y"):
        response = client.get(path)
        assert response.status_code == 200
        assert "of-y" not in response.text
    hidden = ("/schedule?key=of-y&tenant=y", f"/runs/{theirs.id}", f"/api/runs/{theirs.id}")
    assert {client.get(path).status_code for path in hidden} == {404}


@on_sqlite
def test_holidays_and_a_preview(app, client):
    file = b"date,name\n2027-03-02,Offsite\n"
    upload = {"content": file, "headers": {"content-type": "application/octet-stream"}}
    assert len(ok(client.post("/api/holidays/company/load", **upload))) == 1
    ok(client.put("/api/holidays/company/2027-03-04", json={"label": "Party"}))
    assert [each["label"] for each in ok(client.get("/api/holidays/company"))] == [
        "Offsite",
        "Party",
    ]
    ok(client.delete("/api/holidays/company/2027-03-04"))

    draft = NIGHTLY | {"exclude": [{"kind": "holidays", "name": "company"}]}
    preview = ok(client.post("/api/preview?n=3", json=draft))
    assert [slot["excluded"] for slot in preview["slots"]] == [True, False, False]
    assert "02:00" in preview["sentence"]
    assert app.schedules.list() == []


@on_sqlite
def test_deliveries_and_the_inbox(app, client):
    Hub(app).send(Notification(title="Hello", recipients=["ada", "bob"]))
    assert len(ok(client.get("/api/deliveries?state=delivered"))) == 2
    assert [item["recipient"] for item in ok(client.get("/api/inbox"))] == ["ada"]
    assert client.get("/api/inbox?recipient=bob").status_code == 403
    assert ok(client.post("/api/inbox/read")) == {"count": 1}
    assert ok(client.get("/api/inbox/unread")) == {"count": 0}


@on_sqlite
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"task": "job", "when": "0 2 30 2 *"}', "never"),
        (b'{"task": "job", "when": "@daily", "zone": "Berlin"}', "Europe/Berlin"),
        (b'{"task": "job", "when": "@daily", "zoen": "UTC"}', "zoen"),
        (b'{"task": "job", "when": "@daily", "key": "other"}', "another key"),
        (b'{"task": "job", "when": "@daily", "arguments": {"n": "x"}}', "integer"),
        (b'{"task": "job", "when": "@daily", "jitter": NaN}', "jitter"),
        (b'{"task": "job", "when": "@daily", "name": "\\ud800"}', "name"),
        (b'{"task": "job", "when": "@daily", "arguments": {"\\ud800": 1}}', "ud800"),
        (b'{"task": "job"', "JSON"),
        pytest.param(b"[" * 100_000, "body", id="deep"),
    ],
)
def test_a_bad_definition_is_refused_with_its_cause(app, client, body, cause):
    headers = {"content-type": "application/json"}
    response = client.put("/api/schedules/a", content=body, headers=headers)
    assert response.status_code in (400, 422)
    assert cause in response.text
    assert app.schedules.list() == []


def test_a_key_alone_pages_through_the_callers_own_tenant(app, job):
    app.schedules.put_many(Schedule(key, job, Daily("02:00"), tenant="x") for key in "ab")
    app.access.allow("schedules", "read", tenant="x")
    client = TestClient(create_app(app, user=lambda request: "ada"))
    assert [each["key"] for each in client.get("/api/schedules?after=a").json()] == ["b"]
