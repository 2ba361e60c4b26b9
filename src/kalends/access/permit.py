"""What the rules come to for one person, for the length of one call."""

import inspect
import logging
from collections.abc import Callable
from typing import Any, NamedTuple

from kalends.access.people import id_of, is_somebody, name_of
from kalends.access.rules import Access, Rule
from kalends.errors import Denied, InvalidInput
from kalends.limits import check_key, check_tenant
from kalends.model.targets import Target, Template
from kalends.operations.core import Core

log = logging.getLogger("kalends.access")


class Grant(NamedTuple):
    """A rule that applies to the person."""

    rule: Rule
    tenant: str | None
    """None for every tenant."""


class Permit:
    def __init__(self, core: Core, access: Access, user: object) -> None:
        self._core = core
        self._access = access
        self._user = user
        self._grants: dict[str, list[Grant]] = {}

    def has_own_rule(self, part: str) -> bool:
        return self._access.governing(part) == part

    def grants(self, resource: str, *actions: str, tenant: str | None = None) -> list[Grant]:
        """Those for any of the actions, or for any at all, that reach a tenant, or some tenant."""
        resource = self._access.governing(resource)
        if resource not in self._grants:
            rules = (rule for rule in self._access.rules if rule.resource == resource)
            self._grants[resource] = list(filter(None, map(self._grant, rules)))
        return [
            grant
            for grant in self._grants[resource]
            if (not actions or grant.rule.actions.intersection(actions))
            and (tenant is None or grant.tenant in (None, tenant))
        ]

    def may(self, resource: str, *actions: str, tenant: str | None = None) -> bool:
        return bool(self.grants(resource, *actions, tenant=tenant))

    def require(self, resource: str, *actions: str, tenant: str | None = None) -> list[Grant]:
        if grants := self.grants(resource, *actions, tenant=tenant):
            return grants
        where = f" in tenant {tenant!r}" if tenant else ""
        raise Denied(f"no rule lets you {' or '.join(actions)} {resource}{where}")

    def tenant_meant(self, resource: str, tenant: str | None) -> str:
        """The tenant that a call names or, for a person who is limited to one, theirs."""
        if tenant is not None and check_tenant(tenant):
            return tenant
        own = {grant.tenant for grant in self.grants(resource)}
        if None in own or "" in own:
            return ""
        if len(own) > 1:
            listed = ", ".join(sorted(map(repr, own)))
            raise InvalidInput(f"say which of your tenants is meant, with tenant=: {listed}")
        return next(iter(own), None) or ""

    def locate(self, resource: str, *actions: str, tenant: str | None) -> str | None:
        """The tenant for a call on rows that exist, or None if its rows do not, for this person."""
        self.require(resource, *actions)
        meant = self.tenant_meant(resource, tenant)
        if not self.may(resource, tenant=meant):
            return None
        self.require(resource, *actions, tenant=meant)
        return meant

    def reach(self, resource: str, action: str, tenant: str | None) -> list[str | None]:
        """The `tenant=` of each query that a search is made of. It may be made of none."""
        own = {grant.tenant for grant in self.require(resource, action)}
        if None in own:
            return [tenant]
        if tenant is None:
            return sorted(own, key=str)
        meant = self.tenant_meant(resource, tenant)
        return [meant] if meant in own else []

    def require_target(
        self,
        resource: str,
        *actions: str,
        target: Target | Template,
        tenant: str | None,
        stored: bool = False,
    ) -> None:
        """One rule must allow all of it: the action, the tenant, the target and its arguments.

        A call that leaves a `stored` target as it is passes no arguments, so needs no `check`.
        """
        grants = self.require(resource, *actions, tenant=tenant)
        naming = [grant.rule for grant in grants if self.covers(grant.rule, target)]
        for rule in naming:
            if self.accepts(rule, target) if rule.check else stored or not target.arguments:
                return
        # It names no stored target, which the person may have no right to read.
        refused = "those arguments" if naming else "that target"
        hint = ": its rule has no check=" if naming and not any(r.check for r in naming) else ""
        raise Denied(f"no rule lets you {' or '.join(actions)} {resource} with {refused}{hint}")

    def covers(self, rule: Rule, target: Target | Template) -> bool:
        if rule.targets is None:
            return True
        task = self._core.tasks.get(target.name)
        if isinstance(target, Template):
            # A name that both have means the task.
            return target.name in rule.targets and task is None
        return not rule.targets.isdisjoint((task.name, *task.aliases) if task else [target.name])

    def accepts(self, rule: Rule, target: Target | Template) -> bool:
        return rule.check is not None and bool(_ask(rule, rule.check, self._user, target))

    def recipient(self, rule: Rule) -> str | None:
        """Whose inbox a rule takes to be the person's own."""
        return _ask(rule, rule.recipient, self._user) if rule.recipient else id_of(self._user)

    def _grant(self, rule: Rule) -> Grant | None:
        user = self._user
        if not (_ask(rule, rule.when, user) if rule.when else is_somebody(user)):
            return None
        if not callable(rule.tenant):
            return Grant(rule, rule.tenant)
        # "" is refused like None: a person with no organisation must not get the default tenant.
        tenant = _ask(rule, rule.tenant, user)
        valid = tenant and _ask(rule, check_key, tenant, "the tenant that it gave")
        return Grant(rule, valid) if valid else None


class Person(NamedTuple):
    core: Core
    access: Access
    user: object

    @property
    def name(self) -> str:
        return name_of(self.user)

    def permit(self) -> Permit:
        """Made afresh for each call, so that a right that is taken away is gone at once."""
        return Permit(*self)


def _ask(rule: Rule, function: Callable[..., Any], *arguments: object) -> Any:
    """The answer of one of the application's functions, or None if it has no usable one."""
    try:
        answer = function(*arguments)
        # Both are true to Python, whatever they would have come to.
        if inspect.isawaitable(answer) or inspect.isroutine(answer):
            raise TypeError(f"it returned {answer!r:.80}, which was never called or awaited")
        return answer or None
    except Exception:
        log.warning("A rule on %s failed, so it allows nothing", rule.resource, exc_info=True)
        return None
