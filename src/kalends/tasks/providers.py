"""The application's own calendars, and asking them one question."""

import logging
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack
from contextvars import copy_context
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, TypeAlias

from kalends.errors import InvalidInput, ProviderError
from kalends.instants import SECOND, Micros, duration, to_micros
from kalends.limits import check_key
from kalends.tasks.scopes import ScopeFactory, enter, enter_async
from kalends.tasks.signature import is_async
from kalends.threads import event_loop, in_thread

if TYPE_CHECKING:
    from concurrent.futures import Future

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


class RegisteredProvider:
    def __init__(
        self, key: str, function: ProviderFunction, deterministic: bool, timeout: timedelta | float
    ) -> None:
        self.key = check_key(key, "a provider's key")
        self.deterministic = deterministic
        self._function: Callable[[Ask], Any] = function
        self._is_async = is_async(function)
        self._timeout = duration(timeout, "timeout") / SECOND
        self._hung: set[Future[Any]] = set()

    def answer(
        self, ask: Ask, scope: ScopeFactory | None, stop: threading.Event | None = None
    ) -> Micros | None:
        """Ask on another thread or on a loop, so that waiting can end though the call does not."""
        if len(self._hung) >= _MOST_HUNG:
            raise ProviderError(f"provider {self.key!r} has {_MOST_HUNG} calls that never returned")
        call = self._start(ask, scope)
        deadline = time.monotonic() + self._timeout
        while not _is_done(call, min(_STOP_CHECK_SECONDS, deadline - time.monotonic())):
            is_stopping = stop is not None and stop.is_set()
            if is_stopping or time.monotonic() >= deadline:
                self._abandon(call, ask)
                if is_stopping:
                    raise Stopping
                raise ProviderError(f"provider {self.key!r} timed out after {self._timeout:g} s")
        answer, error = (None, RuntimeError("cancelled")) if call.cancelled() else call.result()
        if error:
            raise ProviderError(f"provider {self.key!r} raised {error!r:.300}") from error
        return self._checked(answer, ask)

    def _start(self, ask: Ask, scope: ScopeFactory | None) -> "Future[Any]":
        from concurrent.futures import Future

        if self._is_async:
            from asyncio import run_coroutine_threadsafe

            return run_coroutine_threadsafe(self._call_async(ask, scope), event_loop())
        call: Future[Any] = Future()
        call.set_running_or_notify_cancel()
        context = copy_context()
        in_thread(lambda: call.set_result(context.run(self._call, ask, scope)))
        return call

    def _call(self, ask: Ask, scope: ScopeFactory | None) -> tuple[Any, BaseException | None]:
        try:
            with ExitStack() as stack:
                ask.scope = scope and enter(stack, scope())
                return self._function(ask), None
        except BaseException as error:
            return None, error
        return None, RuntimeError("an exception that the scope swallowed")

    async def _call_async(
        self, ask: Ask, scope: ScopeFactory | None
    ) -> tuple[Any, BaseException | None]:
        try:
            async with AsyncExitStack() as stack:
                ask.scope = scope and await enter_async(stack, scope())
                return await self._function(ask), None
        except (Exception, SystemExit) as error:
            return None, error
        return None, RuntimeError("an exception that the scope swallowed")

    def _abandon(self, call: "Future[Any]", ask: Ask) -> None:
        ask.cancelled = True
        if not call.cancel():
            self._hung.add(call)
            call.add_done_callback(self._hung.discard)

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


def _is_done(call: "Future[Any]", seconds: float) -> bool:
    from concurrent.futures import wait

    return call.done() or bool(wait([call], max(0, seconds)).done) or call.done()
