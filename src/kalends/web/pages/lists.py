"""The pages that are one list. Each pages by key set, and counts nothing."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from fastapi import APIRouter, Response

from kalends.model.records import Outcome, Status
from kalends.model.runs import State
from kalends.notify.records import DeliveryState
from kalends.web.pages.visit import Visit
from kalends.web.paging import schedules_after

T = TypeVar("T")

router = APIRouter()
_PAGE = 50


@router.get("/schedules")
def schedules(
    visit: Visit,
    search: str | None = None,
    status: Status | None = None,
    tenant: str | None = None,
    after: str | None = None,
    after_tenant: str = "",
) -> Response:
    filters: dict[str, Any] = {"search": search or None, "status": status, "tenant": tenant}
    place = schedules_after(after, after_tenant)
    found = visit.acting.schedules.list(**filters, limit=_PAGE + 1, after=place)
    listing = _listing(
        found, filters, lambda last: {"after": last.key, "after_tenant": last.tenant}
    )
    return visit.page("schedules.html", statuses=Status, **listing)


@router.get("/runs")
def runs(
    visit: Visit,
    state: State | None = None,
    task: str | None = None,
    schedule: str | None = None,
    tenant: str | None = None,
    after: int | None = None,
) -> Response:
    filters: dict[str, Any] = {
        "state": state,
        "task": task or None,
        "schedule": schedule,
        "tenant": tenant,
    }
    found = visit.acting.runs.list(**filters, limit=_PAGE + 1, after=after, newest_first=True)
    return visit.page("runs.html", states=State, **_listing(found, filters))


@router.get("/log")
def log(
    visit: Visit,
    schedule: str | None = None,
    outcome: Outcome | None = None,
    tenant: str | None = None,
    after: int | None = None,
) -> Response:
    found = visit.acting.schedules.history(
        schedule, outcome=outcome, tenant=tenant, limit=_PAGE + 1, after=after
    )
    filters = {"schedule": schedule, "outcome": outcome, "tenant": tenant}
    return visit.page("log.html", outcomes=Outcome, **_listing(found, filters))


@router.get("/deliveries")
def deliveries(
    visit: Visit,
    key: str | None = None,
    state: DeliveryState | None = None,
    tenant: str | None = None,
    after: int | None = None,
) -> Response:
    filters: dict[str, Any] = {"key": key or None, "state": state, "tenant": tenant}
    found = visit.acting.deliveries(**filters, limit=_PAGE + 1, after=after)
    return visit.page("deliveries.html", states=DeliveryState, **_listing(found, filters))


@router.get("/workers")
def workers(visit: Visit) -> Response:
    return visit.page("workers.html", rows=visit.acting.workers())


def _after_id(last: Any) -> dict[str, object]:
    return {"after": last.id}


def _listing(
    found: Sequence[T],
    filters: dict[str, Any],
    place: Callable[[T], dict[str, object]] = _after_id,
) -> dict[str, object]:
    """`found` holds one more than a page, if there is a next one."""
    following = place(found[_PAGE - 1]) if len(found) > _PAGE else None
    return {"rows": found[:_PAGE], "filters": filters, "following": following}
