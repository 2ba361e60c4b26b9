"""Telling the application what happened."""

import logging
from collections.abc import Callable, Coroutine, Iterable
from typing import Any

from kalends.errors import InvalidInput
from kalends.model.events import Event
from kalends.threads import event_loop

log = logging.getLogger("kalends.events")


class Listeners:
    def __init__(self) -> None:
        self._callbacks: list[tuple[type[Event], Callable[[Any], object]]] = []

    def __bool__(self) -> bool:
        return bool(self._callbacks)

    def add(self, kind: type[Event], callback: Callable[[Any], object]) -> None:
        if not (isinstance(kind, type) and issubclass(kind, Event)):
            raise InvalidInput(f"{kind!r:.60} is not an event type, such as kalends.RunFailed")
        self._callbacks.append((kind, callback))

    def tell(self, events: Iterable[Event]) -> None:
        for event in events:
            for kind, callback in self._callbacks:
                if isinstance(event, kind):
                    _call(callback, event)


def _call(callback: Callable[[Any], object], event: Event) -> None:
    try:
        if isinstance(result := callback(event), Coroutine):
            from asyncio import run_coroutine_threadsafe

            run_coroutine_threadsafe(_finish(result, event), event_loop())
    except (Exception, SystemExit):
        log.exception("A listener failed on %s", type(event).__name__)


async def _finish(call: Coroutine[Any, Any, object], event: Event) -> None:
    try:
        await call
    except (Exception, SystemExit):
        log.exception("A listener failed on %s", type(event).__name__)
