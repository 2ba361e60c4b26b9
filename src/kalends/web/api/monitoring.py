"""Health, throughput and workers."""

from datetime import timedelta
from typing import Annotated, TypeAlias

from fastapi import APIRouter, Query

from kalends.instants import LONGEST
from kalends.model.records import WorkerInfo
from kalends.web.api.shapes import Bucket, Health
from kalends.web.responses import Json
from kalends.web.visitor import Visitor

router = APIRouter(tags=["Monitoring"])
_Seconds: TypeAlias = Annotated[int, Query(ge=1, le=LONGEST.total_seconds(), description="Seconds")]


@router.get("/health", response_model=Health)
def get_health(acting: Visitor, tenant: str | None = None) -> Json:
    """The status is 200 either way: read `ok`."""
    return Json(acting.health(tenant=tenant))


@router.get("/activity", response_model=list[Bucket])
def list_activity(
    acting: Visitor, last: _Seconds = 86_400, bucket: _Seconds = 3_600, tenant: str | None = None
) -> Json:
    """Throughput and lateness, oldest stretch first."""
    return Json(acting.activity(since=timedelta(seconds=last), bucket=bucket, tenant=tenant))


@router.get("/workers", response_model=list[WorkerInfo])
def list_workers(acting: Visitor) -> Json:
    return Json(acting.workers())
