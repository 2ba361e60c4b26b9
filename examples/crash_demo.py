"""Kill a worker in the middle of a run, and see that nothing is lost and no slot gets two runs.

    python examples/crash_demo.py

Two `kalends worker` processes share a scratch SQLite file. This file is both their application
and the script that starts them. It takes about 15 seconds, and cleans up after itself.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

from kalends import Context, Every, EverySlot, Schedule, Scheduler, upcoming

LEASE_SECONDS = 2
LENGTH = timedelta(seconds=8)

# The application.

app = Scheduler(lease=LEASE_SECONDS)


@app.task
def charge(ctx: Context) -> None:
    note(ctx, "finished")


@app.task
def build_report(ctx: Context) -> None:
    time.sleep(2.5)  # Longer than its interval, so some slots are skipped.
    note(ctx, "finished")


@app.task
def welcome(ctx: Context, user: str) -> None:
    note(ctx, "finished")


@app.task(attempts=1)
def export(ctx: Context) -> None:
    note(ctx, "started")
    while not Path("crashed").exists():  # So the crash finds it at work, on any machine.
        time.sleep(0.05)
    note(ctx, "finished")


def note(ctx: Context, event: str) -> None:
    """Handlers keep a journal of their own, for the log to be checked against."""
    with open("journal", "a") as journal:
        journal.write(f"{ctx.run_id} {event} {os.getpid()}\n")


# The demonstration.


def main() -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="kalends-demo-")))
        (folder / "journal").touch()
        client = Scheduler(database_in(folder))
        cleanup.callback(client.close)

        workers = {worker.pid: worker for worker in (start_worker(folder, cleanup) for _ in "AB")}
        wait_for(lambda: len(client.workers()) == 2)
        say(f"Two workers are running: processes {' and '.join(map(str, workers))}.")

        schedules = add_work(client)
        long_run = client.runs.add(export, at=timedelta(seconds=3), key="export")
        [victim] = wait_for(lambda: who(folder, long_run.id, "started"))
        workers[victim].kill()
        workers[victim].wait()
        (folder / "crashed").touch()
        say(f"Worker {victim} started run {long_run.id}, the export, and was killed with SIGKILL.")

        [heir] = wait_for(lambda: who(folder, long_run.id, "finished"))
        say(f"Its {LEASE_SECONDS} s lease lapsed. Worker {heir} took the run over and finished it.")
        wait_for(lambda: is_all_done(client))

        for schedule in schedules:
            show(folder, "schedules", "history", schedule.key)
        show(folder, "runs", "get", "export")
        print()
        checks = [*(audit(client, each) for each in schedules), audit_runs(client, folder)]
    print("\nEvery slot is accounted for." if all(checks) else "\nThe check FAILED.")
    return 0 if all(checks) else 1


def add_work(client: Scheduler) -> list[Schedule]:
    start = client.now().replace(microsecond=0) + timedelta(seconds=1)
    bounds = {"start": start, "until": start + LENGTH, "backfill_from": start}
    schedules = [
        Schedule("billing", charge, Every(seconds=1), misfire=EverySlot(), **bounds),
        Schedule("reports", build_report, Every(seconds=2), overlap="skip", **bounds),
    ]
    client.schedules.put_many(schedules)
    for seconds, user in ((1, "ada"), (4, "grace"), (7, "edsger")):
        client.runs.add(welcome.bind(user=user), at=timedelta(seconds=seconds), key=user)
    say("Billing is due every second, a slow report every 2 s, and there are 4 one-time runs.")
    return schedules


def is_all_done(client: Scheduler) -> bool:
    return client.schedules.count(status="active") == 0 and not any(
        run.state in ("scheduled", "running") for run in client.runs.list()
    )


def audit(client: Scheduler, schedule: Schedule) -> bool:
    """Compare the log with the slots that the calendar has, found without the database."""
    slots = []
    before = schedule.start - timedelta(seconds=1)
    for slot in upcoming(schedule.when, after=before, start=schedule.start):
        if slot > schedule.until:
            break
        slots.append(slot)
    verdicts = Counter(str(client.schedules.why(schedule.key, slot).verdict) for slot in slots)
    log = client.schedules.history(schedule.key)
    logged = sum(1 + entry.coalesced for entry in log if entry.outcome in ("produced", "skipped"))
    runs = [run.slot for run in client.runs.list(schedule=schedule.key)]
    fates = ", ".join(f"{number} {verdict}" for verdict, number in sorted(verdicts.items()))
    return check(
        f"{schedule.key}: {len(slots)} slots, {logged} in the log ({fates}), {len(runs)} runs",
        logged == len(slots)
        and verdicts.keys() <= {"produced", "coalesced", "skipped"}
        and len(runs) == len(set(runs)) == verdicts["produced"],
    )


def audit_runs(client: Scheduler, folder: Path) -> bool:
    runs = client.runs.list()
    done = [run for run in runs if run.state == "succeeded" and who(folder, run.id, "finished")]
    return check(
        f"runs: {len(done)} of {len(runs)} succeeded, and are in the handlers' own journal",
        len(done) == len(runs),
    )


def check(claim: str, holds: bool) -> bool:
    print("ok    " if holds else "FAILED", claim)
    return holds


def who(folder: Path, run_id: int, event: str) -> list[int]:
    """The processes whose handlers noted an event of a run."""
    lines = map(str.split, (folder / "journal").read_text().splitlines())
    return [int(line[2]) for line in lines if line[:2] == [str(run_id), event]]


def start_worker(folder: Path, cleanup: ExitStack) -> subprocess.Popen:
    reference = f"{Path(__file__).stem}:app"
    worker = kalends(folder, "worker", reference, "--log-level", "error", "--grace", "0")
    cleanup.callback(worker.wait)
    cleanup.callback(worker.terminate)
    return worker


def show(folder: Path, *arguments: str) -> None:
    say(f"\n$ kalends {' '.join(arguments)}")
    kalends(folder, *arguments).wait()


def kalends(folder: Path, *arguments: str) -> subprocess.Popen:
    settings = {
        "KALENDS_URL": database_in(folder),
        "KALENDS_APP": "",
        "PYTHONPATH": str(Path(__file__).resolve().parent),
    }
    command = [sys.executable, "-B", "-m", "kalends", *arguments]
    return subprocess.Popen(command, cwd=folder, env=os.environ | settings)


def database_in(folder: Path) -> str:
    return f"sqlite:///{folder}/demo.db"


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        if time.monotonic() > deadline:
            sys.exit("The demo FAILED: nothing happened for a minute.")
        time.sleep(0.05)
    return result


def say(sentence: str) -> None:
    print(sentence, flush=True)


if __name__ == "__main__":
    sys.exit(main())
