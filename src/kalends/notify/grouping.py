"""Group commit: coroutines that arrive together share one blocking call."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Generic, TypeAlias, TypeVar

from kalends.errors import StoreUnavailable
from kalends.threads import in_thread

T = TypeVar("T")
_Verdict: TypeAlias = "asyncio.Future[Exception | None]"

_GROUPS_AT_ONCE = 4


class Groups(Generic[T]):
    """A worker starts all the runs of a claim in one turn of its loop, so a claim is a group."""

    def __init__(self, commit: Callable[[Sequence[T]], object]) -> None:
        """`commit` takes effect for all of its items or for none."""
        self._commit = commit
        self._forming: dict[asyncio.AbstractEventLoop, list[tuple[T, _Verdict]]] = {}
        self._turns = threading.Semaphore(_GROUPS_AT_ONCE)

    async def join(self, item: T) -> None:
        """Returns once the item is committed."""
        loop = asyncio.get_running_loop()
        if loop not in self._forming:
            self._forming[loop] = []
            loop.call_soon(self._close, loop)
        verdict = loop.create_future()
        self._forming[loop].append((item, verdict))
        if error := await verdict:
            raise error

    def _close(self, loop: asyncio.AbstractEventLoop) -> None:
        in_thread(partial(self._work, loop, self._forming.pop(loop)))

    def _work(self, loop: asyncio.AbstractEventLoop, group: list[tuple[T, _Verdict]]) -> None:
        items, verdicts = zip(*group, strict=True)
        with self._turns:
            errors = self._try(items)
        with suppress(RuntimeError):  # The loop has closed, so no one is waiting.
            loop.call_soon_threadsafe(_announce, verdicts, errors)

    def _try(self, items: Sequence[T]) -> list[Exception | None]:
        """Halves a group that fails, until the error belongs to the item that caused it."""
        try:
            self._commit(items)
        except Exception as error:
            if len(items) == 1:
                return [error]
            if isinstance(error, StoreUnavailable):
                return [StoreUnavailable(*error.args) for _ in items]
        else:
            return [None] * len(items)
        half = len(items) // 2
        return self._try(items[:half]) + self._try(items[half:])


def _announce(verdicts: Sequence[_Verdict], errors: list[Exception | None]) -> None:
    for verdict, error in zip(verdicts, errors, strict=True):
        if not verdict.done():
            verdict.set_result(error)
