"""The JSON form of a schedule's timing. Defaults are left out, and durations are seconds."""

import json
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Any

from kalends.calendars import calendar_from_json, exclusion_from_json
from kalends.errors import InvalidInput
from kalends.model.policies import CatchUp, EverySlot, FireOnce, Misfire, Skip
from kalends.model.schedule import Timing
from kalends.model.targets import canonical

_MISFIRES: dict[str, type[Misfire]] = {
    "fire_once": FireOnce,
    "skip": Skip,
    "catch_up": CatchUp,
    "every_slot": EverySlot,
}


def timing_to_json(timing: Timing) -> dict[str, Any]:
    data: dict[str, Any] = {"when": timing.when.to_json()}
    for name, default in Timing._field_defaults.items():
        if (value := getattr(timing, name)) != default:
            data[name] = _to_json(value)
    return data


def timing_to_text(timing: Timing) -> str:
    return canonical(timing_to_json(timing))


def timing_from_text(text: str) -> Timing:
    """Read what `timing_to_text` wrote."""
    data = json.loads(text)
    data["when"] = calendar_from_json(data["when"])
    for name in data.keys() & {"start", "until", "backfill_from"}:
        data[name] = (datetime if "T" in data[name] else date).fromisoformat(data[name])
    if "exclude" in data:
        data["exclude"] = tuple(map(exclusion_from_json, data["exclude"]))
    if "misfire" in data:
        data["misfire"] = misfire_from_json(data["misfire"])
    if "jitter" in data:
        data["jitter"] = timedelta(seconds=data["jitter"])
    return Timing(**data)


def misfire_from_json(data: Mapping[str, Any]) -> Misfire:
    options = dict(data)
    kind = options.pop("kind", None)
    if not isinstance(kind, str) or kind not in _MISFIRES:
        raise InvalidInput(f"a misfire's kind is one of {', '.join(_MISFIRES)}, not {kind!r:.60}")
    if kind == "catch_up":
        options = {"max_occurrences": None, "max_age": None, **options}
    try:
        return _MISFIRES[kind](**options)
    except TypeError:
        raise InvalidInput(f"the misfire {kind} does not take {', '.join(options)}") from None


def _to_json(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, tuple):
        return [each.to_json() for each in value]
    if isinstance(value, EverySlot):
        return {"kind": "every_slot", "max_pending": value.max_pending}
    for kind, policy in _MISFIRES.items():
        if isinstance(value, policy):
            options = {name: _to_json(each) for name, each in vars(value).items()}
            return {"kind": kind} | {k: v for k, v in options.items() if v is not None}
    return value
