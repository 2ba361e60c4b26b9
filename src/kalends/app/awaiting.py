"""Awaiting a blocking operation, which is how each one comes to have an async twin."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from contextvars import copy_context
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast
from weakref import WeakKeyDictionary

from kalends.db.borrowed import borrow, is_django
from kalends.threads import callers_loop, in_thread

P = ParamSpec("P")
R = TypeVar("R")

_MOST_AT_ONCE = 10
_turnstiles: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()


class Twins:
    """The base of a class whose methods are `twin`s of another's."""

    def __init__(self, blocking: object) -> None:
        self._blocking = blocking


def twin(
    method: Callable[Concatenate[Any, P], R],
) -> Callable[Concatenate[Twins, P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def awaitable(self: Twins, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await off_loop(partial(method, self._blocking), *args, **kwargs)

    return awaitable


async def off_loop(operation: Callable[..., R], /, *args: Any, **kwargs: Any) -> R:
    """Run an operation on a thread. Statements on a `tx=` that belongs to the loop come back."""
    if is_django(kwargs.get("tx")):
        from kalends.db.borrowed_django import on_djangos_thread

        return await on_djangos_thread(operation, *args, **kwargs)
    loop = asyncio.get_running_loop()
    visit = _Visit(loop)
    if kwargs.get("tx") is not None:
        # No turnstile: this call may wait for the locks of a transaction that is waiting its turn.
        kwargs["tx"] = borrow(kwargs["tx"], visit.on_loop)
        return await visit.serve(partial(operation, *args, **kwargs))
    if loop not in _turnstiles:
        _turnstiles[loop] = asyncio.Semaphore(_MOST_AT_ONCE)
    async with _turnstiles[loop]:
        return await visit.serve(partial(operation, *args, **kwargs))


class _Visit:
    """One operation on a thread, whose requests the awaiting task itself carries out.

    So once that task is cancelled, nothing more is sent on the caller's connection.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._inbox: asyncio.Queue[tuple[Callable[[], Any] | None, Future[Any]]] = asyncio.Queue()
        self._lock = threading.Lock()
        self._request: Future[Any] | None = None
        self._is_over = False

    async def serve(self, operation: Callable[[], R]) -> R:
        context = copy_context()
        context.run(callers_loop.set, self._loop)
        in_thread(partial(context.run, self._work, operation))
        try:
            while True:
                call, reply = await self._inbox.get()
                if call is None:
                    return cast("R", reply.result())
                try:
                    result = call()
                    reply.set_result(await result if inspect.isawaitable(result) else result)
                except Exception as error:
                    reply.set_exception(error)
        finally:
            with self._lock:
                self._is_over = True
                if self._request:
                    self._request.cancel()

    def on_loop(self, call: Callable[[], Any]) -> Any:
        with self._lock:
            if self._is_over:
                raise CancelledError
            self._request = request = Future[Any]()
        self._loop.call_soon_threadsafe(self._inbox.put_nowait, (call, request))
        return request.result()

    def _work(self, operation: Callable[[], Any]) -> None:
        outcome: Future[Any] = Future()
        try:
            outcome.set_result(operation())
        except BaseException as error:
            outcome.set_exception(error)
        with suppress(RuntimeError):  # The loop has closed, so no one is waiting.
            self._loop.call_soon_threadsafe(self._inbox.put_nowait, (None, outcome))
