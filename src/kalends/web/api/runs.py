"""/api/runs."""

from datetime import timedelta
from typing import Literal, TypeAlias

from fastapi import APIRouter
from pydantic import AwareDatetime, Field, StrictBool

from kalends.errors import InvalidInput
from kalends.instants import LONGEST
from kalends.model.local_time import LocalTime
from kalends.model.runs import Run, State, When
from kalends.model.targets import Target
from kalends.web.api.shapes import Body, Count, Limit, Table
from kalends.web.responses import Json
from kalends.web.visitor import Visitor

router = APIRouter(tags=["Runs"])


class WallTime(Body):
    time: str = Field(examples=["2027-10-31T02:30"])
    zone: str = Field(examples=["Europe/Berlin"])
    ambiguous: Literal["earlier", "later"] | None = None


class Delay(Body):
    """From now for `at`, and from the due time for `expires`."""

    seconds: float = Field(ge=-LONGEST.total_seconds(), le=LONGEST.total_seconds())


_Time: TypeAlias = AwareDatetime | WallTime | Delay | None


class Times(Body):
    at: _Time = None
    expires: _Time = None


class NewRun(Times):
    task: str
    arguments: Table = Field(default_factory=dict)
    key: str | None = None
    replace: StrictBool = False
    tenant: str = ""


@router.get("/runs", response_model=list[Run])
def list_runs(
    acting: Visitor,
    state: State | None = None,
    task: str | None = None,
    schedule: str | None = None,
    tenant: str | None = None,
    limit: Limit = 100,
    after: int | None = None,
    newest_first: bool = False,
) -> Json:
    found = acting.runs.list(
        state=state,
        task=task,
        schedule=schedule,
        tenant=tenant,
        limit=limit,
        after=after,
        newest_first=newest_first,
    )
    return Json(found)


@router.post("/runs", response_model=Run)
def add_run(acting: Visitor, body: NewRun) -> Json:
    """With a key that is taken by the same target, gives that run."""
    target = acting.target(body.task, body.arguments)
    if not isinstance(target, Target):
        raise InvalidInput(f"{body.task} is an entity, and only a task can be run")
    run = acting.runs.add(
        target,
        at=_when(body.at),
        key=body.key,
        expires=_when(body.expires),
        replace=body.replace,
        tenant=body.tenant,
    )
    return Json(run)


@router.get("/runs/{id}", response_model=Run)
def get_run(acting: Visitor, id: int) -> Json:
    return Json(acting.runs.get(id))


@router.get("/runs-by-key/{key:kalends_key}", response_model=Run)
def get_run_by_key(acting: Visitor, key: str, tenant: str | None = None) -> Json:
    return Json(acting.runs.get(key, tenant=tenant))


@router.delete("/runs/{id}", status_code=204)
def delete_run(acting: Visitor, id: int) -> None:
    acting.runs.delete(id)


@router.post("/runs/{id}/cancel", response_model=Run)
def cancel_run(acting: Visitor, id: int) -> Json:
    return Json(acting.runs.cancel(id))


@router.post("/runs/{id}/retry", response_model=Run)
def retry_run(acting: Visitor, id: int) -> Json:
    return Json(acting.runs.retry(id))


@router.post("/runs/{id}/interrupt", response_model=Run)
def interrupt_run(acting: Visitor, id: int) -> Json:
    return Json(acting.runs.interrupt(id))


@router.post("/runs/{id}/reschedule", response_model=Run)
def reschedule_run(acting: Visitor, id: int, body: Times) -> Json:
    return Json(acting.runs.reschedule(id, _when(body.at), expires=_when(body.expires)))


@router.post("/bulk/cancel-runs", response_model=Count)
def cancel_runs(
    acting: Visitor,
    prefix: str | None = None,
    task: str | None = None,
    schedule: str | None = None,
    tenant: str = "",
) -> Json:
    cancelled = acting.runs.cancel_many(prefix=prefix, task=task, schedule=schedule, tenant=tenant)
    return Json(Count(cancelled))


def _when(given: _Time) -> When | None:
    if isinstance(given, WallTime):
        return LocalTime(given.time, given.zone, given.ambiguous)
    return timedelta(seconds=given.seconds) if isinstance(given, Delay) else given
