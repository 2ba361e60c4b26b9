"""An application for worker processes, whose handlers leave notes in a file."""

import os
import signal
import time
from pathlib import Path

from kalends import Context, Scheduler
from kalends.db.sqlite import _Gate, _gates


class Notes:
    def __init__(self, folder):
        self._folder = Path(folder)

    def write(self, kind, *words):
        with open(self._folder / f"{kind}.notes", "a") as file:
            file.write(f"{' '.join(map(str, words))}\n")

    def __getitem__(self, kind):
        path = self._folder / f"{kind}.notes"
        return path.read_text().split("\n")[:-1] if path.exists() else []

    def wait_for(self, kind):
        while not self[kind]:
            time.sleep(0.01)


app = Scheduler(lease=float(os.environ.get("LEASE", 30)))
notes = Notes(os.environ.get("NOTES", "."))


@app.task
def tick(ctx: Context):
    notes.write("tick", ctx.schedule_key, int(ctx.slot.timestamp()), ctx.run_id)


@app.task(attempts=1)
def hold(ctx: Context):
    notes.write("held", os.getpid(), ctx.attempt)
    notes.wait_for("release")


@app.task(attempts=1)
def freeze_once(ctx: Context, fails: bool):
    if notes["frozen"]:
        hold(ctx)
        return
    notes.write("frozen", os.getpid())
    # Not in the middle of a write, where it would keep SQLite's one lock from the other worker.
    with _gates.get(app.core.db.address.location, _Gate()).lock:
        signal.raise_signal(signal.SIGSTOP)
    if fails:
        raise RuntimeError("from the worker that was frozen")


@app.task
def crash():
    notes.write("crash", os.getpid())
    os._exit(70)


@app.task(attempts=1)
def neighbour():
    while len(notes["crash"]) < 3:
        time.sleep(0.01)
    time.sleep(0.1)
