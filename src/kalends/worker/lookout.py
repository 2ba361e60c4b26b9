"""The duties that find out when there is work. Polling is what counts; hints only hurry it."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from kalends.db.database import Database
from kalends.db.dialect import POSTGRES
from kalends.db.wakeups import CHANNEL, QUIET_SECONDS
from kalends.instants import SECOND, Micros
from kalends.store.outlook import Outlook, look
from kalends.store.schedules import Reach
from kalends.threads import sleep
from kalends.worker.duty import Bell
from kalends.worker.presence import Presence

if TYPE_CHECKING:
    from kalends.db.postgres import PostgresLink

# A look at a local file costs next to nothing, and SQLite has no other way to tell.
_POLL_SECONDS = {"postgresql": 0.9, "sqlite": 0.05}
_LEAST_GAP_SECONDS = 0.002
_MOST_MISSES = 6
_RELISTEN_SECONDS = 60


class Lookout:
    def __init__(
        self, presence: Presence, reach: Callable[[], Reach], on_look: Callable[[Outlook], None]
    ) -> None:
        self.bell = Bell()
        self.looked_at = time.monotonic()
        self._presence = presence
        self._reach = reach
        self._on_look = on_look
        # A test clock can jump at any moment.
        self._poll = _POLL_SECONDS["sqlite" if presence.db.clock else presence.db.dialect.name]
        self._not_before = 0.0
        self._last_hint = 0.0
        self._misses = 0
        self._outlook: Outlook | None = None
        self._holds_until = 0.0
        self._has_news = False

    def hint(self) -> None:
        """Someone has made work, and may make more without saying so for a short while."""
        self._last_hint = time.monotonic()
        self._has_news = True
        self.bell.ring()

    def look_again(self, was_fruitful: bool) -> None:
        # Work that is due but locked by someone else must not be asked for in a tight loop. One
        # miss is ordinary, and only means that a look raced the claim before it.
        self._misses = 0 if was_fruitful else min(self._misses + 1, _MOST_MISSES)
        if self._misses > 1:
            self._not_before = time.monotonic() + _LEAST_GAP_SECONDS * 2 ** (self._misses - 1)
        self._has_news = True
        self.bell.ring()

    def turn(self) -> float:
        if self._outlook and not self._has_news and time.monotonic() < self._holds_until:
            # Woken for work that the last look foresaw: asking again would only delay it.
            outlook = self._outlook._replace(now=self._presence.now())
        else:
            outlook = self._look()
        self._on_look(outlook)
        waits = (wait / SECOND for wait in _waits(outlook))
        return max(0, min([self._holds_until - time.monotonic(), *waits]))

    def _look(self) -> Outlook:
        sleep(self._not_before - time.monotonic())
        self.bell.clear()
        self._has_news, self._outlook = False, None
        started, presence = time.monotonic(), self._presence
        with presence.db.session() as session:
            self._outlook = look(session, list(presence.tasks), self._reach())
        self.looked_at = time.monotonic()
        self._not_before = started + _LEAST_GAP_SECONDS
        presence.set_time(self._outlook.now)
        self._holds_until = self.looked_at + self._poll
        if (quiet_ends := self._last_hint + QUIET_SECONDS * 1.2) > started:
            self._holds_until = min(self._holds_until, quiet_ends)
        return self._outlook


class Listener:
    """Hears PostgreSQL's NOTIFY, on a connection of its own."""

    def __init__(self, db: Database, hint: Callable[[], None]) -> None:
        self._db = db
        self._hint = hint
        self._link: PostgresLink | None = None
        self._since = 0.0

    def turn(self) -> float | None:
        if self._db.dialect is not POSTGRES:
            return None
        try:
            return self._listen()
        except Exception:
            self.close()
            raise

    def close(self) -> None:
        link, self._link = self._link, None
        if link:
            link.close()

    def _listen(self) -> float | None:
        if self._link is None:
            self._link, self._since = self._db.connect(), 0.0  # type: ignore[assignment]
        assert self._link is not None
        if not self._link.is_direct:  # A pooler would drop the notices.
            self.close()
            return None
        # Said again now and then: a connection that only listens cannot tell that it is dead.
        if time.monotonic() - self._since > _RELISTEN_SECONDS:
            self._link.run(f"LISTEN {CHANNEL}", {})
            self._since = time.monotonic()
            self._hint()
        if self._link.hears_notice(0.2):
            self._hint()
        return 0


def _waits(outlook: Outlook) -> list[Micros]:
    times = (outlook.schedules, outlook.suspects, *outlook.tasks.values())
    return [at - outlook.now for at in times if at is not None and at > outlook.now]
