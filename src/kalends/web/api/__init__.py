"""The JSON API. Each route is one call of `acting_as`."""

from fastapi import APIRouter

from kalends.web.api import holidays, log, monitoring, notifications, runs, schedules
from kalends.web.api.shapes import Failure

router = APIRouter(
    prefix="/api",
    responses={
        "4XX": {"model": Failure, "description": "The request was refused"},
        "5XX": {"model": Failure, "description": "A provider or the database did not answer"},
    },
)
for _part in (schedules, log, runs, holidays, notifications, monitoring):
    router.include_router(_part.router)
