"""/api/holidays: the lists kept in the database."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter
from fastapi import Body as Content

from kalends.web.api.shapes import Body, Holiday
from kalends.web.responses import Json
from kalends.web.visitor import Visitor

router = APIRouter(tags=["Holidays"])
_ONE = "/holidays/{name:kalends_key}"


class Label(Body):
    label: str = ""


@router.get("/holidays", response_model=list[str])
def list_holiday_lists(acting: Visitor, tenant: str = "") -> Json:
    return Json(acting.holidays.names(tenant=tenant))


@router.get(_ONE, response_model=list[Holiday])
def list_holidays(acting: Visitor, name: str, year: int | None = None, tenant: str = "") -> Json:
    return _listed(acting.holidays.labels(name, year, tenant=tenant))


@router.post(f"{_ONE}/load", response_model=list[Holiday])
def load_holidays(
    acting: Visitor,
    name: str,
    file: Annotated[bytes, Content(media_type="application/octet-stream")],
    match: str | None = None,
    day_first: bool | None = None,
    tenant: str = "",
) -> Json:
    """Add the days of an .ics or CSV file, which is the body. Gives the new ones."""
    return _listed(
        acting.holidays.load(name, file, match=match, day_first=day_first, tenant=tenant)
    )


@router.put(_ONE + "/{day}", status_code=204)
def add_holiday(
    acting: Visitor, name: str, day: date, body: Label | None = None, tenant: str = ""
) -> None:
    acting.holidays.add(name, day, body.label if body else "", tenant=tenant)


@router.delete(_ONE + "/{day}", status_code=204)
def remove_holiday(acting: Visitor, name: str, day: date, tenant: str = "") -> None:
    acting.holidays.remove(name, day, tenant=tenant)


def _listed(labels: dict[date, str]) -> Json:
    return Json([Holiday(*each) for each in labels.items()])
