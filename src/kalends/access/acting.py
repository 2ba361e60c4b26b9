"""`app.acting_as(user)`: everything that can be done for a person."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from kalends.access.holidays import ActingHolidays
from kalends.access.inbox import ActingInbox
from kalends.access.permit import Grant, Permit, Person
from kalends.access.rules import ACTIONS, RESOURCES, Access
from kalends.access.runs import ActingRuns
from kalends.access.schedules import ActingSchedules
from kalends.errors import Denied, InvalidInput, did_you_mean
from kalends.instants import to_datetime
from kalends.limits import check_key
from kalends.model.health import Bucket, Health
from kalends.model.policies import check_choice
from kalends.model.records import WorkerInfo
from kalends.model.targets import Target, Template
from kalends.operations import activity, health
from kalends.operations.core import Core
from kalends.store import workers

_OWN_TASKS = "kalends."


class Acting:
    """Refuses with `Denied` all that no rule allows."""

    def __init__(self, core: Core, access: Access, user: object) -> None:
        self._core = core
        self._person = person = Person(core, access, user)
        self.schedules = ActingSchedules(person)
        self.runs = ActingRuns(person)
        self.holidays = ActingHolidays(person)
        self.inbox = ActingInbox(person)

    def can(self, resource: str, action: str, *, tenant: str | None = None) -> bool:
        """Whether some rule allows it, for showing a button. The call may still be refused.

        `can("workers", "read")` tells whether `workers()` is allowed.
        """
        check_choice(resource, "a resource", *RESOURCES, "workers")
        check_choice(action, "an action", *ACTIONS)
        permit = self._person.permit()
        if resource == "workers":
            return action == "read" and _sees_fleet(permit)
        if tenant == "":
            tenant = permit.tenant_meant(resource, tenant)
        is_possible = resource != "log" or action == "read"
        return is_possible and permit.may(resource, action, tenant=tenant)

    def targets(self) -> list[str]:
        """The names of the tasks and entities that this person may schedule."""
        permit = self._person.permit()
        return sorted(name for name in _on_offer(self._core) if self._scheduling(permit, name))

    def target(self, name: str, arguments: Mapping[str, Any] | None = None) -> Target | Template:
        """A task or an entity with JSON arguments, if some rule lets this person schedule it."""
        permit = self._person.permit()
        grants = self._scheduling(permit, check_key(name, "a target's name"))
        if not grants:
            raise Denied(f"no rule lets you schedule {name!r}{did_you_mean(name, self.targets())}")
        values = {} if arguments is None else arguments
        if not isinstance(values, Mapping) or not all(isinstance(key, str) for key in values):
            raise InvalidInput(f"arguments must be a table of named values, not {values!r:.60}")
        checked = [grant.rule for grant in grants if grant.rule.check]
        if values and not checked:
            raise Denied(f"no rule lets you pass arguments to {name!r}: its rule has no check=")
        target = self._bound(name, values)
        is_plain = not values and len(checked) < len(grants)
        if not (is_plain or any(permit.accepts(rule, target) for rule in checked)):
            raise Denied(f"no rule lets you schedule {name!r} with those arguments")
        return target

    def deliveries(
        self,
        key: str | None = None,
        *,
        state: str | None = None,
        tenant: str | None = None,
        limit: int = 100,
        after: Any = None,
    ) -> list[Any]:
        """What became of notifications. They are runs, and are read under the same rule."""
        hub = self._core.notifications
        tenants = self._one_tenant(self._person.permit(), tenant, "runs")
        if hub is None or not tenants:
            return []
        return [*hub.deliveries(key, tenant=tenants[0], state=state, limit=limit, after=after)]

    def workers(self) -> list[WorkerInfo]:
        if not _sees_fleet(self._person.permit()):
            raise Denied("workers serve every tenant: only a rule to read all runs shows them")
        with self._core.db.session() as session:
            return workers.everyone(session)

    def health(
        self, *, max_lateness: timedelta | float = health.MAX_LATENESS, tenant: str | None = None
    ) -> Health:
        """Of everything or, for a person who is limited to a tenant, of that tenant's work."""
        permit = self._person.permit()
        scope = self._scope(permit, tenant, "schedules", "runs")
        lists = permit.grants("holidays", "read", tenant=scope)
        with_lists = any(grant.tenant in (None, scope) for grant in lists)
        return health.health(
            self._core, max_lateness=max_lateness, tenant=scope, with_lists=with_lists
        )

    def activity(
        self,
        *,
        since: datetime | timedelta = timedelta(days=1),
        bucket: timedelta | float = timedelta(hours=1),
        tenant: str | None = None,
    ) -> list[Bucket]:
        scope = self._scope(self._person.permit(), tenant, "runs")
        return activity.activity(self._core, since=since, bucket=bucket, tenant=scope)

    def now(self) -> datetime:
        """The database's time, which is no secret."""
        with self._core.db.session() as session:
            return to_datetime(session.now())

    def _scope(self, permit: Permit, tenant: str | None, *resources: str) -> str | None:
        """The one tenant, or None for all, in which the person may read each of the resources."""
        for resource in resources:
            if not (tenants := self._one_tenant(permit, tenant, resource)):
                raise Denied(f"no rule lets you read {resource} in tenant {tenant!r}")
            tenant = tenants[0]
        return tenant

    @staticmethod
    def _one_tenant(permit: Permit, tenant: str | None, resource: str) -> list[str | None]:
        tenants = permit.reach(resource, "read", tenant)
        return [permit.tenant_meant(resource, tenant)] if len(tenants) > 1 else tenants

    def _scheduling(self, permit: Permit, name: str) -> list[Grant]:
        is_entity = name in self._core.entities and name not in self._core.tasks
        bare = Template(name) if is_entity else Target(name)
        return [
            grant
            for resource in ("schedules", "runs")
            for grant in permit.grants(resource, "create", "update")
            if permit.covers(grant.rule, bare)
        ]

    def _bound(self, name: str, values: Mapping[str, Any]) -> Target | Template:
        if target := self._core.bind(name, values):
            return target
        hint = did_you_mean(name, self.targets())
        raise InvalidInput(f"this application has no task or entity named {name!r}{hint}")


def _on_offer(core: Core) -> set[str]:
    """Tasks and entities, less the tasks that only Kalends starts: deliveries, workflows' steps."""
    names = {task.name for task in core.tasks.values() if not task.name.startswith(_OWN_TASKS)}
    for entity in core.entities.values():
        for machine in getattr(entity, "machines", ()):
            names -= {machine.timer_task, *map(machine.task_of, machine.with_bodies)}
    return names | core.entities.keys()


def _sees_fleet(permit: Permit) -> bool:
    return any(grant.tenant is None for grant in permit.grants("runs", "read"))
