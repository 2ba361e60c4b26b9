"""A schedule's JSON form as the editor's fields, and back.

A calendar or an exclusion gets friendly fields only if they read back as the very same value.
Any other is edited as JSON, so that saving never drops what the form cannot show.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from starlette.datastructures import ImmutableMultiDict

from kalends.errors import InvalidInput
from kalends.web.wording import as_json

Document: TypeAlias = dict[str, Any]
Texts: TypeAlias = dict[str, str]

CALENDAR_FIELDS = {
    "daily": ("at", "every", "weekdays"),
    "weekly": ("at", "every", "weekdays", "months"),
    "monthly": ("at", "every", "days", "months", "short"),
    "yearly": ("at", "every", "days", "months", "short"),
    "business_days": ("at", "nth", "country"),
    "every": ("interval", "weekdays"),
    "cron": ("expression",),
    "rrule": ("text", "dtstart"),
    "json": ("calendar",),
}
MISFIRE_FIELDS = {
    "fire_once": (),
    "skip": ("grace",),
    "catch_up": ("max_occurrences", "max_age", "overflow", "max_pending"),
    "every_slot": ("max_pending",),
}
_PLAIN_FIELDS = ("zone", "start", "until", "max_runs", "overlap", "jitter", "backfill_from")
_EXCLUSION_FIELDS = ("kind", "value", "end", "reason", "effect")
_HOLIDAY_SOURCES = ("country", "market", "name")

_LISTS = {"at", "weekdays", "days", "months", "nth"}
_COUNTS = {"every", "max_runs", "max_occurrences", "max_pending"}
_DURATIONS = {"interval", "jitter", "grace", "max_age"}
_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_DURATION = re.compile(r"(\d{1,15}(?:\.\d+)?) *(d|days?|h|hours?|m|min|minutes?|s|sec|seconds?)")
_WHOLE_NUMBER = re.compile(r"-?\d{1,18}")


@dataclass
class Fields:
    texts: Texts
    exclusions: list[Texts] = field(default_factory=list)

    def __getitem__(self, name: str) -> str:
        return self.texts.get(name, "")

    @classmethod
    def blank(cls) -> "Fields":
        return cls({"kind": "daily", "at": "09:00", "zone": "UTC", "misfire": "fire_once"})

    @classmethod
    def submitted(cls, form: ImmutableMultiDict[str, str]) -> "Fields":
        texts = {name: text.replace("\r\n", "\n") for name, text in form.items()}
        texts["weekdays"] = ", ".join(form.getlist("weekdays"))
        columns = (form.getlist(f"exclude_{name}") for name in _EXCLUSION_FIELDS)
        rows = (
            dict(zip(_EXCLUSION_FIELDS, row, strict=True)) for row in zip(*columns, strict=False)
        )
        return cls(texts, [row for row in rows if row["value"] or row["end"] or row["reason"]])

    @classmethod
    def showing(cls, document: Document) -> "Fields":
        misfire = dict(document.get("misfire", {"kind": "fire_once"}))
        texts = {
            "name": document.get("name", ""),
            "target": document.get("task") or document["entity"],
            "arguments": as_json(document["arguments"]) if "arguments" in document else "",
            "misfire": misfire.pop("kind"),
            "zone": "UTC",
        }
        texts |= _written({name: document[name] for name in _PLAIN_FIELDS if name in document})
        texts |= _written(misfire) | _calendar_texts(document["when"])
        return cls(texts, [_exclusion_texts(each) for each in document.get("exclude", ())])

    def timing(self) -> Document:
        """All of the document that decides when work is produced."""
        misfire = _chosen(MISFIRE_FIELDS, self["misfire"], "misfire policy")
        return _read(self.texts, _PLAIN_FIELDS) | {
            "when": _calendar(self.texts),
            "exclude": [_exclusion(row) for row in self.exclusions],
            "misfire": {"kind": self["misfire"]} | _read(self.texts, misfire),
        }

    def arguments(self) -> Any:
        return _json(self["arguments"].strip() or "{}", "the arguments")


def _calendar(texts: Texts) -> Any:
    kind = texts.get("kind", "")
    given = _read(texts, _chosen(CALENDAR_FIELDS, kind, "kind of calendar"))
    if kind == "json":
        return _json(given.get("calendar", ""), "the calendar")
    if kind == "every":
        seconds = given.pop("interval", 0)
        units = (("hours", 3_600), ("minutes", 60))
        whole = ({unit: seconds // size} for unit, size in units if seconds % size == 0)
        given |= next(whole, {"seconds": seconds})
    if country := given.pop("country", None):
        given["holidays"] = [_holidays("country", country)]
    return {"kind": kind} | given


def _calendar_texts(when: Document) -> Texts:
    as_text = {"calendar": as_json(_unversioned(when))}
    shown = dict(when)
    if when["kind"] == "every":
        shown["interval"] = sum(
            when.get(unit, 0) * _SECONDS[unit[0]] for unit in ("hours", "minutes", "seconds")
        )
    if holidays := when.get("holidays"):
        shown["country"] = _place(holidays[0])
    names = CALENDAR_FIELDS.get(when["kind"], ())
    texts = {"kind": when["kind"]} | _written({n: shown[n] for n in names if n in shown})
    return as_text | (texts if _reads_back(_calendar, texts, when) else {"kind": "json"})


def _exclusion(row: Texts) -> Any:
    kind, value = row["kind"], row["value"].strip()
    if kind == "json":
        return _json(value, "an exclusion")
    defer = {"defer": True} if row["effect"] == "defer" else {}
    if kind in _HOLIDAY_SOURCES:
        return _holidays(kind, value) | defer
    reason = {"reason": row["reason"]} if row["reason"] else {}
    return (
        {"kind": "exclusion", "start": value, "end": row["end"].strip() or value} | reason | defer
    )


def _exclusion_texts(exclusion: Document) -> Texts:
    source = next((name for name in _HOLIDAY_SOURCES if name in exclusion), None)
    row = {
        "kind": source or "dates",
        "value": _place(exclusion) if source == "country" else exclusion.get(source or "start", ""),
        "end": exclusion.get("end", ""),
        "reason": exclusion.get("reason", ""),
        "effect": "defer" if exclusion.get("defer") else "skip",
    }
    if _reads_back(_exclusion, row, exclusion):
        return row
    as_text = {"kind": "json", "value": json.dumps(_unversioned(exclusion))}
    return dict.fromkeys(_EXCLUSION_FIELDS, "") | as_text


def _holidays(source: str, value: str) -> Document:
    country, _, subdiv = value.partition("-")
    if source == "country" and subdiv:
        return {"kind": "holidays", "country": country, "subdiv": subdiv}
    return {"kind": "holidays", source: value}


def _place(holidays: Document) -> str:
    return "-".join(holidays[name] for name in ("country", "subdiv") if name in holidays)


def _reads_back(read: Callable[[Texts], Any], texts: Texts, value: Document) -> bool:
    # A browser strips line breaks from an <input>, and rewrites those of a <textarea>.
    survives = all(
        (text.replace("\n", "") if name == "text" else text).isprintable()
        for name, text in texts.items()
    )
    try:
        return survives and bool(read(texts) == _unversioned(value))
    except InvalidInput:
        return False


def _unversioned(value: Document) -> Document:
    return {name: each for name, each in value.items() if name != "v"}


def _chosen(options: Mapping[str, tuple[str, ...]], choice: str, what: str) -> tuple[str, ...]:
    if choice not in options:
        raise InvalidInput(f"the {what} must be one of {', '.join(options)}, not {choice!r:.40}")
    return options[choice]


def _read(texts: Texts, names: tuple[str, ...]) -> Document:
    """The named fields that are filled in, each as its JSON value."""
    filled = ((name, texts.get(name, "").strip()) for name in names)
    return {name: _value(name, text) for name, text in filled if text}


def _value(name: str, text: str) -> Any:
    if name in _LISTS:
        return [_number_or_text(each) for each in text.replace(",", " ").split()]
    if name in _DURATIONS:
        if not (found := _DURATION.fullmatch(text.lower())):
            raise InvalidInput(f"{name} must be a length such as 30s, 15m or 2d, not {text!r:.40}")
        return float(found[1]) * _SECONDS[found[2][0]]
    return _number_or_text(text) if name in _COUNTS else text


def _number_or_text(text: str) -> int | str:
    return int(text) if _WHOLE_NUMBER.fullmatch(text) else text


def _written(values: Document) -> Texts:
    return {name: _text(name, value) for name, value in values.items()}


def _text(name: str, value: Any) -> str:
    if name in _DURATIONS:
        whole = (f"{value // size:.0f}{u}" for u, size in _SECONDS.items() if value % size == 0)
        return next(whole, f"{value:.6f}".rstrip("0") + "s")
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _json(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"{what} must be JSON: {error}") from None
