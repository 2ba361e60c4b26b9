"""Lists take short cuts through indexes and samples, and give what a plain filter would."""

from datetime import timedelta
from itertools import product
from random import Random

import pytest

from kalends import Daily, Every, NewRun, Schedule, Target
from tests.support.helpers import sql


def paged(list_call, **wanted):
    found, after = [], None
    while page := list_call(**wanted, limit=2, after=after):
        found += page
        after = page[-1]
    return found


def keys(app, search):
    return [info.key for info in app.schedules.list(search=search)]


def test_a_search_finds_common_and_rare_text_alike(app, job):
    names = {f"account:{n:03}": f"Invoice {n % 7}" for n in range(90)}
    names |= {f"zone:{n}": "INVOICE" for n in range(5)}
    app.schedules.put_many(Schedule(k, job, Daily("09:00"), name=n) for k, n in names.items())
    for search in ("invoice", "ice 3", "ZONE", "t:08", "9 inv", "z", "08", "nothing", "qq"):
        expected = [key for key in names if search.lower() in f"{key} {names[key]}".lower()]
        assert [info.key for info in paged(app.schedules.list, search=search)] == expected
        assert app.schedules.count(search=search) == len(expected)


@pytest.mark.parametrize(
    "text",
    ['say "hi"', "100%", "a_b", "it's", "a* OR b", "{x,y}", "\\d+", "Åsa", "請求書", "   ", "a\tb"],
)
def test_a_search_is_only_text(app, job, text):
    app.schedules.put(Schedule("wanted", job, Daily("09:00"), name=f"<{text}>"))
    app.schedules.put(Schedule("other", job, Daily("09:00"), name="a-b 1000 say hi"))
    assert keys(app, text) == ["wanted"]


def test_a_search_follows_edits(app, job):
    app.schedules.put(Schedule("first", job, Daily("09:00"), name="Payroll"))
    app.schedules.put(Schedule("first", job, Daily("09:00"), name="Salaries"))
    app.schedules.pause("first")
    assert (keys(app, "payroll"), keys(app, "salaries")) == ([], ["first"])
    app.schedules.delete("first")
    app.schedules.put(Schedule("second", job, Daily("09:00"), name="Salaries"))
    assert (keys(app, "first"), keys(app, "salaries")) == ([], ["second"])


def test_every_filter_of_runs_pages_through_the_same_runs(app, url, clock):
    random, tasks, tenants = Random(1), ("a", "b"), ("", "acme")
    app.schedules.put(Schedule("s", Target("a"), Every(hours=1)))
    app.schedules.backfill("s", clock.now() - timedelta(hours=30), clock.now())
    app.runs.add_many(
        NewRun(Target(random.choice(tasks)), tenant=random.choice(tenants)) for _ in range(120)
    )
    ended = "finished_at = 1, ready_at = NULL"
    for state, change, condition in (
        ("succeeded", ended, "id % 9 > 3"),
        ("failed", ended, "id % 9 = 3"),
        ("waiting", "attempts = 0", "id % 9 = 2 OR id % 9 = 1 AND id > 40"),
    ):
        sql(url, f"UPDATE kalends_runs SET state = '{state}', {change} WHERE {condition}")
    everything = app.runs.list(limit=1000)
    states = (None, "scheduled", "waiting", "succeeded", "failed")
    places = ((None, None), ("", None), ("acme", None), (None, "s"))
    for state, task, (tenant, schedule) in product(states, (None, "a"), places):
        wanted = {"state": state, "task": task, "tenant": tenant, "schedule": schedule}
        expected = [
            run
            for run in everything
            if state in (None, run.state) and task in (None, run.task)
            if tenant in (None, run.tenant) and schedule in (None, run.schedule_key)
        ]
        assert paged(app.runs.list, **wanted) == expected, wanted
        assert paged(app.runs.list, **wanted, newest_first=True) == expected[::-1], wanted
