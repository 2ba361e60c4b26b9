"""Which rights a change to a schedule takes."""

from collections.abc import Iterable

from kalends.access.permit import Permit
from kalends.model.schedule import Schedule, Timing
from kalends.model.targets import Target, Template
from kalends.operations.lookup import UNREADABLE, definition_of
from kalends.store.schedules import Stored

_RULES = ("when", "zone", "start", "until")
_OWN = ("name", "target", *(name for name in Timing._fields if name not in (*_RULES, "exclude")))


def target_of(row: Stored) -> Target | Template:
    kind = Template if row.entity else Target
    return kind(row.entity or row.task or "", row.arguments)


def require_creating(permit: Permit, new: Schedule) -> None:
    permit.require_target("schedules", "create", target=new.target, tenant=new.tenant)
    for part in ("rules", "exclusions") if new.exclude else ("rules",):
        if permit.has_own_rule(part):
            _require_part(permit, part, ("create", "update"), new.target, new.tenant)


def require_replacing(permit: Permit, row: Stored, new: Schedule) -> None:
    """Both targets are judged: the old one, since its schedule is being taken over."""
    old = _readable(row)
    changes_rules, changes_exclusions = _differ(old, new, *_RULES), _differ(old, new, "exclude")
    for target in {target_of(row), new.target}:
        if _differ(old, new, *_OWN) or not (changes_rules or changes_exclusions):
            permit.require_target("schedules", "update", target=target, tenant=row.tenant)
        if changes_rules:
            require_retiming(permit, target, row.tenant)
        if changes_exclusions:
            actions = _excluding(old, new) if permit.has_own_rule("exclusions") else ["update"]
            _require_part(permit, "exclusions", actions, target, row.tenant)


def require_retiming(permit: Permit, target: Target | Template, tenant: str) -> None:
    _require_part(permit, "rules", ["update"], target, tenant)
    # Whoever picks the times can run the target at will, so some rule has to name it.
    grants = permit.grants("rules", "update", tenant=tenant)
    if any(grant.rule.targets is None for grant in grants):
        permit.require_target("schedules", "update", target=target, tenant=tenant, stored=True)


def require_deleting(permit: Permit, row: Stored) -> None:
    """Its parts go with it, or deleting and putting again would get round their rules."""
    target, tenant = target_of(row), row.tenant
    permit.require_target("schedules", "delete", target=target, tenant=tenant, stored=True)
    for part in filter(permit.has_own_rule, ("rules", "exclusions")):
        if part == "rules" or (old := _readable(row)) is None or old.exclude:
            _require_part(permit, part, ("delete", "update"), target, tenant)


def _require_part(
    permit: Permit, part: str, actions: Iterable[str], target: Target | Template, tenant: str
) -> None:
    """Arguments belong to no part: passing them is judged under the rule on schedules."""
    permit.require_target(part, *actions, target=target, tenant=tenant, stored=True)


def _excluding(old: Schedule | None, new: Schedule) -> list[str]:
    """The actions, any of which allows this change to the exclusions."""
    if old and set(old.exclude) <= set(new.exclude):
        return ["create", "update"]
    if old and set(old.exclude) >= set(new.exclude):
        return ["delete", "update"]
    return ["update"]


def _readable(row: Stored) -> Schedule | None:
    try:
        return definition_of(row)
    except UNREADABLE:
        return None


def _differ(old: Schedule | None, new: Schedule, *fields: str) -> bool:
    return old is None or any(getattr(old, name) != getattr(new, name) for name in fields)
