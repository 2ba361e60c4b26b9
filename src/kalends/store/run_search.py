"""kalends_runs, by filter. No index holds every run, so a filter is split to fit those that do."""

from typing import NamedTuple

from kalends.db.session import Session
from kalends.model.runs import ENDED, Run, State
from kalends.store import runs
from kalends.store.filters import Where


class RunFilter(NamedTuple):
    state: State | None = None
    task: str | None = None
    schedule_id: int | None = None
    tenant: str | None = None
    prefix: str | None = None


_READY = "state = 'scheduled' AND ready_at IS NOT NULL"


def page(
    session: Session, wanted: RunFilter, *, limit: int, after: int | None, newest_first: bool
) -> list[Run]:
    order, beyond = ("DESC", "<") if newest_first else ("ASC", ">")
    ids: list[int] = []
    for branch in _branches(wanted):
        where = _where(wanted, branch).add(f"id {beyond} :after", after=after)
        # Scheduled runs are indexed by time, not id: one more index would slow every `add`. Where
        # they lie thick, the nearest ids fill the page. Elsewhere their index is read and sorted.
        near = _nearby(session, where, limit, after, newest_first) if branch == _READY else []
        sort = "id + 0" if branch in _branches_of(State.SCHEDULED) else "id"
        if wanted.schedule_id is not None:
            sort = f"schedule_id {order}, id"
        sql = f"SELECT id FROM kalends_runs WHERE {where} ORDER BY {sort} {order} LIMIT :limit"
        ids += near if len(near) == limit else session.column(sql, limit=limit, **where.values)
    found = runs.by_ids(session, sorted(ids, reverse=newest_first)[:limit])
    return found[::-1] if newest_first else found


def count(session: Session, wanted: RunFilter) -> int:
    wheres = [_where(wanted, branch) for branch in _branches(wanted)]
    counts = " + ".join(f"(SELECT count(*) FROM kalends_runs WHERE {each})" for each in wheres)
    return int(session.value(f"SELECT {counts}", **wheres[0].values))


def cancel(session: Session, wanted: RunFilter) -> list[int | None]:
    """Cancel those that are scheduled or have lost their worker; returns the schedule of each."""
    scheduled, running = (wanted._replace(state=each) for each in (State.SCHEDULED, State.RUNNING))
    wheres = [_where(scheduled, branch) for branch in _branches(scheduled)]
    wheres += [_where(running, each).add("lease_until < {now}") for each in _branches(running)]
    return [owner for where in wheres for owner in runs.cancel(session, where)]


def _nearby(
    session: Session, where: Where, limit: int, after: int | None, newest_first: bool
) -> list[int]:
    order, beyond = ("DESC", "<") if newest_first else ("ASC", ">")
    start = Where().add(f"id {beyond} :after", after=after)
    return session.column(
        f"""SELECT id FROM (SELECT id, state, ready_at, task, tenant FROM kalends_runs
            WHERE {start} ORDER BY id {order} LIMIT {5 * limit}) AS nearby
        WHERE {where} ORDER BY id {order} LIMIT :limit""",
        limit=limit,
        **where.values,
    )


def _branches(wanted: RunFilter) -> list[str]:
    """Disjoint conditions that add up to the wanted states. Each repeats an index's own, since
    SQLite uses a partial index only then."""
    states = [wanted.state] if wanted.state else list(State)
    is_state = f"state = '{wanted.state}'" if wanted.state else "TRUE"
    if wanted.schedule_id is not None:
        halves = {"NOT NULL" if state in ENDED else "NULL" for state in states}
        return [f"{is_state} AND finished_at IS {half}" for half in sorted(halves)]
    is_usual = wanted.state in (None, State.SCHEDULED, State.SUCCEEDED)
    if (wanted.tenant and is_usual) or wanted.prefix or not (wanted.state or wanted.task):
        return [is_state]
    if wanted.state:
        return _branches_of(wanted.state)
    unended = (branch for state in states if state not in ENDED for branch in _branches_of(state))
    return [*unended, "finished_at IS NOT NULL"]


def _branches_of(state: State) -> list[str]:
    if state is State.SCHEDULED:
        return [_READY, "state = 'scheduled' AND ready_at IS NULL"]
    if state is State.SUCCEEDED:
        return ["state = 'succeeded' AND finished_at IS NOT NULL"]
    return [f"state = '{state}' AND state <> 'scheduled' AND state <> 'succeeded'"]


def _where(wanted: RunFilter, branch: str) -> Where:
    where = Where(branch).add("task = :task", task=wanted.task).key_prefix(wanted.prefix)
    # As a range, which keeps PostgreSQL from walking the primary key for a busy schedule.
    where.add("schedule_id BETWEEN :schedule_id AND :schedule_id", schedule_id=wanted.schedule_id)
    return where.tenant(wanted.tenant, indexed=wanted.schedule_id is None and not wanted.prefix)
