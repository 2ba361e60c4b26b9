"""/api/schedules, and the calls on many schedules at once."""

from dataclasses import replace
from datetime import date
from typing import Annotated, cast

from fastapi import APIRouter, Query
from pydantic import AwareDatetime, StrictBool

from kalends.access import Acting
from kalends.errors import InvalidInput
from kalends.model.documents import calendars_from_json, schedule_from_json
from kalends.model.records import Occurrence, Rearmed, Slot, Status
from kalends.model.runs import Run
from kalends.model.schedule import Schedule
from kalends.operations.steering import BacklogChoice, Mode
from kalends.web.api.shapes import (
    Body,
    Calendars,
    Count,
    Definition,
    Limit,
    Moment,
    Preview,
    ScheduleInfo,
)
from kalends.web.paging import schedules_after
from kalends.web.responses import Json
from kalends.web.visitor import Visitor

router = APIRouter(tags=["Schedules"])
_ONE = "/schedules/{key:kalends_key}"


class Pause(Body):
    reason: str = ""


class Resume(Body):
    backlog: BacklogChoice | None = None


class Reschedule(Body):
    when: Calendars
    zone: str | None = None
    mode: Mode | None = None


class Backfill(Body):
    start: Moment
    end: Moment
    force: StrictBool = False


@router.get("/schedules", response_model=list[ScheduleInfo])
def list_schedules(
    acting: Visitor,
    status: Status | None = None,
    task: str | None = None,
    prefix: str | None = None,
    search: str | None = None,
    tenant: str | None = None,
    limit: Limit = 100,
    after: Annotated[str | None, Query(description="The last key of the page before")] = None,
    after_tenant: Annotated[str | None, Query(description="That schedule's tenant")] = None,
) -> Json:
    found = acting.schedules.list(
        status=status,
        task=task,
        prefix=prefix,
        search=search,
        tenant=tenant,
        limit=limit,
        after=schedules_after(after, after_tenant),
    )
    return Json(found)


@router.get(_ONE, response_model=ScheduleInfo)
def get_schedule(acting: Visitor, key: str, tenant: str = "") -> Json:
    return Json(acting.schedules.get(key, tenant=tenant))


@router.put(_ONE, response_model=ScheduleInfo)
def put_schedule(acting: Visitor, key: str, definition: Definition, tenant: str = "") -> Json:
    """Create or replace it. An unchanged definition changes nothing."""
    if definition.key not in (None, key) or (tenant and definition.tenant not in (None, tenant)):
        raise InvalidInput("the body names another key or tenant than the address: leave it out")
    schedule = _schedule(acting, definition, key)
    return Json(acting.schedules.put(replace(schedule, tenant=schedule.tenant or tenant)))


@router.delete(_ONE, status_code=204)
def delete_schedule(acting: Visitor, key: str, tenant: str = "") -> None:
    acting.schedules.delete(key, tenant=tenant)


@router.post(f"{_ONE}/pause", response_model=ScheduleInfo)
def pause_schedule(acting: Visitor, key: str, body: Pause | None = None, tenant: str = "") -> Json:
    return Json(acting.schedules.pause(key, _reason(body), tenant=tenant))


@router.post(f"{_ONE}/resume", response_model=Rearmed)
def resume_schedule(
    acting: Visitor, key: str, body: Resume | None = None, tenant: str = ""
) -> Json:
    return Json(acting.schedules.resume(key, backlog=_backlog(body), tenant=tenant))


@router.post(f"{_ONE}/reschedule", response_model=Rearmed)
def reschedule_schedule(acting: Visitor, key: str, body: Reschedule, tenant: str = "") -> Json:
    """Change the calendar, and discard the backlog."""
    when = calendars_from_json(body.when)
    return Json(
        acting.schedules.reschedule(key, when, zone=body.zone, mode=body.mode, tenant=tenant)
    )


@router.post(f"{_ONE}/reevaluate", response_model=Rearmed)
def reevaluate_schedule(acting: Visitor, key: str, tenant: str = "") -> Json:
    """Ask the calendar again from now, and discard the backlog."""
    return Json(acting.schedules.reevaluate(key, tenant=tenant))


@router.post(f"{_ONE}/trigger", response_model=Run | Occurrence)
def trigger_schedule(acting: Visitor, key: str, tenant: str = "") -> Json:
    """Produce once, now. Gives the run or, for an entity, the log's entry."""
    return Json(acting.schedules.trigger(key, tenant=tenant))


@router.post(f"{_ONE}/backfill", response_model=list[Run | Occurrence])
def backfill_schedule(acting: Visitor, key: str, body: Backfill, tenant: str = "") -> Json:
    """Produce each past slot in a range that has no work of its own."""
    start, end = cast(date, body.start), cast(date, body.end)
    return Json(acting.schedules.backfill(key, start, end, force=body.force, tenant=tenant))


@router.post(f"{_ONE}/retire", response_model=ScheduleInfo)
def retire_schedule(acting: Visitor, key: str, tenant: str = "") -> Json:
    return Json(acting.schedules.retire(key, tenant=tenant))


@router.post("/bulk/pause-schedules", response_model=Count)
def pause_schedules(
    acting: Visitor, body: Pause | None = None, tenant: str = "", prefix: str | None = None
) -> Json:
    return Json(Count(acting.schedules.pause_many(_reason(body), tenant=tenant, prefix=prefix)))


@router.post("/bulk/resume-schedules", response_model=Count)
def resume_schedules(
    acting: Visitor, body: Resume | None = None, tenant: str = "", prefix: str | None = None
) -> Json:
    resumed = acting.schedules.resume_many(backlog=_backlog(body), tenant=tenant, prefix=prefix)
    return Json(Count(resumed))


@router.post("/bulk/delete-schedules", response_model=Count)
def delete_schedules(acting: Visitor, tenant: str = "", prefix: str | None = None) -> Json:
    return Json(Count(acting.schedules.delete_many(tenant=tenant, prefix=prefix)))


@router.get("/upcoming", response_model=list[Slot])
def list_upcoming_slots(acting: Visitor, schedule: str, n: Limit = 10, tenant: str = "") -> Json:
    """The next slots of a stored schedule, with the excluded ones marked."""
    return Json(acting.schedules.preview(schedule, n, tenant=tenant))


@router.get("/slots", response_model=list[Slot])
def list_slots(
    acting: Visitor,
    schedule: str,
    start: AwareDatetime,
    end: AwareDatetime,
    limit: Limit = 100,
    tenant: str = "",
) -> Json:
    """The slots, past and coming, from `start` up to `end`."""
    return Json(acting.schedules.slots(schedule, start, end, limit=limit, tenant=tenant))


@router.post("/preview", response_model=Preview)
def preview_definition(acting: Visitor, definition: Definition, n: Limit = 10) -> Json:
    """The sentence and next slots of a definition. Nothing is stored."""
    draft = _schedule(acting, definition, definition.key or "draft")
    return Json(Preview(str(draft.when), acting.schedules.preview_definition(draft, n)))


@router.get("/targets", response_model=list[str])
def list_targets(acting: Visitor) -> Json:
    """The tasks and entities that the caller may schedule."""
    return Json(acting.targets())


def _schedule(acting: Acting, definition: Definition, key: str) -> Schedule:
    return schedule_from_json(dict(definition) | {"key": key}, acting.target)


def _reason(body: Pause | None) -> str:
    return body.reason if body else ""


def _backlog(body: Resume | None) -> BacklogChoice | None:
    return body.backlog if body else None
