"""A worker inside another program, and the async twins."""

import asyncio
import inspect
import threading

import pytest

from kalends import Daily, NotFound, Schedule
from tests.support.helpers import connect, eventually


def duties():
    names = (thread.name for thread in threading.enumerate())
    return [name for name in names if name.startswith("kalends-") and "loop" not in name]


def test_the_worker_stops_with_its_block_even_on_an_error(live_app):
    live_app.declare(Schedule("nightly", live_app.task("job")(lambda: None), Daily("02:00")))
    with pytest.raises(ZeroDivisionError), live_app.running():
        assert live_app.schedules.get("nightly").status == "active"
        assert len(live_app.workers()) == 1
        raise ZeroDivisionError
    eventually(lambda: live_app.workers() == [] and not duties())


def test_async_handlers_run_on_the_callers_loop_and_def_handlers_off_it(live_app):
    places = {}

    @live_app.task
    async def awaiting():
        places["async"] = asyncio.get_running_loop()

    @live_app.task
    def blocking():
        places["def"] = threading.current_thread()

    async def main():
        async with live_app.running():
            for task in (awaiting, blocking):
                await live_app.aio.runs.add(task.bind())
            while await live_app.aio.runs.count(state="succeeded") < 2:
                await asyncio.sleep(0.01)
        return asyncio.get_running_loop()

    assert asyncio.run(main()) is places["async"]
    assert places["def"] is not threading.current_thread()


def test_leaving_an_async_block_lets_its_handlers_end(live_app):
    async def main():
        started = asyncio.Event()

        @live_app.task
        async def slow():
            started.set()
            await asyncio.sleep(0.3)

        # A factory of the caller's, which takes no context, has no say in how handlers start.
        loop = asyncio.get_running_loop()
        loop.set_task_factory(lambda loop, coroutine: asyncio.Task(coroutine, loop=loop))
        async with live_app.running():
            run = await live_app.aio.runs.add(slow.bind())
            await started.wait()
        loop.set_task_factory(None)
        return run

    assert live_app.runs.get(asyncio.run(main())).state == "succeeded"


def test_a_start_that_is_cancelled_leaves_no_worker(live_app):
    starting, go_on = threading.Event(), threading.Event()
    live_app.core.on_worker_start.append(lambda: (starting.set(), go_on.wait()))

    async def serve():
        async with live_app.running():
            pytest.fail("the block was entered")

    async def main():
        serving = asyncio.create_task(serve())
        await asyncio.to_thread(starting.wait)
        serving.cancel()
        go_on.set()
        with pytest.raises(asyncio.CancelledError):
            await serving

    asyncio.run(main())
    assert live_app.runs.count() == 0
    eventually(lambda: live_app.workers() == [] and not duties())


@pytest.mark.parametrize("part", ["runs", "schedules", "holidays"])
def test_every_call_has_an_awaitable_twin(app, part):
    calls = [name for name in dir(getattr(app, part)) if not name.startswith("_")]
    twins = getattr(app.aio, part)
    assert calls
    assert [n for n in calls if not inspect.iscoroutinefunction(getattr(twins, n, None))] == []


def test_a_twin_that_waits_for_the_database_leaves_the_loop_free(app, job, url):
    async def main():
        with connect(url) as other:
            first = app.runs.add(job.bind(), key="k", tx=other)
            adding = asyncio.create_task(app.aio.runs.add(job.bind(), key="k"))
            await asyncio.sleep(0.2)
            assert not adding.done()
            other.commit()
        assert (await adding).id == first.id
        with pytest.raises(NotFound):
            await app.aio.runs.get("missing")
        await asyncio.gather(*(app.aio.runs.add(job.bind()) for _ in range(100)))

    app.runs.count()
    asyncio.run(main())
    assert app.runs.count() == 101
