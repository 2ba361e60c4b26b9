"""What Kalends reports of its own condition."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal


@dataclass(frozen=True, slots=True)
class ExpiringList:
    """A stored holiday list whose last day is near, or past."""

    tenant: str
    name: str
    last_day: date | None
    """None for a list with no days."""

    def __str__(self) -> str:
        where = f" of tenant {self.tenant!r}" if self.tenant else ""
        fate = f"has no day after {self.last_day}" if self.last_day else "is empty"
        return f"The holiday list {self.name!r}{where} {fate}."


@dataclass(frozen=True, slots=True)
class Health:
    ok: bool
    """Whether there are no problems."""
    problems: list[str]
    """Why work is not being done."""
    warnings: list[str]
    """What needs a person, but would not be mended by a restart or by more workers."""
    at: datetime
    live_workers: int | None
    """None in the health of one tenant, as is `progressing_workers`."""
    progressing_workers: int | None
    due_runs: int
    running_runs: int
    stuck_runs: int
    failed_runs: int
    run_lateness: timedelta
    """How long the oldest due run has waited for a worker."""
    schedule_lateness: timedelta
    unknown_tasks: dict[str, int]
    """The due runs of each task that no live worker has."""
    halted_schedules: int
    failed_schedules: int
    blocked_schedules: int
    orphaned_schedules: int
    expiring_lists: list[ExpiringList]
    exact: bool
    """False if some count stopped at its cap, and so is a lower bound."""


@dataclass(frozen=True, slots=True)
class Bucket:
    """The runs that ended in one stretch of time."""

    start: datetime
    succeeded: int = 0
    failed: int = 0
    lateness: timedelta = timedelta()
    """The mean time from due to started."""
    max_lateness: timedelta = timedelta()
    exact: bool = True
    """False if the figures come from a sample, and the counts may be too low."""


@dataclass(frozen=True, slots=True)
class Finding:
    """Something stored that this code could not run, or soon will not."""

    severity: Literal["error", "warning"]
    kind: str
    subject: str
    """The task, entity, provider or holiday list at fault, or "" if there is none."""
    message: str
    count: int = 1
    """How many rows it stands for."""

    def __str__(self) -> str:
        return self.message
