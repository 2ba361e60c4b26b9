"""The sample company of `kalends demo`: its code, and a past in which things went wrong."""

import math
import random
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

from kalends.app.scheduler import Scheduler
from kalends.calendars import BusinessDays, Cron, Daily, Every, Exclusion, Holidays, Monthly, Weekly
from kalends.model.policies import CatchUp, EverySlot, Retention, Skip
from kalends.model.schedule import Schedule
from kalends.model.targets import Target
from kalends.notify import Hub, Inbox, Message, Notification
from kalends.operations.schedules import Schedules
from kalends.tasks.context import Context
from kalends.tasks.signals import Fail
from kalends.testing import Clock

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_ZONE = "Europe/Stockholm"
_TIME_FOR_RETRIES = timedelta(seconds=45)
_FLAKINESS = 0.06


class _Pager:
    """A channel that delivers to nowhere."""

    name = "pager"
    needs_address = False

    def deliver(self, message: Message) -> None:
        if message.recipient == "former-employee":
            raise Fail("this pager number is no longer in service")


def sample_app(url: str, clock: Clock | None = None) -> Scheduler:
    app = Scheduler(url, clock=clock, retention=Retention(runs=None, log=None))
    luck = random.Random(7)
    Hub(app, [Inbox(), _Pager()])

    def work(most_seconds: float) -> None:
        seconds = luck.uniform(most_seconds / 4, most_seconds)
        if clock:
            clock.advance(seconds)
        else:
            time.sleep(seconds)

    @app.task("billing.invoice")
    def invoice(plan: str = "standard") -> None:
        work(3)

    @app.task("reports.send", attempts=3)
    def send_report(ctx: Context, account: int = 1, kind: str = "daily") -> None:
        work(2)
        if clock and ctx.slot and (datetime.now(UTC) - ctx.slot).days == 4:
            raise TimeoutError("the warehouse did not answer within 30 s")

    @app.task("ledger.sync")
    def sync_ledger() -> None:
        work(1)

    @app.task("rates.refresh", attempts=1)
    def refresh_rates(ctx: Context, currency: str = "EUR") -> None:
        work(1)
        if luck.random() < _FLAKINESS and (clock is None or ctx.now > datetime.now(UTC) - 2 * _DAY):
            raise ConnectionError(f"the bank reset the connection while sending {currency} rates")

    @app.task("status.ping")
    def ping() -> None:
        pass

    return app


def make_history(url: str) -> None:
    """Live through the past on a test clock, and leave the database at the present."""
    now = datetime.now(UTC)
    this_hour = now.replace(minute=0, second=0, microsecond=0)
    clock, luck = Clock(now - 230 * _DAY), random.Random(7)
    with closing(sample_app(url, clock)) as app:
        schedules = Schedules(app.core, "maria")

        def live(start: datetime, end: datetime, step: timedelta) -> None:
            for count in range(math.ceil((end - start) / step)):
                clock.set(start + count * step + timedelta(seconds=luck.uniform(0.02, 0.6)))
                clock.play(app, _TIME_FOR_RETRIES)

        schedules.put(_month_end(now))
        clock.play(app, this_hour - 26 * _DAY - _HOUR / 2 - clock.now())
        app.holidays.add("company", (now - 16 * _DAY).date(), "Company offsite")
        app.holidays.add("company", (now + 9 * _DAY).date(), "Founders' day")
        app.holidays.add("company", (now + 300 * _DAY).date(), "Company offsite")
        app.core.notifications.preferences.set("maria", channel="pager", enabled=False)
        schedules.put_many(_daily_work(app, now))

        # Workers are down twice: for two days, and then for five hours.
        live(this_hour - 26 * _DAY, this_hour - 10 * _DAY, _HOUR)
        live(this_hour - 8 * _DAY, this_hour - 3 * _DAY, _HOUR)
        schedules.pause("newsletter", "Waiting for the new template from design")
        schedules.put(_ledger())
        live(this_hour - 3 * _DAY, this_hour - _DAY, _HOUR)
        schedules.put_many(_rates())
        live(this_hour - _DAY, this_hour - 15 * _HOUR, _HOUR / 6)
        live(this_hour - 10 * _HOUR, now - _TIME_FOR_RETRIES, _HOUR / 6)

        clock.set(now)
        schedules.put(
            Schedule("heartbeat", Target("status.ping"), Every(seconds=10), name="Heartbeat")
        )
        for account in (41, 42):
            welcome = app.core.tasks["reports.send"].bind(account=account, kind="welcome")
            app.runs.add(welcome, at=(account - 39) * _DAY, key=f"welcome:{account}")


def _month_end(now: datetime) -> Schedule:
    freeze = Exclusion(
        (now - 75 * _DAY).date(), (now - 44 * _DAY).date(), reason="Audit freeze", defer=True
    )
    return Schedule(
        "month-end",
        Target("billing.invoice"),
        Monthly(-1, "23:00"),
        name="Month-end invoices",
        zone=_ZONE,
        exclude=freeze,
        misfire=EverySlot(),
    )


def _daily_work(app: Scheduler, now: datetime) -> list[Schedule]:
    report, today = app.core.tasks["reports.send"], now.date()
    digest = Notification(
        title="Your morning summary",
        category="digest.morning",
        recipients=["maria", "omar", "former-employee"],
    )
    return [
        Schedule(
            "usage",
            report.bind(account=7),
            Daily(["02:00", "14:00"]),
            name="Usage report",
            zone=_ZONE,
            exclude=[
                Holidays("company"),
                Exclusion(today - _DAY, today + _DAY, reason="Warehouse move", defer=True),
            ],
        ),
        Schedule(
            "backup", Target("ledger.sync"), Cron("0 * * * *"), name="Hourly backup", misfire=Skip()
        ),
        Schedule(
            "payouts",
            Target("billing.invoice", '{"plan":"partners"}'),
            BusinessDays("16:00", holidays=Holidays("company")),
            name="Partner payouts",
            zone="America/New_York",
            misfire=EverySlot(),
        ),
        Schedule(
            "newsletter",
            report.bind(kind="weekly"),
            Weekly(["tue", "fri"], "10:00"),
            name="Newsletter",
            zone=_ZONE,
        ),
        Schedule(
            "digest",
            app.core.notifications.target(digest),
            Cron("0 8 * * MON-FRI"),
            name="Morning digest",
            zone=_ZONE,
        ),
    ]


def _ledger() -> Schedule:
    return Schedule(
        "ledger",
        Target("ledger.sync"),
        Every(hours=1),
        name="Ledger sync",
        misfire=CatchUp(3, 2 * _DAY),
    )


def _rates() -> list[Schedule]:
    return [
        Schedule(
            f"rates:{currency.lower()}",
            Target("rates.refresh", f'{{"currency":"{currency}"}}'),
            Every(minutes=minutes),
            name=f"{currency} exchange rates",
            misfire=Skip(),
        )
        for currency, minutes in {"EUR": 10, "USD": 20}.items()
    ]
