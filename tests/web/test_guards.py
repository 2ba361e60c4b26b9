import re

import pytest
from fastapi import HTTPException
from fastapi.testclient import TestClient

from kalends import Daily, Schedule, Scheduler
from kalends.limits import HTTP_BODY_BYTES
from kalends.web import create_app
from tests.web.support import allow_everything, on_sqlite, submit

pytestmark = on_sqlite

PAGES = ["/", "/schedules", "/schedule?key=a", "/schedules/new", "/schedule/edit?key=a"]
PAGES += ["/runs", "/runs/1", "/log", "/deliveries", "/workers"]


@pytest.fixture(autouse=True)
def stored(app, job):
    app.schedules.put(Schedule("a", job, Daily("02:00")))
    app.runs.add(job)


def every_call(web):
    for path, methods in web.openapi()["paths"].items():
        for method in methods:
            yield method, re.sub(r"{\w+}", "1", path)
    yield from (("get", path) for path in PAGES)


@pytest.mark.parametrize("user", [None, lambda request: None])
def test_nobody_gets_anything(app, user):
    allow_everything(app)
    web = create_app(app, user)
    client = TestClient(web)
    assert {client.request(*call).status_code for call in every_call(web)} == {401}


def test_without_a_rule_a_user_gets_nothing(app):
    client = TestClient(create_app(app, user=lambda request: "ada"))
    lists = ["/api/schedules", "/api/runs", "/api/history", "/api/health", "/api/workers"]
    assert {client.get(path).status_code for path in PAGES + lists} == {403}
    assert client.post("/api/schedules/a/pause").json()["error"] == "Denied"


def test_user_may_be_async(app):
    async def user(request):
        return request.headers.get("x-user")

    app.access.allow("schedules", "read", when=lambda user: user == "ada")
    client = TestClient(create_app(app, user=user))
    asked = [{"x-user": "ada"}, {"x-user": "bob"}, {}]
    assert [client.get("/api/schedules", headers=h).status_code for h in asked] == [200, 403, 401]


def test_user_may_send_people_to_a_login(app):
    def user(request):
        raise HTTPException(303, headers={"Location": "/login"})

    response = TestClient(create_app(app, user=user)).get("/", follow_redirects=False)
    assert (response.status_code, response.headers["location"]) == (303, "/login")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"origin": "http://testserver"}, 200),
        ({"sec-fetch-site": "same-origin", "origin": "https://the-proxy.test"}, 200),
        ({"origin": "http://other.test"}, 403),
        ({"origin": "http://testserver:81"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://["}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
    ],
)
def test_only_this_origin_changes_anything(app, client, headers, status):
    assert client.post("/api/schedules/a/pause", headers=headers).status_code == status
    assert app.schedules.get("a").status == ("paused" if status == 200 else "active")


def test_a_form_needs_the_token_of_its_page(app, client):
    actions = [f"/schedule/{each}?key=a" for each in ("pause", "resume", "trigger", "backfill")]
    actions += ["/schedule/delete?key=a", "/schedule/edit?key=a", "/schedules/new"]
    actions += [f"/runs/1/{each}" for each in ("retry", "cancel", "interrupt", "delete")]
    assert client.post(actions[0], data={"form_token": ""}).status_code == 403
    assert {submit(client, path, form_token="guess").status_code for path in actions} == {403}
    assert app.schedules.get("a").status == "active"

    assert "The schedule is paused." in submit(client, actions[0]).text
    assert "The schedule is paused." not in client.get("/schedule?key=a").text


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_body_is_limited(client, is_chunked):
    def post(size):
        body = b'{"task": "job"}'.ljust(size)
        content = iter([body]) if is_chunked else body
        return client.post(
            "/api/runs", content=content, headers={"content-type": "application/json"}
        )

    assert post(HTTP_BODY_BYTES).status_code == 200
    refused = post(HTTP_BODY_BYTES + 1)
    assert refused.status_code == 413
    assert "1 MiB" in refused.json()["detail"]


def test_every_page_has_the_policy_and_stays_under_its_prefix(client):
    for path in [*PAGES, "/nowhere"]:
        response = client.get(path)
        assert response.status_code == (404 if path == "/nowhere" else 200)
        policy = response.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        links = re.findall(' (?:href|src|action)="(.*?)"', response.text)
        assert {link for link in links if not link.startswith("/ops/kalends/")} == {"#main"}


def test_a_database_fault_does_not_name_the_database(tmp_path, caplog):
    (tmp_path / "secret.db").write_text("This is not a database. " * 100)
    app = Scheduler(f"sqlite:///{tmp_path}/secret.db")
    app.access.allow("schedules", "read")
    client = TestClient(create_app(app, user=lambda request: "ada"))
    for path in ("/schedules", "/api/schedules"):
        response = client.get(path)
        assert response.status_code == 503
        assert "secret" not in response.text
    assert "not a database" in caplog.text
