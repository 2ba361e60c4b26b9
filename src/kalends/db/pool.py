"""Kalends' own connections: opened on demand, reused, and never carried across a fork."""

import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Protocol

from kalends.db.session import Link
from kalends.errors import StoreUnavailable
from kalends.threads import sleep

_MOST_OPEN = 32
_MOST_IDLE = 10
_FORK_WAIT_SECONDS = 2.0


class OwnLink(Link, Protocol):
    def begin(self, *, patient: bool) -> None:
        """Start a transaction. A patient one may run, or sit idle, for any length of time."""

    def commit(self) -> None: ...

    def rollback(self) -> None:
        """Undo the open transaction. Never raises: a broken link just stops being usable."""

    def is_usable(self) -> bool: ...

    def close(self) -> None: ...


class Pool:
    def __init__(self, connect: Callable[[], OwnLink], patience: float) -> None:
        self._connect = connect
        self._patience = patience
        self._lock = threading.Lock()
        self._returned = threading.Condition(self._lock)
        self._idle: list[OwnLink] = []
        self._lent: dict[OwnLink, bool] = {}
        """Links in use, and whether each may be kept once it is returned."""
        self._opening = 0
        self._waiting = 0
        _pools.add(self)

    def take(self) -> OwnLink:
        with self._lock:
            if len(self._lent) + self._opening >= _MOST_OPEN:
                self._wait_for_room()
            while self._idle:
                link = self._idle.pop()
                if link.is_usable():
                    self._lent[link] = True
                    return link
                link.close()
            self._opening += 1
        opened = None
        try:
            opened = self._connect()
            return opened
        finally:
            with self._lock:
                self._opening -= 1
                if opened:
                    self._lent[opened] = True
                self._returned.notify()

    def give_back(self, link: OwnLink) -> None:
        with self._lock:
            keep = self._lent.pop(link, False) and len(self._idle) < _MOST_IDLE
            if keep:
                self._idle.append(link)
            if self._waiting:
                self._returned.notify()
        if not keep:
            link.close()

    def close(self) -> None:
        """Close every link, those in use as they come back. The pool opens new ones if asked."""
        with self._lock:
            idle, self._idle = self._idle, []
            self._lent = dict.fromkeys(self._lent, False)
        for link in idle:
            link.close()

    def _wait_for_room(self) -> None:
        self._waiting += 1
        try:
            if not self._returned.wait_for(
                lambda: len(self._lent) + self._opening < _MOST_OPEN, self._patience
            ):
                raise StoreUnavailable(
                    f"all {_MOST_OPEN} connections stayed busy for {self._patience:g} s"
                )
        finally:
            self._waiting -= 1

    def _pause_for_fork(self) -> None:
        # SQLite tracks its file locks per process. A child that inherits an open connection
        # believes that it holds locks which it does not, so all are closed beforehand.
        self.close()
        deadline = time.monotonic() + _FORK_WAIT_SECONDS
        while (self._lent or self._opening) and time.monotonic() < deadline:
            sleep(0.001)
            self.close()
        self._lock.acquire()

    def _reset_in_child(self) -> None:
        _inherited.extend([*self._lent, *self._idle])
        self._lock = threading.Lock()
        self._returned = threading.Condition(self._lock)
        self._lent, self._idle, self._opening, self._waiting = {}, [], 0, 0


_pools: weakref.WeakSet[Pool] = weakref.WeakSet()
_forking = threading.Lock()
_paused: list[Pool] = []
_inherited: list[OwnLink] = []
"""The parent's links, kept from the garbage collector, which would close them under it."""


def _before_fork() -> None:
    _forking.acquire()
    for pool in list(_pools):
        pool._pause_for_fork()
        _paused.append(pool)


def _after_fork_in_parent() -> None:
    while _paused:
        _paused.pop()._lock.release()
    _forking.release()


def _after_fork_in_child() -> None:
    while _paused:
        _paused.pop()._reset_in_child()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=_after_fork_in_parent,
        after_in_child=_after_fork_in_child,
    )
