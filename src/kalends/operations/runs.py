"""`app.runs`."""

import builtins
import json
import time
from collections.abc import Iterable
from typing import TypeAlias

from kalends.db.session import Session
from kalends.errors import InvalidInput, NotFound, StateError, StoreError
from kalends.limits import check_count, check_key, check_tenant
from kalends.model.runs import ENDED, NewRun, Run, State, When
from kalends.model.targets import Bindable, Target
from kalends.operations import adding
from kalends.operations.choices import iterated, maybe_key, maybe_tenant, member, record_id
from kalends.operations.core import Core
from kalends.operations.lookup import schedule_id_of
from kalends.store import run_search, schedules
from kalends.store import runs as store
from kalends.store.filters import Where
from kalends.store.run_search import RunFilter
from kalends.store.runs import Request

RunName: TypeAlias = int | str | Run
"""A run's id, its key, or the run itself. A key is looked up in `tenant`; an id in any tenant,
unless one is given."""

_DEADLOCK = "40P01"
_DEADLOCK_PAUSES = (0.5, 1, 2, 4, 8)


class Runs:
    def __init__(self, core: Core) -> None:
        self._core = core

    def add(
        self,
        target: Target | Bindable,
        *,
        at: When | None = None,
        key: str | None = None,
        expires: When | None = None,
        replace: bool = False,
        tenant: str = "",
        tx: object = None,
    ) -> Run:
        """Store one run. With a key that is taken by the same target, return that run."""
        new = NewRun(target, at=at, key=key, expires=expires, replace=replace, tenant=tenant)
        return self._store([adding.request_for(new, self._trace())], tx)[0]

    def add_many(self, runs: Iterable[NewRun], *, tx: object = None) -> list[Run]:
        """Store all of the runs, or none."""
        trace = self._trace()
        return self._store(
            [adding.request_for(new, trace) for new in iterated(runs, "add_many")], tx
        )

    def get(self, run: RunName, *, tenant: str | None = None, tx: object = None) -> Run:
        with self._core.db.session(tx) as session:
            return _find(session, run, tenant)[0]

    def list(
        self,
        *,
        state: str | None = None,
        task: str | Bindable | None = None,
        schedule: str | None = None,
        tenant: str | None = None,
        limit: int = 100,
        after: int | Run | None = None,
        newest_first: bool = False,
    ) -> builtins.list[Run]:
        """A page of runs in the order of their ids. `after` is the last of the page before."""
        check_count(limit, "limit")
        after_id = None if after is None else record_id(after, "after")
        with self._core.db.session() as session:
            wanted = _filter(session, state, task, schedule, tenant)
            return run_search.page(
                session, wanted, limit=limit, after=after_id, newest_first=newest_first
            )

    def count(
        self,
        *,
        state: str | None = None,
        task: str | Bindable | None = None,
        schedule: str | None = None,
        tenant: str | None = None,
    ) -> int:
        with self._core.db.session() as session:
            return run_search.count(session, _filter(session, state, task, schedule, tenant))

    def cancel(self, run: RunName, *, tenant: str | None = None, tx: object = None) -> Run:
        """Cancel a run that is `scheduled`."""
        with self._core.db.transaction(tx) as session:
            found, has_lapsed = _find(session, run, tenant, lock=True)
            if found.state is not State.SCHEDULED and not has_lapsed:
                way_out = ": interrupt it instead" if found.state is State.RUNNING else ""
                raise StateError(
                    f"run {found.id} is {found.state}, so it cannot be cancelled{way_out}"
                )
            schedules.wake_held(session, store.cancel(session, _named(found, None)))
            return _find(session, found, None)[0]

    def cancel_many(
        self,
        *,
        prefix: str | None = None,
        task: str | Bindable | None = None,
        schedule: str | None = None,
        tenant: str = "",
        tx: object = None,
    ) -> int:
        """Cancel a tenant's `scheduled` runs that match, and return how many."""
        if not (prefix or task or schedule or tenant):
            raise InvalidInput("cancel_many needs prefix=, task=, schedule= or tenant=")
        with self._core.db.transaction(tx) as session:
            wanted = _filter(session, None, task, schedule, check_tenant(tenant))
            owners = run_search.cancel(session, wanted._replace(prefix=maybe_key(prefix, "prefix")))
            schedules.wake_held(session, owners)
            return len(owners)

    def reschedule(
        self,
        run: RunName,
        at: When | None,
        *,
        expires: When | None = None,
        tenant: str | None = None,
        tx: object = None,
    ) -> Run:
        """Start afresh a run that is `scheduled`, `cancelled`, `expired` or `failed`."""
        with self._core.db.transaction(tx) as session:
            found, has_lapsed = _find(session, run, tenant, lock=True)
            adding.check_movable(found, has_lapsed)
            target = Target(found.task, json.dumps(found.arguments, separators=(",", ":")))
            request = adding.request_for(NewRun(target, at=at, expires=expires))
            adding.check_expiries(session, [request])
            return store.restart(session, found.id, request)

    def retry(self, run: RunName, *, tenant: str | None = None, tx: object = None) -> Run:
        """Reschedule a run to now."""
        return self.reschedule(run, None, tenant=tenant, tx=tx)

    def interrupt(self, run: RunName, *, tenant: str | None = None, tx: object = None) -> Run:
        """Ask a running handler to stop. If it does, the run ends `cancelled`."""
        with self._core.db.transaction(tx) as session:
            found, _ = _find(session, run, tenant, lock=True)
            if found.state is not State.RUNNING:
                raise StateError(
                    f"run {found.id} is {found.state}: only a running one can be interrupted"
                )
            store.interrupt(session, found.id)
            return found

    def delete(self, run: RunName, *, tenant: str | None = None, tx: object = None) -> None:
        """Remove a run that has ended, which frees its key."""
        with self._core.db.transaction(tx) as session:
            found, _ = _find(session, run, tenant, lock=True)
            if found.state not in ENDED:
                raise StateError(
                    f"run {found.id} is {found.state}: only an ended one can be deleted"
                )
            store.delete(session, found.id)

    def _trace(self) -> str | None:
        return self._core.current_trace() if self._core.current_trace else None

    def _store(self, requests: builtins.list[Request], tx: object) -> builtins.list[Run]:
        db = self._core.db
        if len(requests) == 1 and not requests[0].replaces:
            with db.session(tx) as session:
                return adding.add(session, requests)
        pauses = iter(_DEADLOCK_PAUSES)
        while True:
            try:
                with db.transaction(tx) as session:
                    return adding.add(session, requests)
            except StoreError as error:
                # Two batches that share keys in different orders deadlock. The other goes first.
                is_deadlock = getattr(error.__cause__, "sqlstate", None) == _DEADLOCK
                if not is_deadlock or not (pause := next(pauses, None)):
                    raise
                time.sleep(pause)


def _named(run: RunName, tenant: str | None) -> Where:
    if isinstance(run, str):
        return store.with_key(check_key(run)).tenant(check_tenant(tenant or ""), indexed=False)
    where = store.with_id(record_id(run, "a run's id"))
    return where.tenant(maybe_tenant(tenant), indexed=False)


def _find(
    session: Session, run: RunName, tenant: str | None, *, lock: bool = False
) -> tuple[Run, bool]:
    found = store.find(session, _named(run, tenant), lock=lock)
    if found is None:
        name = f"the key {run!r}" if isinstance(run, str) else f"the id {record_id(run, 'id')}"
        raise NotFound(f"no run has {name}" + (f" in tenant {tenant!r}" if tenant else ""))
    return found


def _filter(
    session: Session,
    state: str | None,
    task: str | Bindable | None,
    schedule: str | None,
    tenant: str | None,
) -> RunFilter:
    # Ids start at 1, so a key that no schedule has had matches nothing.
    schedule_id = None if schedule is None else schedule_id_of(session, schedule, tenant or "") or 0
    task_name = maybe_key(getattr(task, "name", task), "task")  # type: ignore[arg-type]
    return RunFilter(member(State, state, "state"), task_name, schedule_id, maybe_tenant(tenant))
