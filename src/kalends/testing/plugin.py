"""The pytest fixture, which pytest finds through an entry point."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import datetime

import pytest

from kalends.app.scheduler import Scheduler
from kalends.testing import scratch
from kalends.testing.clock import Clock


@pytest.fixture
def sandbox() -> Iterator[Callable[..., Clock]]:
    """`clock = sandbox(app, at=...)` puts the app on a scratch database until the test ends."""
    with ExitStack() as stack:

        def enter(app: Scheduler, at: datetime | str | None = None, *, sql: str = "") -> Clock:
            return stack.enter_context(scratch.sandbox(app, at, sql=sql))

        yield enter
