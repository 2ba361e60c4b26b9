"""One schedule: its calendar, and what can be done to it."""

from contextlib import suppress
from datetime import date, datetime
from typing import Any, cast

from fastapi import APIRouter, Response
from pydantic import AwareDatetime

from kalends.access import Acting
from kalends.calendars import find_zone
from kalends.errors import Denied, ProviderError, StateError
from kalends.model.records import ScheduleInfo, Slot
from kalends.model.runs import Run
from kalends.operations.steering import BacklogChoice
from kalends.web.pages import sheet
from kalends.web.pages.visit import FROM_OUR_FORM, Form, Visit, if_allowed
from kalends.web.pages.windows import Window, Zoom, zoom_for
from kalends.web.wording import counted, sentence

router = APIRouter(prefix="/schedule")
_SHOWN = 6


@router.get("")
def show(
    visit: Visit,
    key: str,
    tenant: str = "",
    zoom: Zoom | None = None,
    around: AwareDatetime | None = None,
    at: AwareDatetime | None = None,
) -> Response:
    """`around` places the calendar, and `at` is the slot to explain."""
    acting = visit.acting
    info = acting.schedules.get(key, tenant=tenant)
    tenant, zone = info.tenant, info.definition.zone if info.definition else "UTC"
    coming = _coming(acting, info)
    if zoom is None:
        zoom = zoom_for([slot.at for slot in coming] if coming else _latest(acting, info))
        # A schedule that has ended opens where it did.
        around = around or at or (info.last_at if coming == [] else None)
    window = Window.of(zoom, around or at or visit.now, find_zone(zone))
    return visit.page(
        "schedule.html",
        info=info,
        zone=zone,
        coming=coming,
        sheet=sheet.draw(acting, info, window, visit.now),
        meanings=sheet.MEANINGS,
        zooms=Zoom,
        around=at or around,
        at=at,
        runs=if_allowed(
            lambda: acting.runs.list(schedule=key, tenant=tenant, limit=10, newest_first=True)
        ),
        changes=if_allowed(lambda: acting.schedules.changes(key, tenant=tenant, limit=_SHOWN)),
        **_explained(acting, info, at),
    )


@router.post("/pause")
def pause(visit: Visit, form: Form, key: str, tenant: str = "") -> Response:
    visit.acting.schedules.pause(key, form.get("reason", ""), tenant=tenant)
    return visit.done("The schedule is paused.", "/schedule", key=key, tenant=tenant)


@router.post("/resume")
def resume(visit: Visit, form: Form, key: str, tenant: str = "") -> Response:
    backlog = cast(BacklogChoice | None, form.get("backlog"))
    rearmed = visit.acting.schedules.resume(key, backlog=backlog, tenant=tenant)
    notice = "The schedule is resumed."
    if rearmed.discarded:
        bound = "" if rearmed.exact else "at least "
        notice += f" It skipped {bound}{counted(rearmed.discarded, 'slot')}."
    return visit.done(notice, "/schedule", key=key, tenant=tenant)


@router.post("/trigger", dependencies=FROM_OUR_FORM)
def trigger(visit: Visit, key: str, tenant: str = "") -> Response:
    made = visit.acting.schedules.trigger(key, tenant=tenant)
    notice = f"Run #{made.id} is due now." if isinstance(made, Run) else "A row was made."
    return visit.done(notice, "/schedule", key=key, tenant=tenant)


@router.post("/backfill")
def backfill(visit: Visit, form: Form, key: str, tenant: str = "") -> Response:
    start, end = (cast(date, form.get(name, "")) for name in ("start", "end"))
    made = visit.acting.schedules.backfill(key, start, end, force="force" in form, tenant=tenant)
    notice = f"Backfilled {counted(len(made), 'slot')}." if made else "No slot lacked its run."
    return visit.done(notice, "/schedule", key=key, tenant=tenant)


@router.post("/delete", dependencies=FROM_OUR_FORM)
def delete(visit: Visit, key: str, tenant: str = "") -> Response:
    visit.acting.schedules.delete(key, tenant=tenant)
    return visit.done("The schedule is deleted.", "/schedules")


def _coming(acting: Acting, info: ScheduleInfo) -> list[Slot] | None:
    with suppress(Denied, ProviderError):
        if info.definition:
            return acting.schedules.preview(info.key, _SHOWN, tenant=info.tenant)
    return None


def _latest(acting: Acting, info: ScheduleInfo) -> list[datetime]:
    entries = if_allowed(lambda: acting.schedules.history(info.key, tenant=info.tenant, limit=10))
    return [entry.due_at for entry in entries or () if entry.run_id and not entry.manual]


def _explained(acting: Acting, info: ScheduleInfo, at: datetime | None) -> dict[str, Any]:
    try:
        why = at and info.definition and acting.schedules.why(info.key, at, tenant=info.tenant)
    except (Denied, ProviderError, StateError) as error:
        return {"why": None, "unexplained": sentence(str(error))}
    return {"why": why, "unexplained": None}
