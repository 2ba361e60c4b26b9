"""A worker inside another program, or in charge of this one."""

import gc
import queue
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack

from kalends.worker.worker import Worker

_OBJECTS_PER_COLLECTION = 20_000
"""A batch in flight is thousands of short-lived objects. At Python's default the collector goes
over them again and again, for a fifth of a busy worker's time."""


class Running:
    """`with app.running():` or `async with app.running():`.

    In the async form, `async def` handlers run on the loop that entered it.
    """

    def __init__(self, make_worker: Callable[[], Worker]) -> None:
        self._make_worker = make_worker

    def __enter__(self) -> None:
        self._worker = self._make_worker()
        self._worker.start()

    def __exit__(self, *exception: object) -> None:
        self._worker.stop()

    async def __aenter__(self) -> None:
        import asyncio

        from kalends.app.awaiting import off_loop

        starting = asyncio.ensure_future(off_loop(self.__enter__))
        try:
            await asyncio.shield(starting)
        except asyncio.CancelledError:
            # A thread cannot be cancelled: the worker starts anyway, and no block would stop it.
            await starting
            await self.__aexit__()
            raise

    async def __aexit__(self, *exception: object) -> None:
        from kalends.app.awaiting import off_loop

        await off_loop(self.__exit__)


def run_until_signalled(worker: Worker) -> None:
    """The first SIGTERM or SIGINT stops the worker gracefully; another cuts the grace short."""
    # A SimpleQueue, because nothing else here is safe to use from a signal handler.
    signals: queue.SimpleQueue[int] = queue.SimpleQueue()
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                former = signal.signal(number, lambda number, _: signals.put(number))
                stack.callback(signal.signal, number, former)
        thresholds = gc.get_threshold()
        if 0 < thresholds[0] < _OBJECTS_PER_COLLECTION:
            gc.set_threshold(_OBJECTS_PER_COLLECTION)
            stack.callback(gc.set_threshold, *thresholds)
        worker.start()
        try:
            while not _arrives(signals):
                pass
        finally:
            worker.stop(is_hurried=lambda: not signals.empty())


def _arrives(signals: queue.SimpleQueue[int]) -> bool:
    # A signal that lands on another thread does not wake this one, so it wakes by itself.
    try:
        return bool(signals.get(timeout=0.25))
    except queue.Empty:
        return False
