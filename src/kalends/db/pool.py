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


class OwnLink(Link, Protocol):
    def begin(self) -> None: ...

    def begin_patiently(self, silence: float) -> None:
        """Start a transaction that may run, or sit idle, for any length of time. A reply that has
        not come after `silence` seconds is asked after."""

    def commit(self) -> None: ...

    def rollback(self) -> None:
        """Undo the open transaction. Never raises: a broken link just stops being usable."""

    def is_usable(self) -> bool: ...

    def close(self) -> None: ...


class Pool:
    def __init__(self, connect: Callable[[], OwnLink], patience: float, fork_wait: float) -> None:
        """`fork_wait` is how long a fork waits for the links in use to come back."""
        self._fork_wait = fork_wait
        self._connect = connect
        self._patience = patience
        self._lock = threading.Lock()
        self._returned = threading.Condition(self._lock)
        self._idle: list[OwnLink] = []
        self._lent: dict[OwnLink, bool] = {}
        """Links in use, and whether each may be kept once it is returned."""
        self._opening = 0
        self._waiting = 0
        self._is_paused = False
        _pools.add(self)

    def take(self) -> OwnLink:
        with self._lock:
            if not self._has_room():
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
            if self._lent.pop(link, False) and len(self._idle) < _MOST_IDLE:
                self._idle.append(link)
            else:
                link.close()  # Under the lock: a fork meanwhile would copy SQLite's held mutexes.
            if self._waiting:
                self._returned.notify()

    def close(self) -> None:
        """Close every link, those in use as they come back. The pool opens new ones if asked."""
        with self._lock:
            self._lent = dict.fromkeys(self._lent, False)
            while self._idle:
                self._idle.pop().close()

    def _has_room(self) -> bool:
        return len(self._lent) + self._opening < _MOST_OPEN and not self._is_paused

    def _wait_for_room(self) -> None:
        self._waiting += 1
        try:
            if not self._returned.wait_for(self._has_room, self._patience):
                raise StoreUnavailable(
                    f"all {_MOST_OPEN} connections stayed busy for {self._patience:g} s"
                )
        finally:
            self._waiting -= 1

    def _pause_for_fork(self) -> None:
        deadline = time.monotonic() + self._fork_wait
        self._is_paused = True
        while True:
            self.close()
            self._lock.acquire()
            if not (self._lent or self._opening or self._idle) or time.monotonic() >= deadline:
                return
            self._lock.release()
            sleep(0.001)

    def _resume_in_parent(self) -> None:
        self._is_paused = False
        self._returned.notify_all()
        self._lock.release()

    def _reset_in_child(self) -> None:
        _inherited.extend([*self._lent, *self._idle])
        self._lock = threading.Lock()
        self._returned = threading.Condition(self._lock)
        self._lent, self._idle, self._opening, self._waiting = {}, [], 0, 0
        self._is_paused = False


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
        _paused.pop()._resume_in_parent()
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
