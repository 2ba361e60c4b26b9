"""Several worker processes under one parent."""

import logging
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.process import BaseProcess

import click

from kalends.cli.failures import as_sentences
from kalends.worker.worker import Worker

_POLL_SECONDS = 0.1
_FIRST_DELAY_SECONDS = 0.25
_LONGEST_DELAY_SECONDS = 30.0
_SETTLED_SECONDS = 10.0
_WIND_UP_SECONDS = 15.0

# A terminal and systemd signal the whole group, so a child may hear one stop twice: from them and
# from its parent. So repeating SIGTERM does not hurry a child; this signal does.
_HURRY = signal.SIGQUIT


@dataclass
class _Seat:
    process: BaseProcess | None = None
    started_at: float = 0.0
    restart_at: float = 0.0
    delay: float = 0.0


class Supervisor:
    """Keeps a number of children working. Each loads the application for itself, after the fork."""

    def __init__(
        self, make_worker: Callable[[], Worker], count: int, grace: float, log: logging.Logger
    ) -> None:
        self._make_worker = make_worker
        self._seats = [_Seat() for _ in range(count)]
        self._grace = grace
        self._log = log
        self._pid = os.getpid()
        self._signals: list[int] = []

    def run(self) -> int:
        """Supervise until signalled, and return the exit code."""
        self._listen()
        try:
            if failure := self._start_first():
                return failure
            while not self._signals:
                for seat in self._seats:
                    self._tend(seat)
                time.sleep(_POLL_SECONDS)
        finally:
            self._stop_all()
        return 0

    def _listen(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, _HURRY):
            signal.signal(number, lambda number, _: self._signals.append(number))

    def _start_first(self) -> int:
        """One child goes ahead, so that a mistake is told once and ends the command."""
        heard, tell = multiprocessing.Pipe(duplex=False)
        with heard, tell:
            first = self._start(self._seats[0], lambda: tell.send(True))
            while not (heard.poll(_POLL_SECONDS) or self._signals):
                if first.exitcode is not None:
                    return max(first.exitcode, 1)
        return 0

    def _start(self, seat: _Seat, on_started: Callable[[], None] = lambda: None) -> BaseProcess:
        process = multiprocessing.get_context("fork").Process(target=self._work, args=[on_started])
        process.start()
        seat.process, seat.started_at = process, time.monotonic()
        return process

    def _tend(self, seat: _Seat) -> None:
        now = time.monotonic()
        if seat.process and (code := seat.process.exitcode) is not None and not self._signals:
            # One that dies soon after each start is restarted ever more slowly.
            doubled = 0 if now - seat.started_at > _SETTLED_SECONDS else 2 * seat.delay
            seat.delay = min(max(doubled, _FIRST_DELAY_SECONDS), _LONGEST_DELAY_SECONDS)
            fate = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
            self._log.warning(
                "Worker process %d %s; starting another in %g s", seat.process.pid, fate, seat.delay
            )
            seat.process.close()
            seat.process, seat.restart_at = None, now + seat.delay
        if seat.process is None and now >= seat.restart_at and not self._signals:
            try:
                self._start(seat)
            except OSError as error:
                self._log.error("Cannot start a worker process: %s", error)
                seat.restart_at = now + _SETTLED_SECONDS

    def _stop_all(self) -> None:
        self._signal_all(signal.SIGTERM)
        deadline = time.monotonic() + self._grace + _WIND_UP_SECONDS
        while self._living():
            if time.monotonic() > deadline:
                self._log.error("Killing the worker processes that did not stop")
                self._signal_all(signal.SIGKILL)
            elif len(self._signals) > 1 or _HURRY in self._signals:
                self._signal_all(_HURRY)
                deadline = min(deadline, time.monotonic() + _WIND_UP_SECONDS)
            time.sleep(_POLL_SECONDS)

    def _living(self) -> list[int]:
        processes = (seat.process for seat in self._seats if seat.process)
        return [each.pid for each in processes if each.pid and each.is_alive()]

    def _signal_all(self, number: int) -> None:
        for pid in self._living():
            os.kill(pid, number)

    def _work(self, on_started: Callable[[], None]) -> None:
        """The life of a child. It inherits the handlers above, so it misses no signal."""
        try:
            with as_sentences(click.get_current_context()):
                worker = self._make_worker()
                self._listen()  # Importing the application may have replaced the handlers.
                worker.start()
        except click.ClickException as error:
            error.show()
            sys.exit(error.exit_code)
        try:
            on_started()
            while not self._signals and os.getppid() == self._pid:
                time.sleep(_POLL_SECONDS)
        finally:
            worker.stop(is_hurried=lambda: _HURRY in self._signals)
