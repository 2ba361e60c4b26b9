"""Random time jumps, edits, pauses and outages, on two workers, against a list of what is due."""

import random
from collections import Counter
from datetime import timedelta
from itertools import takewhile

import pytest

from kalends import (
    CatchUp,
    Context,
    Cron,
    Every,
    EverySlot,
    Exclusion,
    FireOnce,
    Provider,
    ProviderError,
    Schedule,
    Skip,
    upcoming,
)
from tests.support.helpers import log_of, slots_dealt_with

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
ZONE = "Europe/Berlin"
CALENDARS = [Every(hours=5), Cron("30 2,14 * * *"), Cron("0 */3 * * 1-5"), Provider("p")]
MISFIRES = [
    FireOnce(),
    Skip(2 * HOUR),
    EverySlot(),
    EverySlot(3),
    CatchUp(4, 2 * DAY),
    CatchUp(3, DAY, overflow="skip_oldest"),
]


def slots_after(when, after):
    return upcoming(
        Cron("15 */4 * * *") if isinstance(when, Provider) else when, after=after, zone=ZONE
    )


class World:
    def __init__(self, seed, make_app, clock):
        self.rng, self.clock = random.Random(seed), clock
        self.due, self.ran, self.is_down = [], [], False
        clock.set("2027-03-20T00:00:01Z")
        self.workers = [self._worker(make_app()), self._worker(make_app())]
        self.edit()

    def _worker(self, app):
        @app.task("job", attempts=2, backoff=6 * HOUR)
        def job(ctx: Context):
            if ctx.attempt == 1 and self.rng.random() < 0.2:
                raise RuntimeError("so that the work overlaps the next slot")
            self.ran.append(ctx.slot)

        @app.provider("p", deterministic=True)
        def provider(ask):
            if self.is_down:
                raise ConnectionError
            return next(slots_after(Provider("p"), ask.after))

        self.job = job
        return app

    @property
    def app(self):
        return self.rng.choice(self.workers)

    def jump(self, length=None):
        before = self.clock.now()
        self.clock.advance(length or self.rng.choice([0.3, 2, 7, 50]) * HOUR)
        self.due += takewhile(lambda s: s <= self.clock.now(), slots_after(self.when, before))

    def settle(self):
        self.app.settle()

    def edit(self):
        rng, when = self.rng, self.rng.choice(CALENDARS)
        start = self.clock.now() + rng.uniform(-9, 30) * HOUR
        bounds = rng.choice([(start, start + 20 * HOUR), (start.date(), start.date() + DAY)])
        schedule = Schedule(
            "s",
            self.job,
            when,
            zone=ZONE,
            misfire=rng.choice(MISFIRES),
            overlap=rng.choice([None, "skip", "wait", "allow"]),
            exclude=[Exclusion(*bounds, defer=rng.random() < 0.6)][: rng.randrange(2)],
        )
        self.app.schedules.put(schedule)
        self.when = when

    def reschedule(self):
        self.app.schedules.reschedule("s", when := self.rng.choice(CALENDARS))
        self.when = when

    def pause_or_resume(self):
        if self.app.schedules.get("s").status == "active":
            self.app.schedules.pause("s")
        else:
            self.app.schedules.resume("s", backlog=self.rng.choice([None, "keep", "drop"]))

    def toggle_outage(self):
        self.is_down = not self.is_down

    def drain(self):
        """End the calendar, and let everything that is owed be dealt with."""
        self.is_down = False
        quiet = Schedule("s", self.job, Cron("0 0 1 1 *"), misfire=EverySlot())
        self.app.schedules.put(quiet)
        if self.app.schedules.get("s").status != "active":
            self.app.schedules.resume("s", backlog="keep")
        self.clock.advance(DAY)
        for _ in range(300):
            self.settle()
            if not self.app.runs.count(state="scheduled"):
                return
            self.clock.advance(DAY / 2)


@pytest.mark.parametrize("seed", range(12))
def test_no_slot_runs_twice_and_the_log_adds_up(seed, make_app, clock):
    world = World(seed, make_app, clock)
    moves = [world.jump] * 5 + [world.settle] * 6 + [world.edit] * 2
    moves += [world.reschedule, world.pause_or_resume, world.toggle_outage]
    for _ in range(80):
        try:
            world.rng.choice(moves)()
        except ProviderError:
            assert world.is_down
    world.drain()

    entries = log_of(world.app, "s")
    assert slots_dealt_with(entries) == len(world.due)
    assert Counter(world.ran) == Counter(e.due_at for e in entries if e.outcome == "produced")
    assert len(world.ran) == len(set(world.ran) & set(world.due))
    verdicts = {world.app.schedules.why("s", slot).verdict for slot in world.due}
    assert verdicts <= {"produced", "coalesced", "skipped"}
