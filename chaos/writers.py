"""Callers that add one-time runs, and say which were accepted.

`python -m chaos.writers NAME PROCESSES PAUSE` forks that many, which write until killed.
"""

import os
import sys
from itertools import count

import kalends.db.sqlite
from chaos import journal
from chaos.worker import app
from kalends import StoreError
from kalends.threads import sleep


def add_runs(name, pause):
    for number in count():
        key = f"{name}-{number}"
        while not _is_added(key):
            sleep(0.1)
        journal.write("accepted", key)
        sleep(pause)


def _is_added(key):
    try:
        app.runs.add(app.core.tasks["tally_async"].bind(), key=key)
    except StoreError as error:
        if "locked" in str(error):
            journal.write("complaint", "a caller was told:", error)
        return False
    return True


if __name__ == "__main__":
    name, processes, pause = sys.argv[1:]
    if int(processes) > 1:
        # A checkpoint after every other commit, for the other processes' commits to race.
        kalends.db.sqlite._WAL_BYTES = 40_000
    _is_added(f"{name}-before-the-fork")
    for child in range(1, int(processes)):
        if os.fork() == 0:
            add_runs(f"{name}-{child}", float(pause))
    journal.write("sprung", name, os.getpid())
    add_runs(f"{name}-0", float(pause))
