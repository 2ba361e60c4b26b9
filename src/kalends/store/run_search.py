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
_UNSUCCESSFUL = ENDED - {State.SUCCEEDED}
_SAMPLED_PAGES = 3
# The second is an expression, which keeps the database from walking the table in the order of ids.
_INDEXED, _SORTED = "id", "id + 0"


class _Paging(NamedTuple):
    limit: int
    after: int | None
    newest_first: bool

    def ids(
        self, where: Where, id: str, *, source: str = "kalends_runs", first: str | None = None
    ) -> str:
        order, beyond = ("DESC", "<") if self.newest_first else ("ASC", ">")
        rest = "" if self.after is None else f" AND {id} {beyond} :after"
        sort = ", ".join(f"{column} {order}" for column in (first, id) if column)
        return f"SELECT id FROM {source} WHERE {where}{rest} ORDER BY {sort} LIMIT {self.limit}"


def page(
    session: Session, wanted: RunFilter, *, limit: int, after: int | None, newest_first: bool
) -> list[Run]:
    paging = _Paging(limit, after, newest_first)
    ids = [id for branch in _branches(wanted) for id in _first_ids(session, wanted, branch, paging)]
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


def _first_ids(session: Session, wanted: RunFilter, branch: str, paging: _Paging) -> list[int]:
    where = _where(wanted, branch)
    values = {"after": paging.after, **where.values}
    if branch == _READY:
        # Scheduled runs are indexed by time, not id: one more index would slow every `add`. Where
        # they lie thick, the nearest ids fill the page. Elsewhere their index alone is sorted.
        indexed = Where("ready_at IS NOT NULL").add("task = :task", task=wanted.task)
        wider = paging._replace(limit=_SAMPLED_PAGES * paging.limit)
        for ids in (wider.ids(Where(), _INDEXED), wider.ids(indexed, _SORTED)):
            sample = f"""(SELECT id, state, ready_at, task, tenant FROM kalends_runs
                WHERE id {{in_query}} {ids} {{end}} LIMIT {wider.limit}) AS sample"""
            found = session.column(paging.ids(where, _INDEXED, source=sample), **values)
            if len(found) == paging.limit:
                return found
    sort = _SORTED if branch in _branches_of(State.SCHEDULED) else _INDEXED
    first = None if wanted.schedule_id is None else "schedule_id"
    return session.column(paging.ids(where, sort, first=first), **values)


def _branches(wanted: RunFilter) -> list[str]:
    """Disjoint conditions that add up to the wanted states. Each repeats an index's own, since
    SQLite uses a partial index only then."""
    states = [wanted.state] if wanted.state else list(State)
    is_state = f"state = '{wanted.state}'" if wanted.state else "TRUE"
    if wanted.schedule_id is not None:
        if wanted.state in _UNSUCCESSFUL:
            return [f"{is_state} AND finished_at IS NOT NULL AND state <> 'succeeded'"]
        halves = {"NOT NULL" if state in ENDED else "NULL" for state in states}
        return [f"{is_state} AND finished_at IS {half}" for half in sorted(halves)]
    if wanted.prefix or not (wanted.state or wanted.task):
        return [is_state]
    if wanted.tenant:
        is_indexed = wanted.state not in (None, State.SUCCEEDED)
        return [f"{is_state} AND state <> 'succeeded'" if is_indexed else is_state]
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
    # An index that goes on to the state needs the equality.
    test = "= :schedule" if wanted.state in _UNSUCCESSFUL else "BETWEEN :schedule AND :schedule"
    where.add(f"schedule_id {test}", schedule=wanted.schedule_id)
    return where.tenant(wanted.tenant, indexed=wanted.schedule_id is None and not wanted.prefix)
