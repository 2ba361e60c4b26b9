"""What handlers and callers say that they did, kept outside Kalends and its database.

Lines travel through a pipe, which a killed writer cannot tear and a cap on file size cannot fill.
"""

import os
import threading
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Call(NamedTuple):
    run_id: int
    key: str
    """The schedule's key, or a one-time run's."""
    slot: int
    """Seconds since the epoch; 0 for a one-time run."""
    coalesced: int
    attempt: int


def write(*words):
    os.write(_pipe(), f"{' '.join(map(str, words))}\n".encode())


@cache
def _pipe():
    return os.open(Path(os.environ["CHAOS_FOLDER"], "journal"), os.O_WRONLY)


class Journal:
    def __init__(self):
        self.started = Counter()
        self.ended = set()
        self.under_way = set()
        """The ids of runs whose handler has started and not ended."""
        self.accepted = set()
        """The keys of one-time runs whose `add` returned."""
        self.sprung = {}
        """The process that each trap caught."""
        self.complaints = []
        self.pulse = 0

    def listen(self, folder):
        os.mkfifo(folder / "journal")
        # Opened for writing too, so that it does not end when the last worker dies.
        self._pipe = os.open(folder / "journal", os.O_RDWR)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def close(self):
        os.write(self._pipe, b"\n")
        self._reader.join()

    def _read(self):
        with open(self._pipe) as lines:
            while words := lines.readline().split():
                self._note(*words)

    def _note(self, kind, *words):
        if kind == "accepted":
            self.accepted.add(words[0])
        elif kind == "sprung":
            self.sprung[words[0]] = int(words[1])
        elif kind == "complaint":
            self.complaints.append(" ".join(words))
        else:
            call = Call(int(words[0]), words[1], *map(int, words[2:]))
            if kind == "start":
                self.started[call] += 1
                self.under_way.add(call.run_id)
            else:
                self.ended.add(call)
                self.under_way.discard(call.run_id)
                if call.key == "pulse":
                    self.pulse = max(self.pulse, call.slot)
