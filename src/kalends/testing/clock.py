"""A clock that moves only when it is told to."""

from datetime import UTC, datetime, timedelta

from kalends.app.scheduler import Scheduler
from kalends.errors import InvalidInput
from kalends.instants import Micros, duration, to_datetime, to_micros


class Clock:
    """For `Scheduler(url, clock=...)`. It starts at `at`, or at the real time."""

    def __init__(self, at: datetime | str | None = None) -> None:
        self._now = _instant(datetime.now(UTC) if at is None else at)

    def now(self) -> datetime:
        return to_datetime(self._now)

    def set(self, instant: datetime | str) -> None:
        """Move time, and nothing else."""
        self._now = _instant(instant)

    def advance(self, length: timedelta | float) -> None:
        self._now += duration(length, "the length", least=None)

    def play(self, app: Scheduler, length: timedelta | float, *, raises: bool = False) -> None:
        """Let time pass with a worker running: stop and settle at every due instant."""
        end = self._now + duration(length, "the length", least=0)
        read_clock = app.core.db.clock
        if read_clock is None or read_clock() != self._now:
            raise InvalidInput("the app does not use this clock: pass it as Scheduler(clock=...)")
        app.settle(raises=raises)
        while self._now < end:
            self._now = min(end, app.settler.next_due() or end)
            app.settle(raises=raises)

    def __repr__(self) -> str:
        return f"Clock({self.now().isoformat()!r})"


def _instant(value: datetime | str) -> Micros:
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            raise InvalidInput(f"{value!r} is not an instant like '2027-03-27T12:00Z'") from None
    return to_micros(value, "the clock's time")
