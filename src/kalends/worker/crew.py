"""Running one queue's attempts, a limited number at a time."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from kalends.threads import event_loop, in_thread
from kalends.worker.attempt import Attempt

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

log = logging.getLogger("kalends.worker")


class Crew:
    """Has a number of seats. Whoever ends an attempt keeps the seat and takes the next one, so
    that a stream of short handlers needs no lock and no change of thread."""

    def __init__(self, seats: int, on_ended: Callable[[Attempt], None]) -> None:
        self.waiting: deque[Attempt] = deque()
        self._free = seats
        self._on_ended = on_ended
        self._lock = threading.Lock()
        # Each handler gets a copy, so that no context variable leaks from one run to the next.
        self._context = copy_context()
        self._coroutines: set[Any] = set()

    def submit(self, attempts: list[Attempt]) -> None:
        with self._lock:
            self.waiting.extend(attempts)
            seats = min(self._free, len(attempts))
            self._free -= seats
        self._seat([attempt for _ in range(seats) if (attempt := self._next())])

    def take_back(self, claimed_before: float) -> list[Attempt]:
        """The attempts that have not started, and were claimed before a time."""
        taken = []
        with suppress(IndexError):
            while self.waiting[0].lease.claimed_at < claimed_before:
                taken.append(self.waiting.popleft())
        return taken

    def _next(self) -> Attempt | None:
        """The next attempt for a seat or, if there is none, the seat given up."""
        try:
            return self.waiting.popleft()
        except IndexError:
            with self._lock:
                try:
                    return self.waiting.popleft()
                except IndexError:
                    self._free += 1
                    return None

    def _seat(self, attempts: list[Attempt]) -> None:
        if coroutines := [attempt for attempt in attempts if attempt.task.is_async]:
            self._loop.call_soon_threadsafe(self._start, *coroutines)
        for attempt in attempts:
            if not attempt.task.is_async:
                self._give_thread(attempt)

    def _give_thread(self, attempt: Attempt) -> None:
        try:
            in_thread(partial(self._work, attempt))
        except RuntimeError as error:
            log.error("Run %d (%s) has to wait for a thread: %s", *attempt.run[:2], error)
            with self._lock:
                self.waiting.appendleft(attempt)  # For the next free seat, or to be handed back.
                self._free += 1

    def _work(self, attempt: Attempt | None) -> None:
        while attempt and not attempt.task.is_async:
            self._context.copy().run(attempt.call)
            self._on_ended(attempt)
            attempt = self._next()
        if attempt:
            self._seat([attempt])

    def _start(self, *attempts: Attempt) -> None:
        for attempt in attempts:
            holder: list[Any] = []
            coroutine = self._work_async(attempt, holder)
            holder.append(self._new_task(coroutine, context=self._context.copy()))
            self._coroutines.add(holder[0])  # A loop holds its tasks only weakly.

    async def _work_async(self, attempt: Attempt, holder: list[Any]) -> None:
        running_as = holder.pop()
        await attempt.call_async(running_as)
        self._coroutines.discard(running_as)
        self._on_ended(attempt)
        if following := self._next():
            if following.task.is_async:
                self._start(following)
            else:
                self._seat([following])

    @cached_property
    def _loop(self) -> "AbstractEventLoop":
        return self._context.copy().run(event_loop)

    @cached_property
    def _new_task(self) -> Callable[..., Any]:
        from asyncio import Task

        # Not create_task: a caller's loop may have a factory that starts tasks eagerly.
        return partial(Task, loop=self._loop)
