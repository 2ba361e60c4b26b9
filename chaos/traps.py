"""Faults that strike at a chosen point in whichever worker passes it next.

A trap is a file named for what it does. The process that manages to delete it has sprung it.
"""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from chaos import journal
from kalends.db.postgres import PostgresLink
from kalends.db.sqlite import SqliteLink
from kalends.threads import sleep

POINTS = ("handler", "coroutine", "provider", "before_commit", "after_commit")
EXIT_CODE = 70

_FOLDER = os.environ.get("CHAOS_TRAPS")


def pass_by(point):
    for name in os.listdir(f"{_FOLDER}/{point}") if _FOLDER else ():
        with suppress(FileNotFoundError):
            Path(_FOLDER, point, name).unlink()
            journal.write("sprung", name, os.getpid())
            action, seconds, _ = name.split("_")
            _ACTIONS[action](float(seconds))
            return


def surround_commits():
    for link in (SqliteLink, PostgresLink):

        def commit(self, commit=link.commit):
            pass_by("before_commit")
            commit(self)
            pass_by("after_commit")

        link.commit = commit


def _burn(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        pass


_ACTIONS = {
    "kill": lambda _: os.kill(os.getpid(), signal.SIGKILL),
    "freeze": lambda _: signal.raise_signal(signal.SIGSTOP),
    "exit": lambda _: os._exit(EXIT_CODE),
    "sleep": sleep,
    "burn": _burn,
}
