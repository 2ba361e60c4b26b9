"""What became of each slot, and who changed each schedule. It can only be read."""

from fastapi import APIRouter
from pydantic import AwareDatetime

from kalends.model.records import Change, Explanation, Occurrence, Outcome
from kalends.web.api.shapes import Limit
from kalends.web.responses import Json
from kalends.web.visitor import Visitor

router = APIRouter(tags=["Log"])


@router.get("/history", response_model=list[Occurrence])
def list_history(
    acting: Visitor,
    schedule: str | None = None,
    since: AwareDatetime | None = None,
    until: AwareDatetime | None = None,
    outcome: Outcome | None = None,
    tenant: str | None = None,
    limit: Limit = 100,
    after: int | None = None,
) -> Json:
    """The log of one schedule or of all, newest slot first."""
    found = acting.schedules.history(
        schedule, since=since, until=until, outcome=outcome, tenant=tenant, limit=limit, after=after
    )
    return Json(found)


@router.get("/why", response_model=Explanation)
def explain_instant(acting: Visitor, schedule: str, at: AwareDatetime, tenant: str = "") -> Json:
    """What happened at an instant, in a sentence."""
    return Json(acting.schedules.why(schedule, at, tenant=tenant))


@router.get("/changes", response_model=list[Change])
def list_changes(
    acting: Visitor, schedule: str, tenant: str = "", limit: Limit = 100, after: int | None = None
) -> Json:
    return Json(acting.schedules.changes(schedule, tenant=tenant, limit=limit, after=after))
