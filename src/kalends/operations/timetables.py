"""Making a stored schedule's timetable, with the holiday lists and the provider that it needs."""

import json
import threading
from collections.abc import Iterable, Mapping
from copy import copy
from datetime import date
from itertools import count

from kalends.calendars import HolidayLists, Provider
from kalends.db.session import Session
from kalends.errors import InvalidInput, ProviderError, did_you_mean
from kalends.instants import Micros, to_datetime
from kalends.operations.core import Core
from kalends.planning.answers import Question
from kalends.planning.asking import recalled
from kalends.planning.timetable import Timetable, read_timing, timetable_of
from kalends.store import holidays
from kalends.store.schedules import Stored
from kalends.tasks.providers import Ask


class Timetables:
    """Reads what it needs up front, so that no connection is held while a provider is asked."""

    def __init__(self, core: Core, session: Session, rows: Iterable[Stored]) -> None:
        self._core = core
        self.lists: dict[str, dict[str, Mapping[date, str]]] = {
            tenant: holidays.read(session, tenant, names)
            for tenant, names in lists_used(rows).items()
        }
        self._built: dict[tuple[str, str], Timetable] = {}

    def of(self, row: Stored) -> Timetable:
        if row.provider:
            answers = recalled(row.ledger, self.question(row))
            return Timetable(read_timing(row.timing), self.lists_of(row), answers)
        if not row.lists:
            return timetable_of(row.timing)
        if (row.tenant, row.timing) not in self._built:
            timetable = Timetable(read_timing(row.timing), self.lists_of(row))
            self._built[row.tenant, row.timing] = timetable
        return self._built[row.tenant, row.timing]

    def without_asking(self, row: Stored) -> Timetable:
        """The row's timetable, with only those slots of a provider's that it has already named."""
        if not row.provider:
            return self.of(row)
        return Timetable(read_timing(row.timing), self.lists_of(row), recalled(row.ledger, None))

    def lists_of(self, row: Stored) -> HolidayLists:
        lists = self.lists.get(row.tenant, {})
        for name in read_timing(row.timing).stored_lists - lists.keys():
            raise InvalidInput(
                f"there is no holiday list {name!r}: make it first, with holidays.load or "
                "holidays.add"
            )
        return lists

    def with_list(self, tenant: str, name: str, days: Mapping[date, str]) -> "Timetables":
        """These timetables as they will be once a holiday list has been changed."""
        changed = copy(self)
        changed.lists = self.lists | {tenant: {**self.lists.get(tenant, {}), name: days}}
        changed._built = {}
        return changed

    def question(self, row: Stored, stop: threading.Event | None = None) -> Question:
        core, timing = self._core, read_timing(row.timing)
        calendar = timing.when
        assert isinstance(calendar, Provider)

        questions = count()

        def ask(after: Micros) -> Micros | None:
            provider = core.providers.get(calendar.key)
            if provider is None:
                raise ProviderError(unregistered(core, calendar.key))
            asked = Ask(
                to_datetime(after),
                calendar.key,
                calendar.config,
                timing.zone,
                _run_number(row, after, is_first=next(questions) == 0),
                row.key,
                row.id or None,
                row.tenant,
            )
            return provider.answer(asked, core.scope, stop)

        return ask


def lists_used(rows: Iterable[Stored]) -> dict[str, list[str]]:
    """The names of the holiday lists that some schedules use, by tenant."""
    lines: dict[str, set[str]] = {}
    for row in rows:
        if row.lists:
            lines.setdefault(row.tenant, set()).update(row.lists.split("\n"))
    return {tenant: list(map(json.loads, each)) for tenant, each in lines.items()}


def list_names(names: Iterable[str]) -> str | None:
    """The stored form of the holiday lists that a schedule uses: a line of JSON for each."""
    return "\n".join(map(json.dumps, sorted(names))) or None


def unregistered(core: Core, key: str) -> str:
    hint = did_you_mean(key, core.providers) or f": register it with @app.provider({key!r})"
    return f"no provider has the key {key!r}{hint}"


def _run_number(row: Stored, after: Micros, *, is_first: bool) -> int:
    """Which run the answer will be for, where the question is simply "what comes next?"."""
    if after == row.ledger.next_slot:
        return row.runs_created + 2
    return row.runs_created + 1 if row.next_at is None and is_first and not row.memo else 0
