"""The dashboard as people use it, in Chromium."""

import shutil
import socket
import threading
from dataclasses import replace
from datetime import date, timedelta
from urllib.parse import urlencode

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from kalends import (
    BusinessDays,
    CatchUp,
    Cron,
    Daily,
    Every,
    EverySlot,
    Exclusion,
    Holidays,
    Monthly,
    Provider,
    RRule,
    Schedule,
    Weekly,
)
from kalends.notify import Hub, Notification
from tests.support.helpers import eventually, utc
from tests.web.support import MARKUP, PREFIX, on_sqlite

pytestmark = on_sqlite
DAY = timedelta(days=1)
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


# Not for the whole session: Playwright keeps an event loop running on this thread.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on PATH"
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def address(site):
    with socket.create_server(("127.0.0.1", 0)) as listening:
        server = uvicorn.Server(uvicorn.Config(site, log_config=None))
        thread = threading.Thread(target=server.run, args=[[listening]])
        thread.start()
        eventually(lambda: server.started)
        yield f"http://127.0.0.1:{listening.getsockname()[1]}{PREFIX}/"
        server.should_exit = True
        thread.join()


@pytest.fixture
def page(browser, address):
    """Fails the test on a script error, a breach of the content policy, or a request elsewhere."""
    faults = []
    with browser.new_context(base_url=address) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said))
        page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent))
        yield page
    assert faults == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def notice(page):
    return page.get_by_role("status")


@pytest.fixture
def nightly(app, clock, job):
    move = Exclusion(date(2027, 3, 3), date(2027, 3, 3), reason="Warehouse move")
    app.schedules.put(Schedule("nightly", job, Daily("02:00"), zone="Europe/Rome", exclude=move))
    app.schedules.put(Schedule("other", job, Daily("03:00")))
    clock.play(app, 4 * DAY)


def test_find_a_skipped_slot_and_read_why(page, nightly):
    page.goto("")
    page.get_by_role("link", name="Schedules", exact=True).click()
    page.get_by_role("searchbox").fill("night")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="nightly").click()
    page.get_by_role("link", name="Wed 3 Mar 2027, 02:00 CET: Skipped").click()
    expect(page.locator("#why")).to_contain_text("skipped because it is excluded (Warehouse move)")
    page.reload()
    expect(page.locator("#why")).to_contain_text("Warehouse move")


