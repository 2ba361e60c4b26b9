"""Threads and event loops for the application's code, which may never return."""

import os
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_IDLE_SECONDS = 30

callers_loop: "ContextVar[AbstractEventLoop | None]" = ContextVar("callers_loop", default=None)
"""The loop of the async caller on whose behalf this thread works."""


class _Threads:
    """Reuses threads without limiting their number.

    Not a ThreadPoolExecutor, which joins its threads at exit: one hung call would hang shutdown.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[queue.SimpleQueue[Callable[[], object]]] = []

    def start(self, job: Callable[[], object]) -> None:
        with self._lock:
            inbox = self._idle.pop() if self._idle else None
        if inbox is None:
            inbox = queue.SimpleQueue()
            threading.Thread(target=self._serve, args=[inbox], name="kalends", daemon=True).start()
        inbox.put(job)

    def _serve(self, inbox: queue.SimpleQueue[Callable[[], object]]) -> None:
        while True:
            try:
                job = inbox.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                with self._lock:
                    if inbox in self._idle:
                        self._idle.remove(inbox)
                        return
                continue
            job()
            del job
            with self._lock:
                self._idle.append(inbox)


_threads = _Threads()
_loop_lock = threading.Lock()


def in_thread(job: Callable[[], object]) -> None:
    """Start a job on a daemon thread. The job handles its own exceptions."""
    _threads.start(job)


def sleep(seconds: float) -> None:
    """Not time.sleep, which raises under libfaketime, the usual way to try out a scheduler."""
    if seconds > 0:
        threading.Event().wait(seconds)


def event_loop() -> "AbstractEventLoop":
    """Where coroutines run: on the async caller's loop, else on one that Kalends keeps."""
    import asyncio

    with _loop_lock:
        loop = callers_loop.get() or _own_loop("kalends-loop")
        with suppress(RuntimeError):
            if asyncio.get_running_loop() is loop:  # It would be waiting for itself.
                return _own_loop("kalends-spare-loop")
        return loop


@cache
def _own_loop(name: str) -> "AbstractEventLoop":
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=_keep_running, args=[loop], name=name, daemon=True).start()
    return loop


def _keep_running(loop: "AbstractEventLoop") -> None:
    # A loop stops when any of its tasks calls sys.exit(), which would strand all the others.
    while not loop.is_closed():
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def _forget_parents_threads() -> None:
    global _threads, _loop_lock
    _threads, _loop_lock = _Threads(), threading.Lock()
    _own_loop.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents_threads)
