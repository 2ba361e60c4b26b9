"""Handing runs to a real Celery worker through a real Redis."""

import uuid
from contextlib import closing
from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path

import pytest
from redis import Redis

from kalends import Daily, InvalidInput, Schedule, Scheduler
from kalends.contrib.celery import clusters, target
from kalends.model.targets import Target
from kalends.operations import core
from kalends.worker import settling
from tests.contrib import services
from tests.support.helpers import eventually, story
from tests.support.postgres import free_port


@pytest.fixture(scope="module")
def redis_url(tmp_path_factory):
    folder, here = tmp_path_factory.mktemp("celery"), str(Path(__file__).parent)
    with (
        services.redis(folder) as url,
        services.celery_worker(
            "remote", "-Q", "celery,mail", cwd=folder, REDIS_URL=url, PYTHONPATH=here
        ),
    ):
        yield url


class Job:
    """One test's view of the cluster's task."""

    def __init__(self, celery_app, redis):
        self.celery_app, self.redis, self.name = celery_app, redis, uuid.uuid4().hex

    def target(self, **options):
        return target(self.celery_app, "shop.job", [self.name], **options)

    def calls(self):
        return [line.decode().split(" ", 2) for line in self.redis.lrange(self.key("calls"), 0, -1)]

    def key(self, what):
        return f"{what}:{self.name}"


@pytest.fixture
def job(make_celery, redis_url):
    with Redis.from_url(redis_url) as redis:
        job = Job(make_celery(broker=redis_url, backend=redis_url), redis)
        yield job
        redis.delete(job.key("hold"))


def end_of_run(app, clock, run):
    def look():
        clock.advance(1)
        app.settle()
        found = app.runs.get(run)
        return found.finished_at and found

    return eventually(look, 60)


@pytest.fixture
def end_of(app, clock):
    return partial(end_of_run, app, clock)


def test_a_run_waits_for_its_task_so_overlap_holds(app, clock, job, end_of):
    job.redis.set(job.key("hold"), 1)
    app.schedules.put(Schedule(job.name, job.target(), Daily("13:00")))
    clock.advance(timedelta(hours=1))
    app.settle()
    eventually(job.calls, 60)
    clock.advance(timedelta(days=1))
    app.settle()
    (run,) = app.runs.list()
    assert run.state == "waiting"
    assert story(app, job.name) == [("produced", 1), ("overlap", 1)]

    job.redis.delete(job.key("hold"))
    run = end_of(run)
    assert (run.state, run.attempts, len(job.calls())) == ("succeeded", 1, 1)

    clock.advance(timedelta(days=1))
    app.settle()
    assert end_of(app.runs.list()[1]).state == "succeeded"
    assert len({task_id for task_id, *_ in job.calls()}) == 2


def test_arguments_keep_their_types_and_options_apply(app, job, end_of):
    values = {"amount": Decimal("9.90"), "day": date(2027, 3, 1)}
    assert end_of(app.runs.add(job.target(kwargs=values, queue="mail"))).state == "succeeded"
    assert job.calls()[0][1:] == ["mail", repr(values)]


def test_a_failed_task_fails_the_run_and_a_retry_sends_it_again(app, job, end_of):
    job.redis.set(job.key("break"), 1)
    run = end_of(app.runs.add(job.target()))
    assert run.state == "failed"
    assert "ValueError('out of paper')" in run.errors[0].message
    assert "remote.py" in run.errors[0].traceback

    job.redis.delete(job.key("break"))
    assert end_of(app.runs.retry(run)).state == "succeeded"
    first, second = job.calls()
    assert first == second


def test_a_worker_that_dies_just_after_sending_does_not_repeat_finished_work(
    app, clock, job, end_of, monkeypatch
):
    def die(*_):
        raise SystemExit

    run = app.runs.add(job.target())
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(settling, "record", die)
        app.settle()
    task_id = eventually(job.calls, 60)[0][0]
    eventually(lambda: job.redis.exists(f"celery-task-meta-{task_id}"))
    clock.advance(60)
    assert end_of(run).state == "succeeded"
    assert len(job.calls()) == 1


