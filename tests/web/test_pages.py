import re
from datetime import timedelta

from fastapi.testclient import TestClient

from kalends import Daily, Exclusion, Schedule
from kalends.web import create_app
from tests.support.helpers import sql
from tests.web.support import next_page, on_sqlite, submit

DAILY = {"target": "job", "kind": "daily", "at": "09:00", "misfire": "fire_once"}


def test_lists_page_without_losing_a_row(app, clock, job, client):
    keys = [f"k{n:03}" for n in range(120)]
    tenants = ("", "x", "y")
    app.schedules.put_many(
        Schedule(key, job, Daily("13:00"), tenant=tenants[n % 3]) for n, key in enumerate(keys)
    )
    clock.play(app, timedelta(hours=2))
    for path in ("/schedules?search=k", "/runs?state=succeeded", "/log?outcome=produced"):
        found = []
        while path:
            response = client.get(path)
            found += re.findall(r">(k\d+)</a>", response.text)
            path = next_page(response)
        assert sorted(found) == keys


@on_sqlite
def test_a_reader_is_offered_no_change(app, job):
    app.schedules.put(Schedule("a", job, Daily("02:00")))
    app.access.allow("schedules", "read")
    client = TestClient(create_app(app, user=lambda request: "ada"))
    for path in ("/", "/schedules", "/schedule?key=a&at=2027-03-02T02:00Z"):
        response = client.get(path)
        assert response.status_code == 200
        assert 'method="post"' not in response.text
        assert 'href="/runs' not in response.text
    assert "No rule lets you read log" in response.text


@on_sqlite
def test_creating_does_not_overwrite(app, job, client):
    app.schedules.put(Schedule("a", job, Daily("02:00")))
    response = submit(client, "/schedules/new", key="a", name="Typed with care", **DAILY)
    assert response.status_code == 409
    assert 'value="Typed with care"' in response.text
    assert app.schedules.get("a").definition.when == Daily("02:00")


@on_sqlite
def test_an_edit_does_not_silently_undo_another(app, job, client):
    def version_in(response):
        return re.search('name="based_on" value="(.+?)"', response.text)[1]

    app.schedules.put(Schedule("a", job, Daily("02:00")))
    opened = client.get("/schedule/edit?key=a")
    app.schedules.put(Schedule("a", job, Daily("03:00")))
    refused = submit(client, "/schedule/edit?key=a", based_on=version_in(opened), **DAILY)
    assert refused.status_code == 409
    assert app.schedules.get("a").definition.when == Daily("03:00")

    submit(client, "/schedule/edit?key=a", based_on=version_in(refused), **DAILY)
    assert app.schedules.get("a").definition.when == Daily("09:00")


@on_sqlite
def test_whoever_cannot_see_the_exclusions_cannot_save_over_them(app, job, client):
    freeze = Exclusion("2027-12-20", "2027-12-31")
    app.schedules.put(Schedule("a", job, Daily("02:00"), exclude=freeze))
    app.access.allow("exclusions", "update")
    assert client.get("/schedule?key=a").status_code == 200
    assert client.get("/schedule/edit?key=a").status_code == 403


@on_sqlite
def test_an_unreadable_schedule_can_be_seen_and_mended(url, app, job, client):
    app.schedules.put(Schedule("a", job, Daily("02:00")))
    sql(url, "UPDATE kalends_schedules SET timing = 'torn'")
    for path in ("/schedules", "/schedule?key=a&at=2027-03-02T02:00Z"):
        assert "cannot be read" in client.get(path).text
    version = re.search('name="based_on" value="(.+?)"', client.get("/schedule/edit?key=a").text)[1]
    submit(client, "/schedule/edit?key=a", based_on=version, **DAILY)
    assert app.schedules.get("a").definition.when == Daily("09:00")


@on_sqlite
def test_odd_addresses_get_a_sentence(app, job, client):
    app.schedules.put(Schedule("a", job, Daily("02:00"), zone="Pacific/Kiritimati"))
    queries = ["around=9999-12-31T23:59Z", "at=0001-01-01T00:00Z", "zoom=aeon", "tenant=%00"]
    queries += ["around=2027-01-01T00:00Z&at=9999-12-31T23:59Z"]
    paths = [f"/schedule?key=a&{query}" for query in queries]
    paths += [f"/runs/{10**30}", "/runs?after=-1", "/schedules?after=%00", "/log?after=7"]
    for path in paths:
        response = client.get(path)
        assert (path, response.status_code) == (path, 422)
        assert 'role="alert"' in response.text


@on_sqlite
def test_a_narrowed_page_says_so(client):
    for path in ("/", "/schedules", "/runs", "/log", "/deliveries"):
        assert "Only tenant <b>acme</b>" in client.get(f"{path}?tenant=acme").text
        assert "Only tenant" not in client.get(path).text


@on_sqlite
def test_a_person_with_two_tenants_is_led_to_each_ones_overview(app, job):
    for tenant in "xy":
        app.schedules.put(Schedule("a", job, Daily("02:00"), tenant=tenant))
        app.access.allow("schedules", "read", tenant=tenant)
        app.access.allow("runs", "read", tenant=tenant)
    client = TestClient(create_app(app, user=lambda request: "ada"))
    assert "You have several tenants" in client.get("/").raise_for_status().text
    assert 'href="/?tenant=y"' in client.get("/schedules").text
    overview = client.get("/?tenant=y").text
    assert "Work is being done on time" in overview
    assert "No run succeeded or failed in the last day" in overview


@on_sqlite
def test_the_editor_chooses_no_target_among_several(app, client):
    app.task("broken")(lambda: None)
    first = re.search('name="target"><option value="(.*?)"', client.get("/schedules/new").text)[1]
    refused = submit(client, "/schedules/new", key="a", **DAILY | {"target": first})
    assert "Nothing was saved. Choose a target." in refused.text
    assert app.schedules.count() == 0


@on_sqlite
def test_the_log_names_each_slot(app, clock, job, client):
    app.schedules.put(Schedule("a", job, Daily("02:00")))
    clock.play(app, timedelta(days=2))
    assert ">Tue 2 Mar 2027, 02:00 UTC</time><small>34 h ago<" in client.get("/log").text
