"""A blocking connection, lent to a coroutine. Its calls run in order on a thread of its own."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, Concatenate, ParamSpec, TypeVar

from kalends.errors import StateError
from kalends.threads import in_thread

P = ParamSpec("P")
R = TypeVar("R")

# These send nothing, and are not awaited on psycopg's or SQLAlchemy's async classes either.
_NOT_AWAITED = frozenset({"add", "add_all", "begin_nested", "cursor", "transaction"})


class ConnectionThread:
    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._is_stopped = False
        in_thread(partial(copy_context().run, self._serve))

    def carry(self, call: Callable[[], R]) -> R:
        return self._submit(call).result()

    async def run(self, call: Callable[[], R]) -> R:
        return await asyncio.wrap_future(self._submit(call))

    async def finish(self, call: Callable[[], object]) -> None:
        """Make a last call, and see it through even if cancelled: it may be a commit."""
        last = asyncio.wrap_future(self._submit(call))
        self._is_stopped = True
        self._jobs.put(None)
        while not last.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([last])
        last.result()

    def _submit(self, call: Callable[[], R]) -> Future[R]:
        if self._is_stopped:
            raise StateError("ctx.tx ended with its handler: await all that uses it")
        outcome: Future[R] = Future()
        self._jobs.put((call, outcome))
        return outcome

    def _serve(self) -> None:
        for call, outcome in iter(self._jobs.get, None):
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(call())
                except BaseException as error:
                    outcome.set_exception(error)


class Awaited:
    """A connection, cursor or Session whose methods are awaited."""

    def __init__(self, blocking: Any, thread: ConnectionThread) -> None:
        self.blocking = blocking
        self.thread = thread

    async def run_sync(
        self, function: Callable[Concatenate[Any, P], R], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Call a blocking function with the real object as its first argument."""
        return await self.thread.run(lambda: function(self.blocking, *args, **kwargs))

    def __getattr__(self, name: str) -> Any:
        member = getattr(self.blocking, name)
        if not callable(member):
            return member
        if name in _NOT_AWAITED:
            return lambda *args, **kwargs: self._wrapped(member(*args, **kwargs))

        async def method(*args: Any, **kwargs: Any) -> Any:
            result = await self.thread.run(partial(member, *args, **kwargs))
            is_cursor = hasattr(result, "executemany")
            return self._wrapped(result) if is_cursor else result

        return method

    async def __aenter__(self) -> "Awaited":
        if hasattr(self.blocking, "__enter__"):  # A sqlite3 cursor has none.
            await self.thread.run(self.blocking.__enter__)
        return self

    async def __aexit__(self, *problem: object) -> Any:
        if hasattr(self.blocking, "__exit__"):
            return await self.thread.run(partial(self.blocking.__exit__, *problem))
        return await self.close()

    async def __aiter__(self) -> AsyncIterator[Any]:
        while rows := await self.fetchmany(100):
            for row in rows:
                yield row

    def _wrapped(self, value: Any) -> "Awaited | None":
        return None if value is None else Awaited(value, self.thread)
