"""Putting an existing app on a scratch database."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from kalends.app.scheduler import Scheduler, open_database
from kalends.testing.clock import Clock


@contextmanager
def sandbox(app: Scheduler, at: datetime | str | None = None) -> Iterator[Clock]:
    """Within the block the app uses an empty SQLite file and the test clock that this yields."""
    clock, real = Clock(at), app.core.db
    with tempfile.TemporaryDirectory(prefix="kalends-") as folder:
        app.core.db = scratch = open_database(f"sqlite:///{folder}/sandbox.db", clock)
        try:
            yield clock
        finally:
            app.core.db = real
            scratch.close()
