from kalends import NewRun, RunSucceeded
from tests.support.helpers import eventually


def test_a_flood_is_run_and_recorded_exactly_once(live_app):
    ran, succeeded, n = [], [], 10_000
    live_app.on(RunSucceeded, lambda event: succeeded.append(event.run_id))

    @live_app.task(backoff=0)
    async def job(i: int):
        ran.append(i)
        if i % 1_000 == 0 and ran.count(i) == 1:
            raise RuntimeError("once")

    runs = live_app.runs.add_many(NewRun(job.bind(i=i)) for i in range(n))
    with live_app.running():
        eventually(lambda: len(succeeded) >= n, 90)
    assert sorted(ran) == sorted([*range(n), *range(0, n, 1_000)])
    assert sorted(succeeded) == [run.id for run in runs]
    assert live_app.runs.count(state="succeeded") == n
