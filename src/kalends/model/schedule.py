"""A schedule's definition."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple, TypeAlias
from zoneinfo import ZoneInfo

from kalends.calendars import Calendar, Exclusion, Holidays, as_calendar, day_start, find_zone
from kalends.errors import InvalidInput
from kalends.instants import Micros, duration, to_datetime, to_micros, to_timedelta
from kalends.limits import RULES_PER_SCHEDULE, check_count, check_key, check_tenant
from kalends.model.policies import FireOnce, Misfire, Overlap, check_choice
from kalends.model.targets import Bindable, Target, Template, as_target

Excluded: TypeAlias = Holidays | Exclusion

_FIRE_ONCE = FireOnce()


class Timing(NamedTuple):
    """The part of a definition that decides when work is produced."""

    when: Calendar
    zone: str = "UTC"
    start: date | None = None
    until: date | None = None
    max_runs: int | None = None
    exclude: tuple[Excluded, ...] = ()
    misfire: Misfire = _FIRE_ONCE
    overlap: Overlap | None = None
    jitter: timedelta | None = None
    backfill_from: date | None = None

    @property
    def stored_lists(self) -> frozenset[str]:
        named = (each.name for each in self.exclude if isinstance(each, Holidays))
        return self.when.stored_lists.union(filter(None, named))


@dataclass(frozen=True, init=False)
class Schedule:
    """Joins a calendar to a target. Immutable, and checked when built."""

    key: str
    target: Target | Template
    when: Calendar
    name: str
    zone: str
    start: date | None
    until: date | None
    max_runs: int | None
    exclude: tuple[Excluded, ...]
    misfire: Misfire
    overlap: Overlap | None
    jitter: timedelta | None
    backfill_from: date | None
    tenant: str

    def __init__(
        self,
        key: str,
        target: Target | Template | Bindable,
        when: Calendar | Sequence[Calendar],
        *,
        name: str = "",
        zone: str = "UTC",
        start: date | None = None,
        until: date | None = None,
        max_runs: int | None = None,
        exclude: Excluded | Sequence[Excluded] = (),
        misfire: Misfire = _FIRE_ONCE,
        overlap: Overlap | None = None,
        jitter: timedelta | float | None = None,
        backfill_from: date | None = None,
        tenant: str = "",
    ) -> None:
        timing = Timing(
            as_calendar(when),
            find_zone(zone).key,
            _moment(start, "start"),
            _moment(until, "until"),
            None if max_runs is None else check_count(max_runs, "max_runs"),
            _exclusions(exclude),
            misfire,
            overlap,
            None if jitter is None else to_timedelta(duration(jitter, "jitter", least=0)) or None,
            _moment(backfill_from, "backfill_from"),
        )
        _check(timing)
        self.__dict__.update(
            zip(Timing._fields, timing, strict=True),
            key=check_key(key),
            target=as_target(target),
            name=check_key(name, "name", may_be_empty=True),
            tenant=check_tenant(tenant),
        )

    @property
    def timing(self) -> Timing:
        return Timing._make(map(self.__dict__.get, Timing._fields))


def first_instant(moment: date, zone: ZoneInfo, what: str = "start") -> Micros:
    """An instant, or the start of a local day."""
    checked = _checked(moment, what)
    return to_micros(checked) if isinstance(checked, datetime) else day_start(checked, zone)


def last_instant(moment: date, zone: ZoneInfo, what: str = "until") -> Micros:
    """An instant, or the end of a local day."""
    checked = _checked(moment, what)
    if isinstance(checked, datetime):
        return to_micros(checked)
    return day_start(checked + timedelta(days=1), zone) - 1


def _moment(value: date | None, what: str) -> date | None:
    return None if value is None else _checked(value, what)


def _checked(value: date, what: str) -> date:
    if isinstance(value, str):
        try:
            value = (date if len(value) <= 10 else datetime).fromisoformat(value)
        except ValueError:
            raise InvalidInput(f"{what} {value!r:.60} is not an ISO date or instant") from None
    if isinstance(value, datetime):
        return to_datetime(to_micros(value, what))
    if not isinstance(value, date) or not 2 < value.year < 9999:
        raise InvalidInput(
            f"{what} must be a date before 9999 or an aware datetime, not {value!r:.60}"
        )
    return value


def _exclusions(exclude: Excluded | Sequence[Excluded]) -> tuple[Excluded, ...]:
    listed = exclude if isinstance(exclude, list | tuple) else [exclude]
    if len(listed) > RULES_PER_SCHEDULE:
        raise InvalidInput(f"{len(listed):,} exclusions; the limit is {RULES_PER_SCHEDULE:,}")
    checked = []
    for each in listed:
        if not isinstance(each, Holidays | Exclusion):
            raise InvalidInput(f"exclude takes Holidays and Exclusion values, not {each!r:.60}")
        checked.append(each)
    return tuple(checked)


def _check(timing: Timing) -> None:
    if not isinstance(timing.misfire, Misfire):
        raise InvalidInput(
            "misfire must be FireOnce(), Skip(), CatchUp(...) or EverySlot(), "
            f"not {timing.misfire!r:.60}"
        )
    check_choice(timing.overlap, "overlap", None, "skip", "allow", "wait")
    if timing.when.needs_start and timing.start is None:
        raise InvalidInput(f"'{timing.when}' needs start=, which fixes where the count begins")
    if timing.start and timing.until:
        zone = find_zone(timing.zone)
        if last_instant(timing.until, zone) < first_instant(timing.start, zone):
            raise InvalidInput(f"until, {timing.until}, is before start, {timing.start}")
