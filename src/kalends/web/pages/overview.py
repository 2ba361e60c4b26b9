"""The first page: is work being done, and what needs a person."""

from datetime import timedelta
from typing import Literal

from fastapi import APIRouter, Response

from kalends.errors import Denied, InvalidInput
from kalends.model.records import Outcome, Status
from kalends.model.runs import State
from kalends.web.pages import charts
from kalends.web.pages.visit import Visit, if_allowed

router = APIRouter()

_PERIODS = {
    "hour": (timedelta(hours=1), timedelta(minutes=1)),
    "day": (timedelta(days=1), timedelta(minutes=30)),
    "week": (timedelta(weeks=1), timedelta(hours=4)),
}
_STOPPED = (Status.HALTED, Status.FAILED, Status.BLOCKED, Status.ORPHANED, Status.PAUSED)
_SHOWN = 6


@router.get("/")
def overview(
    visit: Visit, period: Literal["hour", "day", "week"] = "day", tenant: str | None = None
) -> Response:
    acting = visit.acting
    if not any(acting.can(resource, "read") for resource in ("schedules", "runs", "log")):
        raise Denied("no rule lets you read schedules, runs or the log")
    since, bucket = _PERIODS[period]
    try:
        buckets = if_allowed(lambda: acting.activity(since=since, bucket=bucket, tenant=tenant))
        health, must_choose = if_allowed(lambda: acting.health(tenant=tenant)), False
    except InvalidInput:
        if tenant:
            raise
        # Figures are of one tenant or of all, and this person has some.
        buckets, health, must_choose = None, None, True
    return visit.page(
        "overview.html",
        tenant=tenant,
        period=period,
        periods=_PERIODS,
        health=health,
        must_choose=must_choose,
        throughput=buckets and charts.throughput(buckets),
        lateness=buckets and charts.lateness(buckets),
        is_sampled=not all(each.exact for each in buckets or ()),
        stopped=if_allowed(
            lambda: [
                info
                for status in _STOPPED
                for info in acting.schedules.list(status=status, tenant=tenant, limit=_SHOWN)
            ][:_SHOWN]
        ),
        failed=if_allowed(
            lambda: acting.runs.list(
                state=State.FAILED, tenant=tenant, limit=_SHOWN, newest_first=True
            )
        ),
        skipped=if_allowed(
            lambda: acting.schedules.history(outcome=Outcome.SKIPPED, tenant=tenant, limit=_SHOWN)
        ),
    )
