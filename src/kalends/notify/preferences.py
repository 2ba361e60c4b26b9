"""`hub.preferences`: what each recipient wants, through which channel, and when."""

import builtins
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, time
from typing import NamedTuple

from kalends.calendars import Daily, find_zone, upcoming
from kalends.calendars.arguments import read_flag, read_times, spell_times
from kalends.db.session import Session
from kalends.errors import InvalidInput
from kalends.limits import check_key, check_tenant
from kalends.operations.core import Core
from kalends.store import preferences as store

ANY = "*"


class Preference(NamedTuple):
    category: str
    """A category, or the start of some followed by `*`."""
    channel: str
    enabled: bool

    def covers(self, category: str, channel: str) -> bool:
        if self.channel not in (ANY, channel):
            return False
        if self.category.endswith(ANY):
            return category.startswith(self.category[:-1])
        return category == self.category

    def precision(self) -> tuple[bool, int, bool]:
        return not self.category.endswith(ANY), len(self.category), self.channel != ANY


@dataclass(frozen=True, slots=True)
class QuietHours:
    start: time
    end: time
    zone: str

    def holds_until(self, now: datetime) -> datetime | None:
        """When the quiet hours around `now` end; None outside them."""
        # Calendars, not a comparison of wall clocks, so that a repeated hour ends them once.
        start, end = (
            next(upcoming(Daily(at), after=now, zone=self.zone)) for at in (self.start, self.end)
        )
        return end if end < start else None


class Preferences:
    def __init__(self, core: Core, check_channel: Callable[[str], None]) -> None:
        self._core = core
        self._check_channel = check_channel

    def set(
        self,
        recipient: str,
        *,
        category: str | None = None,
        channel: str | None = None,
        enabled: bool,
        tenant: str = "",
        tx: object = None,
    ) -> None:
        """Turn a category on or off for a channel. Leaving either out means all of them."""
        rule = Preference(*_subject(category, channel), read_flag(enabled, "enabled"))
        if rule.channel != ANY:
            self._check_channel(rule.channel)
        with self._core.db.session(tx) as session:
            store.put(session, *person(tenant, recipient), rule)

    def unset(
        self,
        recipient: str,
        *,
        category: str | None = None,
        channel: str | None = None,
        tenant: str = "",
        tx: object = None,
    ) -> None:
        """Remove the rule that `set` made with this category and channel."""
        with self._core.db.session(tx) as session:
            store.delete(session, *person(tenant, recipient), *_subject(category, channel))

    def list(self, recipient: str, *, tenant: str = "") -> builtins.list[Preference]:
        who = person(tenant, recipient)
        with self._core.db.session() as session:
            return sorted(rules_of(session, [who]).get(who, ()))

    def set_quiet_hours(
        self,
        recipient: str,
        start: str | time,
        end: str | time,
        *,
        zone: str,
        tenant: str = "",
        tx: object = None,
    ) -> None:
        """Hold deliveries each day from `start` until `end`. The inbox is silent, so never held."""
        starts, ends = (spell_times(read_times([at]))[0] for at in (start, end))
        if starts == ends:
            raise InvalidInput(f"quiet hours start and end at {starts}: give two different times")
        with self._core.db.session(tx) as session:
            who = person(tenant, recipient)
            store.put_quiet_hours(session, *who, starts, ends, find_zone(zone).key)

    def clear_quiet_hours(self, recipient: str, *, tenant: str = "", tx: object = None) -> None:
        with self._core.db.session(tx) as session:
            store.delete_quiet_hours(session, *person(tenant, recipient))

    def quiet_hours(self, recipient: str, *, tenant: str = "") -> QuietHours | None:
        with self._core.db.session() as session:
            return quiet_hours_of(session, *person(tenant, recipient))


def person(tenant: str, recipient: str) -> tuple[str, str]:
    return check_tenant(tenant), check_key(recipient, "recipient")


def rules_of(
    session: Session, people: Iterable[tuple[str, str]]
) -> dict[tuple[str, str], list[Preference]]:
    rules: dict[tuple[str, str], list[Preference]] = {}
    for tenant, recipient, category, channel, enabled in store.of(session, list(people)):
        rule = Preference(category, channel, bool(enabled))
        rules.setdefault((tenant, recipient), []).append(rule)
    return rules


def objection(rules: Iterable[Preference], category: str, channel: str) -> str | None:
    """Why the recipient does not want this, if the most precise rule that covers it says so."""
    covering = [rule for rule in rules if rule.covers(category, channel)]
    if not covering or (rule := max(covering, key=Preference.precision)).enabled:
        return None
    return f"turned off by the preference for category {rule.category}, channel {rule.channel}"


def quiet_hours_of(session: Session, tenant: str, recipient: str) -> QuietHours | None:
    if (row := store.quiet_hours(session, tenant, recipient)) is None:
        return None
    return QuietHours(time.fromisoformat(row[0]), time.fromisoformat(row[1]), row[2])


def _subject(category: str | None, channel: str | None) -> tuple[str, str]:
    category = ANY if category is None else check_key(category, "category")
    if ANY in category[:-1]:
        raise InvalidInput(f"category {category!r} may have a * only at its end, as in 'digest.*'")
    return category, ANY if channel is None else check_key(channel, "channel")
