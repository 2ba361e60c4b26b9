"""Judging a trial. What should have happened follows from arithmetic and the journal; Kalends'
tables are read only to be held against them."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

from chaos.load import TEMPLATE, TRANSACTIONAL
from tests.support.helpers import sql

DOUBLED = "slot doubled"
LOST = "run lost"
STALE = "stale write"
UNACCOUNTED = "slot unaccounted for"
SLOW = "slow to recover"
OTHER = "other fault"
KINDS = (DOUBLED, LOST, STALE, UNACCOUNTED, SLOW, OTHER)


class Entry(NamedTuple):
    key: str
    slot: int
    coalesced: int
    outcome: str
    run_id: int | None


class StoredRun(NamedTuple):
    id: int
    task: str
    state: str
    attempts: int
    errors: str | None


class Tables(NamedTuple):
    log: list[Entry]
    runs: list[StoredRun]
    """The one-time runs, and those of the slots that are judged."""
    rows: Counter
    """The application's own rows, by schedule and slot."""

    @classmethod
    def read(cls, url, last):
        log = f"""SELECT schedule_key, due_at / 1000000, coalesced, outcome, run_id FROM kalends_log
            WHERE outcome IN ('produced', 'skipped') AND due_at <= {last}000000"""
        runs = f"""SELECT id, task, state, attempts, errors FROM kalends_runs
            WHERE slot IS NULL OR slot <= {last}000000"""
        rows = sql(url, "SELECT source, slot FROM chaos_rows")
        return cls(
            [*map(Entry._make, sql(url, log))],
            [*map(StoredRun._make, sql(url, runs))],
            Counter((key, _seconds(slot)) for key, slot in rows),
        )


def _seconds(stored):
    instant = datetime.fromisoformat(str(stored))
    return int(instant.replace(tzinfo=instant.tzinfo or UTC).timestamp())


def violations(lines, first, last, journal, tables):
    """Each broken promise, as a kind and a sentence, over the slots from `first` to `last`."""
    entries, calls = defaultdict(list), defaultdict(set)
    for entry in tables.log:
        entries[entry.key].append(entry)
    for call in journal.started:
        if call.slot <= last:
            calls[call.key].add((call.slot, call.coalesced, call.run_id))
    for line in lines:
        slots = line.slots(first, last)
        yield from _of_schedule(line, slots, entries[line.key], calls[line.key])
        for slot in slots if line.task in (TEMPLATE, TRANSACTIONAL) else ():
            if (rows := tables.rows[line.key, slot]) != 1:
                yield DOUBLED if rows else LOST, f"{line.key} at {slot} made {rows} rows"
    for key in journal.accepted:
        if len(calls[key]) != 1:
            yield DOUBLED if calls[key] else LOST, f"{key} was run as {len(calls[key])} runs"
    yield from _of_runs(tables.runs, journal)
    for complaint in journal.complaints:
        yield OTHER, complaint


def _of_schedule(line, slots, entries, calls):
    def covered(stretches):
        return Counter(
            slot + n * line.period
            for slot, coalesced, *_ in stretches
            for n in range(coalesced + 1)
        )

    logged, handled = covered(entry[1:] for entry in entries), covered(calls)
    for slot in slots:
        if logged[slot] > 1 or handled[slot] > 1:
            yield DOUBLED, f"{line.key} at {slot}: {logged[slot]} entries, {handled[slot]} runs"
        elif not logged[slot]:
            yield UNACCOUNTED, f"{line.key} at {slot} is not in the log"
    produced = {(e.slot, e.coalesced, e.run_id) for e in entries if e.run_id}
    for slot, _, run_id in produced - calls:
        yield LOST, f"{line.key} at {slot} is logged as run {run_id}, which no handler saw"
    for slot, _, run_id in calls - produced:
        yield UNACCOUNTED, f"{line.key} at {slot} ran as {run_id}, which is not in the log"
    for entry in entries:
        if entry.outcome == "produced" and not entry.run_id and line.task != TEMPLATE:
            yield LOST, f"{line.key} at {entry.slot} is logged as produced, with no run"
        if entry.slot not in slots:
            yield OTHER, f"{line.key} has no slot at {entry.slot}"
        if line.policy == "every" and (entry.coalesced or entry.outcome != "produced"):
            yield LOST, f"{line.key} must run every slot, and has the entry {entry}"


def _of_runs(runs, journal):
    """A handler's result depends only on its task and attempt, so each run has one right history.
    A write from a worker that had lost its lease records an attempt twice."""
    ended = {(call.run_id, call.attempt) for call in journal.ended}
    stored = {run.id for run in runs}
    for call in journal.started:
        if not call.slot and call.run_id not in stored:
            yield LOST, f"run {call.run_id} started, and is not in the database"
    for run in runs:
        errors = len((run.errors or "").splitlines())
        # A fault in the database is a transactional handler's own failure.
        attempts = {"flaky": 2, TRANSACTIONAL: errors + 1}.get(run.task, 1)
        if run.task == "poison":
            if run.state != "failed":
                yield OTHER, f"run {run.id} keeps crashing its worker, and is {run.state}"
        elif run.attempts > attempts or (run.state == "succeeded" and errors != attempts - 1):
            yield STALE, f"run {run.id} has {run.attempts} attempts and {errors} errors recorded"
        elif run.state != "succeeded":
            yield LOST, f"run {run.id} is {run.state}"
        elif (run.id, attempts) not in ended:
            yield LOST, f"run {run.id} is recorded as a success that no handler reached"
