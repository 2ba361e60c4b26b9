"""Exceptions with which a handler decides what becomes of its run."""

from datetime import timedelta

from kalends.instants import duration


class Retry(Exception):
    """Fail this attempt, and make the next one `after` this long in place of the backoff."""

    def __init__(self, message: str = "", *, after: timedelta | float | None = None) -> None:
        super().__init__(message or "the handler asked for a retry")
        self.after = None if after is None else duration(after, "after", least=0)


class Fail(Exception):
    """Fail the run now, however many attempts are left."""


class Wait(Exception):
    """Leave the run `waiting`, spending no attempt. With `recheck`, call it again then."""

    def __init__(self, *, recheck: timedelta | float | None = None) -> None:
        super().__init__()
        self.recheck = None if recheck is None else duration(recheck, "recheck")
