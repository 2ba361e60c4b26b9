"""`app.acting_as(user).runs`."""

import builtins
import json
from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter

from kalends.access import showing
from kalends.access.permit import Permit, Person
from kalends.access.vetting import vetted
from kalends.db.session import Session
from kalends.errors import Conflict, InvalidInput, NotFound
from kalends.limits import check_count, check_key
from kalends.model.runs import NewRun, Run, When
from kalends.model.targets import Bindable, Target, as_target
from kalends.operations.choices import record_id
from kalends.operations.runs import RunName, Runs
from kalends.store import inventory
from kalends.store import runs as store


class ActingRuns:
    """The calls of `app.runs`, as far as the rules allow."""

    def __init__(self, person: Person) -> None:
        self._person = person
        self._all = Runs(person.core)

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
        new = NewRun(target, at=at, key=key, expires=expires, replace=replace, tenant=tenant)
        return self.add_many([new], tx=tx)[0]

    def add_many(self, runs: Iterable[NewRun], *, tx: object = None) -> list[Run]:
        permit = self._person.permit()
        permit.require("runs", "create", "update")
        placed = [_placed(permit, new) for new in runs]
        keys = [(new.tenant, check_key(new.key)) for new in placed if new.replace and new.key]
        with self._person.core.db.session(tx) as session:
            holders = {(run.tenant, run.key): run.id for run in store.by_keys(session, keys)}
        for new in placed:
            if new.replace and new.key:
                # With nothing to replace it only creates, so a run stored meanwhile is safe.
                new.replace = (new.tenant, new.key) in holders
            action = "update" if new.replace else "create"
            permit.require_target("runs", action, target=as_target(new.target), tenant=new.tenant)

        def vet(session: Session) -> None:
            for (_, key), run_id in sorted(holders.items()):
                if (holder := _lock(session, run_id)) is None:
                    raise Conflict(f"the run with the key {key!r} was deleted meanwhile: try again")
                _judge(permit, "update", holder)

        added = Runs(vetted(self._person.core, vet)).add_many(placed, tx=tx)
        return [showing.run(permit, run) for run in added]

    def get(self, run: RunName, *, tenant: str | None = None, tx: object = None) -> Run:
        return self._find(self._person.permit(), "read", run, tenant, tx)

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
        found = [
            run
            for each in self._person.permit().reach("runs", "read", tenant)
            for run in self._all.list(
                state=state,
                task=task,
                schedule=schedule,
                tenant=each,
                limit=limit,
                after=after,
                newest_first=newest_first,
            )
        ]
        found.sort(key=attrgetter("id"), reverse=newest_first)
        return found[: check_count(limit, "limit")]

    def count(
        self,
        *,
        state: str | None = None,
        task: str | Bindable | None = None,
        schedule: str | None = None,
        tenant: str | None = None,
    ) -> int:
        return sum(
            self._all.count(state=state, task=task, schedule=schedule, tenant=each)
            for each in self._person.permit().reach("runs", "read", tenant)
        )

    def cancel(self, run: RunName, *, tenant: str | None = None, tx: object = None) -> Run:
        permit = self._person.permit()
        runs, run_id = self._one(permit, "update", run, tenant, tx)
        return showing.run(permit, runs.cancel(run_id, tx=tx))

    def cancel_many(
        self,
        *,
        prefix: str | None = None,
        task: str | Bindable | None = None,
        schedule: str | None = None,
        tenant: str = "",
        tx: object = None,
    ) -> int:
        permit = self._person.permit()
        meant = permit.locate("runs", "update", tenant=tenant)
        # A person's tenant goes without saying, but "all of them" never does.
        if not (prefix or task or schedule or tenant):
            raise InvalidInput("cancel_many needs prefix=, task=, schedule= or tenant=")
        if meant is None:
            return 0
        since = 0
        earlier: set[inventory.Brief] = set()

        def note(session: Session) -> None:
            nonlocal since, earlier
            since = session.now()
            earlier = inventory.cancelled_since(session, meant, since)

        # Judged after the write, which a refusal undoes: only then is it known what matched.
        def judge(session: Session) -> None:
            cancelled = inventory.cancelled_since(session, meant, since) - earlier
            for task_and_arguments in {(run.task, run.arguments) for run in cancelled}:
                target = Target(*task_and_arguments)
                permit.require_target("runs", "update", target=target, tenant=meant, stored=True)

        return Runs(vetted(self._person.core, note, judge)).cancel_many(
            prefix=prefix, task=task, schedule=schedule, tenant=meant, tx=tx
        )

    def reschedule(
        self,
        run: RunName,
        at: When | None,
        *,
        expires: When | None = None,
        tenant: str | None = None,
        tx: object = None,
    ) -> Run:
        permit = self._person.permit()
        runs, run_id = self._one(permit, "update", run, tenant, tx)
        return showing.run(permit, runs.reschedule(run_id, at, expires=expires, tx=tx))

    def retry(self, run: RunName, *, tenant: str | None = None, tx: object = None) -> Run:
        return self.reschedule(run, None, tenant=tenant, tx=tx)

    def interrupt(self, run: RunName, *, tenant: str | None = None, tx: object = None) -> Run:
        permit = self._person.permit()
        runs, run_id = self._one(permit, "update", run, tenant, tx)
        return showing.run(permit, runs.interrupt(run_id, tx=tx))

    def delete(self, run: RunName, *, tenant: str | None = None, tx: object = None) -> None:
        runs, run_id = self._one(self._person.permit(), "delete", run, tenant, tx)
        runs.delete(run_id, tx=tx)

    def _find(
        self, permit: Permit, action: str, run: RunName, tenant: str | None, tx: object
    ) -> Run:
        """Look only in the tenants that the person has, and miss in the same words everywhere."""
        permit.require("runs", action)
        if isinstance(run, str) or tenant is not None:
            meant = permit.locate("runs", action, tenant=tenant)
            tenants = set() if meant is None else {meant}
        else:
            tenants = {grant.tenant for grant in permit.grants("runs")}  # type: ignore[misc]
        for each in tenants:
            try:
                found = self._all.get(run, tenant=each, tx=tx)
            except NotFound:
                continue
            permit.require("runs", action, tenant=found.tenant)
            return found
        raise _not_found(run, tenant)

    def _one(
        self, permit: Permit, action: str, run: RunName, tenant: str | None, tx: object
    ) -> tuple[Runs, int]:
        run_id = self._find(permit, action, run, tenant, tx).id

        def vet(session: Session) -> None:
            if (locked := _lock(session, run_id)) is None:
                raise _not_found(run, tenant)
            _judge(permit, action, locked, stored=True)

        return Runs(vetted(self._person.core, vet)), run_id


def _placed(permit: Permit, new: NewRun) -> NewRun:
    """A copy in the person's tenant, unless it names one."""
    if not isinstance(new, NewRun):
        raise InvalidInput(f"add_many takes NewRun values, not {new!r:.60}")
    tenant = permit.tenant_meant("runs", new.tenant)
    # Before any key is looked up, or the refusal would tell whether another tenant has it.
    permit.require("runs", "create", "update", tenant=tenant)
    return replace(new, tenant=tenant)


def _judge(permit: Permit, action: str, run: Run, *, stored: bool = False) -> None:
    target = Target(run.task, json.dumps(run.arguments))
    permit.require_target("runs", action, target=target, tenant=run.tenant, stored=stored)


def _lock(session: Session, run_id: int) -> Run | None:
    found = store.find(session, store.with_id(run_id), lock=True)
    return found[0] if found else None


def _not_found(run: RunName, tenant: str | None) -> NotFound:
    name = f"the key {run!r:.200}" if isinstance(run, str) else f"the id {record_id(run, 'id')}"
    return NotFound(f"no run has {name}" + (f" in tenant {tenant!r}" if tenant else ""))
