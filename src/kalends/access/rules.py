"""`app.access`: the rules that an application states."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeAlias

from kalends.errors import InvalidInput
from kalends.limits import check_key, check_tenant
from kalends.model.policies import check_choice
from kalends.operations.core import Core
from kalends.tasks.signature import is_async

PARTS = ("rules", "exclusions")
RESOURCES = ("schedules", "runs", "log", "holidays", "inbox", *PARTS)
ACTIONS = ("read", "create", "update", "delete")

_ACTIONS_OF = {"log": ("read",), "inbox": ("read", "update")}
_WORK = ("schedules", "runs")


class Named(Protocol):
    """A task or an entity."""

    @property
    def name(self) -> str: ...


Check: TypeAlias = Callable[[Any, Any], object]


@dataclass(frozen=True)
class Rule:
    resource: str
    actions: frozenset[str]
    when: Callable[[Any], object] | None = None
    tenant: Callable[[Any], str | None] | str | None = None
    targets: frozenset[str] | None = None
    """None for any target."""
    check: Check | None = None
    recipient: Callable[[Any], str | None] | None = None
    opens_every_inbox: bool = False


class Access:
    """Starts with no rule, so nobody may do anything."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self.rules: tuple[Rule, ...] = ()

    @classmethod
    def for_operator(cls, core: Core, *, allow_changes: bool = False) -> Self:
        """Rules for a tool whose user already has the database: every tenant and every target.

        The application's own rules are neither read nor changed.
        """
        access = cls(core)
        actions = frozenset(ACTIONS if allow_changes else ["read"])
        access.rules = tuple(
            Rule(resource, actions, _always, check=_always, opens_every_inbox=True)
            for resource in RESOURCES
            if resource not in PARTS
        )
        return access

    def allow(
        self,
        resource: str,
        *actions: str,
        when: Callable[[Any], object] | None = None,
        tenant: Callable[[Any], str | None] | str | None = None,
        targets: Iterable[str | Named] | None = None,
        check: Check | None = None,
        recipient: Callable[[Any], str | None] | None = None,
    ) -> None:
        """Let the people whom `when` accepts take some actions on a resource.

        `tenant` gives the one tenant that the rule reaches. `targets` names the tasks and entities
        that they may schedule, and `check(user, target)` judges the arguments. On `inbox`,
        `recipient` gives a user's own.
        """
        _check_actions(resource, actions)
        for name, function in {"when": when, "check": check, "recipient": recipient}.items():
            _check_function(function, name)
        if isinstance(tenant, str):
            check_tenant(tenant)
        else:
            _check_function(tenant, "tenant")
        names = None if targets is None else _names(targets)
        rule = Rule(resource, frozenset(actions), when, tenant, names, check, recipient)
        _check_limits(rule)
        self.rules = (*self.rules, rule)

    def governing(self, resource: str) -> str:
        """Whose rules decide: a part follows its schedule until it has a rule of its own."""
        follows = resource in PARTS and all(rule.resource != resource for rule in self.rules)
        return "schedules" if follows else resource


def _always(*_: object) -> bool:
    return True


def _check_actions(resource: str, actions: tuple[str, ...]) -> None:
    check_choice(resource, "a resource", *RESOURCES)
    possible = _ACTIONS_OF.get(resource, ACTIONS)
    if not actions:
        raise InvalidInput(f"say what the rule allows on {resource}: {', '.join(possible)}")
    for action in actions:
        check_choice(action, f"an action on {resource}", *possible)


def _check_function(function: object, what: str) -> None:
    if function is not None and (not callable(function) or is_async(function)):
        raise InvalidInput(f"{what}= takes a plain function of the user, not {function!r:.60}")


def _names(targets: Iterable[str | Named]) -> frozenset[str]:
    is_one = isinstance(targets, str) or not isinstance(targets, Iterable)
    listed: list[Any] = [targets] if is_one else list(targets)
    return frozenset(check_key(getattr(each, "name", each), "a target's name") for each in listed)


def _check_limits(rule: Rule) -> None:
    resource = rule.resource
    if resource in _WORK and rule.actions & {"create", "update"} and rule.targets is None:
        raise InvalidInput(
            f"a rule that lets people create or update {resource} must name what they may "
            "schedule: add targets=[...]"
        )
    if rule.recipient and resource != "inbox":
        raise InvalidInput(f"recipient= is for a rule on inbox, not on {resource}")
