"""Celery's own schedules are the oracle."""

import random
from datetime import UTC, timedelta
from itertools import islice

import pytest
from celery.beat import BeatLazyFunc
from celery.schedules import crontab, schedule

from kalends import FireOnce, InvalidInput, Skip, upcoming
from kalends.contrib.celery import from_beat
from tests.support.helpers import utc

ZONES = ["UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Sydney"]
# Shortly before each of those zones changes its clocks.
STARTS = ["03-13T22:00", "03-27T20:00", "04-03T10:00", "10-02T10:00", "10-30T20:00", "11-06T22:00"]


def beats(celery_schedule, after, count):
    """When beat would send, if it were never late."""
    instants = []
    for _ in range(count):
        now = after.astimezone(celery_schedule.app.timezone)
        celery_schedule.nowfun = lambda now=now: now
        instants.append(after := after + celery_schedule.remaining_estimate(now))
    celery_schedule.nowfun = None
    return [instant.astimezone(UTC) for instant in instants]


def slots(made, after, count):
    return list(islice(upcoming(made.when, after=after, zone=made.zone, start=made.start), count))


@pytest.fixture
def convert(make_celery):
    def convert(celery_schedule, zone="UTC", **settings):
        entries = {"job": {"task": "shop.job", "schedule": celery_schedule}}
        return from_beat(make_celery(timezone=zone, beat_schedule=entries, **settings))[0]

    return convert


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize(
    "line",
    [
        "* * * * *",
        "*/15 * * * *",
        "5,35 * * * *",
        "30 2 * * *",
        "0 2 * * *",
        "*/15 2 * * *",
        "0 */3 * * mon-fri",
        "30 7 1-7 * mon",
        "0 9 13 * fri",
        "0,30 2 8-14,25-31 3,10,11 sun",
        "0 0 31 * *",
        "45 23 29 2 *",
        "0 22-2 */2 */3 */2",
    ],
)
def test_a_crontab_gives_the_instants_that_celery_gives(convert, zone, line):
    original = crontab.from_string(line)
    made = convert(original, zone)
    count = 700 if line.startswith("* ") else 15 if "29" in line else 60
    for start in STARTS:
        after = utc(f"2027-{start}")
        assert slots(made, after, count) == beats(original, after, count)


def test_so_do_random_crontabs(convert):
    rng = random.Random(7)

    def some(values, most):
        return "*" if rng.random() < 0.4 else set(rng.sample(values, rng.randint(1, most)))

    for _ in range(150):
        minutes = rng.choice([{rng.randrange(60)}, {0, *rng.sample(range(60), 2)}])
        original = crontab(
            minutes,
            some(range(24), 6),
            some(range(7), 4),
            some(range(1, 29), 12),
            some(range(1, 13), 6),
        )
        made, after = convert(original, rng.choice(ZONES)), utc(f"2027-{rng.choice(STARTS)}")
        assert slots(made, after, 20) == beats(original, after, 20), original


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("is_relative", [False, True])
@pytest.mark.parametrize("seconds", [10, 90, 3600, 5400, 7200, 86400, 3 * 86400 + 5])
def test_an_interval_keeps_celerys_spacing(convert, zone, is_relative, seconds):
    original = schedule(seconds, relative=is_relative)
    first, *rest = slots(convert(original, zone), utc("2027-03-12T12:00"), 40)
    assert rest == beats(original, first, 39)


def test_entries_keep_their_names_arguments_and_options(make_celery):
    entry = {"task": "shop.job", "args": (1,), "kwargs": {"a": 2}, "options": {"queue": "mail"}}
    celery_app = make_celery(beat_schedule={"job": entry | {"schedule": timedelta(hours=1)}})

    @celery_app.on_after_finalize.connect(weak=False)
    def add_more(sender, **_):
        sender.add_periodic_task(30, sender.signature("shop.ping"), name="ping")

    job, ping = from_beat(celery_app, wait=None, overlap="allow")
    assert (job.key, ping.key, job.overlap, job.misfire) == ("job", "ping", "allow", FireOnce())
    assert job.target.arguments == entry | {"args": [1], "wait": None}


def test_a_starting_deadline_skips_what_is_later(convert):
    made = convert(crontab(0, 4), beat_cron_starting_deadline=300)
    assert made.misfire == Skip(timedelta(minutes=5))


def test_a_backend_that_expires_nothing_keeps_beats_cleanup(make_celery, tmp_path):
    (cleanup,) = from_beat(make_celery(backend=f"db+sqlite:///{tmp_path}/results.db"))
    assert cleanup.target.arguments["task"] == "celery.backend_cleanup"
    assert from_beat(make_celery(backend="cache+memory://")) == []


def test_all_that_cannot_be_expressed_is_named_and_can_be_left_out(make_celery):
    class moonrise(crontab):
        pass

    entries = {
        "moon": {"schedule": moonrise()},
        "fast": {"schedule": 0.5},
        "lazy": {"schedule": 60, "args": [BeatLazyFunc(int)]},
        "fixed": {"schedule": 60, "options": {"task_id": "x"}},
        "typo": {"shedule": 60},
        "fine": {"schedule": 60},
    }
    celery_app = make_celery(beat_schedule={k: {"task": "t", **v} for k, v in entries.items()})
    with pytest.raises(InvalidInput) as refusal:
        from_beat(celery_app)
    causes = dict(line.split(": ", 1) for line in str(refusal.value).splitlines()[1:])
    expected = {
        "moon": "Provider",
        "fast": "interval",
        "lazy": "BeatLazyFunc",
        "fixed": "task_id",
        "typo": "shedule",
    }
    assert len(causes) == len(expected)
    for name, cause in expected.items():
        assert cause in causes[repr(name)]
    assert [each.key for each in from_beat(celery_app, without=expected)] == ["fine"]


def test_the_hosts_own_zone_is_refused(make_celery):
    with pytest.raises(InvalidInput, match="set Celery's timezone"):
        from_beat(make_celery(enable_utc=False))
