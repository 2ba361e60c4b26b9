from datetime import date, timedelta

import pytest
from sqlalchemy import select
from sqlalchemy.orm import Session

from examples import month_end_billing, nightly_reconciliation, on_call_log, shift_reports
from kalends import Denied
from kalends.app.scheduler import open_database
from tests.entities.books import engine_for
from tests.support.helpers import sql, story


@pytest.fixture
def borrowed(url, clock, monkeypatch):
    """Puts an example's app on each store in turn."""
    apps = []

    def borrow(example):
        monkeypatch.setattr(example.app.core, "db", open_database(url, clock))
        apps.append(example.app)
        return example.app

    yield borrow
    for app in apps:
        app.close()


def test_a_disputed_night_does_not_stop_the_next(borrowed, clock, url):
    app = borrowed(nightly_reconciliation)
    nightly_reconciliation.Base.metadata.create_all(engine_for(url))
    for cents in (0, 250, -250):
        sql(url, f"INSERT INTO postings (cents) VALUES ({cents})")
        clock.play(app, timedelta(days=1), raises=True)
    query = (
        "SELECT state, difference FROM reconciliations WHERE finished_at IS NOT NULL ORDER BY id"
    )
    assert sql(url, query) == [("balanced", 0), ("disputed", 250), ("balanced", 0)]
    nightly_reconciliation.flow.advance(2, "balanced")
    assert sql(url, query)[1] == ("balanced", 250)


def test_each_site_gets_ten_reports_a_week(borrowed, clock, url):
    app = borrowed(shift_reports)
    sql(url, shift_reports.TABLE)
    shift_reports.open_site("north", "Europe/Oslo")
    shift_reports.open_site("west", "America/Denver")
    clock.play(app, timedelta(weeks=1), raises=True)
    query = "SELECT site, count(*) FROM shift_reports GROUP BY site ORDER BY site"
    assert sql(url, query) == [("north", 10), ("west", 10)]


def test_the_freeze_delays_decembers_invoice(borrowed, clock, url):
    example = month_end_billing
    app = borrowed(example)
    example.Base.metadata.create_all(engine := engine_for(url))
    clock.set("2027-11-15T12:00Z")
    with Session(engine) as session, session.begin():
        example.sign_up(session, "Acme", 900)
    clock.play(app, timedelta(days=48), raises=True)
    assert story(app, "invoice:1") == [("produced", 1), ("deferred", 1)]

    clock.play(app, timedelta(days=2), raises=True)
    with Session(engine) as session, session.begin():
        november, december = session.scalars(select(example.Invoice).order_by("id"))
        assert (november.state, december.period_end) == ("overdue", date(2027, 12, 31))
        example.record_payment(session, december)
    assert sql(url, "SELECT state FROM invoices ORDER BY id") == [("overdue",), ("paid",)]
    assert sql(url, "SELECT owed_cents FROM accounts") == [(900,)]


def test_only_who_is_on_call_reads_the_log(borrowed, clock):
    app = borrowed(on_call_log)
    clock.play(app, timedelta(hours=7), raises=True)
    app.schedules.pause("digest")
    clock.advance(timedelta(hours=12))
    app.schedules.resume("digest")

    (entry,) = on_call_log.skipped_since_yesterday(on_call_log.Operator("a@example.org", True))
    assert (entry.schedule_key, entry.reason, entry.coalesced) == ("digest", "paused", 1)
    with pytest.raises(Denied):
        on_call_log.skipped_since_yesterday(on_call_log.Operator("b@example.org"))
