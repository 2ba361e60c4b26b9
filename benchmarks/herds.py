"""Schedules of several kinds, all due at once: `python -m benchmarks.herds [CASE...] [URL]`.

Each figure is the time from starting a worker until the last handler has started.
"""

import random
from datetime import UTC, datetime, timedelta

from benchmarks.timing import run_cases, scratch_app, seconds, wait_until
from kalends import Cron, Daily, Holidays, Provider, Schedule, Weekly
from kalends.calendars import find_zone, zone_names
from kalends.testing import Clock

DUE = datetime(2027, 3, 3, 12, tzinfo=UTC)
MINUTE = timedelta(minutes=1)


def herd(server, n, schedule_for, late=timedelta()):
    clock, started = Clock(DUE - MINUTE / 2), []
    with scratch_app(server, clock=clock) as app:

        @app.task
        async def job(account: int):
            started.append(account)

        app.provider("daily")(lambda ask: DUE if ask.after < DUE else ask.after + 1440 * MINUTE)
        app.schedules.put_many(
            schedule_for(f"s{i}", job.bind(account=i), random.Random(i)) for i in range(n)
        )
        clock.set(DUE + late)
        with app.running():
            return seconds(lambda: wait_until(lambda: len(started) >= n))


def all_different(key, target, rng, zones=zone_names(), **options):  # noqa: B008
    zone = rng.choice(zones)
    local = DUE.astimezone(find_zone(zone))
    times = [local.time(), f"{(local.hour + rng.randrange(1, 23)) % 24}:{rng.randrange(60):02}"]
    when = rng.choice(
        [
            Daily(times),
            Weekly([local.weekday(), rng.randrange(7)], times),
            Cron(f"{local.minute} {local.hour} {local.day},{rng.randrange(1, 29)} * *"),
        ]
    )
    return Schedule(key, target, when, zone=zone, **options)


def kinds(server):
    countries = [Holidays(country=code) for code in ("IT", "DE", "US", "SE", "FR")]
    cases = {
        "one calendar": lambda key, target, _: Schedule(key, target, Daily("12:00")),
        "each its own calendar and zone": all_different,
        "the same, with public holidays": lambda key, target, rng: all_different(
            key, target, rng, exclude=[rng.choice(countries)]
        ),
        "a provider": lambda key, target, _: Schedule(key, target, Provider("daily", key)),
    }
    for label, schedule_for in cases.items():
        small, large = (herd(server, n, schedule_for) for n in (100, 10_000))
        yield f"100 and 10,000 schedules, {label}", f"{small:.3f} s, {large:.2f} s"


def outage(server):
    def every_minute(key, target, _):
        return Schedule(key, target, Cron("* * * * *"), zone="Europe/Berlin")

    usual = herd(server, 100_000, every_minute)
    recovery = herd(server, 100_000, every_minute, late=1440 * MINUTE)
    label = "100,000 every-minute schedules: a minute, and a day's outage"
    yield label, f"{usual:.2f} s, {recovery:.2f} s ({recovery / usual:.2f} times)"


if __name__ == "__main__":
    run_cases([kinds, outage])
