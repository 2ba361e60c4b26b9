"""Writing down how attempts ended, and then saying so."""

import logging
from collections.abc import Sequence
from concurrent.futures import Future
from datetime import timedelta
from time import monotonic

from kalends.db.database import Database
from kalends.db.session import Session
from kalends.instants import SECOND, to_timedelta
from kalends.model import events
from kalends.model.claimed import SUCCESS, Claimed, Ending
from kalends.model.runs import State
from kalends.operations.core import Core
from kalends.store import claims, schedules
from kalends.threads import in_thread
from kalends.worker.attempt import Attempt

log = logging.getLogger("kalends.runs")

_EVENTS: dict[State, tuple[type[events.AttemptEnded], int]] = {
    State.SUCCEEDED: (events.RunSucceeded, logging.DEBUG),
    State.SCHEDULED: (events.RunRetrying, logging.WARNING),
    State.FAILED: (events.RunFailed, logging.ERROR),
    State.EXPIRED: (events.RunExpired, logging.WARNING),
    State.CANCELLED: (events.RunInterrupted, logging.INFO),
}


def record(session: Session, attempts: Sequence[Attempt]) -> set[Attempt]:
    """Store each ending, and return the attempts whose run was no longer this worker's."""
    successes: dict[int, list[Attempt]] = {}
    others: list[tuple[int, int, Ending]] = []
    unwritten = [attempt for attempt in attempts if not attempt.is_committed]
    for attempt in unwritten:
        if attempt.ending is SUCCESS:
            successes.setdefault(attempt.lease.terms.token, []).append(attempt)
        elif attempt.ending:
            others.append((attempt.run.id, attempt.lease.terms.token, attempt.ending))
    lost: set[Attempt] = set()
    for token, batch in successes.items():
        held = claims.succeed(session, token, [attempt.run.id for attempt in batch])
        lost.update(_missing(batch, held))
    if others:
        batch = [attempt for attempt in unwritten if attempt.ending is not SUCCESS]
        lost.update(_missing(batch, claims.end(session, others)))
    schedules.wake_held(session, [attempt.run.schedule_id for attempt in attempts])
    return lost


def record_aside(db: Database, attempts: Sequence[Attempt]) -> Future[set[Attempt]]:
    """`record`, on a thread and in a transaction of its own."""
    outcome: Future[set[Attempt]] = Future()

    def write() -> None:
        try:
            with db.transaction() as session:
                lost = record(session, attempts)
        except Exception as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(lost)

    try:
        in_thread(write)
    except RuntimeError:  # The process has no thread to spare.
        write()
    return outcome


def report(core: Core, attempts: Sequence[Attempt], lost: set[Attempt]) -> None:
    """Log, and tell listeners of, endings that have been committed."""
    hears_successes = bool(core.listeners) or log.isEnabledFor(logging.DEBUG)
    for attempt in attempts:
        ending = attempt.ending
        if attempt in lost and attempt.started:
            log.warning("Run %d (%s) lost its lease; its result was not recorded", *attempt.run[:2])
            core.listeners.tell([_event(events.LeaseLost, attempt, State.RUNNING)])
        elif ending is SUCCESS and not hears_successes:
            continue
        elif ending and attempt not in lost and _is_news(ending):
            kind, level = _EVENTS[ending.state]
            fate = "will be retried" if ending.state is State.SCHEDULED else ending.state
            run, error = attempt.run, attempt.error
            log.log(
                level,
                "Run %d (%s), attempt %d: %s",
                run.id,
                run.task,
                run.attempts + 1,
                fate,
                exc_info=error,
            )
            core.listeners.tell([_event(kind, attempt, ending.state)])


def report_unclaimed(core: Core, runs: Sequence[Claimed], state: State) -> None:
    """The same for runs that ended with no attempt: expired, or failed for crashing workers."""
    kind, level = _EVENTS[state]
    for run in runs:
        cause = "expired" if state is State.EXPIRED else "failed: it keeps losing its worker"
        log.log(level, "Run %d (%s) %s", run.id, run.task, cause)
        queue = task.queue if (task := core.tasks.get(run.task)) else ""
        names = (run.id, run.task, queue, run.tenant, run.schedule_key, run.attempts)
        core.listeners.tell([kind(*names, state, timedelta(), timedelta(), None)])


def _is_news(ending: Ending) -> bool:
    return ending.state in _EVENTS and (ending.spends_attempt or ending.state != State.SCHEDULED)


def _missing(attempts: list[Attempt], held: list[int]) -> list[Attempt]:
    if len(held) == len(attempts):
        return []
    ids = set(held)
    return [attempt for attempt in attempts if attempt.run.id not in ids]


def _event(kind: type[events.AttemptEnded], attempt: Attempt, state: State) -> events.AttemptEnded:
    run = attempt.run
    since_start = round((monotonic() - attempt.started) * SECOND) if attempt.started else 0
    return kind(
        run.id,
        attempt.task.name,
        attempt.task.queue,
        run.tenant,
        run.schedule_key,
        run.attempts + 1,
        state,
        to_timedelta(max(0, attempt.now() - since_start - run.due_at)),
        timedelta(seconds=attempt.seconds),
        attempt.error,
    )