def test_a_queued_task_is_sent_once_and_given_up_on_in_the_end(make_app, clock, job):
    run = make_app().runs.add(job.target(queue=job.name, wait=timedelta(hours=3)))
    for _ in range(3):
        (restarted := make_app()).settle()
        assert restarted.runs.get(run).state == "waiting"
        clock.advance(timedelta(hours=1))
    restarted.settle()
    run = restarted.runs.get(run)
    assert run.state == "failed"
    assert "still PENDING after 3:00:00" in run.errors[0].message
    assert job.redis.llen(job.name) == 1


def test_a_slot_has_one_id_and_another_databases_result_does_not_stand_for_it(tmp_path, clock, job):
    for name in ("staging", "live"):
        clock.set("2027-03-01T12:00Z")
        app = Scheduler(f"sqlite:///{tmp_path}/{name}.db", clock=clock)
        app.schedules.put(Schedule(job.name, job.target(), Daily("13:00")))
        clock.advance(3600)
        with closing(app):
            end_of_run(app, clock, 1)
    first, second = job.calls()
    assert first == second


def test_a_key_that_is_used_again_is_new_work(app, clock, job, end_of):
    for _ in range(2):
        app.runs.delete(end_of(app.runs.add(job.target(), key="welcome")))
    assert len(job.calls()) == 2


@pytest.mark.parametrize(
    ("has_backend", "options"),
    [(False, {}), (True, {"ignore_result": True}), (True, {"wait": None})],
)
def test_with_no_result_to_wait_for_handing_over_is_success(
    app, job, make_celery, redis_url, has_backend, options
):
    job.celery_app = make_celery(broker=redis_url, backend=redis_url if has_backend else None)
    run = app.runs.add(job.target(**options))
    app.settle(raises=True)
    assert app.runs.get(run).state == "succeeded"
    assert len(eventually(job.calls, 60)) == 1


def test_a_worker_that_never_calls_target_sends_what_others_stored(
    sqlite_url, clock, job, monkeypatch
):
    stored = Target(job.target().name, job.target(wait=None).payload)
    monkeypatch.setattr(core, "_extensions", [clusters._equip])
    monkeypatch.setattr(clusters, "_clusters", {})
    app = Scheduler(sqlite_url, clock=clock)
    app.runs.add(stored)
    app.settle(raises=True)
    app.close()
    assert len(eventually(job.calls, 60)) == 1


def test_outages_delay_the_run_and_lose_nothing(sqlite_url, clock, make_celery, tmp_path):
    port = free_port()
    url = f"redis://127.0.0.1:{port}/0"
    celery_app = make_celery(broker=url, backend=url)
    app = Scheduler(sqlite_url, clock=clock)
    run = app.runs.add(target(celery_app, "shop.job"))
    app.settle()
    assert (app.runs.get(run).state, len(app.runs.get(run).errors)) == ("scheduled", 1)

    with services.redis(tmp_path, port), Redis.from_url(url) as redis:
        clock.advance(600)
        app.settle(raises=True)
        assert redis.llen("celery") == 1
    clock.advance(600)
    app.settle(raises=True)
    assert (app.runs.get(run).state, len(app.runs.get(run).errors)) == ("waiting", 1)
    app.close()


def test_an_eager_app_runs_the_task_within_settle(app, make_celery):
    celery_app = make_celery(task_always_eager=True)

    @celery_app.task(name="divide", shared=False)
    def divide(a, b):
        return a / b

    good, bad = (app.runs.add(target(celery_app, "divide", [1, by])) for by in (1, 0))
    app.settle()
    assert app.runs.get(good).state == "succeeded"
    assert "ZeroDivisionError" in app.runs.get(bad).errors[0].message


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"account": 7}, "go in kwargs="),
        ({"qeue": "mail"}, "did you mean 'queue'"),
        ({"args": "abc"}, "a list or a tuple"),
        ({"args": [object()]}, "cannot be stored as JSON"),
        ({"args": ["x" * 300_000]}, "256 KiB"),
        ({"wait": -1}, "wait"),
    ],
)
def test_bad_input_is_refused(make_celery, arguments, message):
    with pytest.raises(InvalidInput, match=message):
        target(make_celery(), "shop.job", **arguments)
