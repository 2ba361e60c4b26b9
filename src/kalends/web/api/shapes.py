"""What routes share, and the OpenAPI shapes of records whose JSON differs from their fields."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated, Any, Literal, TypeAlias

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field, StrictInt
from starlette.convertors import PathConvertor, register_url_convertor

from kalends.model import health, records
from kalends.model.policies import Overlap

Limit: TypeAlias = Annotated[int, Query(ge=1, le=1_000)]
Table: TypeAlias = dict[str, Any]
Calendars: TypeAlias = Annotated[
    str | Table | list[str | Table],
    Field(
        description="A cron line, an RRULE, a calendar's JSON form, or a list of them",
        examples=["0 9 * * MON-FRI", {"kind": "monthly", "days": [-1], "at": ["23:00"]}],
    ),
]
Moment: TypeAlias = Annotated[
    str, Field(description="A local day, or an instant with its offset", examples=["2027-03-01"])
]


class _Key(PathConvertor):
    """A key may hold slashes and line breaks."""

    regex = r"[\s\S]+"


register_url_convertor("kalends_key", _Key())


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Definition(Body):
    """A schedule. It names either a `task` or an `entity`. Durations are in seconds."""

    key: str | None = None
    tenant: str | None = None
    name: str | None = None
    task: str | None = None
    entity: str | None = None
    arguments: Table | None = None
    when: Calendars
    zone: str | None = Field(None, examples=["Europe/Stockholm"])
    start: Moment | None = None
    until: Moment | None = None
    max_runs: StrictInt | None = None
    exclude: list[Table] | None = None
    misfire: Literal["fire_once", "skip", "every_slot"] | Table | None = None
    overlap: Overlap | None = None
    jitter: float | None = Field(None, strict=True)
    backfill_from: Moment | None = None


@dataclass
class Failure:
    error: str
    detail: str


@dataclass
class Count:
    count: int


@dataclass
class Preview:
    sentence: str
    slots: list[records.Slot]


@dataclass
class Holiday:
    day: date
    label: str


@dataclass(frozen=True)
class ScheduleInfo(records.ScheduleInfo):
    """A schedule, and how far it has got."""

    definition: Definition | None  # type: ignore[assignment]


@dataclass(frozen=True)
class Health(health.Health):
    """Whether work is being done. Lateness is in seconds."""

    run_lateness: float  # type: ignore[assignment]
    schedule_lateness: float  # type: ignore[assignment]


@dataclass
class Bucket:
    """The runs that ended in one stretch of time. Lateness is in seconds."""

    start: datetime
    succeeded: int
    failed: int
    lateness: float
    max_lateness: float
    exact: bool
