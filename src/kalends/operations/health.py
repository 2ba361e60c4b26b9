"""Whether work is getting done. A process that is merely alive counts for nothing."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta

from kalends.db.session import Session
from kalends.instants import SECOND, Micros, duration, to_datetime, to_timedelta
from kalends.model.health import ExpiringList, Health
from kalends.model.records import Status
from kalends.operations.activity import activity
from kalends.operations.choices import maybe_tenant
from kalends.operations.core import Core
from kalends.store import statistics, workers
from kalends.store.statistics import Backlog, Survey

__all__ = ["MAX_LATENESS", "activity", "expiring", "health"]

MAX_LATENESS = timedelta(minutes=5)

_STALLED_AFTER = timedelta(minutes=1)
_LIST_NOTICE = timedelta(days=60)
_MOST_LISTS = 500


def health(
    core: Core,
    *,
    max_lateness: timedelta | float = MAX_LATENESS,
    tenant: str | None = None,
    with_lists: bool = True,
) -> Health:
    """Of everything, or of one tenant's work, which says nothing about the workers."""
    allowed = to_timedelta(duration(max_lateness, "max_lateness", least=0))
    with core.db.session() as session:
        survey, now = Survey(session, maybe_tenant(tenant)), session.now()
        backlogs = survey.backlogs()
        running, stuck = survey.running()
        live, progressing = _workers(session) if tenant is None else (None, None)
        undeclared = survey.undeclared_schedules()
        lists = statistics.list_ends(session, tenant, _MOST_LISTS) if with_lists else []
        report = Health(
            ok=True,
            problems=[],
            warnings=[],
            at=to_datetime(now),
            live_workers=live,
            progressing_workers=progressing,
            due_runs=sum(backlog.runs for backlog in backlogs.values()),
            running_runs=running,
            stuck_runs=stuck,
            failed_runs=survey.failed_runs(),
            run_lateness=_age(min((each.since for each in backlogs.values()), default=None), now),
            schedule_lateness=_age(survey.oldest_due_schedule(), now),
            unknown_tasks=_unknown(session, backlogs) if live else {},
            halted_schedules=survey.schedules_in(Status.HALTED.value),
            failed_schedules=survey.schedules_in(Status.FAILED.value),
            blocked_schedules=survey.schedules_in(Status.BLOCKED.value),
            orphaned_schedules=survey.schedules_in(Status.ORPHANED.value),
            expiring_lists=expiring(lists, now),
            exact=survey.is_exact and len(lists) < _MOST_LISTS,
        )
    problems = list(_problems(report, allowed, backlogs))
    warnings = list(_warnings(report, undeclared))
    return replace(report, ok=not problems, problems=problems, warnings=warnings)


def expiring(lists: list[tuple[str, str, date | None]], now: Micros) -> list[ExpiringList]:
    horizon = to_datetime(now).date() + _LIST_NOTICE
    return [ExpiringList(*each) for each in lists if each[2] is None or each[2] <= horizon]


def _workers(session: Session) -> tuple[int, int]:
    """How many are live, and how many of those still manage to look for work."""
    live = [worker for worker in workers.everyone(session) if worker.live]
    return len(live), sum(each.seen_at - each.progress_at <= _STALLED_AFTER for each in live)


def _unknown(session: Session, backlogs: dict[str, Backlog]) -> dict[str, int]:
    known = workers.had_by_the_living(session, "task") if backlogs else set()
    return {task: backlogs[task].runs for task in sorted(backlogs.keys() - known)}


def _problems(report: Health, allowed: timedelta, backlogs: dict[str, Backlog]) -> Iterator[str]:
    if report.live_workers == 0:
        yield "No worker is running."
    elif report.progressing_workers == 0:
        yield "No worker is making progress: each is alive, but has stopped looking for work."
    if report.stuck_runs:
        yield f"{_some(report.stuck_runs, 'run', report)} stuck, past the timeout."
    limit = f"the limit is {_length(allowed)}"
    if report.run_lateness > allowed:
        task = min(backlogs, key=lambda name: backlogs[name].since)
        yield f"A run of {task!r} has waited {_length(report.run_lateness)} for a worker; {limit}."
    if report.schedule_lateness > allowed:
        yield f"A schedule has been due for {_length(report.schedule_lateness)}; {limit}."


def _warnings(report: Health, undeclared: int) -> Iterator[str]:
    for task, runs in report.unknown_tasks.items():
        yield f"{_some(runs, 'run', report)} waiting for {task!r}, which no live worker has."
    counts = {
        "halted, and waiting for someone to resume": report.halted_schedules,
        "failed, and waiting for someone to resume": report.failed_schedules,
        "blocked: no live worker has the provider": report.blocked_schedules,
        "stopped: declared in code that no live worker has": report.orphaned_schedules + undeclared,
    }
    for words, count in counts.items():
        if count:
            yield f"{_some(count, 'schedule', report)} {words}."
    if report.failed_runs:
        yield f"{_some(report.failed_runs, 'run', report)} failed, and kept until retried."
    yield from map(str, report.expiring_lists)


def _age(since: Micros | None, now: Micros) -> timedelta:
    return to_timedelta(0 if since is None else max(0, now - since))


def _some(count: int, noun: str, report: Health) -> str:
    words = f"1 {noun} is" if count == 1 else f"{count:,} {noun}s are"
    return words if report.exact else f"At least {words}"


def _length(span: timedelta) -> str:
    seconds = span / to_timedelta(SECOND)
    for unit, size in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:,.0f} {unit}"
    return f"{seconds:.3g} s"
