"""The application's own calendars, and asking them one question."""

import logging
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeAlias

from kalends.errors import InvalidInput, ProviderError
from kalends.instants import SECOND, Micros, duration, to_micros
from kalends.limits import check_key
from kalends.tasks.scopes import ScopeFactory, enter, enter_async
from kalends.tasks.signature import is_async
from kalends.threads import event_loop, in_thread

log = logging.getLogger("kalends.providers")

_MOST_HUNG = 100
_STOP_CHECK_SECONDS = 0.05


@dataclass(slots=True)
class Ask:
    """A provider's one question: which slot comes strictly after `after`?"""

    after: datetime
    provider: str = ""
    config: str | None = None
    zone: str = "UTC"
    run_number: int = 0
    """From 1; 0 when no particular run is meant."""
    schedule_key: str = ""
    schedule_id: int | None = None
    """None before the schedule is stored."""
    tenant: str = ""
    scope: Any = field(default=None, repr=False)
    cancelled: bool = False
    """Set at the timeout, and when the worker stops."""


ProviderFunction: TypeAlias = Callable[[Ask], datetime | Awaitable[datetime | None] | None]


class Stopping(Exception):
    """The worker is stopping, so the question was dropped. It is no fault of the provider's."""


class _Reply(NamedTuple):
    answer: Any
    error: BaseException | None = None


# Not an answer of None, which would retire the schedule.
_SWALLOWED = _Reply(None, RuntimeError("an exception that its scope swallowed"))


class RegisteredProvider:
    def __init__(
        self, key: str, function: ProviderFunction, deterministic: bool, timeout: timedelta | float
    ) -> None:
        self.key = check_key(key, "a provider's key")
        self.deterministic = deterministic
        self._function: Callable[[Ask], Any] = function
        self._is_async = is_async(function)
        self._timeout = duration(timeout, "timeout") / SECOND
        self._hung: list[SimpleQueue[_Reply]] = []

    def answer(
        self, ask: Ask, scope: ScopeFactory | None, stop: threading.Event | None = None
    ) -> Micros | None:
        """Ask on another thread or on a loop, so that waiting can end though the call does not."""
        self._hung = [inbox for inbox in self._hung if inbox.empty()]
        if len(self._hung) >= _MOST_HUNG:
            raise ProviderError(f"provider {self.key!r} has {_MOST_HUNG} calls that never returned")
        inbox: SimpleQueue[_Reply] = SimpleQueue()
        abandon = self._start(ask, scope, inbox)
        reply = _wait(inbox, time.monotonic() + self._timeout, stop)
        if reply is None:
            ask.cancelled = True
            abandon()
            if stop and stop.is_set():
                raise Stopping
            raise ProviderError(f"provider {self.key!r} timed out after {self._timeout:g} s")
        if reply.error:
            raise ProviderError(
                f"provider {self.key!r} raised {reply.error!r:.300}"
            ) from reply.error
        return self._checked(reply.answer, ask)

    def _start(
        self, ask: Ask, scope: ScopeFactory | None, inbox: SimpleQueue[_Reply]
    ) -> Callable[[], object]:
        """Start the call, and return how to give up on it."""
        if self._is_async:
            from asyncio import run_coroutine_threadsafe

            return run_coroutine_threadsafe(
                self._call_async(ask, scope, inbox), event_loop()
            ).cancel
        in_thread(partial(copy_context().run, self._call, ask, scope, inbox))
        return lambda: self._hung.append(inbox)

    def _call(self, ask: Ask, scope: ScopeFactory | None, inbox: SimpleQueue[_Reply]) -> None:
        reply = _SWALLOWED
        try:
            with ExitStack() as stack:
                ask.scope = scope and enter(stack, scope())
                reply = _Reply(self._function(ask))
        except BaseException as error:
            reply = _Reply(None, error)
        inbox.put(reply)

    async def _call_async(
        self, ask: Ask, scope: ScopeFactory | None, inbox: SimpleQueue[_Reply]
    ) -> None:
        reply = _SWALLOWED
        try:
            async with AsyncExitStack() as stack:
                ask.scope = scope and await enter_async(stack, scope())
                reply = _Reply(await self._function(ask))
        except BaseException as error:
            reply = _Reply(None, error)
        inbox.put(reply)

    def _checked(self, answer: Any, ask: Ask) -> Micros | None:
        try:
            slot = None if answer is None else to_micros(answer, "its answer")
            if slot is not None and slot <= to_micros(ask.after):
                raise InvalidInput(
                    f"its answer {answer.isoformat()} is not after {ask.after.isoformat()}"
                )
        except InvalidInput as error:
            log.error("Provider %r has a bug: %s", self.key, error)
            raise ProviderError(f"provider {self.key!r} has a bug: {error}") from None
        return slot


def _wait(
    inbox: SimpleQueue[_Reply], deadline: float, stop: threading.Event | None
) -> _Reply | None:
    while (left := deadline - time.monotonic()) > 0 and not (stop and stop.is_set()):
        with suppress(Empty):
            return inbox.get(timeout=min(left, _STOP_CHECK_SECONDS))
    return None
