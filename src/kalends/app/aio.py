"""`app.aio`: the same calls, awaitable. None blocks the event loop."""

from typing import TYPE_CHECKING

from kalends.app.awaiting import Twins, off_loop, twin
from kalends.entities.entity import Entity
from kalends.entities.workflow import Workflow
from kalends.operations.holidays import HolidayLists
from kalends.operations.runs import Runs
from kalends.operations.schedules import Schedules

if TYPE_CHECKING:
    from kalends.app.scheduler import Scheduler


class AsyncRuns(Twins):
    add = twin(Runs.add)
    add_many = twin(Runs.add_many)
    get = twin(Runs.get)
    list = twin(Runs.list)
    count = twin(Runs.count)
    cancel = twin(Runs.cancel)
    cancel_many = twin(Runs.cancel_many)
    reschedule = twin(Runs.reschedule)
    retry = twin(Runs.retry)
    interrupt = twin(Runs.interrupt)
    delete = twin(Runs.delete)


class AsyncSchedules(Twins):
    put = twin(Schedules.put)
    put_many = twin(Schedules.put_many)
    get = twin(Schedules.get)
    list = twin(Schedules.list)
    count = twin(Schedules.count)
    preview = twin(Schedules.preview)
    why = twin(Schedules.why)
    history = twin(Schedules.history)
    changes = twin(Schedules.changes)
    pause = twin(Schedules.pause)
    resume = twin(Schedules.resume)
    reschedule = twin(Schedules.reschedule)
    reevaluate = twin(Schedules.reevaluate)
    trigger = twin(Schedules.trigger)
    backfill = twin(Schedules.backfill)
    retire = twin(Schedules.retire)
    delete = twin(Schedules.delete)
    pause_many = twin(Schedules.pause_many)
    resume_many = twin(Schedules.resume_many)
    delete_many = twin(Schedules.delete_many)


class AsyncHolidayLists(Twins):
    load = twin(HolidayLists.load)
    add = twin(HolidayLists.add)
    remove = twin(HolidayLists.remove)
    dates = twin(HolidayLists.dates)
    labels = twin(HolidayLists.labels)
    names = twin(HolidayLists.names)


class AsyncEntity(Twins):
    create = twin(Entity.create)


class AsyncWorkflow(Twins):
    start = twin(Workflow.start)
    advance = twin(Workflow.advance)
    trail = twin(Workflow.trail)


class Aio:
    def __init__(self, app: "Scheduler") -> None:
        self._app = app
        self.runs = AsyncRuns(app.runs)
        self.schedules = AsyncSchedules(app.schedules)
        self.holidays = AsyncHolidayLists(app.holidays)

    def entity(self, entity: Entity) -> AsyncEntity:
        return AsyncEntity(entity)

    def workflow(self, workflow: Workflow) -> AsyncWorkflow:
        return AsyncWorkflow(workflow)

    async def settle(self, *, raises: bool = False) -> None:
        """`app.settle()`, with async handlers and providers run on the caller's loop."""
        await off_loop(self._app.settle, raises=raises)