def test_the_calendar_works_by_keyboard(page, nightly):
    page.goto("schedule?key=nightly")
    page.get_by_role("link", name="Minute").focus()
    for key in ("Tab", "ArrowDown", "ArrowUp", "ArrowLeft", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#why")).to_contain_text("2027-03-03 02:00 CET was skipped")
    page.keyboard.press("Tab")
    expect(page.locator(".sheet :focus")).to_have_count(0)


def test_create_and_edit_a_schedule(app, job, page):
    page.goto("schedules")
    page.get_by_role("link", name="New schedule").click()
    page.get_by_role("textbox", name="Key").fill("bills/acme")
    page.get_by_label("Arguments").fill('{"n": 7}')
    page.get_by_label("Repeats").select_option("monthly")
    page.get_by_label("Days of the month").fill("31")
    expect(page.locator("#preview")).to_contain_text("can be missing from February")
    press(page, "Create schedule")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was saved")

    page.get_by_label("Days of the month").fill("-1")
    page.get_by_label("Time zone").fill("Europe/Stockholm")
    press(page, "Add an exclusion")
    page.get_by_role("textbox", name="First day").fill("2027-04-30")
    page.get_by_label("Its slots are").select_option("defer")
    expect(page.locator("#preview")).to_contain_text("Every month on the last day at 09:00")
    expect(page.locator("#preview")).to_contain_text("Fri 30 Apr 2027, 09:00 CEST deferred")
    press(page, "Create schedule")
    expect(notice(page)).to_have_text("The schedule is created.")
    made = Schedule("bills/acme", job.bind(n=7), Monthly(-1, "09:00"), zone="Europe/Stockholm")
    freeze = Exclusion("2027-04-30", "2027-04-30", defer=True)
    assert app.schedules.get(made.key).definition == replace(made, exclude=freeze)

    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Repeats").select_option("weekly")
    page.get_by_role("checkbox", name="Tue").check()
    press(page, "Remove")
    press(page, "Save changes")
    expect(notice(page)).to_have_text("The changes are saved.")
    assert app.schedules.get(made.key).definition == replace(made, when=Weekly("tue", "09:00"))


def test_saving_an_untouched_form_changes_nothing(app, job, page):
    app.provider("next")(lambda ask: ask.after + DAY)
    app.holidays.add("company", date(2027, 12, 24), tenant="acme")
    everything = {
        "name": " Two\r\nlines ",
        "tenant": "acme",
        "start": utc("2027-04-01T08:00:00.25"),
        "until": date(2030, 1, 1),
        "max_runs": 99,
        "jitter": 90.5,
        "overlap": "allow",
        "backfill_from": date(2027, 2, 1),
        "misfire": CatchUp(5, 36 * DAY / 24, overflow="skip_oldest", max_pending=2),
        "exclude": [
            Holidays(country="DE", subdiv="BY", defer=True),
            Holidays("company"),
            Holidays(dates=["2027-05-01"]),
            Exclusion("2027-06-01", "2027-06-02", reason="Two\nlines"),
            Exclusion(utc("2027-07-01T10:00"), utc("2027-07-01T11:00"), reason=MARKUP),
        ],
    }
    calendars = {
        "monthly": Monthly([15, 31], ["09:00", "17:30:15"], every=2, short="last"),
        "every": Every(minutes=90, weekdays=["mon", "sat"]),
        "business_days": BusinessDays("09:00", holidays=Holidays(country="IT"), nth=[1, -1]),
        "rrule": RRule("DTSTART:20270101T090000\nRRULE:FREQ=DAILY"),
    }
    unshowable = [
        Daily("09:00", months="jan"),
        BusinessDays("09:00", weekend=["fri", "sat"]),
        [Cron("0 9 * * *"), Monthly(1, "10:00").shifted(days=-3)],
    ]
    cases = [(k, Schedule(k, job.bind(n=1), when, **everything)) for k, when in calendars.items()]
    cases += [("json", Schedule(f"{n}", job, when)) for n, when in enumerate(unshowable)]
    cases += [("json", Schedule("asks", job, Provider("next", "a\r\nb"), misfire=EverySlot(3)))]
    for kind, schedule in cases:
        app.schedules.put(schedule)
        page.goto("schedule/edit?" + urlencode({"key": schedule.key, "tenant": schedule.tenant}))
        expect(page.get_by_label("Repeats")).to_have_value(kind)
        press(page, "Save changes")
        expect(notice(page)).to_have_text("The changes are saved.")
        assert app.schedules.get(schedule.key, tenant=schedule.tenant).definition == schedule


def test_resume_a_halted_schedule(app, clock, job, seen, page):
    app.schedules.put(Schedule("ledger", job, Daily("02:00"), misfire=CatchUp(2, None)))
    clock.advance(5 * DAY)
    app.settle()
    page.goto("")
    page.get_by_role("link", name="ledger").click()
    press(page, "Resume")
    page.get_by_label("Run every slot that is owed").check()
    press(page, "Resume the schedule")
    expect(notice(page)).to_have_text("The schedule is resumed.")
    app.settle()
    assert len(seen) == 5
    page.reload()
    expect(page.locator(".mark.is-succeeded")).to_have_count(5)


def test_pause_backfill_trigger_and_cancel(app, nightly, page):
    page.goto("schedule?key=nightly")
    press(page, "Pause")
    page.keyboard.type("Audit")
    page.keyboard.press("Enter")
    expect(notice(page)).to_have_text("The schedule is paused.")
    assert app.schedules.get("nightly").note == "Audit"

    press(page, "Backfill")
    page.get_by_label("First day").fill("2027-03-02")
    page.get_by_label("Last day").fill("2027-03-05")
    press(page, "Backfill these days")
    expect(notice(page)).to_have_text("Backfilled 1 slot.")

    press(page, "Run now")
    press(page, "Run it once now")
    expect(notice(page)).to_contain_text("is due now")
    page.locator("#runs tbody a").first.click()
    press(page, "Cancel")
    expect(notice(page)).to_have_text("The run is cancelled.")
    assert app.runs.count(state="cancelled") == app.runs.count(state="scheduled") == 1


def test_a_second_click_while_the_first_is_on_its_way_does_nothing(app, nightly, page):
    page.goto("schedule?key=nightly")
    press(page, "Run now")
    went_out = page.get_by_role("button", name="Run it once now").evaluate(
        """button => {
            const wentOut = [];
            addEventListener("submit", event => wentOut.push(!event.defaultPrevented));
            button.click();
            button.click();
            return wentOut;
        }"""
    )
    assert went_out == [True, False]
    expect(notice(page)).to_contain_text("is due now")
    assert app.runs.count(state="scheduled") == 1


def test_a_refused_change_leads_back(nightly, page):
    page.goto("schedule?key=nightly")
    press(page, "Backfill")
    page.get_by_label("First day").fill("2027-03-05")
    page.get_by_label("Last day").fill("2027-03-02")
    press(page, "Backfill these days")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(page.get_by_role("link", name="Schedules")).to_be_visible()
    press(page, "Go back")
    expect(page.get_by_role("heading", name="nightly")).to_be_visible()


def test_retry_a_failed_run(app, page):
    faults = [ConnectionError("the bank hung up")]

    @app.task("broken", attempts=1)
    def broken():
        if faults:
            raise faults.pop()

    run = app.runs.add(broken)
    app.settle()
    page.goto("")
    page.get_by_role("link", name=f"#{run.id}").click()
    expect(page.locator("#attempts pre")).to_contain_text("raise faults.pop()")
    press(page, "Retry")
    expect(notice(page)).to_have_text("The run is due now.")
    app.settle()
    page.mouse.move(0, 0)
    expect(page.locator("#heading .badge")).to_have_text("succeeded")  # With no reload.


def test_markup_stays_text_and_every_page_fits_a_phone(app, clock, page):
    @app.task("broken", attempts=1)
    def broken(text: str):
        raise ValueError(text)

    key = MARKUP + "w" * 100
    excluded = Exclusion("2027-03-03", "2027-03-03", reason=key)
    app.schedules.put(
        Schedule(key, broken.bind(text=key), Daily("02:00"), name=key, tenant=key, exclude=excluded)
    )
    clock.play(app, 3 * DAY)
    app.schedules.pause(key, key, tenant=key)
    Hub(app).send(Notification(title=key, recipients=[key], idempotency_key=key))
    named = urlencode({"key": key, "tenant": key})

    page.set_viewport_size({"width": 360, "height": 700})
    paths = ["", "schedules", "runs", "runs/1", "log", "deliveries", f"schedule/edit?{named}"]
    paths += [f"schedule?{named}&at=2027-03-03T02:00Z", "schedule?" + urlencode({"key": key})]
    for path in paths:
        page.goto(path)
        expect(page.locator("main")).to_contain_text("<img src=x id=injected>{{7*7}}")
        expect(page.locator("#injected")).to_have_count(0)
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360, path


def test_the_theme_follows_the_system_until_it_is_switched(page):
    def is_dark():
        colour = page.evaluate("() => getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").split(",")[0]) < 128

    page.goto("workers")
    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    press(page, "Switch between light and dark")
    page.reload()
    assert not is_dark()
