"""Schedules and records as JSON, for files, the command line and HTTP."""

import dataclasses
from collections.abc import Callable, Mapping
from datetime import date, timedelta
from enum import Enum
from functools import cache
from operator import attrgetter
from typing import Any, TypeAlias

from kalends.calendars import Calendar, calendar_from_json, exclusion_from_json, parse_calendar
from kalends.errors import InvalidInput, did_you_mean
from kalends.model.schedule import Schedule, Timing
from kalends.model.targets import Target, Template
from kalends.model.timing_json import misfire_from_json, timing_to_json

ResolveTarget: TypeAlias = Callable[[str, dict[str, Any]], Target | Template]
"""Makes a target from a task's or an entity's name, and JSON arguments."""

_FIELDS = ("key", "name", "tenant", "task", "entity", "arguments", *Timing._fields)


def schedule_to_json(schedule: Schedule) -> dict[str, Any]:
    """Defaults are left out. The target is `task` or `entity`, with `arguments`."""
    target = schedule.target
    data = {
        "key": schedule.key,
        "name": schedule.name,
        "tenant": schedule.tenant,
        "entity" if isinstance(target, Template) else "task": target.name,
        "arguments": target.arguments,
    }
    return {name: value for name, value in data.items() if value} | timing_to_json(schedule.timing)


def schedule_from_json(data: object, resolve_target: ResolveTarget) -> Schedule:
    """Read what `schedule_to_json` wrote, or a person did: `when` may also be a cron line, an
    RRULE or a list, and `misfire` just its kind. A null is the same as leaving a field out."""
    fields = {
        name: value for name, value in _table(data, "a schedule").items() if value is not None
    }
    for name in fields:
        if name not in _FIELDS:
            raise InvalidInput(f"a schedule has no field {name!r:.60}{did_you_mean(name, _FIELDS)}")
    for name in ("key", "when"):
        if name not in fields:
            raise InvalidInput(f"a schedule needs the field {name!r}")
    target = _target(fields, resolve_target)
    fields["when"] = calendars_from_json(fields["when"])
    if "exclude" in fields:
        fields["exclude"] = [exclusion_from_json(each) for each in _listed(fields["exclude"])]
    if "misfire" in fields:
        policy = fields["misfire"]
        policy = {"kind": policy} if isinstance(policy, str) else _table(policy, "misfire")
        fields["misfire"] = misfire_from_json(policy)
    return Schedule(target=target, **fields)


def to_json(value: object) -> Any:
    """A record, or a list or mapping of them, as JSON values. Durations become seconds."""
    kind: type = type(value)
    return _converter(kind)(value)


@cache
def _converter(kind: type) -> Callable[[Any], object]:
    """Chosen once for each type, as a page has thousands of values and few types."""
    if issubclass(kind, Schedule):
        return schedule_to_json
    if dataclasses.is_dataclass(kind):
        names = [each.name for each in dataclasses.fields(kind)]
        return lambda record: {name: to_json(getattr(record, name)) for name in names}
    if issubclass(kind, Mapping):
        return lambda table: {to_json(key): to_json(each) for key, each in table.items()}
    if issubclass(kind, list | tuple):
        return lambda values: list(map(to_json, values))
    if issubclass(kind, date):
        return kind.isoformat
    if issubclass(kind, timedelta):
        return kind.total_seconds
    return attrgetter("value") if issubclass(kind, Enum) else lambda value: value


def _target(fields: dict[str, Any], resolve: ResolveTarget) -> Target | Template:
    """Takes the target's fields out."""
    kinds = [kind for kind in ("task", "entity") if kind in fields]
    name = fields.pop(kinds[0]) if len(kinds) == 1 else None
    if not isinstance(name, str):
        raise InvalidInput("a schedule needs one name to aim at: either 'task' or 'entity'")
    target = resolve(name, _table(fields.pop("arguments", {}), "arguments"))
    # The field settles the kind, for a caller who has no code to ask.
    kind = Template if kinds == ["entity"] else Target
    if isinstance(target, Template) and kind is Target:
        raise InvalidInput(f"{name} is an entity: name it in 'entity', not in 'task'")
    return kind(target.name, target.payload)


def calendars_from_json(when: object) -> Calendar | list[Calendar]:
    calendars = [
        parse_calendar(each) if isinstance(each, str) else calendar_from_json(each)
        for each in _listed(when)
    ]
    return calendars[0] if len(calendars) == 1 else calendars


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _table(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise InvalidInput(f"{what} must be a table of named values, not {value!r:.60}")
    return dict(value)
