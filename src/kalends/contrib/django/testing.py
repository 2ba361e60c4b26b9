"""A test clock for the project's Scheduler."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from kalends.contrib.django.scheduler import project_scheduler
from kalends.instants import to_micros
from kalends.testing import Clock


@contextmanager
def use_clock(at: datetime | str | None = None) -> Iterator[Clock]:
    """Like `kalends.testing.sandbox`, but the app stays on the project's test database."""
    db, clock = project_scheduler().database, Clock(at)
    former, db.clock = db.clock, lambda: to_micros(clock.now())
    try:
        yield clock
    finally:
        db.clock = former
