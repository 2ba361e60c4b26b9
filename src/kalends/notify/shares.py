"""Keeping one slow recipient from taking all of a channel's seats."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from time import monotonic

from kalends.tasks.signals import Wait

_SLOW_SECONDS = 1.0
_RECHECK_SECONDS = 3.0


class Shares:
    def __init__(self, most: int) -> None:
        self._most = most
        self._started: dict[Hashable, list[float]] = {}
        self._ended = threading.Condition()

    @contextmanager
    def taken_by(self, who: Hashable) -> Iterator[None]:
        """Past its share, wait behind deliveries that are quick. Behind slow ones, step aside."""
        arrived = monotonic()
        with self._ended:
            while len(theirs := self._started.setdefault(who, [])) >= self._most:
                patience = min(arrived, theirs[-1]) + _SLOW_SECONDS - monotonic()
                if patience <= 0:
                    raise Wait(recheck=_RECHECK_SECONDS)
                self._ended.wait(patience)
            theirs.append(started := monotonic())
        try:
            yield
        finally:
            with self._ended:
                theirs.remove(started)
                if not theirs:
                    del self._started[who]
                self._ended.notify_all()
