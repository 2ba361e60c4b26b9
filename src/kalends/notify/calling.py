"""Calling the application's functions, which may block or be async."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any, TypeVar

from kalends.errors import InvalidInput
from kalends.threads import event_loop, in_thread

R = TypeVar("R")


def finished(result: R | Awaitable[R]) -> R:
    """What a call came to, waiting for it if it was async."""
    if not isinstance(result, Awaitable):
        return result

    async def awaited() -> R:
        return await result

    return asyncio.run_coroutine_threadsafe(awaited(), event_loop()).result()


async def on_thread(function: Callable[..., R], *arguments: object) -> R:
    """Not `asyncio.to_thread`, whose few threads a few hanging calls would use up."""
    outcome: Future[R] = Future()
    context = copy_context()

    def work() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(context.run(function, *arguments))
            except BaseException as error:
                outcome.set_exception(error)

    in_thread(work)
    return await asyncio.wrap_future(outcome)


def in_tenant(function: Callable[..., Any], what: str) -> Callable[[Any, str], Any]:
    """A blocking call of a value and a tenant. The function gets `tenant=` if it names it."""
    if not callable(function):
        raise InvalidInput(f"{what} must be a function, not a {type(function).__name__}")
    try:
        names_it = "tenant" in inspect.signature(function).parameters
    except ValueError:  # Some built-in methods have no signature.
        names_it = False
    if names_it:
        return lambda value, tenant: finished(function(value, tenant=tenant))
    return lambda value, _: finished(function(value))
